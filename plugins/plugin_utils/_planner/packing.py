"""Finds free devices for replicas. It knows sizes and hosts, and nothing of engines or of what runs.

Most fleets are packed by taking the best place for each replica in turn, the largest first. Where that leaves a replica
over, a search tries the other ways.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from itertools import combinations
from typing import NamedTuple

Devices = tuple[int, ...]
# By host, the leader first, the devices that a replica takes there.
Spot = tuple[tuple[str, Devices], ...]

# The share of a device that a replica takes if it shares with nobody.
WHOLE = 2.0

# A 16-device A2 server has two modules of this size. Between them, only equal positions are wired.
_MODULE_SIZE = 8
# The search ends after this many places, which takes about a second. Only a fleet that is nearly full gets so far.
_MOST_TRIES = 50_000
# Up to this many services, each is tried by itself when not all of them can be spread.
_MOST_SPREAD_IN_TURN = 16


class Tier(IntEnum):
    """How good a place is. A replica gets a worse one only if there is no better."""

    FREE = 0
    # Outside --limit. The replica is planned there, and this run does not start it.
    UNSEEN = 1
    # It is free once this run has removed what is there.
    RECLAIMED = 2
    SPARE = 3
    # In maintenance, disabled or silent. The replica waits there.
    OUT_OF_SERVICE = 4
    # The checks refuse a start there, and their findings say why.
    UNFIT = 5


class Use(NamedTuple):
    device: int
    share: float
    # Only of a replica that shares the device: two of one pool must not.
    pool: str


@dataclass(frozen=True, eq=False)
class Room:
    """What one host has left. Hosts that are in the same state have the same object, so each is judged once."""

    kind: tuple[str, int, int, str | None]
    devices: Devices
    tier: Tier
    # The devices that are worse than their host.
    marks: frozenset[tuple[int, Tier]]
    uses: frozenset[Use]
    # The API ports that are taken.
    ports: frozenset[int]

    def with_use(self, devices: Devices, share: float, pool: str, port: int | None) -> Room:
        uses = self.uses.union(Use(device, share, pool if share < WHOLE else "") for device in devices)
        return room(self.kind, self.devices, self.tier, self.marks, uses, self.ports.union(filter(None, [port])))

    def with_marks(self, devices: Iterable[int], tier: Tier) -> Room:
        marks = self.marks.union((device, tier) for device in devices)
        return room(self.kind, self.devices, self.tier, marks, self.uses, self.ports)

    @property
    def free(self) -> list[int]:
        busy = {use.device for use in self.uses}.union(device for device, __ in self.marks)
        return [device for device in self.devices if device not in busy] if self.tier is Tier.FREE else []


room = cache(Room)


class MemberSize(NamedTuple):
    """What one member of a replica asks of its host."""

    devices: int
    # Those of a host's devices that it may use. None for all.
    allowed: Devices | None
    share: float
    pool: str
    # The API's port is `port` plus the first device's id, or plus its distance from the first allowed one.
    port: int
    port_follows_distance: bool

    def port_at(self, host: Room, devices: Devices) -> int:
        if not devices:
            return self.port
        return self.port + devices[0] - (_allowed(host, self)[0] if self.port_follows_distance else 0)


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
    # Whether its replicas go to different hosts, and by host how many of them are there already.
    spreads: bool = False
    present: Mapping[str, int] = field(default_factory=dict)
    # The hosts that fail a check of this pool.
    unfit: Collection[str] = ()
    # By host: the first devices of places that it has had, and the devices of containers that it replaces.
    familiar: Mapping[str, Collection[int]] = field(default_factory=dict)
    inherited: Mapping[str, Collection[int]] = field(default_factory=dict)
    # For the members that join the rest of a replica: the kind of its hosts.
    kind: object = None
    # False for a pool that the run leaves out. When not all fit, those go without.
    is_selected: bool = True


class _DeviceChoice(NamedTuple):
    """Devices for one member. The lower, the better."""

    tier: Tier
    is_unfamiliar: bool
    # 0 for an aligned block, 1 for other neighbours, 2 for scattered devices.
    untidiness: int
    # The devices that it is the first to use, those that the host then has left, and the free block that it cuts into.
    opened: int
    left: int
    broken: int
    devices: Devices


Rooms = dict[str, Room]
Packed = dict[Need, list[Spot]]


def pack(needs: Sequence[Need], rooms: Rooms, worst: Tier = Tier.UNFIT) -> Packed:
    """Takes the places out of `rooms`. A need gets fewer than its count if no more fit."""
    by_size = sorted(needs, key=lambda need: (-need.size.devices, -need.nodes, len(need.hosts), need.pool))
    packed = _whole(by_size, rooms, min(worst, Tier.RECLAIMED))
    for tier in (Tier.SPARE, worst):
        if packed is None and Tier.RECLAIMED < tier <= worst:
            packed = _whole(by_size, rooms, tier)
    if packed is None:
        selected_first = sorted(by_size, key=lambda need: not need.is_selected)
        packed = _in_turn(selected_first, dict(rooms), worst, spreading=())
    for need, spots in packed.items():
        for spot in spots:
            take(rooms, need.size, spot)
    return packed


def take(rooms: Rooms, size: MemberSize, spot: Spot) -> None:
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
        tiers += [rooms[host].tier, _host_tier(need, host), *(open_devices[device] for device in devices)]
    return max(tiers)


def _whole(by_size: Sequence[Need], rooms: Rooms, worst: Tier) -> Packed | None:
    """Places for every replica, spread as far as that leaves room for the rest. None if there are not enough."""

    def attempt(order: Sequence[Need], spreading: Collection[Need]) -> Packed | None:
        packed = _in_turn(order, dict(rooms), worst, spreading)
        return packed if all(len(packed[need]) == need.count for need in order) else None

    spreaders = [need for need in by_size if need.spreads]
    by_freedom = sorted(by_size, key=lambda need: (len(need.hosts), len(need.size.allowed or range(64))))
    for order in (by_size, by_freedom):
        if (packed := attempt(order, set(spreaders))) is not None:
            return packed
    for order in (by_size, by_freedom) if spreaders else ():
        if (packed := attempt(order, ())) is not None:
            spreading: list[Need] = []
            for need in spreaders[:_MOST_SPREAD_IN_TURN]:
                if (better := attempt(order, [*spreading, need])) is not None:
                    packed, spreading = better, [*spreading, need]
            return packed
    return _Search(by_size, rooms, worst).result() if _could_fit(by_size, rooms, worst) else None


def _in_turn(needs: Sequence[Need], rooms: Rooms, worst: Tier, spreading: Collection[Need]) -> Packed:
    packed: Packed = {}
    for need in needs:
        finder = _GroupFinder if need.groups else _HostFinder
        found = finder(need, rooms, worst, need in spreading)
        packed[need] = []
        while len(packed[need]) < need.count and (spot := found.take_best()):
            packed[need].append(spot)
    return packed


class _Finder:
    def __init__(self, need: Need, rooms: Rooms, worst: Tier, spreads: bool) -> None:
        self._need, self._rooms, self._worst, self._spreads = need, rooms, worst, spreads
        self._present = Counter(need.present)
        # These are the hosts of which the room alone does not tell enough.
        self._special = {*need.spares, *need.unfit, *need.familiar, *need.inherited, *need.present}

    def _rank(self, host: str) -> tuple[int, int, _DeviceChoice] | None:
        """The host's best option. Spreading counts for more than whether this run can see the host."""
        options = _options_on(self._need, host, self._rooms[host])
        if not options or options[0].tier > self._worst:
            return None
        tier = options[0].tier
        crowd = self._present[host] if self._spreads and tier is not Tier.SPARE else 0
        return (Tier.FREE if tier is Tier.UNSEEN else tier), crowd, options[0]

    def _take(self, spot: Spot) -> Spot:
        take(self._rooms, self._need.size, spot)
        self._present.update(host for host, __ in spot)
        return spot


class _HostFinder(_Finder):
    """Keeps the hosts in a heap, so that the time of each replica does not grow with the fleet."""

    def __init__(self, need: Need, rooms: Rooms, worst: Tier, spreads: bool) -> None:
        super().__init__(need, rooms, worst, spreads)
        self._heap = []
        # Hosts in the same state are taken in their order, so no more of them are needed than there are members.
        most, seen = need.count * need.nodes, Counter[Room]()
        for position, host in enumerate((*need.hosts, *need.spares)):
            if host not in self._special:
                state = rooms[host]
                if seen[state] >= most:
                    continue
                seen[state] += 1
            if rank := self._rank(host):
                self._heap.append((*rank[:2], rank[2][:-1], position, host, rank[2].devices))
        heapq.heapify(self._heap)

    def take_best(self) -> Spot | None:
        by_kind: dict[object, list[tuple[int, str, Devices]]] = {}
        popped, spot = [], None
        while self._heap and spot is None:
            *__, position, host, devices = heapq.heappop(self._heap)
            popped.append((position, host))
            members = by_kind.setdefault(self._rooms[host].kind, [])
            members.append((position, host, devices))
            if len(members) == self._need.nodes:
                spot = self._take(tuple((name, own) for __, name, own in sorted(members)))
        for position, host in popped:
            if rank := self._rank(host):
                heapq.heappush(self._heap, (*rank[:2], rank[2][:-1], position, host, rank[2].devices))
        return spot


class _GroupFinder(_Finder):
    def take_best(self) -> Spot | None:
        best = None
        for group in self._need.groups:
            ranks = [rank for rank in map(self._rank, group) if rank]
            if len(ranks) == len(group):
                worst = max((*rank[:2], rank[2][:-1]) for rank in ranks)
                if best is None or worst < best[0]:
                    best = worst, tuple((host, rank[2].devices) for host, rank in zip(group, ranks))
        return self._take(best[1]) if best else None


def _could_fit(needs: Sequence[Need], rooms: Rooms, worst: Tier) -> bool:
    """A quick count that spares the search most hopeless cases."""
    exclusive = [need for need in needs if need.size.share >= WHOLE]
    hosts = {host for need in exclusive for host in (*need.hosts, *need.spares) if rooms[host].tier <= worst}
    unused = sum(len(rooms[host].devices) - len({use.device for use in rooms[host].uses}) for host in hosts)
    if sum(need.count * need.nodes * need.size.devices for need in exclusive) > unused:
        return False
    return all(len(_in_turn([need], dict(rooms), worst, ())[need]) == need.count for need in needs)


class _Search:
    """Tries the places of one replica after the other, and goes back where the next replica finds none."""

    def __init__(self, needs: Sequence[Need], rooms: Rooms, worst: Tier) -> None:
        self._replicas = [need for need in needs for __ in range(need.count)]
        self._rooms, self._worst, self._tries = dict(rooms), worst, 0
        # Two hosts are interchangeable if they are in the same state, and are the same to every need.
        roles: dict[str, list[object]] = {}
        for number, need in enumerate(needs):
            for host in (*need.hosts, *need.spares):
                is_special = bool(need.groups) or host in need.familiar or host in need.inherited
                roles.setdefault(host, []).append((number, _host_tier(need, host), is_special and host))
        numbers: dict[object, int] = {}
        self._class = {host: numbers.setdefault(tuple(own), len(numbers)) for host, own in roles.items()}

    def result(self) -> Packed | None:
        chosen: list[tuple[Spot, Rooms]] = []
        hopeless: set[object] = set()
        untried = [self._spots(self._replicas[0])]
        while untried and self._tries < _MOST_TRIES:
            spot = next(untried[-1], None)
            if spot is None:
                hopeless.add(self._state(len(chosen)))
                untried.pop()
                self._rooms.update(chosen.pop()[1] if chosen else {})
                continue
            chosen.append((spot, {host: self._rooms[host] for host, __ in spot}))
            take(self._rooms, self._replicas[len(chosen) - 1].size, spot)
            if len(chosen) == len(self._replicas):
                packed: Packed = {}
                for need, (found, __) in zip(self._replicas, chosen):
                    packed.setdefault(need, []).append(found)
                return packed
            is_hopeless = self._state(len(chosen)) in hopeless
            untried.append(iter(()) if is_hopeless else self._spots(self._replicas[len(chosen)]))
        return None

    def _state(self, placed: int) -> object:
        # Looking at a host costs far less than trying a place, but in a large fleet it adds up.
        self._tries += 1 + len(self._class) // 20
        return placed, frozenset(Counter((own, self._rooms[host]) for host, own in self._class.items()).items())

    def _spots(self, need: Need) -> Iterator[Spot]:
        options: dict[str, list[_DeviceChoice]] = {}
        seen = Counter[object]()
        for host in (*need.hosts, *need.spares):
            twins = self._class[host], self._rooms[host]
            seen[twins] += 1
            if seen[twins] <= need.nodes:
                options[host] = [o for o in _options_on(need, host, self._rooms[host]) if o.tier <= self._worst]
        usable = [host for host in options if options[host]]
        if need.nodes == 1:
            ranked = sorted((option[:-1], n, host, option) for n, host in enumerate(usable) for option in options[host])
            yield from (((host, option.devices),) for *__, host, option in ranked)
            return
        for group in need.groups or combinations(usable, need.nodes):
            self._tries += 1
            if self._tries > _MOST_TRIES:
                return
            if all(map(options.get, group)) and len({self._rooms[host].kind for host in group}) == 1:
                yield tuple((host, options[host][0].devices) for host in group)


def _host_tier(need: Need, host: str) -> Tier:
    return Tier.UNFIT if host in need.unfit else Tier.SPARE if host in need.spares else Tier.FREE


def _options_on(need: Need, host: str, state: Room) -> Sequence[_DeviceChoice]:
    if need.kind not in (None, state.kind):
        return ()
    familiar, inherited = frozenset(need.familiar.get(host, ())), frozenset(need.inherited.get(host, ()))
    # The pool's name matters only on shared devices. Without it, services of one size share the results.
    size = need.size if need.size.share < WHOLE else need.size._replace(pool="")
    return _options(state, size, _host_tier(need, host), familiar, inherited)


@cache
def _options(
    state: Room, size: MemberSize, host_tier: Tier, familiar: frozenset[int], inherited: frozenset[int]
) -> Sequence[_DeviceChoice]:
    """Best first."""
    open_devices, free = _open_devices(state, size, inherited), set(state.free)
    options = []
    for untidiness, devices in _blocks(state, size, open_devices):
        tier = max([state.tier, host_tier, *(open_devices[device] for device in devices)])
        is_familiar = bool(familiar) and (not devices or devices[0] in familiar)
        is_familiar = is_familiar or not inherited.isdisjoint(devices)
        if size.port_at(state, devices) not in state.ports:
            opened = len(free.intersection(devices))
            options.append(
                _DeviceChoice(
                    # A replica that changes its size stays at its address if it can.
                    tier=Tier.FREE if is_familiar and tier is Tier.RECLAIMED else tier,
                    is_unfamiliar=not is_familiar,
                    untidiness=untidiness,
                    opened=opened if size.share < WHOLE else 0,
                    left=len(free) - opened if devices else 0,
                    broken=_free_block_around(devices, state.devices, free),
                    devices=devices,
                )
            )
    return sorted(options)


def _allowed(state: Room, size: MemberSize) -> Devices:
    return state.devices if size.allowed is None else tuple(n for n in size.allowed if n in state.devices)


def _open_devices(state: Room, size: MemberSize, inherited: frozenset[int]) -> dict[int, Tier]:
    """The devices that no planned replica keeps from this one."""
    tiers = {}
    for device in _allowed(state, size):
        uses = [use for use in state.uses if use.device == device]
        can_share = all(use.pool != size.pool for use in uses) and size.share + sum(u.share for u in uses) <= 1.0001
        if not uses or can_share:
            marks = (tier for marked, tier in state.marks if marked == device)
            others = (tier for tier in marks if not (tier is Tier.UNFIT and device in inherited))
            tiers[device] = max(others, default=Tier.FREE)
    return tiers


def _blocks(state: Room, size: MemberSize, open_devices: Mapping[int, Tier]) -> Iterator[tuple[int, Devices]]:
    """The groups of devices that a member can have, each with its untidiness."""
    count, allowed, hardware = size.devices, _allowed(state, size), state.kind[0]
    if not count:
        yield 0, ()
        return
    neighbours = [allowed[start : start + count] for start in range(len(allowed) - count + 1)]
    for start, devices in enumerate(neighbours):
        if open_devices.keys() >= set(devices) and _is_accepted(hardware, devices, allowed):
            yield int(start % count != 0), devices
    for tier in sorted(set(open_devices.values())):
        usable = [device for device in open_devices if open_devices[device] <= tier]
        whole_cards = [device for device in usable if device ^ 1 in usable]
        modules = ([n for n in usable if n // _MODULE_SIZE == module] for module in (0, 1))
        for devices in (tuple(among[:count]) for among in (whole_cards, *modules)):
            if len(devices) == count and devices not in neighbours and _is_accepted(hardware, devices, allowed):
                yield 2, devices


def _is_accepted(hardware: str, devices: Devices, allowed: Devices) -> bool:
    """The rules of the vendor's scheduler. Devices that the operator has named exactly are left to the checks."""
    if len(devices) == 1 or devices == allowed:
        return True
    if hardware in ("a3", "310p"):
        # A card has two devices, and several are given out as whole cards.
        return sum(device ^ 1 not in devices for device in devices) <= len(devices) % 2
    first, second = ({n % _MODULE_SIZE for n in devices if n // _MODULE_SIZE == module} for module in (0, 1))
    return hardware != "a2" or not first or not second or first == second


def _free_block_around(devices: Devices, everything: Devices, free: Collection[int]) -> int:
    """The size of the largest aligned block of free devices that has the first of these. A small one is cut first."""
    size, position = 1, everything.index(devices[0]) if devices else 0
    while devices and size < len(everything):
        start = position // (2 * size) * (2 * size)
        if not all(device in free for device in everything[start : start + 2 * size]):
            break
        size *= 2
    return size
