from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils._jobs.gateway_results import obstacles
from ..plugin_utils._jobs.wave_outcome import conclude
from ..plugin_utils._plain import to_plain
from ..plugin_utils._registered import at_path, results_of


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        wave, verdict = (at_path(task_vars, path) for path in (str(self._task.args["wave"]), "__serve_verdict"))
        settled = {
            host: result for host, (result,) in results_of(task_vars, verdict["settle"], "__serve_settled").items()
        }
        report, following = conclude(wave, verdict, settled)
        if report:
            Display().display(f"\n{report}\n")
        synced, admitted = (to_plain(task_vars.get(name, {})) for name in ("__gateway_synced", "__gateway_stepped"))
        following["failures"] += obstacles(synced, admitted, to_plain(task_vars["plan_result"]["work"]["is_routed"]))
        return {"changed": False, "next": following}
