from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleConnectionFailure

from . import hold


class ActionModule(hold.ActionModule):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        try:
            return super().run(tmp, task_vars)
        except AnsibleConnectionFailure as error:
            # An unreachable result of a run_once task would end the play for every host, even if it is ignored.
            return {"changed": False, "silent": True, "msg": str(error)}

    def _arguments(self, task_vars: Any) -> dict[str, Any]:
        # Added here and not in the task, whose arguments may be printed.
        sealed = task_vars["__plan_inventory"]["sealed_for_gateways"] if "sync" in self._task.args["step"] else None
        return dict(self._task.args, sealed=sealed)
