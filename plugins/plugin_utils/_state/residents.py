"""Tells placement what the hosts have: our replicas, those on hosts that cannot be seen, and what others hold."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from ...module_utils._containers.history import INTERRUPTED
from ...module_utils._containers.labels import pool_name
from ...module_utils._formats import Route
from ...module_utils._gateway.messages import GatewayReport
from ...module_utils._messages import Observation
from ...module_utils._npu.driver import IDLE_MB
from .._inventory.service import Service
from .._inventory.snapshot import Inventory
from .._planner.layout import ReplicaKey
from .._planner.placement import Circumstances, Resident
from .fleet import Fleet, ObservedReplica, launcher_serves
from .history import History, key_from, key_text
from .observations import Observations
from .questions import first_hosts


def circumstances_of(inventory: Inventory, fleet: Fleet, history: History, seen: Observations) -> Circumstances:
    routes, only = routes_in(seen), frozenset(inventory.settings.only)
    residents = {key: _resident(replica, fleet, key in routes) for key, replica in fleet.replicas.items()}
    unseen = inventory.snapshot.hosts.keys() - seen.hosts.keys()
    services = [service for service in inventory.services.values() if service]
    vanished = {}
    for service in services:
        last = history.stored.get(service.name, [None])[-1]
        recorded = [key_from(text) for text in (last["replicas"] if last else ())]
        vanished[service.name] = [key[0] for key in recorded if key not in residents and unseen.isdisjoint(key[1])]
        routed = [key for key, route in routes.items() if route["service"] == service.name] if unseen else []
        for key in dict.fromkeys([*recorded, *routed]):
            if key not in residents and not unseen.isdisjoint(key[1]) and inventory.snapshot.hosts.keys() >= {*key[1]}:
                residents[key] = _remembered(service, key, history, key in routes, unseen)
    return Circumstances(
        residents=list(residents.values()),
        unknown={service.name for service in services if unseen and _is_unknown(service, fleet, history, seen)},
        vanished=vanished,
        outside_limit=unseen - seen.silent.keys(),
        silent=seen.silent.keys(),
        unreachable={host for host, silence in seen.silent.items() if silence.unreachable},
        foreign={host: held for host, own in seen.hosts.items() if (held := dict(_held_by_others(own)))},
        unfit=seen.unfit,
        selects=lambda service, replica: not only or service in only or replica in only,
        prunes=inventory.settings.prune,
        failover=inventory.settings.failover,
        failback=inventory.settings.failback,
    )


def routes_in(seen: Observations) -> dict[ReplicaKey, Route]:
    """The replicas that some gateway has in rotation."""
    return {key_from(key): route for report in _gateway_reports(seen) for key, route in report["routes"].items()}


def failing_in(seen: Observations) -> set[ReplicaKey]:
    """The replicas in rotation whose health checks fail at some gateway."""
    return {key_from(key) for report in _gateway_reports(seen) for key in report["failing"]}


def _gateway_reports(seen: Observations) -> Iterator[GatewayReport]:
    for own in seen.gateways.values():
        yield from (*own["gateways"].values(), *own["at_endpoint"].values())


def _resident(replica: ObservedReplica, fleet: Fleet, in_rotation: bool) -> Resident:
    first = next(iter(replica.identities.values()))
    is_whole = fleet.observations.keys() >= set(replica.hosts)
    # With a member out of sight it looks broken, but it may well be serving.
    serves = replica.may_serve or (not is_whole and any(map(launcher_serves, replica.containers.values())))
    has_served = bool(replica.containers) and not replica.is_unproven
    return Resident(
        service=replica.service,
        pool=replica.pool,
        name=replica.name,
        hosts=replica.hosts,
        devices={host: tuple(identity["devices"]) for host, identity in replica.identities.items()},
        origin=first["origin"] or replica.name,
        moves=first["moves"],
        is_active=replica.is_active,
        serves=serves,
        is_viable=replica.is_active or has_served or fleet.last_verified(replica.key) is not None,
        in_rotation=in_rotation,
    )


def _remembered(
    service: Service, key: ReplicaKey, history: History, in_rotation: bool, unseen: Collection[str]
) -> Resident:
    last = history.stored.get(service.name, [None])[-1]
    place = last["places"].get(key_text(key)) if last else None
    is_out_of_sight = all(host in unseen for host in key[1])
    return Resident(
        service=service.name,
        pool=pool_name(service.name, place["role"] if place else _likely_role(service, key)),
        name=key[0],
        hosts=key[1],
        devices={host: tuple(devices) for host, devices in place["devices"].items()} if place else {},
        origin=place["origin"] if place else key[0],
        moves=place["moves"] if place else 0,
        is_active=is_out_of_sight,
        serves=False,
        # A killed run may have recorded a start that never came.
        is_viable=in_rotation or (last is not None and last["outcome"] != INTERRUPTED),
        in_rotation=in_rotation,
    )


def _likely_role(service: Service, key: ReplicaKey) -> str:
    """For a replica of which only the name and the hosts are known."""
    ending = key[0].rpartition("-")[2]
    if not ending.isdecimal():
        return ending
    sides = [pool for pool in service.pools if pool.has_devices]
    fitting = (
        pool for pool in sides if key[1][0] in pool.hosts.names and int(ending) in (pool.devices or [int(ending)])
    )
    return next(fitting, sides[0]).role


def _is_unknown(service: Service, fleet: Fleet, history: History, seen: Observations) -> bool:
    """A service that was ever deployed has a history on its first hosts, unless release 0.1.0 deployed it."""
    if service.name in history.stored:
        return False
    has_answered = any(host in seen.hosts or host in seen.histories for host in first_hosts(service))
    return bool(fleet.of(service.name)) or not has_answered


def _held_by_others(seen: Observation) -> Iterator[tuple[str, Collection[int]]]:
    """By container, the devices that are not ours to give. Those of unknown processes come last, under no name."""
    devices = seen["npu"]["devices"] if seen["npu"] else []
    busy = {device["id"] for device in devices if device["pids"] or device["memory_used_mb"] > IDLE_MB}
    busy -= {device for member in seen["members"] if member["active"] for device in member["devices"]}
    held: Mapping[str, set[int]] = {
        # Another owner's launcher starts its engine at any moment. Any other container may be an idle shell.
        **{
            other["name"]: set(other["devices"]) if other["identity"] else busy.intersection(other["devices"])
            for other in seen["others"]
            if other["active"]
        },
        **{old["name"]: set(old["devices"]) for old in seen["replaced"] if old["devices"]},
    }
    unexplained = busy.difference(*held.values())
    return ((name, own) for name, own in (*held.items(), ("", unexplained)) if own)
