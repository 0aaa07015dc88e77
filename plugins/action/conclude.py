from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._inventory.values import boolean
from ..plugin_utils._jobs.gateway_results import unreachable
from ..plugin_utils._plain import to_plain


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        looped = (to_plain(task_vars.get(name, {})) for name in ("__gateway_synced", "__gateway_stepped"))
        stopped = (
            ["The run stopped early, for the reason above."] if boolean(self._task.args.get("stopped", False)) else []
        )
        message = " ".join([*stopped, to_plain(task_vars["plan_result"]["failure"]), *unreachable(*looped)]).strip()
        return {"failed": True, "msg": message} if message else {"changed": False}
