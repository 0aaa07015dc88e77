from __future__ import annotations

from functools import partial
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils._awx import artifacts
from ..plugin_utils._bringup.connection import read_connection
from ..plugin_utils._bringup.inventory_file import write_inventory
from ..plugin_utils._bringup.task import observed
from ..plugin_utils._plain import to_plain


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        (snapshot, contact), hostvars = observed(task_vars, "discover"), task_vars["hostvars"]
        connections = {
            host: read_connection(hostvars.raw_get(host), partial(_evaluate, hostvars, host))
            for host in snapshot.groups["all"]
        }
        discovery = write_inventory(snapshot, contact, connections, bool(self._task.check_mode))
        Display().display(f"\n{discovery.report}\n")
        return {
            "changed": bool(discovery.diff),
            "diff": discovery.diff,
            "failure": discovery.failure,
            "ansible_stats": artifacts("discover", {}, discovery.findings),
        }


def _evaluate(hostvars: Any, host: str, name: str) -> Any:
    try:
        return to_plain(hostvars[host][name])
    except AnsibleError:
        return None
