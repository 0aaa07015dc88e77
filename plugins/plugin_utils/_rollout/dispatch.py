"""Gathers the orders of one step into one call for each host, and adds the calls that keep the locks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from ...module_utils._messages import HistoryUpdate, Orders
from ...module_utils._orders import Order
from .._planner.layout import ReplicaKey
from . import recording
from .state import Record, Rollout, Sent, Status
from .steps import Phase

RENEWAL_SECONDS = 30
# How long a call may wait on its host. Every other replica waits for it too, so it is short.
_FIRST_WAIT_SECONDS, _WAIT_SECONDS = 10, 3


def send(state: Rollout, ready: Sequence[ReplicaKey], now: float) -> tuple[Rollout, dict[str, Orders]]:
    by_host: dict[str, list[tuple[ReplicaKey, int, Order]]] = defaultdict(list)
    records = dict(state.records)
    for key in ready:
        record, step = records[key], records[key].steps[0]
        for position, (host, order) in enumerate(step.orders):
            by_host[host].append((key, position, _completed(state, record, order)))
        is_touched = record.is_touched or step.phase in (Phase.STOPPING, Phase.STARTING)
        records[key] = replace(record, since=now if record.since is None else record.since, is_touched=is_touched)
    keep = _to_keep_locked(state, set(ready))
    due = {name for host in keep for name in keep[host] if state.lock_age(host, name, now) >= RENEWAL_SECONDS}
    releases = (host for host, names in state.locked.items() if names.keys() - keep[host] and host not in state.lost)
    history = recording.due(state)
    hosts = dict.fromkeys([*by_host, *releases, *history, *(host for host in keep if keep[host] & due)])
    if not hosts and not all(record.is_finished for record in records.values()):
        raise AssertionError("the rollout has unfinished tasks, and none of them can go on")
    calls = {
        host: _call(state, host, [order for *__, order in by_host[host]], keep[host], history.get(host, {}))
        for host in hosts
    }
    sent = {
        host: Sent([entry[:2] for entry in by_host[host]], call["lock"]["services"], call["keep_locked"])
        for host, call in calls.items()
    }
    return replace(state, records=records, sent=sent, recorded=recording.noted(state, history)), calls


def _completed(state: Rollout, record: Record, order: Order) -> Order:
    """Adds what is known only when the order is sent."""
    change = record.change
    if order["action"] == "verify":
        are_started = all(other["action"] != "start" for __, other in record.steps[0].orders)
        return {**order, "check": {**order["check"], "peers_started": are_started}}
    is_gated = change is not None and change.new is not None and change.new.gate and record.status is Status.FORWARD
    if change and is_gated and order["action"] in ("start", "judge"):
        return cast(Order, {**order, "baseline": state.baselines.get(change.audience)})
    return order


def _to_keep_locked(state: Rollout, ready: set[ReplicaKey]) -> defaultdict[str, set[str]]:
    """By host, the services that are to stay locked there after this step."""
    keep = defaultdict[str, set[str]](set)
    for name in {r.task.service for key, r in state.records.items() if not _ends_now(state, r, key in ready)}:
        for host in state.lock_hosts(name):
            # A service that has stopped asks for no new lock: another run's may be what stopped it.
            if name not in state.stopped or name in state.locked.get(host, ()):
                keep[host].add(name)
    return keep


def _ends_now(state: Rollout, record: Record, is_sent: bool) -> bool:
    """Whether nothing can follow this step. Then the lock can go with it, and needs no call of its own."""
    has_more = record.task.service in state.history or state.services[record.task.service].undoes
    is_last = not has_more and len(record.steps) == 1 and record.phase in (Phase.ADMITTING, Phase.CONFIGURING)
    return record.is_finished or (is_sent and is_last and record.status is not Status.WAITING)


def _call(
    state: Rollout, host: str, orders: list[Order], keep: set[str], history: dict[str, HistoryUpdate | None]
) -> Orders:
    services, observed = {*keep, *history, *(order["service"] for order in orders)}, state.observed.get(host)
    return {
        "orders": orders,
        "lock": {**state.lock, "services": sorted(services)},
        "keep_locked": sorted(keep),
        "dead_locks": state.dead_locks,
        "expected": {name: ids for name, ids in observed.containers.items() if name in services} if observed else {},
        "runtime": observed.runtime if observed else None,
        "wait_seconds": _FIRST_WAIT_SECONDS if any(order["action"] == "start" for order in orders) else _WAIT_SECONDS,
        "launcher": {},
        "history": history,
    }
