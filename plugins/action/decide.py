from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils._awx import artifacts
from ..plugin_utils._engines import ENGINES
from ..plugin_utils._inventory.snapshot import Snapshot, read_inventory
from ..plugin_utils._jobs.jobs import decide
from ..plugin_utils._plain import to_plain
from ..plugin_utils._planner.plan import plan_file
from ..plugin_utils._registered import at_path, results_of
from ..plugin_utils._reports.page.page import write_page
from ..plugin_utils._state.observations import PULLED, Contact


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        # Not an argument, since it holds secrets and arguments may be printed.
        read = at_path(task_vars, "__plan_inventory")
        inventory = read_inventory(Snapshot.from_text(read["snapshot"]), ENGINES)
        asked = [host for host in task_vars["ansible_play_hosts_all"] if host in read["surveys"]]
        contact = Contact(stage=to_plain(self._task.args["stage"]))
        for host, results in results_of(
            task_vars, asked, "__plan_observed", "__plan_inspected", "__image_pulled"
        ).items():
            contact.add(host, *results)
        contact.add_gateways(at_path(task_vars, "__plan_gateways_inspected.results"))
        decision = decide(read["job"], inventory, contact)
        if decision.report and (contact.stage != PULLED or decision.report != task_vars["plan_result"]["report"]):
            Display().display(f"\n{decision.report}\n")
        endpoints = {name: decision.plan.endpoints(name) for name in decision.plan.services}
        published = {"changed": False, "ansible_stats": artifacts(read["job"], endpoints, decision.plan.findings)}
        if inventory.settings.plan_file:
            try:
                path = Path(inventory.settings.plan_file).expanduser()
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(plan_file(decision.plan), encoding="utf-8")
            except (OSError, RuntimeError) as error:
                return self._refuse(f"cannot write ascend_plan_file: {error}", published)
        try:
            write_page(read["job"], decision)
        except (OSError, RuntimeError, ValueError) as error:
            return self._refuse(f"cannot write ascend_report_file: {error}", published)
        if decision.refusal:
            return self._refuse(decision.refusal, published)
        holding = decision.work["holding"]
        hold = {**read["run"], "owner": holding["owner"], "services": holding["services"]}
        return {
            **published,
            "refusal": "",
            "hold": hold,
            "hold_at_gateways": dict(hold, services=holding["at_gateways"]),
            "report": decision.report,
            "endpoints": endpoints,
            "logs_dir": inventory.settings.logs_dir,
            "failure": decision.failure or "",
            "work": json.loads(json.dumps(decision.work)),
        }

    def _refuse(self, reason: str, published: dict[str, Any]) -> dict[str, Any]:
        if self._task.args.get("defer_refusal"):
            return {**published, "refusal": reason}
        return {"failed": True, "msg": reason}
