"""Tells `parallel: auto` which sizes the replicas on the hosts have."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import partial

from .._planner.auto import Running
from .._planner.plan import Replica
from .._planner.planner import with_defaults
from .fleet import Fleet, ObservedReplica
from .generation import generation_of


def running_in(fleet: Fleet, pool: str) -> list[Running]:
    """Returns one replica of each layout in a pool. A rollout that was cut short leaves two; the commoner is first."""
    by_layout = defaultdict(list)
    for replica in (replica for replica in fleet.of(pool.partition(" ")[0]) if replica.pool == pool):
        if replica.is_unproven and not replica.is_active:  # It never served, so its sizes may be the cause.
            continue
        identity = next(iter(replica.identities.values()))
        by_layout[len(replica.hosts), len(identity["devices"]), str(identity["parallel"])].append(replica)
    ordered = sorted(by_layout.values(), key=lambda alike: (-sum(r.is_active for r in alike), -len(alike)))
    return [_running(alike[0], fleet.owner) for alike in ordered]


def _running(replica: ObservedReplica, owner: str) -> Running:
    first = next(iter(replica.identities.values()))
    slots = tuple((host, tuple(replica.identities.get(host, first)["devices"])) for host in replica.hosts)
    return Running(slots, first["parallel"], partial(_is_from, replica, owner))


def _is_from(observed: ObservedReplica, owner: str, planned: Replica) -> bool:
    images = {host: container["image_id"] for host, container in observed.containers.items()}
    members = [replace(member, image_id=images.get(member.host.name)) for member in planned.members]
    as_started = with_defaults(replace(planned, members=members), observed.defaults, owner)
    return generation_of(as_started) == observed.generation
