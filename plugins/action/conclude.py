from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._jobs.contact import gateway_problems
from ..plugin_utils._plain import to_plain


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        looped = (to_plain(task_vars.get(name, {})) for name in ("__gateway_synced", "__gateway_stepped"))
        silent = dict.fromkeys(problem for result in looped for problem in gateway_problems(result, "unreachable"))
        message = " ".join([to_plain(task_vars["plan_result"]["failure"]), *silent]).strip()
        return {"failed": True, "msg": message} if message else {"changed": False}
