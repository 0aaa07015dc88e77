from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._ansible.ending import conclude, hosts_at_work


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, object]:
        return conclude(str(task_vars["inventory_hostname"]), hosts_at_work(task_vars))
