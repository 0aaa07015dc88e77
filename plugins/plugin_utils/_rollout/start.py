"""Turns what the reconciler has decided into the first state of a rollout."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._messages import Lock, Orders, OrdersResult
from .._state import runs
from .._state.calls import NoAnswer
from .._state.situation import Situation
from . import dispatch, results, steps
from .change import Change, HostWork, Kind, Task, Until
from .state import Observed, Record, Recording, Rollout, ServiceRules, Status
from .steps import Phase, Step
from .verbs import verb_of


@dataclass(frozen=True)
class Agenda:
    """All that a rollout is to do."""

    changes: Sequence[Change] = ()
    host_work: Sequence[HostWork] = ()
    # By audience, how many replicas may be away at once.
    budgets: Mapping[str, int] = field(default_factory=dict)
    # By service: the hosts at which its replicas are drained and admitted, and what to write into its history.
    gateways: Mapping[str, Sequence[str]] = field(default_factory=dict)
    history: Mapping[str, Recording] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.changes or self.host_work or self.history)


def start(situation: Situation, agenda: Agenda, lock: Lock) -> Rollout:
    # In a call, the orders keep this order. So a gateway is there before a replica is drained at it.
    early = [work for work in agenda.host_work if work.kind is Kind.CONFIGURE]
    tasks: list[Task] = [*early, *agenda.changes, *(work for work in agenda.host_work if work not in early)]
    audiences = {change.audience for change in agenda.changes if change.new}
    arriving = {change.service for change in agenda.changes if change.audience in audiences}
    services = {
        name: ServiceRules(
            agenda.gateways.get(name, ()),
            situation.lock_hosts(name),
            name in arriving,
            undoes(situation, name),
            situation.intent.deploys,
        )
        for name in dict.fromkeys([*(task.service for task in tasks), *agenda.history])
    }
    # The specs are large, so only the step that sends them keeps them.
    records = {task.key: Record(replace(task, prepare=()), steps.before_beginning(task)) for task in tasks}
    dependants = defaultdict(list)
    for change in agenda.changes:
        for key in change.awaited(Until.MADE_ROOM):
            dependants[key].append(change.key)
    touched, seen = {host for change in agenda.changes for host in change.key[1]}, situation.observations
    observed = {
        host: Observed(seen.hosts[host]["runtime"], _containers(situation, host, services) if host in touched else {})
        for host in touched.union(*(rules.lock_hosts for rules in services.values()))
        if host in seen.hosts
    }
    dead = sorted({other["id"] for other in situation.locks() if runs.has_ended(other)})
    lost = {**seen.silent_gateways, **seen.silent}
    return Rollout(
        records, services, agenda.budgets, dict(dependants), lock, dead, observed, lost, history=agenda.history
    )


def undoes(situation: Situation, name: str) -> bool:
    service = situation.plan.inventory.services.get(name)
    return any(pool.rollout.rollback == "service" for pool in (service.pools if service else ()))


def gateways_first(state: Rollout) -> tuple[Rollout, Rollout]:
    """Splits a rollout that has not begun in two: configuring the gateways, and the rest."""
    first = {key: record for key, record in state.records.items() if record.task.kind is Kind.CONFIGURE}
    done = {key: record.at([], Status.FORWARD) for key, record in first.items()}
    return replace(state, records=first, history={}), replace(state, records={**state.records, **done})


def check_mode_step(
    state: Rollout, replies: Mapping[str, OrdersResult | NoAnswer], now: float
) -> tuple[Rollout, dict[str, Orders]]:
    """Stands in for `machine.advance`. Each host gets all of its orders at once, and so shows their net effect."""
    if state.sent:
        return results.take_in(state, replies, now), {}
    records = {}
    for key, record in state.records.items():
        forward = steps.forward(record.task, state.services[record.task.service].gateways, False, False)
        everything = (entry for step in (*record.steps, *forward) for entry in step.orders if not record.is_finished)
        orders = [
            (host, order) for host, order in everything if verb_of(order).in_check_mode and host not in state.lost
        ]
        records[key] = record.at([Step(Phase.CONFIGURING, orders)] if orders else [], Status.FORWARD)
    without_locks = {name: rules._replace(lock_hosts=()) for name, rules in state.services.items()}
    state = replace(state, records=records, services=without_locks, history={})
    return dispatch.send(state, [key for key, record in records.items() if record.steps], now)


def _containers(situation: Situation, host: str, services: Mapping[str, ServiceRules]) -> dict[str, list[str]]:
    ids: dict[str, list[str]] = {name: [] for name in services}
    for replica in situation.fleet.on(host):
        if replica.service in ids and host in replica.containers:
            ids[replica.service].append(replica.containers[host]["id"])
    return ids
