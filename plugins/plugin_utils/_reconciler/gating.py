"""Says which changes bring a new version, and so go through the gate, and which replica gives it its baseline."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...module_utils._containers.history import PASSED
from ...module_utils._formats import Identity
from ...module_utils._load.messages import GateSpec
from .._planner.layout import ReplicaKey
from .._planner.plan import Replica
from .._planner.planner import model_directory
from .._rollout.change import BaselineSource, Change
from .._state.fleet import ObservedReplica
from .._state.situation import Situation
from . import side_gates
from .audiences import Audiences

# In percent: without a word from the operator, a version may be twice as slow as the version before.
_USUAL_SLOWDOWN = 100
# A controller and a KV cache pool's master answer no request.
_GATED_ROLES = ("mixed", "prefill", "decode", "router")


class Gating(NamedTuple):
    # By change: the gate that judges it, the measurement that it takes, and the change whose verdict it waits for.
    gates: dict[ReplicaKey, GateSpec]
    measurements: dict[ReplicaKey, BaselineSource]
    follows: dict[ReplicaKey, ReplicaKey]


def gating_for(
    situation: Situation,
    audiences: Audiences,
    changes: Mapping[ReplicaKey, Change],
    identities: Mapping[ReplicaKey, Mapping[str, Identity]],
    needs: Mapping[ReplicaKey, Sequence[ReplicaKey]],
) -> Gating:
    """The first replica of each new version is judged, and the others wait for it. What cannot wait is judged too."""
    result, by_version = Gating({}, {}, {}), defaultdict(list)
    for key, change in changes.items():
        if change.arrives and change.role in _GATED_ROLES:
            by_version[change.audience, change.service, identities[key][key[1][0]]["version"]].append(change)
    needed = {key for own in needs.values() for key in own}
    for (audience, __, label), arrivals in by_version.items():
        if not _is_new_to_clients(situation, audiences, label, arrivals):
            continue
        first = min(arrivals, key=lambda own: _cost_of_trying(own, changes, needs.get(own.key, ()), own.key in needed))
        sample = _old_sample(situation, audiences, changes, first, needs.get(first.key, ()))
        gate = _gate_of(situation, first, sample)
        if gate is None:
            continue
        for change in arrivals:
            # If a change that makes room for another change waited, the two could wait for each other.
            can_wait = (change.disrupts and not change.is_unhealthy) or needs.get(change.key)
            if change is first or change.key in needed or not can_wait:
                result.gates[change.key] = _routed(situation, change, gate)
            else:
                result.follows[change.key] = first.key
        is_measured = any(changes[key].audience == audience for key in result.measurements)
        if sample and not is_measured:
            member = situation.fleet.reference(sample, sample.hosts[0])
            measurement = BaselineSource(sample.hosts[0], member, result.gates[first.key])
            # A replica that leaves with the first change is measured when it is drained, and before it stops.
            result.measurements[sample.key if sample.key in needs.get(first.key, ()) else first.key] = measurement
    return result


def _cost_of_trying(
    change: Change, changes: Mapping[ReplicaKey, Change], needs: Sequence[ReplicaKey], is_needed: bool
) -> tuple[bool, bool, bool, int]:
    """The best replica to try first takes nothing away, or else only a replica that is of little use."""
    takes_away = change.disrupts or any(changes[key].disrupts for key in needs)
    return is_needed, takes_away, not change.is_unhealthy, len(needs)


def _is_new_to_clients(situation: Situation, audiences: Audiences, label: str, arrivals: Sequence[Change]) -> bool:
    """False for a first deployment, and for further copies of a version that has passed before."""
    first, fleet = arrivals[0], situation.fleet
    for other in audiences.observed(first.audience):
        stored = fleet.last_verified(other.key)
        # A label is that of a container. An earlier release left it empty, and an edit without effect leaves it old.
        is_proven = other.generation is not None and not other.is_unproven
        if stored and stored[other.hosts[0]]["identity"]["version"] == label and other.service == first.service:
            return False
        if is_proven and other.service == first.service and situation.label_as_planned(other) == label:
            return False
    if all(change.new and _is_as_verified(situation, change) for change in arrivals):
        return False
    others = (other for role in _GATED_ROLES for other in audiences.observed(audiences.of(first.service, role)))
    has_served = any(fleet.last_verified(other.key) for other in others)
    has_served = has_served or _has_a_verified_deployment(situation, audiences, first.service)
    return has_served or any(change.replaces_an_engine for change in arrivals)


def _has_a_verified_deployment(situation: Situation, audiences: Audiences, service: str) -> bool:
    """The replicas that its clients have had, under any service's name, may all be out of this run's sight."""
    histories = (own for name, own in situation.history.stored.items() if audiences.share_clients(name, service))
    return any(deployment["outcome"] == PASSED for history in histories for deployment in history)


def _is_as_verified(situation: Situation, change: Change) -> bool:
    stored = situation.fleet.last_verified(change.key)
    generation = stored and stored[change.key[1][0]]["identity"]["generation"]
    return change.new is not None and generation == change.new.generation.id


def _old_sample(
    situation: Situation,
    audiences: Audiences,
    changes: Mapping[ReplicaKey, Change],
    first: Change,
    needs: Sequence[ReplicaKey],
) -> ObservedReplica | None:
    """A healthy replica of the old version. Clients spoil the figures, so a drained replica is best."""
    serving = [other for other in audiences.observed(first.audience) if other.may_serve and not other.is_unhealthy]
    return min(
        serving,
        key=lambda other: (other.key != first.key, other.key not in needs, other.key not in changes),
        default=None,
    )


def _gate_of(situation: Situation, change: Change, sample: ObservedReplica | None) -> GateSpec | None:
    planned = situation.planned.get(change.key)
    gate = situation.rollout_of(change.service, change.role).gate
    if gate is None or planned is None or (gate.max_slowdown is None and not planned.service.verify.request):
        return None
    if change.service in situation.pins:  # It has passed once, and today's checks and speed were meant for another.
        return {"max_slowdown": None, "checks": [], "routing": None}
    slowdown = gate.max_slowdown
    if slowdown is None and _is_comparable(situation, planned, sample):
        slowdown = _USUAL_SLOWDOWN
    return {"max_slowdown": slowdown, "checks": list(gate.checks), "routing": None}


def _routed(situation: Situation, change: Change, gate: GateSpec) -> GateSpec:
    planned = situation.planned.get(change.key)
    return {**gate, "routing": side_gates.routing_for(situation, planned) if planned else None}


def _is_comparable(situation: Situation, planned: Replica, sample: ObservedReplica | None) -> bool:
    """Whether the old version has the same hardware, sizes and weights.

    Without a sample, a killed run may have left the figures of what ran in this place before.
    """
    leader = planned.members[0]
    if sample:
        identity, weights = sample.identities[sample.hosts[0]], sample.containers[sample.hosts[0]]["mounted"]
    elif stored := situation.fleet.last_verified(planned.key):
        passed = [own["version"] for own in situation.history.of(planned.service.name) if own["outcome"] == PASSED]
        identity, weights = (
            stored[leader.host.name]["identity"],
            list(passed[-1]["weights"] if passed and passed[-1] else ()),
        )
    else:
        return False
    sizes = {**planned.service.parallel, "tp": planned.layout.sizes["tp"]} if leader.devices else {}
    has_its_size = (len(identity["members"]), len(identity["devices"])) == (planned.layout.nodes, len(leader.devices))
    has_its_hardware = situation.plan.hosts[identity["members"][0]].hardware == leader.host.hardware
    has_its_weights = not leader.devices or model_directory(leader.service) in weights
    return has_its_size and identity["parallel"] in ({}, sizes) and has_its_hardware and has_its_weights
