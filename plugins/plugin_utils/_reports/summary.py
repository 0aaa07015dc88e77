"""The summary that ends a rollout: how each replica fared, what changed, the URLs, and each cause with its fix."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from ...module_utils._findings import ERROR, WARNING, Finding
from .._planner.layout import ReplicaKey
from .._planner.updates import roles_out_of_service
from .._printing import report_of
from .._rollout.change import Change, HostWork, Kind
from .._rollout.state import Record, Rollout, Status
from .._state.packing import unpacked_on_use
from .._state.situation import Situation
from .._words import counted, listed
from . import console, monitoring, phase_times


@unpacked_on_use("rows", "endpoints", "findings", "shown")
@dataclass(frozen=True)
class PlanSummary:
    """What the summary needs of the plan, which is too large to keep through a rollout."""

    rows: Mapping[ReplicaKey, console.Row]
    gateways: Sequence[str]
    endpoints: Mapping[str, Sequence[str]]
    findings: Sequence[Finding]
    # The errors that fail the run when the work is done.
    deferred: Sequence[Finding]
    # The services that are down when the run has ended, since all their replicas of some role are out of service.
    staying_down: Collection[str]
    # The findings that were printed with the plan.
    shown: Collection[Finding]
    is_monitored: bool
    deploys: bool


def of_plan(
    situation: Situation, remarks: console.Remarks, deferred: Sequence[Finding], shown: Collection[Finding]
) -> PlanSummary:
    plan, kept = situation.plan, ("REPLICA", "URL", "STATE")
    rows = {key: {column: row[column] for column in kept} for key, row in console.rows(situation, remarks).items()}
    endpoints = {name: plan.endpoints(name) for name in plan.services}
    staying_down = {name for name in plan.services if roles_out_of_service(plan, name)}
    return PlanSummary(
        rows,
        console.gateways(situation, remarks),
        endpoints,
        list(plan.findings),
        deferred,
        staying_down,
        shown,
        monitoring.is_in_use(situation),
        situation.intent.deploys,
    )


def of_progress(before: Rollout, after: Rollout) -> str:
    """A line for a step in which changes begin, such as "[2 of 7] update qwen-npu-02-0"."""
    begun = [(record, change) for record, change in after.changes() if record.status is not Status.WAITING]
    new = [
        f"{change.kind.value[0]} {change.name}"
        for record, change in begun
        if record.status is Status.FORWARD and before.records[change.key].status is Status.WAITING
    ]
    return f"[{len(begun)} of {len(list(after.changes()))}] {listed(new, most=3)}" if new else ""


def of_failure(record: Record) -> str:
    """The logs are shown at once, since other services may go on for a long time. The summary has the error."""
    finding, details = record.failures[-1]
    evidence = [line for line in details if not line.endswith(f"fix: {finding.fix}")]
    return "\n".join([f"{record.task.name} has failed; the summary has the error and its fix.", *evidence])


def of_rollout(plan: PlanSummary, state: Rollout, check_mode: bool) -> tuple[str, list[Finding], list[Finding]]:
    """The text, the errors that fail the run, and all findings of the run."""
    rows, outcomes = _rows_with_outcomes(plan, state, check_mode)
    parts = [console.table(rows), _gateway_lines(plan, state, check_mode)]
    if not check_mode:
        parts.append(phase_times.lines(state.records.values()))
    if plan.is_monitored and not check_mode and any(_changes_targets(plan, *own) for own in state.changes()):
        parts.append(["Replicas were added, moved or removed, so monitoring.yml is due: it tells Prometheus of them."])

    of_records = (finding for record in state.records.values() for finding in _findings(state, record))
    new_findings = [*state.findings, *of_records, *_secrets_in_force(state)]
    errors = [*plan.deferred, *(finding for finding in new_findings if finding.level == ERROR)]
    current = [*(finding for finding in plan.findings if not _is_over(plan, finding)), *new_findings]

    totals = counted(len(rows), "replica")
    if outcomes:
        totals += f" ({', '.join(f'{count} {outcome}' for outcome, count in outcomes.items())})"
    return report_of([chain(*parts)], current, totals, plan.shown), errors, [*plan.findings, *new_findings]


def _rows_with_outcomes(plan: PlanSummary, state: Rollout, check_mode: bool) -> tuple[list[console.Row], Counter[str]]:
    """The rows of the table, and how many replicas had each outcome."""
    rows, outcomes = dict(plan.rows), Counter[str]()
    for key, record in state.records.items():
        if isinstance(record.task, HostWork):
            continue
        outcome = _outcome(record, check_mode)
        outcomes[outcome] += 1
        has_left = record.status is Status.FORWARD and record.task.kind in (Kind.STOP, Kind.REMOVE)
        url = "" if record.status is Status.DOWN or has_left or key not in rows else rows[key]["URL"]
        rows[key] = {"REPLICA": record.task.name, "URL": url, "STATE": outcome + _details(record)}
    return list(rows.values()), outcomes


def _gateway_lines(plan: PlanSummary, state: Rollout, check_mode: bool) -> list[str]:
    """The URLs of the gateways that remain, and what was done to gateways."""
    retired: set[str] = set()
    names_by_outcome: dict[str, list[str]] = {}
    for record in state.records.values():
        task = record.task
        if not isinstance(task, HostWork):
            continue
        if any(order["action"] == "retire" and not order["at_endpoint"] for __, order in task.orders):
            retired.add(task.service)
        if task.kind is not Kind.CLEAN_UP:
            names_by_outcome.setdefault(record.answer or _outcome(record, check_mode), []).append(task.name)
    lines = [line for line in plan.gateways if line.strip().partition(":")[0] not in retired]
    lines += [f"  {listed(names)}: {outcome}" for outcome, names in names_by_outcome.items()]
    return ["Gateways:", *lines] if lines else []


def _is_over(plan: PlanSummary, finding: Finding) -> bool:
    """A warning of downtime no longer holds when the run has ended, unless the service stays down."""
    return finding.code == "rollout.downtime" and finding.level == WARNING and finding.service not in plan.staying_down


def _changes_targets(plan: PlanSummary, record: Record, change: Change) -> bool:
    """A deploy stops a replica whose place goes out of service, and starts it when the place is back."""
    if record.status not in (Status.FORWARD, Status.UNFINISHED) or record.is_undoing:
        return False
    return change.kind in (Kind.START, Kind.MOVE, Kind.REMOVE) or (change.kind is Kind.STOP and plan.deploys)


def _outcome(record: Record, check_mode: bool) -> str:
    if record.is_undoing and record.status not in (Status.FORWARD, Status.DOWN):
        return "updated, and could not be rolled back"
    if record.status is not Status.FORWARD:
        return str(record.status.value)
    if isinstance(record.task, Change):
        return f"would {record.task.in_words()}" if check_mode else record.task.in_words(is_done=True)
    return f"{'would be ' if check_mode else ''}{record.task.kind.value[1]}"


def _secrets_in_force(state: Rollout) -> list[Finding]:
    """One warning for each service in which a change of secrets has not reached every replica."""
    names: dict[str, list[str]] = {}
    for record, change in state.changes():
        if change.ends_old_secrets and (record.is_undoing or not record.goes_well):
            names.setdefault(change.service, []).append(change.name)
    return [
        Finding(
            WARNING,
            "secret.in_force",
            service,
            (),
            f"the change did not reach {listed(own, most=4)}, so the old secrets are still in force",
            "mend the cause and deploy again; if they have leaked, stop.yml ends them at once",
        )
        for service, own in names.items()
    ]


def _details(record: Record) -> str:
    if record.status is not Status.FORWARD:
        return ""
    verdict = record.verdict and f"; passed the gate with {record.verdict}"
    answer = record.answer and f"; answers {record.answer[: console.QUOTED_CHARACTERS]!r}"
    return (f": {listed(record.differences, most=4)}" if record.differences else "") + answer + verdict


def _findings(state: Rollout, record: Record) -> list[Finding]:
    """A refusal by another run's lock is reported once, for the service."""
    refusals = [finding.message for finding in state.findings if finding.code == "run.held"]
    failures = (failure.finding for failure in record.failures)
    findings = [finding for finding in failures if not any(refusal in finding.message for refusal in refusals)]
    if findings and record.change and record.status is Status.GOING_BACK:
        names = listed(dict.fromkeys(old["name"] for __, old in record.change.replaced))
        now = "runs its last verified generation" if record.change.fallback else f"{names} runs again"
        message = f"{findings[0].message}. {record.change.name} was rolled back, and {now}"
        findings[0] = replace(findings[0], message=message)
    return findings
