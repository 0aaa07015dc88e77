from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._findings import Finding
from ..plugin_utils._awx import artifacts
from ..plugin_utils._engines import ENGINES
from ..plugin_utils._inventory.snapshot import Snapshot, read_inventory
from ..plugin_utils._plain import to_plain
from ..plugin_utils._printing import printable
from ..plugin_utils._registered import at_path, results_of
from ..plugin_utils._weights.host_steps import result_of
from ..plugin_utils._weights.progress import advance, report
from ..plugin_utils._weights.state import Distribution, Progress, packed, unpacked


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        inventory = read_inventory(Snapshot.from_text(at_path(task_vars, "__plan_inventory.snapshot")), ENGINES)
        if self._task.args.get("first"):
            progress = Progress([Distribution.from_data(data) for data in at_path(task_vars, "work.weights")])
        else:
            progress = unpacked(to_plain(task_vars["__weights_round"]["state"]))
        tasks = results_of(task_vars, progress.assignments, "__weights_remote", "__weights_own")
        results = {
            host: result_of(remote if progress.assignments[host].order["step"] == "list" else own)
            for host, (remote, own) in tasks.items()
        }
        advance(progress, results, inventory, _say, bool(self._task.check_mode))
        steps = {
            host: {"step": one.order["step"], "peer": one.peer or ""} for host, one in progress.assignments.items()
        }
        result = {"changed": progress.would_change, "steps": steps, "state": packed(progress), "refusal": ""}
        if progress.findings and not steps:
            result["refusal"] = report(progress, inventory.settings.plan_file, _say)
            (planned,) = to_plain(task_vars["plan_result"]["ansible_stats"]["data"]).values()
            earlier = [Finding(**{**data, "hosts": tuple(data["hosts"])}) for data in planned["findings"]]
            result["ansible_stats"] = artifacts(planned["job"], planned["endpoints"], [*earlier, *progress.findings])
        return result


def _say(text: str) -> None:
    Display().display(printable(text))
