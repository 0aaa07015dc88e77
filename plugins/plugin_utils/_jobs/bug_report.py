"""The stages of bug_report.yml: observe the hosts, collect what their tools and logs say, and write the file.

They go on when the planner raises, because that is a bug to report.
"""

from __future__ import annotations

import os
import platform
import traceback
from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._host.evidence import Evidence, EvidenceOrder
from .._inventory.snapshot import Inventory
from .._reports.bug_report.report import masked_text
from .._reports.bug_report.version import collection_version
from .._reports.files import write_output
from .._state.calls import Call, NoAnswer
from .._state.observations import Observations
from .._state.questions import observation_calls
from .jobs import decide
from .stage import Answers, End, Stage, StageContext


def first_stage(inventory: Inventory, hosts: Sequence[str]) -> Stage:
    return Observing(observation_calls(inventory, hosts, ask=True))


@dataclass
class Observing(Stage):
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        inventory, seen, calls = context.read_inventory(), Observations(), []
        for call, reply in answers:
            seen.add(call, reply)
        try:
            work = decide("preflight", inventory, seen).work
            inspections = work.inspections
            seen.inspected.update(work.inspected)
        except Exception:  # It is raised again for the report.
            inspections = {}
        for host in context.hosts:
            has_devices, is_lost = (
                host in inventory.snapshot.hosts,
                host in seen.silent and seen.silent[host].unreachable,
            )
            if (has_devices or host in inventory.snapshot.gateway_hosts) and not is_lost:
                owner, inspection = inventory.settings.owner, inspections.get(host)
                order: EvidenceOrder = {"owner": owner, "has_devices": has_devices, "inspection": inspection}
                calls.append(Call(host, {"evidence": order}, "collect tool output and logs"))
        return Collecting(seen, calls)


@dataclass
class Collecting(Stage):
    seen: Observations
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        status, inventory = _findings("status", self.seen, context), context.read_inventory()
        collected: dict[str, Evidence | NoAnswer] = dict(self.seen.silent)
        for call, reply in answers:
            found = collected[call.host] = reply if isinstance(reply, NoAnswer) else reply["evidence"]
            if isinstance(found, NoAnswer):
                self.seen.add(call, found)
            elif call.host in self.seen.hosts:
                self.seen.hosts[call.host]["inspection"] = found["inspection"]
        versions = {
            "collection": collection_version(),
            "ansible-core": context.ansible_version,
            "python": platform.python_version(),
        }
        leading = {
            "controller": "\n".join(f"{name} version: {version}" for name, version in versions.items()),
            "findings of preflight.yml": _findings("preflight", self.seen, context),
            "findings of status.yml": status,
        }
        path = os.path.abspath(os.path.expanduser(os.path.join(inventory.settings.logs_dir, "bug-report.txt")))
        text = masked_text(inventory.snapshot, leading, collected)
        problem = write_output("to ascend_logs_dir", path, text, private=True)
        advice = f"The report is {path}\nRead it before you send it: logs can hold what no mask knows of."
        return End("" if problem else advice, problem=problem)


def _findings(job: str, seen: Observations, context: StageContext) -> str:
    """What the job would print, or the traceback if it raises."""
    try:
        return decide(job, context.read_inventory(), seen).report
    except Exception:
        return traceback.format_exc()
