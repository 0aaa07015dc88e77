from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._jobs.holders import past_dead_holders


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        arguments = self._arguments(task_vars)
        return past_dead_holders(
            lambda dead: self._execute_module(module_args=dict(arguments, dead=dead), task_vars=task_vars)
        )

    def _arguments(self, task_vars: Any) -> dict[str, Any]:
        return dict(self._task.args)
