from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._jobs.gateway_results import obstacles
from ..plugin_utils._plain import to_plain


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        synced, drained = (to_plain(task_vars.get(name, {})) for name in ("__gateway_synced", "__gateway_stepped"))
        found = obstacles(synced, drained, to_plain(task_vars["plan_result"]["work"]["is_routed"]))
        message = f"{'; '.join(found)}. Replicas cannot be drained there, so no further one was touched."
        return {"failed": True, "msg": message} if found else {"changed": False}
