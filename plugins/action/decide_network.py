from __future__ import annotations

import json
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils._awx import artifacts
from ..plugin_utils._bringup.network import decide_network
from ..plugin_utils._bringup.task import observed


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        decision = decide_network(*observed(task_vars, "network"))
        Display().display(f"\n{decision.report}\n")
        return {
            "changed": False,
            "changes": json.loads(json.dumps(decision.changes)),
            "failure": decision.failure,
            "ansible_stats": artifacts("network", {}, decision.findings),
        }
