from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._findings import ERROR
from ..plugin_utils._awx import artifacts
from ..plugin_utils._engines import ENGINES
from ..plugin_utils._inventory.snapshot import Snapshot, read_inventory
from ..plugin_utils._plain import to_plain
from ..plugin_utils._planner.plan import with_more_findings
from ..plugin_utils._printing import finding_lines, printable
from ..plugin_utils._registered import at_path, results_of
from ..plugin_utils._weights.progress import advance, findings_of, outcome_of, packed, unpacked
from ..plugin_utils._words import counted, listed


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        inventory = read_inventory(Snapshot.from_text(at_path(task_vars, "__plan_inventory.snapshot")), ENGINES)
        if self._task.args.get("first"):
            state = {"shipments": to_plain(task_vars["plan_result"]["work"]["weights"])}
        else:
            state = unpacked(to_plain(task_vars["__weights_round"]["state"]))
        orders = state.get("orders", {})
        results = {
            host: outcome_of(remote if orders[host]["step"] == "list" else own)
            for host, (remote, own) in results_of(task_vars, orders, "__weights_remote", "__weights_own").items()
        }
        state = advance(state, results, inventory, _say, bool(self._task.check_mode))
        steps = {host: {"step": order["step"], "peer": order.get("on", "")} for host, order in state["orders"].items()}
        result = {"changed": state["changed"], "steps": steps, "state": packed(state)}
        findings = [] if steps else findings_of(state)
        if findings:
            _say("\n".join(finding_lines(findings)))
            _add_to_plan_file(inventory.settings.plan_file, state["findings"])
            (planned,) = to_plain(task_vars["plan_result"]["ansible_stats"]["data"]).values()
            earlier = findings_of(planned)
            result["ansible_stats"] = artifacts(planned["job"], planned["endpoints"], [*earlier, *findings])
        errors = [finding.code for finding in findings if finding.level == ERROR]
        summary = f"{counted(len(errors), 'error')}, explained above: {listed(dict.fromkeys(errors))}."
        return {**result, "refusal": f"{summary} No replica was touched." if errors else ""}


def _say(text: str) -> None:
    Display().display(printable(text))


def _add_to_plan_file(location: str | None, findings: list[dict[str, Any]]) -> None:
    if location:
        with suppress(OSError, ValueError):  # The findings have been shown, and the plan was written a moment ago.
            path = Path(location).expanduser()
            path.write_text(with_more_findings(path.read_text(encoding="utf-8"), findings), encoding="utf-8")
