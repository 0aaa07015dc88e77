from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._state.runs import past_dead_holders


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        # The secrets are added here and not in the task, whose arguments may be printed.
        arguments = dict(self._task.args, sealed=self._sealed(task_vars))
        return past_dead_holders(
            lambda dead: self._execute_module(module_args=dict(arguments, dead=dead), task_vars=task_vars)
        )

    def _sealed(self, task_vars: Any) -> Any:
        return task_vars["__plan_inventory"]["sealed"].get(task_vars["inventory_hostname"])
