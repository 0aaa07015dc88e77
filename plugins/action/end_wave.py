from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils._jobs.wave_outcome import describe_failures
from ..plugin_utils._plain import to_plain
from ..plugin_utils._registered import results_of


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        verdict = to_plain(self._task.args["verdict"])
        settled = {
            host: result for host, (result,) in results_of(task_vars, verdict["settle"], "__serve_settled").items()
        }
        failures = describe_failures(verdict["causes"], settled)
        if failures is None:
            return {"changed": False}
        report, summary = failures
        Display().display(f"\n{report}\n")
        return {"failed": True, "msg": summary}
