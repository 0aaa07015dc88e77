from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._jobs.wave_outcome import judge
from ..plugin_utils._registered import at_path, results_of


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        wave = at_path(task_vars, str(self._task.args["wave"]))
        reports = results_of(task_vars, wave["watch"], "__serve_started", "__serve_watched")
        return {"changed": False, **judge(wave, reports)}
