"""Says what a run wants of each replica. This is the only place in which the playbooks differ."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from .._planner.layout import ReplicaKey
from .._planner.plan import Replica
from .._state.fleet import ObservedReplica
from .._state.generation import unknown_hosts
from .._state.situation import Goal, Situation
from .audiences import Audiences


class Condition(Enum):
    # It runs as the plan describes it.
    PLANNED = auto()
    # It has new processes, from the generation that it was deployed with.
    FRESH = auto()
    STOPPED = auto()
    ABSENT = auto()


class Want(NamedTuple):
    key: ReplicaKey
    condition: Condition
    # What the plan has of it, and what the hosts have.
    planned: Replica | None
    observed: ObservedReplica | None


def wants_of(situation: Situation, audiences: Audiences, notes: dict[ReplicaKey, str]) -> list[Want]:
    """A replica of which nothing is wanted is left as it is. `notes` is told why, where people would wonder."""
    goal, observed = situation.intent.goal, list(situation.fleet.replicas.values())
    if goal is Goal.REMOVE and not situation.settings.only:
        return []
    if goal in (Goal.STOP, Goal.REMOVE):
        condition = Condition.STOPPED if goal is Goal.STOP else Condition.ABSENT
        return [Want(own.key, condition, None, own) for own in observed if situation.may_take_down(own)]
    wants = list(_restarted(situation) if goal is Goal.RESTART else _deployed(situation, notes))
    coming = {want.key for want in wants if want.condition is Condition.PLANNED}
    wants += _left_behind(situation, coming, notes)
    return [*wants, *(_undescribed(situation, audiences, coming, notes) if goal is Goal.DEPLOY else ())]


def _deployed(situation: Situation, notes: dict[ReplicaKey, str]) -> Iterator[Want]:
    for key, replica in situation.planned.items():
        observed = situation.observed(replica)
        if not replica.in_service:
            if observed and situation.may_take_down(observed):
                yield Want(key, Condition.STOPPED, replica, observed)
        elif not situation.scope.admits(replica.service.name, replica.name, replica.hosts):
            continue
        elif unknown := unknown_hosts(replica):
            notes[key] = "frozen"
            about = situation.findings.about(replica.service.name, unknown)
            report = about.warning if observed and observed.is_active else about.refuse
            message = f"{replica.name} needs addresses of hosts that were not asked, so it is left as it is"
            report("split.unknown_host", message, "reach them, or state their ascend_address and ascend_device_ips")
        else:
            yield Want(key, Condition.PLANNED, replica, observed)


def _restarted(situation: Situation) -> Iterator[Want]:
    surging = {situation.superseded.get(key) for key in situation.intent.surging or ()}
    for key, observed in situation.fleet.replicas.items():
        planned = situation.planned.get(key)
        is_wanted = planned.in_service if planned else observed.is_active and key not in situation.superseded
        if is_wanted and key not in surging and situation.scope.admits(observed.service, observed.name, observed.hosts):
            yield Want(key, Condition.FRESH, planned, observed)
    for key, replica in situation.planned.items():
        is_missing = replica.in_service and not situation.observed(replica)
        if key in surging:
            yield Want(key, Condition.PLANNED, replica, situation.observed(replica))
        elif is_missing and situation.scope.admits(replica.service.name, replica.name, replica.hosts):
            yield Want(key, Condition.FRESH, replica, None)


def _left_behind(situation: Situation, coming: set[ReplicaKey], notes: dict[ReplicaKey, str]) -> Iterator[Want]:
    """The copies of replicas that have moved, or that move in this run."""
    for key, successor in situation.superseded.items():
        observed = situation.fleet.replicas.get(key)
        is_in_reach = observed and not any(map(situation.scope.is_outside_limit, observed.hosts))
        if observed and is_in_reach and successor in coming:
            yield Want(key, Condition.ABSENT, None, observed)
        elif observed:
            notes[key] = "left behind by a move; deploy.yml clears it away"


def _undescribed(
    situation: Situation, audiences: Audiences, coming: set[ReplicaKey], notes: dict[ReplicaKey, str]
) -> Iterator[Want]:
    """Nothing that runs is removed only because the inventory has stopped describing it."""
    # By audience, how many of its planned replicas wait for a place that is out of service.
    waiting = Counter(audiences.of(r.service.name, r.role) for r in situation.planned.values() if not r.in_service)
    # A replica whose devices go to a planned replica cannot stand in for another, so it is considered last.
    for stray in sorted(situation.strays(), key=lambda own: _is_in_the_way(situation, own)):
        audience, is_withdrawn = audiences.of(stray.service, stray.role), _is_withdrawn(situation, stray)
        findings = situation.findings.about(stray.service, stray.hosts)
        may_prune = situation.settings.prune or _is_of_another_size_than_the_pin(situation, stray)
        others = audiences.planned(audience) if may_prune and stray.may_serve else ()
        # It stands in for a successor that cannot start. If it has to stop itself, its files are all that is left.
        is_needed = waiting[audience] >= len(audiences.planned(audience)) if is_withdrawn else stray.may_serve
        stands_in = bool(may_prune and waiting[audience] and is_needed)
        waiting[audience] -= stands_in and not is_withdrawn
        if is_withdrawn and (stands_in or not may_prune) and stray.is_active and situation.may_take_down(stray):
            yield Want(stray.key, Condition.STOPPED, None, stray)
        elif stands_in or not all(_will_serve(situation, other, coming) for other in others if other.in_service):
            notes[stray.key] = "left as it is"
            message = f"{stray.name} is not pruned yet, since this run does not start all replicas that follow it"
            situation.findings.about(stray.service).warning("replica.undescribed", message, "prune again when it does")
        elif may_prune and situation.may_take_down(stray):
            yield Want(stray.key, Condition.ABSENT, None, stray)
        elif stray.containers:
            notes[stray.key] = "left as it is"
            fix = f"{situation.how_to_keep(stray)}, or remove it with -e ascend_prune=true"
            message = f"{stray.name} is on the hosts, but the inventory no longer describes it; it is left as it is"
            findings.warning("replica.undescribed", message, fix)


def _is_in_the_way(situation: Situation, stray: ObservedReplica) -> bool:
    return any(
        not set(identity["devices"]).isdisjoint(member.devices)
        for host, identity in stray.identities.items()
        for member in situation.members_by_host.get(host, ())
    )


def _is_withdrawn(situation: Situation, replica: ObservedReplica) -> bool:
    """Whether one of its hosts is in maintenance, or one of its devices disabled."""
    hosts = situation.plan.hosts
    return any(hosts[host].out_of_service(own["devices"]) for host, own in replica.identities.items())


def _will_serve(situation: Situation, replica: Replica, coming: set[ReplicaKey]) -> bool:
    observed = situation.observed(replica)
    return replica.key in coming or (
        situation.scope.sees(replica.hosts) and observed is not None and observed.may_serve
    )


def _is_of_another_size_than_the_pin(situation: Situation, stray: ObservedReplica) -> bool:
    """Such a replica belongs to the version that the service was rolled back from."""
    if stray.service not in situation.pins:
        return False
    size = stray.role, len(stray.hosts), len(next(iter(stray.identities.values()))["devices"])
    planned = situation.plan.services[stray.service]
    return all((replica.role, replica.layout.nodes, replica.layout.per_node) != size for replica in planned)
