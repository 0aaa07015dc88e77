"""The stage that brings weights to the hosts, in a deploy and in weights.yml."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ...module_utils._findings import ERROR, Finding, Findings
from .._planner.plan import with_more_findings
from .._printing import finding_lines
from .._reports.files import write_output
from .._weights.host_steps import WeightsCall, next_calls, result_of
from .._weights.progress import advance
from .._weights.state import DistributionProgress
from .jobs import Decision
from .stage import Answers, End, Stage, StageContext


@dataclass
class BringingWeights(Stage):
    progress: DistributionProgress
    # The end of the run as it was planned, and the stage that follows if all copies are whole.
    end: End
    following: Stage
    # Of the plan, for the artifacts.
    endpoints: Mapping[str, Sequence[str]]
    planned: Sequence[Finding]
    more_hosts: Sequence[str]
    calls: Sequence[WeightsCall] = ()
    role = "image"

    @classmethod
    def of(cls, decision: Decision, end: End, following: Stage, were_copied: bool) -> BringingWeights:
        """If this run has copied the weights already, the stage only refuses to go on without them."""
        plan, distributions, lost = decision.plan, decision.work.weights, Findings()
        for distribution in distributions if were_copied else ():
            about = lost.about(distribution.service, [copy.host for copy in distribution.copies if copy.may_write])
            about.refuse("model.copy", "the weights were copied, but the host lacks them now", "run again")
        progress = DistributionProgress([] if were_copied else distributions, findings=list(lost))
        hosts = [copy.host for distribution in distributions for copy in distribution.copies]
        endpoints = {name: plan.endpoints(name) for name in plan.services}
        return cls(progress, end, following, endpoints, list(plan.findings), hosts)

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        for call, (__, reply) in zip(self.calls, answers):
            self.progress.assignments[call.assignee].results[call.request["weights"]["step"]] = result_of(reply)
        if calls := next_calls(self.progress, context.lock):
            return replace(self, calls=calls)
        inventory = context.read_inventory()
        advance(self.progress, inventory, context.say, context.check_mode)
        if self.progress.assignments:
            return replace(self, calls=next_calls(self.progress, context.lock))
        if self.progress.would_change:
            context.results["changed"] = True
        findings = self.following.warnings = self.progress.findings
        if findings:
            context.say("\n".join(finding_lines(findings)))
            context.publish(self.endpoints, [*self.planned, *findings])
            _add_to_plan_file(inventory.settings.plan_file, findings)
        if errors := [finding for finding in findings if finding.level == ERROR]:
            return replace(self.end, errors=[*errors, *self.end.errors], remark="No replica was touched.", role="image")
        return self.following

    def steps_ahead(self) -> int:
        return max([1, *(len(assignment.steps_left) for assignment in self.progress.assignments.values())])


def _add_to_plan_file(location: str | None, findings: Sequence[Finding]) -> None:
    if location:
        with suppress(OSError, ValueError):  # The findings have been shown, and the plan was written earlier.
            text = Path(location).expanduser().read_text(encoding="utf-8")
            more = [finding.as_data() for finding in findings]
            write_output("ascend_plan_file", location, with_more_findings(text, more))
