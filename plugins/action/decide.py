from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._ansible import loop


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, object]:
        until, for_next_play = str(self._task.args["until"]), bool(self._task.args.get("for_next_play", False))
        return loop.decide(until, for_next_play, self._task, task_vars)
