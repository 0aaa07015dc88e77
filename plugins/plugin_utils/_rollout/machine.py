"""The rollout: a pure state machine. It takes the hosts' results of one step, and gives the orders of the next.

Each task moves on when its own results allow it. A failure stops only its own service.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from ...module_utils._messages import Orders, OrdersResult
from .._planner.layout import ReplicaKey
from .._state.calls import NoAnswer
from . import dispatch, failures, results, schedule, steps, undoing
from .change import Change, Until, Wait
from .state import Record, Rollout, Status
from .steps import PROVING, Phase, Step


def advance(
    state: Rollout, replies: Mapping[str, OrdersResult | NoAnswer], now: float
) -> tuple[Rollout, dict[str, Orders]]:
    """The rollout has ended when no orders come back."""
    state = results.take_in(state, replies, now)
    while True:
        before = state
        state = _begin(undoing.begin(failures.call_off(state)), now)
        ready = [key for key, record in state.records.items() if record.steps and _may_go_on(state, record, now)]
        state = _without_empty_steps(state, ready)
        # An order for a host that is lost fails at once, and that may let other tasks move.
        state = results.fail_orders_for_lost_hosts(state, ready, now) if state is before else state
        if state is before:
            return dispatch.send(state, ready, now)


def _without_empty_steps(state: Rollout, ready: list[ReplicaKey]) -> Rollout:
    """A step without orders is there only to be waited at."""
    records = (state.records[key] for key in ready)
    passed = {record.task.key: record.at(record.steps[1:]) for record in records if not record.steps[0].orders}
    return replace(state, records={**state.records, **passed}) if passed else state


def _begin(state: Rollout, now: float) -> Rollout:
    """Sets the waiting tasks going that their waits and the budgets allow."""

    @cache
    def is_over(wait_id: int) -> bool:
        wait = waits[wait_id]
        return all(_has_come_so_far(state.records[key], wait.until) for key in wait.keys)

    waiting = [record for record in state.records.values() if record.status is Status.WAITING]
    # Many tasks share one wait, and it is judged once.
    waits: dict[int, Wait] = {id(wait): wait for record in waiting for wait in record.task.waits}
    may_act = {name for name in {record.task.service for record in waiting} if state.may_act(name, now)}
    free = {
        record.task.key
        for record in waiting
        if record.task.service in may_act
        and record.phase is not Phase.CHECKING
        and all(is_over(id(wait)) for wait in record.task.waits if wait.until in (Until.PASSED, Until.DONE))
    }
    with_steps = [(record, record.change) for record in state.records.values() if record.steps and record.change]
    under_way = [change for record, change in with_steps if _counts_as_away(record)]
    # At each gateway, a service's next drain waits for its admissions. So to that service, those replicas are back.
    admitting = [change for record, change in with_steps if record.phase is Phase.ADMITTING]
    changes = [record.change for record in waiting if record.change]
    chosen = [change.key for change in schedule.may_begin(changes, free, under_way, admitting, state.budgets)]
    chosen += [record.task.key for record in waiting if not record.change and record.task.key in free]
    begun = {key: _begun(state, state.records[key]) for key in chosen}
    return replace(state, records={**state.records, **begun}) if begun else state


def _counts_as_away(record: Record) -> bool:
    is_being_checked = record.phase is Phase.CHECKING
    return is_being_checked or (record.status is not Status.WAITING and record.phase not in (None, Phase.ADMITTING))


def _has_come_so_far(record: Record, until: Until) -> bool:
    return record.goes_well and (record.is_finished if until is Until.DONE else not record.has_ahead(*PROVING))


def _begun(state: Rollout, record: Record) -> Record:
    task, change, rules = record.task, record.change, state.services[record.task.service]
    ahead = steps.forward(task, rules.gateways, task.key in state.dependants, rules.undoes and not record.is_undoing)
    # Staging shares a call with the step after it, unless that step takes a serving replica away.
    is_harmless = change is None or not (change.disrupts or change.needs)
    if record.steps and ahead and (ahead[0].phase in (Phase.READING, Phase.DRAINING) or is_harmless):
        ahead[0] = Step(ahead[0].phase, [*record.steps[0].orders, *ahead[0].orders])
    else:
        ahead = [*record.steps, *ahead]
    return replace(record, status=Status.FORWARD, steps=ahead)


def _may_go_on(state: Rollout, record: Record, now: float) -> bool:
    """Whether the record's current step may be sent."""
    change, dependants = record.change, state.dependants_of(record.task.key)
    if record.status is Status.WAITING:
        return state.may_act(record.task.service, now)
    if record.is_on_its_way_back and record.phase is Phase.STARTING:
        # It needs the devices again that it had left to others.
        return not any(other.has_ahead(Phase.ABANDONING) for other in dependants)
    if change is None or record.status is not Status.FORWARD or record.since is not None:
        return True
    takes_away = record.phase in (Phase.STOPPING, Phase.STARTING) and change.disrupts and not record.is_touched
    if takes_away and (not state.is_locked(change.service, now) or _awaits_an_admission(state, change)):
        return False
    if record.phase is Phase.STARTING:
        return not any(state.records[key].has_ahead(Phase.STOPPING) for key in change.needs)
    if record.phase is Phase.JUDGING:
        return not _awaits_a_baseline(state, change)
    if record.phase is Phase.ADMITTING and change.needs:
        # A needed replica that is not yet verified may still go back, and take this replica's devices again.
        group = schedule.with_needs(change, {other.key: other for __, other in state.changes()})
        records = (state.records[other.key] for other in group)
        return not any(other.status is Status.FORWARD and other.has_ahead(*PROVING) for other in records)
    if record.phase is Phase.REMOVING:
        return any(map(failures.has_taken_its_place, dependants))
    return True


def _awaits_an_admission(state: Rollout, change: Change) -> bool:
    """Whether another replica of the audience is on its way back into rotation, and waits for no change."""
    return any(
        other.audience == change.audience
        and record.phase is Phase.ADMITTING
        and not other.needs
        and any(order["action"] == "admit" for __, order in record.steps[0].orders)
        for record, other in state.changes()
    )


def _awaits_a_baseline(state: Rollout, change: Change) -> bool:
    return any(
        other.audience == change.audience and record.has_ahead(Phase.MEASURING) for record, other in state.changes()
    )
