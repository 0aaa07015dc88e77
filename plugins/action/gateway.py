from __future__ import annotations

from typing import Any

from . import hold


class ActionModule(hold.ActionModule):
    def _arguments(self, task_vars: Any) -> dict[str, Any]:
        # Added here and not in the task, whose arguments may be printed.
        sealed = task_vars["__plan_inventory"]["sealed_for_gateways"] if "sync" in self._task.args["step"] else None
        return dict(self._task.args, sealed=sealed)
