"""Finds hosts and devices for new replicas. It knows sizes and rooms, and nothing of engines or of what runs.

There are three ways, and each is tried only if the way before it leaves a replica over:

1. Take the best place for each replica in turn, the largest replicas first. This packs most fleets.
2. Let each replica that is left over push other new replicas off a host. This packs large fleets that are nearly full.
3. Try every way. This ends in time only for a small fleet, where it misses nothing.
"""

from __future__ import annotations

import heapq
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from ..._inventory.values import HIGHEST_DEVICE_ID
from ..shapes import HostKind
from .rooms import UNSHARED, Cost, DeviceChoice, Devices, Need, Room, Rooms, Spot, Tier, choices_on, take

# The second and the third way each end after this many tries, which take about a second.
_MOST_TRIES = 50_000
# Looking at this many hosts takes as long as one try.
_HOSTS_PER_TRY = 20
# The second way seldom needs more than a few pushes for each replica. Past this many, a small fleet gets the third.
_MOST_PUSHES_PER_REPLICA = 30
# When not all services can be spread, so many are tried one by one. Each try packs the whole fleet again.
_MOST_SPREAD_IN_TURN = 16

Packed = dict[Need, list[Spot]]


def pack(needs: Sequence[Need], rooms: Rooms, worst: Tier = Tier.UNFIT) -> Packed:
    """Takes the places out of `rooms`. A need gets fewer than its count if no more fit."""
    by_size = sorted(needs, key=_largest_first)
    attempts = (_all_placed(by_size, rooms, tier) for tier in _tiers_to_try(needs, rooms, worst))
    packed = next((attempt for attempt in attempts if attempt is not None), None)
    if packed is None:
        selected_first = sorted(by_size, key=lambda need: not need.is_selected)
        packed = _in_turn(selected_first, rooms, worst, spreading=())
    for need, spots in packed.items():
        for spot in spots:
            take(rooms, need.size, spot)
    return packed


def is_complete(packed: Packed) -> bool:
    return all(len(spots) == need.count for need, spots in packed.items())


def _largest_first(need: Need) -> tuple[int, int, int, str]:
    return -need.size.devices, -need.nodes, len(need.hosts), need.pool


def _least_free_first(need: Need) -> tuple[int, int]:
    return len(need.hosts), len(need.size.allowed) if need.size.allowed else HIGHEST_DEVICE_ID + 1


def _tiers_to_try(needs: Sequence[Need], rooms: Rooms, worst: Tier) -> Iterator[Tier]:
    """Yields the worst tier that each attempt allows. A tier that no place has would only repeat the last attempt."""
    yield min(worst, Tier.RECLAIMED)
    present = {tier for room in set(rooms.values()) for tier in (room.tier, *(mark for __, mark in room.marks))}
    present.update(Tier.SPARE for need in needs if need.spares)
    present.update(Tier.UNFIT for need in needs if need.unfit)
    yield from sorted(tier for tier in present if Tier.RECLAIMED < tier <= worst)


def _all_placed(by_size: Sequence[Need], rooms: Rooms, worst: Tier) -> Packed | None:
    """Returns places for every replica, spread as far as that leaves room for the rest. None if some do not fit."""
    spreaders = [need for need in by_size if need.spreads]
    orders = (by_size, sorted(by_size, key=_least_free_first))
    for order in orders:
        if is_complete(packed := _in_turn(order, rooms, worst, set(spreaders))):
            return packed
    for order in orders if spreaders else ():
        if is_complete(packed := _in_turn(order, rooms, worst, ())):
            spreading: list[Need] = []
            for need in spreaders[:_MOST_SPREAD_IN_TURN]:
                if is_complete(better := _in_turn(order, rooms, worst, [*spreading, need])):
                    packed = better
                    spreading.append(need)
            return packed
    if not _could_fit(by_size, rooms, worst):
        return None
    return _Pushing(packed, rooms, worst).result() or _Search(by_size, rooms, worst).result()


def _in_turn(needs: Sequence[Need], rooms: Rooms, worst: Tier, spreading: Collection[Need]) -> Packed:
    """Gives each replica the best place that is left. `rooms` stays as it is."""
    packed, rooms = Packed(), dict(rooms)
    for need in needs:
        finder = _finder_for(need, rooms, worst, need in spreading)
        packed[need] = []
        while len(packed[need]) < need.count and (spot := finder.take_best()):
            packed[need].append(spot)
    return packed


def _could_fit(needs: Sequence[Need], rooms: Rooms, worst: Tier) -> bool:
    """A quick count that spares the slow ways most hopeless cases."""
    wanted = Counter[frozenset[str]]()
    for need in needs:
        if need.size.share >= UNSHARED:
            wanted[frozenset(need.hosts_and_spares)] += need.count * need.nodes * need.size.devices
    usable = {room: _usable_devices(room, worst) for room in set(rooms.values())}
    inherited = sum(len(devices) for need in needs for devices in need.inherited.values())
    # Any set of hosts must hold all of the replicas that can run nowhere else.
    for hosts in (frozenset[str]().union(*wanted), *wanted):
        confined = sum(devices for own_hosts, devices in wanted.items() if own_hosts <= hosts)
        if confined > inherited + sum(usable[rooms[host]] for host in hosts):
            return False
    return all(is_complete(_in_turn([need], rooms, worst, ())) for need in needs)


def _usable_devices(room: Room, worst: Tier) -> int:
    if room.tier > worst:
        return 0
    # A replica may get its own reclaimed devices back at any tier.
    too_bad = {device for device, tier in room.marks if tier > max(worst, Tier.RECLAIMED)}
    return len(set(room.devices) - too_bad - {use.device for use in room.uses})


class _Rank(NamedTuple):
    """How good a host is for a member. The lowest rank wins."""

    # With UNSEEN counted as FREE: spreading counts for more than whether this run can see the host.
    tier: Tier
    # The pool's replicas that the host has already, if they are to be spread.
    crowd: int
    cost: Cost


class _Finder:
    """Takes the best place for one replica of a need after the other out of `rooms`."""

    def __init__(self, need: Need, rooms: Rooms, worst: Tier, spreads: bool) -> None:
        self._need = need
        self._rooms = rooms
        self._worst = worst
        self._spreads = spreads
        self._present = Counter(need.present)

    def _best_on(self, host: str) -> tuple[_Rank, Devices] | None:
        choices = choices_on(self._need, host, self._rooms[host])
        if not choices or choices[0].cost.tier > self._worst:
            return None
        cost, devices = choices[0]
        crowd = self._present[host] if self._spreads and cost.tier is not Tier.SPARE else 0
        return _Rank(Tier.FREE if cost.tier is Tier.UNSEEN else cost.tier, crowd, cost), devices

    def _take(self, spot: Spot) -> Spot:
        take(self._rooms, self._need.size, spot)
        self._present.update(host for host, __ in spot)
        return spot


class _HostFinder(_Finder):
    """Keeps the hosts in a heap, so that the time for each replica does not grow with the fleet."""

    def __init__(self, need: Need, rooms: Rooms, worst: Tier, spreads: bool) -> None:
        super().__init__(need, rooms, worst, spreads)
        self._heap: list[tuple[_Rank, int, str, Devices]] = []
        # The room of such a host does not tell all about its rank.
        special = {*need.spares, *need.unfit, *need.familiar, *need.inherited, *need.present}
        # Hosts with the same room are taken in their order, so no more of them are needed than there are members.
        members, seen = need.count * need.nodes, Counter[Room]()
        for position, host in enumerate(need.hosts_and_spares):
            if host not in special:
                room = rooms[host]
                if seen[room] >= members:
                    continue
                seen[room] += 1
            self._push(position, host)

    def take_best(self) -> Spot | None:
        """Takes hosts off the heap until enough of them are of one kind."""
        by_kind = defaultdict[HostKind, list[tuple[int, str, Devices]]](list)
        popped, spot = [], None
        while self._heap and spot is None:
            __, position, host, devices = heapq.heappop(self._heap)
            popped.append((position, host))
            members = by_kind[self._rooms[host].kind]
            members.append((position, host, devices))
            if len(members) == self._need.nodes:
                spot = self._take(tuple((name, ids) for __, name, ids in sorted(members)))
        for position, host in popped:
            self._push(position, host)
        return spot

    def _push(self, position: int, host: str) -> None:
        if best := self._best_on(host):
            rank, devices = best
            heapq.heappush(self._heap, (rank, position, host, devices))


class _GroupFinder(_Finder):
    """For a service whose operator has said which hosts go together. A group is as good as its worst host."""

    def take_best(self) -> Spot | None:
        candidates = []
        for position, group in enumerate(self._need.groups):
            members = [best for best in map(self._best_on, group) if best]
            if len(members) == len(group):
                spot = tuple((host, devices) for host, (__, devices) in zip(group, members))
                candidates.append((max(rank for rank, __ in members), position, spot))
        return self._take(min(candidates)[-1]) if candidates else None


def _finder_for(need: Need, rooms: Rooms, worst: Tier, spreads: bool) -> _HostFinder | _GroupFinder:
    return _GroupFinder(need, rooms, worst, spreads) if need.groups else _HostFinder(need, rooms, worst, spreads)


class _Pushing:
    """Completes a packing. A replica without a place clears hosts of the other new replicas, and takes a place there.

    The replicas that it has pushed off then look for places in their turn. The hosts are drawn by lot, or the same
    replicas would push each other off forever. The seed is fixed, so every run finds the same places.
    """

    def __init__(self, incomplete: Packed, rooms: Rooms, worst: Tier) -> None:
        self._cleared = rooms
        self._rooms = dict(rooms)
        self._worst = worst
        self._lots = random.Random(0)
        self._placed: list[tuple[Need, Spot]] = []
        self._waiting: list[Need] = []
        for need, spots in incomplete.items():
            self._waiting += [need] * (need.count - len(spots))
            for spot in spots:
                take(self._rooms, need.size, spot)
                self._placed.append((need, spot))

    def result(self) -> Packed | None:
        tries, pushes_left = 0, _MOST_PUSHES_PER_REPLICA * (len(self._placed) + len(self._waiting))
        while self._waiting:
            need = min(self._waiting, key=_largest_first)
            tries += 1 + (len(need.hosts) + len(self._placed)) // _HOSTS_PER_TRY
            if tries > _MOST_TRIES or not pushes_left:
                return None
            spot = self._take_best(need)
            if spot is None:
                pushes_left -= 1
                self._clear(self._hosts_by_lot(need))
                spot = self._take_best(need)
            if spot is not None:
                self._waiting.remove(need)
                self._placed.append((need, spot))
        packed = Packed()
        for need, spot in self._placed:
            packed.setdefault(need, []).append(spot)
        return packed

    def _take_best(self, need: Need) -> Spot | None:
        return _finder_for(need, self._rooms, self._worst, spreads=False).take_best()

    def _hosts_by_lot(self, need: Need) -> Collection[str]:
        if need.groups:
            return self._lots.choice(need.groups)
        # A host that holds more of the other replicas is drawn less often, since clearing it helps less.
        hosts = need.hosts_and_spares
        weights = [1 + len(self._rooms[host].free) * len(hosts) for host in hosts]
        return self._lots.choices(hosts, weights, k=need.nodes)

    def _clear(self, hosts: Collection[str]) -> None:
        """Sends the new replicas on these hosts back to wait. That also frees devices on their other hosts."""
        staying, touched = [], set[str]()
        for need, spot in self._placed:
            if any(host in hosts for host, __ in spot):
                self._waiting.append(need)
                touched.update(host for host, __ in spot)
            else:
                staying.append((need, spot))
        self._placed = staying
        refilled = dict(self._cleared)
        for need, spot in staying:
            if any(host in touched for host, __ in spot):
                take(refilled, need.size, spot)
        self._rooms.update({host: refilled[host] for host in touched})


class _Search:
    """Tries the places of one replica after the other, and goes back where the next replica finds no place."""

    def __init__(self, needs: Sequence[Need], rooms: Rooms, worst: Tier) -> None:
        self._replicas = [need for need in needs for __ in range(need.count)]
        self._rooms = dict(rooms)
        self._worst = worst
        self._tries = 0
        # Hosts of one class are the same to every need. If their rooms are equal too, only one of them is tried.
        traits = defaultdict[str, list[object]](list)
        for number, need in enumerate(needs):
            for host in need.hosts_and_spares:
                is_unique = bool(need.groups) or host in need.familiar or host in need.inherited
                traits[host].append((number, need.tier_of_host(host), host if is_unique else None))
        classes: dict[object, int] = {}
        self._class_of = {host: classes.setdefault(tuple(own), len(classes)) for host, own in traits.items()}

    def result(self) -> Packed | None:
        # For each replica that has a place: the place, and the rooms of its hosts before it took the place.
        chosen: list[tuple[Spot, Rooms]] = []
        # For each of those replicas and the next, the places that are still to be tried.
        untried = [self._spots(self._replicas[0])]
        dead_ends: set[object] = set()
        while untried and self._tries < _MOST_TRIES:
            spot = next(untried[-1], None)
            if spot is None:
                dead_ends.add(self._state(len(chosen)))
                untried.pop()
                if chosen:
                    _undone, rooms_before = chosen.pop()
                    self._rooms.update(rooms_before)
                continue
            need = self._replicas[len(chosen)]
            chosen.append((spot, {host: self._rooms[host] for host, __ in spot}))
            take(self._rooms, need.size, spot)
            if len(chosen) == len(self._replicas):
                packed = Packed()
                for need, (found, _rooms_before) in zip(self._replicas, chosen):
                    packed.setdefault(need, []).append(found)
                return packed
            is_dead_end = self._state(len(chosen)) in dead_ends
            untried.append(iter(()) if is_dead_end else self._spots(self._replicas[len(chosen)]))
        return None

    def _state(self, placed: int) -> object:
        """Returns a value that is equal for all packings that leave the same choices to the remaining replicas."""
        self._tries += 1 + len(self._class_of) // _HOSTS_PER_TRY
        rooms = Counter((host_class, self._rooms[host]) for host, host_class in self._class_of.items())
        return placed, frozenset(rooms.items())

    def _spots(self, need: Need) -> Iterator[Spot]:
        choices: dict[str, list[DeviceChoice]] = {}
        twins = Counter[tuple[int, Room]]()
        for host in need.hosts_and_spares:
            room = self._rooms[host]
            twins[self._class_of[host], room] += 1
            if twins[self._class_of[host], room] <= need.nodes:
                choices[host] = [choice for choice in choices_on(need, host, room) if choice.cost.tier <= self._worst]
        usable = [host for host in choices if choices[host]]
        if need.nodes == 1:
            ranked = sorted(
                (choice.cost, position, host, choice.devices)
                for position, host in enumerate(usable)
                for choice in choices[host]
            )
            yield from (((host, devices),) for *__, host, devices in ranked)
            return
        for group in need.groups or combinations(usable, need.nodes):
            self._tries += 1
            if self._tries > _MOST_TRIES:
                return
            if all(map(choices.get, group)) and len({self._rooms[host].kind for host in group}) == 1:
                yield tuple((host, choices[host][0].devices) for host in group)
