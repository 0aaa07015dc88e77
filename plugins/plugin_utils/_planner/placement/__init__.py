"""Decides where each replica runs. `place` is a pure function of the services and of what the hosts have.

It works on pools. A pool is the replicas that can stand in for each other: those of one service with one role.

1. What runs stays where it is, unless its service now has fewer replicas or no longer allows that place (`pool`).
2. A service without `replicas` fills its hosts (`pool`).
3. The other new replicas are packed onto free devices (`scaling`, which asks `packing`).
4. Replicas move where there is room: off places that are out of service or lost, home from spares, or for a surge
   (`moves`).

A replica that moves is a new container, and is named after its new place. Its labels keep the name under which it was
first started, its origin, and count its moves. So any later run can tell the replica from the copy that it left behind.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ..._inventory.hosts import Host
from ..._words import natural_order
from . import moves, packing, scaling
from .fleet_rooms import FleetRooms
from .inputs import Circumstances, Placement, PlacementRequest, Resident
from .pool import Pool
from .rooms import Tier

__all__ = ["Circumstances", "Placement", "PlacementRequest", "Resident", "place", "replicas_without_room"]


def place(requests: Sequence[PlacementRequest], hosts: Mapping[str, Host], circumstances: Circumstances) -> Placement:
    fleet = FleetRooms(hosts, circumstances)
    pools = _with_what_stays(requests, fleet)
    scaling.place_new(pools, fleet)
    moves.move_replicas(pools, fleet)
    free = {name: room.free for name, room in fleet.rooms.items()}
    return Placement(
        layouts={pool.service.pool: pool.in_order() for pool in pools},
        free={name: devices for name, devices in free.items() if devices},
        chosen=fleet.chosen,
    )


def replicas_without_room(
    requests: Sequence[PlacementRequest], hosts: Mapping[str, Host], circumstances: Circumstances
) -> Counter[str]:
    """By service, how many of its new replicas would get no place on which they can start."""
    fleet = FleetRooms(hosts, circumstances)
    pools = _with_what_stays(requests, fleet)
    needs = {pool: pool.need(pool.missing) for pool in pools if pool.missing > 0}
    packed = packing.pack(list(needs.values()), fleet.rooms, worst=Tier.SPARE)
    return Counter(pool.service.name for pool, need in needs.items() for __ in range(need.count - len(packed[need])))


def _with_what_stays(requests: Sequence[PlacementRequest], fleet: FleetRooms) -> list[Pool]:
    """Returns the pools, each with the replicas whose places need no choosing. Their devices are taken in `fleet`."""
    residents = defaultdict(list)
    for resident in fleet.circumstances.residents:
        residents[resident.pool].append(resident)
    in_order = sorted(requests, key=lambda request: natural_order(request.shape.service.pool))
    pools = [Pool(request, residents[request.shape.service.pool], fleet) for request in in_order]
    for pool in pools:
        pool.keep_active()
    for pool in pools:
        pool.keep_idle()
    scaling.scale_down(pools, fleet)
    for pool in pools:
        pool.fill()
        pool.reserve()
    fleet.mark_leaving(
        staying={layout.key for pool in pools for layout in pool.layouts},
        continuing={(pool.service.name, origin) for pool in pools for origin in pool.continuing},
        described={pool.service.name for pool in pools},
    )
    return pools
