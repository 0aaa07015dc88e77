"""`rollback: service`: when an update fails, the replicas that this run updated before it go back too."""

from __future__ import annotations

from dataclasses import replace

from .change import Change, Incoming, Kind, Leaving, Outgoing
from .state import Record, Rollout, Status

_OF_THE_VERSION = ("replica.failed", "gate.failed")


def begin(state: Rollout) -> Rollout:
    """Gives each such replica a new change, once all others of its service have come to rest."""
    names = {name for name in state.stopped if name in state.services and state.services[name].undoes}
    for name in sorted(names - state.undone):
        own = [record for record in state.records.values() if record.task.service == name]
        if all(record.is_finished for record in own):
            state = replace(state, undone=state.undone | {name})
            is_refused = any(finding.code == "run.held" and finding.service == name for finding in state.findings)
            codes = {failure.finding.code for record in own for failure in record.failures}
            state = state if is_refused or codes.isdisjoint(_OF_THE_VERSION) else _undo(state, name)
    return state


def _undo(state: Rollout, service: str) -> Rollout:
    """A replica that is down uses the budget up. A replica that has swapped devices cannot go back alone."""
    own = [(record, change) for record, change in state.changes() if change.service == service]
    budgets, reversals = dict(state.budgets), {}
    for record, change in own:
        if record.status in (Status.DOWN, Status.UNFINISHED) and change.audience in budgets and change.disrupts:
            budgets[change.audience] -= 1
    for record, change in own:
        is_entangled = change.needs or change.replaced or change.key in state.dependants
        may_go_back = record.status is Status.FORWARD and not is_entangled and budgets.get(change.audience, 1) > 0
        if may_go_back and (reverse := _reverse(state, change)):
            reversals[change.key] = Record(reverse, (), is_undoing=True)
            budgets.setdefault(change.audience, 1)
    if not reversals:
        return state
    return replace(state, records={**state.records, **reversals}, budgets=budgets, stopped=state.stopped - {service})


def _reverse(state: Rollout, change: Change) -> Change | None:
    if change.new is None or not change.arrives:
        return None
    new, before = change.new.generation, state.records.get(change.new.predecessor or ("", ()))
    # A replica that started beside its predecessor is simply removed.
    is_surplus = change.fallback is None and before is not None and before.status is Status.SKIPPED
    if not is_surplus and change.fallback is None:
        return None
    leaving: dict[str, Leaving] = dict.fromkeys(new.members, "remove" if is_surplus else "discard")
    drains_at_routers = change.old is not None and change.old.drains_at_routers
    return replace(
        change,
        kind=Kind.REMOVE if is_surplus else Kind.ROLL_BACK,
        reason="",
        waits=(),
        drain_timeout=change.new.drain_timeout,
        old=Outgoing(new, leaving, True, True, False, drains_at_routers),
        new=change.fallback
        and Incoming(
            change.fallback, True, changes_secrets=change.new.changes_secrets, master_host=change.new.master_host
        ),
        fallback=new,
        second_look=None,
        measurement=None,
    )
