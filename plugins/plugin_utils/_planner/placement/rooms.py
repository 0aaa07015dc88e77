"""What one host has left, and which of its devices a new member should take. `packing` chooses among the hosts."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from .. import wiring
from ..shapes import HostKind

Devices = tuple[int, ...]
# A place by the names of its hosts: each host, the leader first, with the devices that the replica takes there.
Spot = tuple[tuple[str, Devices], ...]

# The share of a replica that shares its devices with nobody. It is above 1, so that no other share fits beside it.
UNSHARED = 2.0
# The most that the shares of one device may add up to, with a margin for rounding.
FULL_DEVICE = 1.0001


class Tier(IntEnum):
    """How good a place is. A replica gets a place of a worse tier only if there is no better place."""

    FREE = 0
    # Outside --limit. The replica is planned there, and this run does not start it.
    UNSEEN = 1
    # The place is free once this run has removed what is there.
    RECLAIMED = 2
    SPARE = 3
    # In maintenance, disabled or silent. The replica waits there.
    OUT_OF_SERVICE = 4
    # The checks refuse a start there, and their findings say why.
    UNFIT = 5


class Use(NamedTuple):
    device: int
    share: float
    # Empty unless the device is shared. Two replicas of one pool must not share a device.
    pool: str


@dataclass(frozen=True, eq=False)
class Room:
    """What one host has left. Make it with `shared_room`."""

    kind: HostKind
    devices: Devices
    tier: Tier
    # The devices that are worse than their host.
    marks: frozenset[tuple[int, Tier]]
    uses: frozenset[Use]
    # The API ports that are taken.
    ports: frozenset[int]

    def with_use(self, devices: Devices, share: float, pool: str, port: int | None) -> Room:
        uses = self.uses.union(Use(device, share, pool if share < UNSHARED else "") for device in devices)
        ports = self.ports if port is None else self.ports | {port}
        return shared_room(self.kind, self.devices, self.tier, self.marks, uses, ports)

    def with_marks(self, devices: Iterable[int], tier: Tier) -> Room:
        marks = self.marks.union((device, tier) for device in devices)
        return shared_room(self.kind, self.devices, self.tier, marks, self.uses, self.ports)

    @property
    def free(self) -> list[int]:
        busy = {use.device for use in self.uses}.union(device for device, __ in self.marks)
        return [device for device in self.devices if device not in busy] if self.tier is Tier.FREE else []


# Hosts that are in the same state get the same object, so that each state is judged only once.
shared_room = cache(Room)
Rooms = dict[str, Room]


class MemberSize(NamedTuple):
    """What one member of a replica asks of its host."""

    devices: int
    # The devices of a host that the member may use. None for all.
    allowed: Devices | None
    share: float
    pool: str
    # The API's port is `port` plus the first device's id, or plus that device's distance from the first allowed device.
    # With None, ports do not count.
    port: int | None
    port_follows_distance: bool

    def allowed_in(self, room: Room) -> Devices:
        return room.devices if self.allowed is None else tuple(n for n in self.allowed if n in room.devices)

    def port_at(self, room: Room, devices: Devices) -> int | None:
        if self.port is None or not devices:
            return self.port
        return self.port + devices[0] - (self.allowed_in(room)[0] if self.port_follows_distance else 0)


@dataclass(frozen=True, eq=False)
class Need:
    """Some replicas of one pool that need a place."""

    pool: str
    count: int
    size: MemberSize
    nodes: int
    hosts: Collection[str]
    spares: Sequence[str] = ()
    # The hosts that go together, if the operator has said so.
    groups: Sequence[Sequence[str]] = ()
    # Whether the replicas go to different hosts, and by host how many of the pool's replicas are there already.
    spreads: bool = False
    present: Mapping[str, int] = field(default_factory=dict)
    # The hosts that fail a check of this pool.
    unfit: Collection[str] = ()
    # By host, the first devices of the places that the pool's replicas have had before.
    familiar: Mapping[str, Collection[int]] = field(default_factory=dict)
    # By host, the devices of the containers that the service replaces.
    inherited: Mapping[str, Collection[int]] = field(default_factory=dict)
    # For members that join the rest of a replica: the kind of that replica's hosts.
    kind: HostKind | None = None
    # False for a pool that the run leaves out. When not all replicas fit, such a pool goes without.
    is_selected: bool = True

    @property
    def hosts_and_spares(self) -> tuple[str, ...]:
        return (*self.hosts, *self.spares)

    def tier_of_host(self, host: str) -> Tier:
        if host in self.unfit:
            return Tier.UNFIT
        return Tier.SPARE if host in self.spares else Tier.FREE


class _Tidiness(IntEnum):
    ALIGNED_BLOCK = 0
    NEIGHBOURS = 1
    SCATTERED = 2


class Cost(NamedTuple):
    """What speaks against a choice of devices, the weightiest reason first. The lowest cost wins."""

    tier: Tier
    is_unfamiliar: bool
    tidiness: _Tidiness
    # Of a member that shares devices: how many of them nobody used before.
    newly_used: int
    # The free devices that the host then has left. Filling a host keeps other hosts whole.
    left: int
    # The size of the free block that the member cuts into.
    broken_block: int


class DeviceChoice(NamedTuple):
    cost: Cost
    devices: Devices


def take(rooms: Rooms, size: MemberSize, spot: Spot) -> None:
    """Takes a replica's devices out of `rooms`, and on its leader also its port."""
    for position, (host, devices) in enumerate(spot):
        port = size.port_at(rooms[host], devices) if position == 0 else None
        rooms[host] = rooms[host].with_use(devices, size.share, size.pool, port)


def tier_of(need: Need, rooms: Rooms, spot: Spot) -> Tier | None:
    """None if another replica has the devices or the port."""
    tiers = []
    for position, (host, devices) in enumerate(spot):
        open_devices = _open_devices(rooms[host], need.size, frozenset(need.inherited.get(host, ())))
        is_port_taken = position == 0 and need.size.port_at(rooms[host], devices) in rooms[host].ports
        if is_port_taken or not open_devices.keys() >= set(devices):
            return None
        tiers += [rooms[host].tier, need.tier_of_host(host), *(open_devices[device] for device in devices)]
    return max(tiers)


def choices_on(need: Need, host: str, room: Room) -> Sequence[DeviceChoice]:
    """Lists the devices that a member could take on a host, the best choice first."""
    if need.kind not in (None, room.kind):
        return ()
    familiar, inherited = frozenset(need.familiar.get(host, ())), frozenset(need.inherited.get(host, ()))
    # The pool's name matters only on shared devices. Without the name, services of one size share the cached results.
    size = need.size if need.size.share < UNSHARED else need.size._replace(pool="")
    return _choices(room, size, need.tier_of_host(host), familiar, inherited)


@cache
def _choices(
    room: Room, size: MemberSize, host_tier: Tier, familiar: frozenset[int], inherited: frozenset[int]
) -> Sequence[DeviceChoice]:
    open_devices, free = _open_devices(room, size, inherited), set(room.free)
    choices = []
    for tidiness, devices in _device_groups(room, size, open_devices):
        if size.port_at(room, devices) in room.ports:
            continue
        tier = max([room.tier, host_tier, *(open_devices[device] for device in devices)])
        was_here = bool(familiar) and (not devices or devices[0] in familiar)
        is_familiar = was_here or not inherited.isdisjoint(devices)
        newly_used = len(free.intersection(devices))
        cost = Cost(
            # A replica that changes its size stays at its address if it can.
            tier=Tier.FREE if is_familiar and tier is Tier.RECLAIMED else tier,
            is_unfamiliar=not is_familiar,
            tidiness=tidiness,
            newly_used=newly_used if size.share < UNSHARED else 0,
            left=len(free) - newly_used if devices else 0,
            broken_block=_free_block_around(devices[0], room.devices, free) if devices else 1,
        )
        choices.append(DeviceChoice(cost, devices))
    return sorted(choices)


def _open_devices(room: Room, size: MemberSize, inherited: frozenset[int]) -> dict[int, Tier]:
    """Returns the devices that no planned replica keeps from the new member, each with its tier."""
    tiers = {}
    for device in size.allowed_in(room):
        uses = [use for use in room.uses if use.device == device]
        is_of_other_pools = all(use.pool != size.pool for use in uses)
        if not uses or (is_of_other_pools and size.share + sum(use.share for use in uses) <= FULL_DEVICE):
            marks = {tier for marked, tier in room.marks if marked == device}
            if device in inherited:  # The container that holds the device makes way.
                marks.discard(Tier.UNFIT)
            tiers[device] = max(marks, default=Tier.FREE)
    return tiers


def _device_groups(
    room: Room, size: MemberSize, open_devices: Mapping[int, Tier]
) -> Iterator[tuple[_Tidiness, Devices]]:
    """Yields every run of open neighbours that a member can have, and then a few groups of scattered devices."""
    count, allowed = size.devices, size.allowed_in(room)
    if not count:
        yield _Tidiness.ALIGNED_BLOCK, ()
        return

    def is_accepted(devices: Devices) -> bool:
        # Devices that the operator has named exactly are left to the checks.
        return devices == allowed or wiring.go_together(room.kind.hardware, devices)

    neighbours = [allowed[start : start + count] for start in range(len(allowed) - count + 1)]
    for start, devices in enumerate(neighbours):
        if open_devices.keys() >= set(devices) and is_accepted(devices):
            yield _Tidiness.NEIGHBOURS if start % count else _Tidiness.ALIGNED_BLOCK, devices
    for tier in sorted(set(open_devices.values())):
        usable = [device for device in open_devices if open_devices[device] <= tier]
        for candidates in (wiring.on_whole_cards(usable), *wiring.by_module(usable)):
            devices = tuple(candidates[:count])
            if len(devices) == count and devices not in neighbours and is_accepted(devices):
                yield _Tidiness.SCATTERED, devices


def _free_block_around(device: int, all_devices: Devices, free: Collection[int]) -> int:
    """Returns the size of the largest aligned block of free devices that has this device: 1, 2, 4 and so on."""
    size, position = 1, all_devices.index(device)
    while size < len(all_devices):
        doubled = 2 * size
        start = position // doubled * doubled
        if not all(neighbour in free for neighbour in all_devices[start : start + doubled]):
            break
        size = doubled
    return size
