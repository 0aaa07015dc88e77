"""What a run of maintenance remembers from batch to batch, the calls about hosts' notes, and its summary."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from ....module_utils._findings import Finding, Findings
from ....module_utils._host.maintenance import MaintenanceOrder, MaintenanceReport, NoteEntry
from ....module_utils._requests import Request
from ..._inventory.snapshot import Inventory
from ..._printing import report_of
from ..._state.calls import Call, NoAnswer
from ..._words import counted, listed
from ..stage import Answers, End, Stage, StageContext

if TYPE_CHECKING:
    from ....module_utils._host.maintenance import Progress

GO_ON = "mend that, and run the same command to go on from here"

# Makes the first stage of a deploy.
Deploy = Callable[[Inventory, Sequence[str]], Stage]


class TurnResult(NamedTuple):
    """How a host's turn at Ansible's tasks ended."""

    # Empty if it went well.
    problem: str
    # From preparing a driver: the version that is wanted, and whether the host runs that already.
    driver: str = ""
    is_current: bool = False
    has_rebooted: bool = False


@dataclass
class Maintenance:
    """One run, as it goes from batch to batch."""

    deploy: Deploy
    # Makes the stage that chooses the next batch.
    go_on: Callable[[Maintenance, StageContext], Stage]
    installs_driver: bool
    # All hosts that the command is for, and those that are still to come.
    asked: Sequence[str]
    waiting: list[str]
    # It is equal for runs of the same command.
    work: str = ""
    # By host, the version of the driver that it is to get.
    drivers: dict[str, str] = field(default_factory=dict)
    done: list[str] = field(default_factory=list)
    # Those that needed nothing, each with the reason.
    spared: dict[str, str] = field(default_factory=dict)
    # Those whose replicas a deploy turned out to have no place for.
    immovable: set[str] = field(default_factory=set)
    findings: Findings = field(default_factory=Findings)
    unreachable: set[str] = field(default_factory=set)
    has_tried_a_host: bool = False

    def fail(self, host: str, problem: str, is_unreachable: bool = False) -> None:
        self.findings.about(hosts=[host]).refuse("maintain.failed", problem, GO_ON)
        self.unreachable.update([host] if is_unreachable else ())

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            about = self.findings.about(finding.service, finding.hosts)
            (about.refuse if finding.level == "error" else about.warning)(finding.code, finding.message, finding.fix)


def order_call(
    context: StageContext, host: str, label: str, order: MaintenanceOrder, more: Request | None = None
) -> Call:
    return Call(host, {"maintenance": {"owner": context.lock["owner"], **order}, **(more or {})}, label)


def note_call(
    run: Maintenance, context: StageContext, host: str, progress: Progress, services: Collection[str] = ()
) -> Call:
    entry = NoteEntry(work=run.work, progress=progress, run=context.lock, services=sorted(services))
    return order_call(context, host, f"note: {progress}", {"write": entry})


def reports_of(run: Maintenance, answers: Answers) -> dict[str, MaintenanceReport]:
    """A host that gives none has failed."""
    reports = {}
    for call, reply in answers:
        if isinstance(reply, NoAnswer):
            run.fail(call.host, f"it does not answer: {reply.reason}", reply.unreachable)
        else:
            reports[call.host] = reply["maintenance"]
    return reports


class Turn(Stage):
    """Ansible's own tasks are to run on some hosts. The loop rests until the playbook says how they ended."""

    role = "tasks"
    # The task file of the role maintain that runs them.
    kind: str
    run: Maintenance
    hosts: Sequence[str]

    def after(self, outcomes: Mapping[str, TurnResult]) -> Stage:
        """A host that has no outcome was lost on the way."""
        for host in self.hosts:
            if host not in outcomes:
                self.run.fail(host, "the connection was lost during its tasks", is_unreachable=True)
            elif outcomes[host].problem:
                self.run.fail(host, outcomes[host].problem)
        return self._next({host: own for host, own in outcomes.items() if host in self.hosts and not own.problem})

    def _next(self, good: Mapping[str, TurnResult]) -> Stage:
        raise NotImplementedError


def end_of(run: Maintenance, context: StageContext, remark: str = "No further host was taken.") -> End:
    verb = "Would be maintained" if context.check_mode else "Maintained"
    rows = {verb: run.done, "Not maintained": run.waiting}
    for host, reason in run.spared.items():
        rows.setdefault(f"Left out, {reason}", []).append(host)
    lines = [f"{title}: {listed(hosts, most=20)}" for title, hosts in rows.items() if hosts]
    context.publish({}, list(run.findings))
    totals = f"{len(run.done)} of {counted(len(run.asked), 'host')} {verb.lower()}"
    return End(report_of([lines], run.findings, totals), run.findings.errors(), sorted(run.unreachable), remark=remark)
