"""What follows a failure: for the task that failed, and for the tasks that depend on it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...module_utils._findings import ERROR, Finding
from ...module_utils._messages import Logs
from ...module_utils._orders import Order
from .._checks import diagnosis
from . import steps
from .change import Change, Until
from .state import Failure, Record, Rollout, Status
from .steps import Phase
from .verbs import verb_of

# A host, its order, and why that failed.
Error = tuple[str, Order, str]


def react(state: Rollout, record: Record, errors: Sequence[Error]) -> Record:
    """Notes the errors of the current step, and chooses the steps that follow."""
    change, rules = record.change, state.services[record.task.service]
    if record.phase is Phase.CHECKING:  # The doubt was right, so the change goes ahead.
        return record.at(record.steps[1:])
    if record.phase is Phase.ABANDONING:  # The failure that led here is reported, and no other.
        if change and change.restores:  # The replaced containers would find their devices taken.
            record = replace(record, steps=record.steps[:1], status=Status.DOWN)
        return replace(record, is_stuck=True)
    is_refused = all(host not in state.lost for host, *__ in errors)
    if record.status is Status.KEPT and is_refused:  # The old replica cannot be put back, since it serves no more.
        return replace(record, status=Status.DOWN, is_stuck=True)
    record = replace(record, failures=[*record.failures, _describe(record, errors)])
    is_at_gateways = all("member" not in order for __, order, __ in errors)
    needs_the_drain = rules.stops_on_failure or (rules.must_drain and is_refused)
    if is_at_gateways and record.phase is Phase.DRAINING and not needs_the_drain:
        return record
    if change is None or record.phase in (Phase.ADMITTING, Phase.REMOVING):
        return replace(record, status=Status.UNFINISHED) if record.status is Status.FORWARD else record
    if record.is_on_its_way_back or record.status is Status.DOWN:
        return record.at(steps.abandon(change, change.fallback) if change.fallback else [], Status.DOWN)
    if record.phase is Phase.STOPPING and not change.new and record.has_left:
        return replace(record, steps=record.steps[:1], status=Status.UNFINISHED, is_half_stopped=True)
    return _turn_back(state, record, change)


def call_off(state: Rollout) -> Rollout:
    """Calls off the tasks that a failure has overtaken. Those already under way are seen through."""
    state = _without_masterless_starts(state) if state.lost else state
    if not state.stopped and not any(record.failures for record in state.records.values()):
        return state
    while True:
        waits = {id(wait): wait for record in state.records.values() for wait in record.task.waits}
        in_vain = {
            identity
            for identity, wait in waits.items()
            if wait.until in (Until.PASSED, Until.DONE) and any(_has_gone_wrong(state.records[k]) for k in wait.keys)
        }
        changed = {
            key: overtaken
            for key, record in state.records.items()
            if (overtaken := _overtaken(state, record, not in_vain.isdisjoint(map(id, record.task.waits))))
        }
        if not changed:
            return state
        state = replace(state, records={**state.records, **changed})


def has_taken_its_place(record: Record) -> bool:
    """Whether a replica that needed another's devices runs there for good."""
    return record.is_finished and record.status in (Status.FORWARD, Status.UNFINISHED)


def with_cause(failures: Sequence[Failure], logs: Mapping[str, Logs]) -> Sequence[Failure]:
    """Adds what the members' logs say to the last failure."""
    finding, cause = failures[-1].finding, diagnosis.earliest_cause(logs)
    if finding.code != "replica.failed":
        return failures
    died = tuple(host for host in logs if logs[host]["died"])
    finding = replace(finding, hosts=died or finding.hosts)
    if cause and cause.signature.pattern:
        message = f"{finding.message}; the first cause is on {cause.host}: {cause.signature.cause}"
        finding = replace(finding, hosts=(cause.host,), message=message, fix=cause.signature.remedy)
    elif cause:
        finding = replace(finding, message=f"{finding.message}; the first error is on {cause.host}: {cause.line[:300]}")
    return [*failures[:-1], Failure(finding, [*diagnosis.last_lines(logs), *diagnosis.explain(logs)])]


def _without_masterless_starts(state: Rollout) -> Rollout:
    """Gives up the starts that have not begun, if the host of their KV cache pool's master is lost."""
    reason = "the host of its KV cache pool's master is lost"
    given_up = {
        change.key: _give_up(state, record, change, "kv_pool.master", reason)
        for record, change in state.changes()
        if change.new and change.starts and change.new.master_host in state.lost
        if record.status in (Status.WAITING, Status.FORWARD) and not (record.is_touched or record.is_finished)
    }
    return replace(state, records={**state.records, **given_up}) if given_up else state


def _has_gone_wrong(record: Record) -> bool:
    return record.status is not Status.WAITING and not record.goes_well


def _overtaken(state: Rollout, record: Record, waits_in_vain: bool) -> Record | None:
    change, dependants = record.change, state.dependants_of(record.task.key)
    if record.is_on_its_way_back and record.phase is Phase.STARTING and record.since is None:
        return record.at([], Status.DOWN) if any(other.is_stuck for other in dependants) else None
    if record.status not in (Status.WAITING, Status.FORWARD) or record.is_finished:
        return None
    is_stopped = record.task.service in state.stopped
    if change is None:
        return (
            record.at([], Status.SKIPPED) if record.status is Status.WAITING and (is_stopped or waits_in_vain) else None
        )
    blocker = next((key[0] for key in change.needs if _keeps_its_devices(state.records[key])), None)
    is_in_vain = waits_in_vain or (not change.new and _has_lost_its_purpose(record, dependants))
    may_be_dropped = record.status is Status.WAITING or change.disrupts
    if not record.is_touched and (blocker or is_in_vain or (is_stopped and may_be_dropped)):
        gateways = state.services[change.service].gateways
        return record.at(steps.put_back(change, gateways) if record.status is Status.FORWARD else [], Status.SKIPPED)
    if is_in_vain and record.phase is Phase.REMOVING:
        return _come_back(state, record, change)
    if blocker:
        return _give_up(state, record, change, "replica.in_the_way", f"{blocker} failed and keeps what it needs")
    rejected = next((key[0] for key in change.needs if _is_rejected(state.records[key], change)), None)
    if rejected and record.is_touched:
        return _give_up(state, record, change, "gate.failed", f"it is updated together with {rejected}")
    awaited = (wait.keys for wait in change.waits if wait.until is Until.ONE_RUNS)
    lacking = next((keys[0][0] for keys in awaited if all(state.records[k].status is Status.DOWN for k in keys)), None)
    if lacking and record.is_touched and record.has_ahead(Phase.STARTING):
        return _give_up(state, record, change, "replica.failed", f"{lacking} failed and must run first")
    return None


def _is_rejected(record: Record, together_with: Change) -> bool:
    """Replicas of a service that must start together share their verdict, since some cannot be judged alone."""
    is_of_its_service = record.task.service == together_with.service
    return is_of_its_service and any(failure.finding.code == "gate.failed" for failure in record.failures)


def _has_lost_its_purpose(record: Record, dependants: Sequence[Record]) -> bool:
    """Of a replica that leaves to make room: whether no replica is going to take that room."""
    # Once it has begun, a replica that still waits for the budget cannot keep it away for ever.
    counted = [other for other in dependants if record.status is Status.WAITING or other.status is not Status.WAITING]
    # An unfinished replica runs, and has failed only at a gateway.
    return bool(dependants) and all(_has_gone_wrong(own) and own.status is not Status.UNFINISHED for own in counted)


def _come_back(state: Rollout, record: Record, change: Change) -> Record:
    if change.fallback is None:
        return record.at([], Status.DOWN if change.disrupts else Status.SKIPPED)
    return record.at(
        steps.go_back(change, change.fallback, state.services[change.service].gateways), Status.COMING_BACK
    )


def _give_up(state: Rollout, record: Record, change: Change, code: str, reason: str) -> Record:
    message = f"{change.name} cannot run, since {reason}"
    finding = Finding(ERROR, code, change.service, (), message, "mend that, and run again")
    return _turn_back(state, replace(record, failures=[*record.failures, Failure(finding)]), change)


def _keeps_its_devices(record: Record) -> bool:
    change = record.change
    if change is None or record.is_on_its_way_back:
        return change is not None
    is_still_there = record.status in (Status.KEPT, Status.SKIPPED, Status.SPARED) or record.is_half_stopped
    return is_still_there and bool(change.old or change.replaced)


def _turn_back(state: Rollout, record: Record, change: Change) -> Record:
    gateways = state.services[change.service].gateways
    was_stopped = any(old["was_active"] and not old["active"] for __, old in change.replaced)
    has_replaced = bool(change.replaced) and (record.is_touched or was_stopped)
    is_as_before = not (change.arrives and record.is_touched) or (change.starts and change.old and not record.has_left)
    if not change.new or (is_as_before and not has_replaced):
        # A start may have gone ahead on a host that was then lost. If so, the gateways do not admit the old generation.
        return record.at(steps.put_back(change, gateways) if record.status is Status.FORWARD else [], Status.KEPT)
    abandon = steps.abandon(change, change.new.generation)
    if not state.lost.keys().isdisjoint(change.new.generation.members):
        return record.at(abandon, Status.DOWN)
    back = steps.go_back(change, change.fallback, gateways) if change.fallback else []
    restore = steps.restore(change, change.new.generation) if change.restores else []
    serves_again = change.fallback or (change.restores and change.replaces_an_engine)
    return record.at([*abandon, *back, *restore], Status.GOING_BACK if serves_again else Status.DOWN)


def _describe(record: Record, errors: Sequence[Error]) -> Failure:
    host, order, why = errors[0]
    verb, again = verb_of(order), "" if record.status is Status.FORWARD else " again"
    message = verb.message.format(name=record.task.name, host=host, why=why, again=again)
    hosts = tuple(dict.fromkeys(host for host, *__ in errors))
    return Failure(Finding(ERROR, verb.code, record.task.service, hosts, message, verb.fix))
