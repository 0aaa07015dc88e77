"""Brings each pool to its number of `replicas`: chooses which replicas go, and where the new replicas run."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..._words import counted, id_ranges, listed
from ..layout import Layout
from . import packing
from .fleet_rooms import FleetRooms
from .pool import Pool
from .rooms import Need, Rooms, Spot, Tier, take, tier_of

# A shortage names so many hosts with free devices, and so many services that could make room.
_MOST_HOSTS_NAMED = 4
_MOST_RIVALS_NAMED = 2


class _Worth(NamedTuple):
    """How much speaks for keeping a replica. The replica with the lowest worth goes first."""

    serves: bool
    is_at_home: bool
    # Where replicas are spread: minus the number of the pool's replicas on its host.
    solitude: int
    # Whether its host stays in use, whichever of the pool's replicas go.
    host_stays_busy: bool
    busy_devices_on_its_hosts: int


def scale_down(pools: Sequence[Pool], fleet: FleetRooms) -> None:
    """Takes the surplus replicas out of each pool: first those that are down or on spares, then what frees the most."""
    if all(pool.missing >= 0 for pool in pools):
        return
    busy = _devices_by_host(layout for pool in pools for layout in pool.layouts)
    busy.update({host: len(fleet.held_by_others(host)) for host in fleet.circumstances.foreign})
    for pool in pools:
        while pool.missing < 0:
            worths = _worths(pool, busy)
            # Among replicas of equal worth, the last replica goes.
            position = min(reversed(range(len(worths))), key=worths.__getitem__)
            busy.subtract(_devices_by_host([pool.layouts.pop(position)]))


def _worths(pool: Pool, busy: Mapping[str, int]) -> list[_Worth]:
    members = Counter(host for layout in pool.layouts for host in layout.hosts)
    surplus = -pool.missing
    can_be_emptied = {
        host for host, count in members.items() if count <= surplus and busy[host] == count * pool.shape.per_node
    }
    return [
        _Worth(
            serves=layout.in_service and layout.key in pool.residents and pool.residents[layout.key].serves,
            is_at_home=not layout.home,
            solitude=-max(members[host] for host in layout.hosts) if pool.spreads else 0,
            host_stays_busy=can_be_emptied.isdisjoint(layout.hosts),
            busy_devices_on_its_hosts=sum(busy[host] for host in layout.hosts),
        )
        for layout in pool.layouts
    ]


def _devices_by_host(layouts: Iterable[Layout]) -> Counter[str]:
    return Counter(slot.host.name for layout in layouts for slot in layout.slots for __ in slot.devices)


def place_new(pools: Sequence[Pool], fleet: FleetRooms) -> None:
    """Adds the missing replicas to each pool, and reports the pools whose replicas do not all fit."""
    needs = {pool: pool.need(pool.missing) for pool in pools if pool.missing > 0}
    is_first_deploy = not any(pool.residents for pool in pools if not pool.fills_its_hosts)
    packed = _in_the_order_of_hosts(needs, fleet.rooms) if is_first_deploy else None
    if packed is None:
        packed = _packed(list(needs.values()), fleet.rooms)
    for pool, need in needs.items():
        pool.add(packed[need])
    for pool in needs:
        if pool.missing > 0:
            _report_shortage(pool, pools, fleet)


def _in_the_order_of_hosts(needs: Mapping[Pool, Need], rooms: Rooms) -> packing.Packed | None:
    """Where each service can have the first of its hosts and devices, it gets those: the operator has chosen them."""
    trial, packed = dict(rooms), packing.Packed()
    for pool, need in needs.items():
        packed[need] = pool.first_places()
        if len(packed[need]) < need.count or need.familiar or need.inherited:
            return None
        for spot in packed[need]:
            is_alike = len({trial[host].kind for host, __ in spot}) == 1 or bool(need.groups)
            if not is_alike or tier_of(need, trial, spot) not in (Tier.FREE, Tier.UNSEEN):
                return None
            take(trial, need.size, spot)
    to_spread = [need for need, spots in packed.items() if need.spreads and _share_a_leader(spots)]
    for need, spots in packed.items():
        if need not in to_spread:
            for spot in spots:
                take(rooms, need.size, spot)
    return {**packed, **packing.pack(to_spread, rooms)}


def _share_a_leader(spots: Sequence[Spot]) -> bool:
    leaders = {spot[0][0] for spot in spots}
    return len(leaders) < len(spots)


def _packed(needs: Sequence[Need], rooms: Rooms) -> packing.Packed:
    """If only ports are short, the replicas are placed all the same. The check of ports then says which ports clash."""
    rooms_before = dict(rooms)
    packed = packing.pack(needs, rooms)
    if packing.is_complete(packed):
        return packed
    portless = {need: replace(need, size=need.size._replace(port=None)) for need in needs}
    despite_ports = packing.pack(list(portless.values()), rooms_before)
    if not packing.is_complete(despite_ports):
        return packed
    rooms.update(rooms_before)
    return {need: despite_ports[portless[need]] for need in needs}


def _report_shortage(pool: Pool, pools: Sequence[Pool], fleet: FleetRooms) -> None:
    shape, slots, fitting = pool.shape, pool.shape.territory.slots, len(pool.layouts)
    free = {name: set(fleet.rooms[name].free).intersection(slot.devices) for name, slot in slots.items()}
    where = listed((f"{id_ranges(ids)} on {name}" for name, ids in free.items() if ids), most=_MOST_HOSTS_NAMED)
    left = f"only devices {where} are left" if where else "no device of its hosts is left"
    size = counted(shape.per_node, "device") + (f" on each of {shape.nodes} like hosts" if shape.nodes > 1 else "")
    fit = f"only {fitting} fit" if fitting else "none fits"
    message = f"replicas is {pool.service.replicas}, but {fit}: each takes {size}, and {left}"

    replicas_on_a_host = max(shape.territory.largest // max(shape.per_node, 1), 1)
    more_hosts = counted(math.ceil(pool.missing / replicas_on_a_host) * shape.nodes, "host")
    usable = {slot.host.hardware for slot in slots.values() if len(slot.devices) >= shape.per_node}
    if usable != {host.hardware for host in fleet.hosts.values()}:
        more_hosts += f" with {listed(sorted(usable), 'or')}"
    fixes = [f"use replicas: {fitting}", f"add {more_hosts}", *_ways_to_make_room(pool, pools)]
    pool.findings.error("placement.too_few", message, listed([*fixes, "set a smaller parallel.tp"], "or"))


def _ways_to_make_room(pool: Pool, pools: Sequence[Pool]) -> list[str]:
    """Names the other services that hold the most of the devices that this pool may use."""
    slots = pool.shape.territory.slots
    rivals = Counter[str]()
    for other in pools:
        if other.service.name != pool.service.name:
            for slot in (slot for layout in other.layouts for slot in layout.slots if slot.host.name in slots):
                rivals[other.service.name] += len(set(slot.devices).intersection(slots[slot.host.name].devices))
    filling = {other.service.name for other in pools if other.fills_its_hosts}
    return [
        f"give {name} replicas, since it now fills its hosts" if name in filling else f"lower {name}'s replicas"
        for name, devices in rivals.most_common(_MOST_RIVALS_NAMED)
        if devices
    ]
