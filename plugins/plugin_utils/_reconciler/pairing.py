"""How the replicas of one service depend on each other: prefill, decode and their routers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from ...module_utils._formats import ProbeSpec
from ...module_utils._orders import Check
from .._inventory import addresses
from .._inventory.service import KV_MASTER, SIDES
from .._planner.engine import WaitForPort
from .._planner.layout import ReplicaKey
from .._planner.plan import Replica
from .._rollout.change import Change, Until, Wait
from .._state.fleet import ObservedReplica, State
from .._state.generation import generation_of, pairing_of
from .._state.situation import Situation
from .._words import listed
from . import masters

# A router picks the replica, so a few requests make it likely that a request reaches the new replica.
_MOST_ROUTED_REQUESTS = 8
_ALL_AT_ONCE = "deploy the whole service at once"


def routers_drain(situation: Situation, service: str) -> bool:
    return any(member.launch.backends for replica in planned_of(situation, service) for member in replica.members)


def reliance(situation: Situation, key: ReplicaKey) -> Check:
    """What verifying a replica needs to know: the launchers of the others, and what to ask through a router."""
    own = situation.planned.get(key)
    if own is None or own.layout.split is None:
        return {}
    others = [replica for replica in planned_of(situation, own.service.name) if replica is not own]
    result: Check = {"relies_on": [r.layout.launcher for r in others if not r.service.is_front]}
    if router := router_that_leaves_out(situation, own):
        result["can_be_held_back"] = True
        # A router that is hidden, overloaded or short of replicas must not keep this replica from being repaired.
        if _answers_as_planned(situation, router):
            count = 1 + sum(other.role == own.role for other in others)
            result["through"] = [probe_from_afar(router)] * min(count, _MOST_ROUTED_REQUESTS)
    return result


def router_that_leaves_out(situation: Situation, replica: Replica) -> Replica | None:
    """For a side that can be kept from clients until it has passed its gate, a router that knows the side."""
    if replica.role in SIDES and _can_be_kept_from_clients(replica, situation.observed(replica)):
        return router_of(situation, replica.service.name)
    return None


def router_of(situation: Situation, service: str) -> Replica | None:
    """A router of the service that other hosts can ask."""
    routers = (replica for replica in planned_of(situation, service) if replica.role == "router")
    reachable = [router for router in routers if not addresses.is_loopback(router.service.listen or "")]
    return next(iter(serving_among(situation, reachable)), None)


def serving_among(situation: Situation, replicas: Sequence[Replica]) -> list[Replica]:
    """The replicas that answer as planned; or else those that are up; or else those that this run cannot see."""
    answering = [own for own in replicas if _answers_as_planned(situation, own)]
    up = [own for own in replicas if (seen := situation.observed(own)) and seen.is_up and _stays_in_place(own, seen)]
    hidden = (own for own in replicas if not _is_seen(situation, own))
    return answering or up or [own for own in hidden if own.layout.leader.has_address]


def probe_from_afar(router: Replica) -> ProbeSpec:
    return {**router.members[0].launch.probes[0].as_data(), "health_url": None, "metrics_url": None}


def suffers_from_others(situation: Situation, replica: Replica, observed: ObservedReplica) -> bool:
    """Whether the replica fails our request only because another replica of the service is down."""
    if replica.layout.master and observed.is_up and masters.is_away(situation, observed.service):
        return True
    depends = replica.service.is_front or any(p.conditions for member in replica.members for p in member.launch.probes)
    if replica.layout.split is None or not depends or not observed.is_up:
        return False
    others = (
        situation.observed(other) for other in planned_of(situation, observed.service) if other.role != replica.role
    )
    return any(other is None or not other.is_up for other in others)


def needs_of(
    situation: Situation, changes: Mapping[ReplicaKey, Change]
) -> Iterator[tuple[ReplicaKey, list[ReplicaKey]]]:
    """Each change with the changes that must begin with it or before it."""
    for service, starts in _starts_by_service(changes).items():
        planned = planned_of(situation, service)
        running = ((replica, situation.observed(replica)) for replica in planned if situation.intent.deploys)
        outdated = [own for own, observed in running if observed and observed.is_active and _is_outdated(own, observed)]
        keys = [change.key for change in starts]
        if left_out := [replica.name for replica in outdated if replica.key not in keys]:
            message = f"what prefill and decode agree on changes, and this run leaves out {listed(left_out)}"
            situation.findings.about(service).error("split.partial", message, _ALL_AT_ONCE)
        if outdated:
            yield from ((key, keys) for key in keys)
        elif planned and planned[0].layout.split:
            controllers = [change.key for change in starts if change.role == "controller"]
            newcomers = [change.key for change in starts if change.role in SIDES and not change.disrupts]
            # A new replica is given its role by a controller that knows it, and a new router needs a replica to ask.
            yield from ((key, controllers) for key in newcomers)
            yield from ((own.key, newcomers) for own in starts if own.role == "router" and not own.disrupts)


def needs_after_a_rename(
    situation: Situation, changes: Mapping[ReplicaKey, Change], needs: Mapping[ReplicaKey, Sequence[ReplicaKey]]
) -> list[tuple[ReplicaKey, list[ReplicaKey]]]:
    """Sides that take their old addresses under a new name start together, once the old routers have stopped.

    An old router would send them clients, and a side may be beyond judging until the new router runs.
    """
    result = []
    for service, starts in _starts_by_service(changes).items():
        taken = ((side, changes[key]) for side in starts if side.role in SIDES for key in needs.get(side.key, ()))
        for old_name in sorted({old.service for side, old in taken if old.audience == side.audience} - {service}):
            routers = [old.key for old in situation.fleet.of(old_name) if old.role == "router" and old.is_active]
            if not changes.keys() >= set(routers) or not all(
                _is_seen(situation, own) for own in planned_of(situation, service)
            ):
                message = f"{old_name} becomes {service}, and this run leaves out some of its replicas"
                situation.findings.about(service).error("split.partial", message, _ALL_AT_ONCE)
            group = [*(change.key for change in starts), *(key for key in routers if key in changes)]
            result += [(change.key, group) for change in starts]
    return result


def waits_for_others(situation: Situation, changes: Mapping[ReplicaKey, Change]) -> Iterator[tuple[ReplicaKey, Wait]]:
    """Each change that cannot become ready until another replica runs."""
    for service, own in _starts_by_service(changes).items():
        planned = planned_of(situation, service)
        starts = [situation.planned[change.key] for change in own if change.key in situation.planned]
        members = [(replica.key, member) for replica in starts if replica.layout.split for member in replica.members]
        owners = {(member.host.address, port.number): key for key, member in members for port in member.launch.ports}
        for key, member in members:
            for after in (process.after for process in member.launch.processes if "port" in (process.after or ())):
                awaited = cast(WaitForPort, after)
                if owner := owners.get((awaited["address"], awaited["port"])):
                    yield key, Wait(Until.ONE_RUNS, (owner,))
        for router in (replica for replica in starts if replica.role == "router"):
            sides = (tuple(replica.key for replica in planned if replica.role == side) for side in SIDES)
            yield from (
                (router.key, Wait(Until.ONE_RUNS, keys)) for keys in sides if keys and changes.keys() >= {*keys}
            )


def _starts_by_service(changes: Mapping[ReplicaKey, Change]) -> dict[str, Sequence[Change]]:
    by_service = defaultdict(list)
    for change in changes.values():
        if change.new and change.role != KV_MASTER:
            by_service[change.service].append(change)
    return dict(by_service)


def planned_of(situation: Situation, service: str) -> list[Replica]:
    """The service's replicas that are in service, without a KV cache pool's master."""
    return [
        replica
        for replica in situation.plan.services.get(service, ())
        if replica.in_service and replica.role != KV_MASTER
    ]


def _is_outdated(replica: Replica, observed: ObservedReplica) -> bool:
    known = (member["pairing"] for member in observed.containers.values() if member["verify"])
    return any(pairing != pairing_of(replica) for pairing in known)


def _stays_in_place(replica: Replica, observed: ObservedReplica | None) -> bool:
    return observed is not None and observed.endpoints == replica.endpoints and not _is_outdated(replica, observed)


def _can_be_kept_from_clients(side: Replica, observed: ObservedReplica | None) -> bool:
    """A side that a killed run has left in the routers, unverified, may be all that the clients have."""
    is_in_use = (
        observed is not None and observed.is_up and observed.is_unproven and observed.generation == generation_of(side)
    )
    return _stays_in_place(side, observed) and not is_in_use


def _is_seen(situation: Situation, replica: Replica) -> bool:
    return situation.scope.sees(replica.hosts)


def _answers_as_planned(situation: Situation, replica: Replica) -> bool:
    observed = situation.observed(replica)
    return observed is not None and observed.health()[0] is State.SERVING and _stays_in_place(replica, observed)
