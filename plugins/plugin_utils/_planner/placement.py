"""Decides where each replica runs. `place` is a pure function of the services and of what the hosts have.

1. What runs stays where it is, unless its service now has fewer replicas or no longer allows that place.
2. A service without `replicas` fills its hosts.
3. The other new replicas are packed onto free devices.
4. Replicas move where there is room: off places that are out of service or lost, home from spares, or for a surge.

A replica that moves is a new container, and is named after its new place. Its labels keep the name under which it was
first started, its origin, and count its moves. So any later run can tell the replica from the copy that it left behind.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice
from typing import NamedTuple

from ...module_utils._findings import Findings
from .._inventory.hosts import Host
from .._inventory.service import SIDES
from .._words import counted, id_ranges, listed, natural_order
from . import packing
from .device_faults import faulty_devices
from .layout import Layout, Place, ReplicaKey, Slot
from .packing import MemberSize, Need, Rooms, Spot, Tier
from .shapes import Shape, in_chunks, kind_of


class Resident(NamedTuple):
    """A replica that the hosts have. On hosts that this run cannot see, it is the replica that they had last."""

    service: str
    pool: str
    name: str
    hosts: tuple[str, ...]
    # By host, as far as they are known.
    devices: Mapping[str, tuple[int, ...]]
    origin: str
    moves: int
    is_active: bool
    serves: bool
    # False for what a failed start has left.
    is_viable: bool
    in_rotation: bool = False

    @property
    def key(self) -> ReplicaKey:
        return self.name, self.hosts


@dataclass(frozen=True)
class Circumstances:
    """What placement knows besides the inventory. The defaults describe an empty fleet."""

    residents: Sequence[Resident] = ()
    # The services that may have replicas on unseen hosts, of which nothing is known.
    unknown: Collection[str] = ()
    # By service, the names of replicas that were deployed and are gone. Their places are tried first.
    vanished: Mapping[str, Collection[str]] = field(default_factory=dict)
    outside_limit: Collection[str] = ()
    silent: Collection[str] = ()
    # Those of the silent hosts that are taken to be dead.
    unreachable: Collection[str] = ()
    # By host, then by the name of a container that is not ours: its devices. Other processes are under "".
    foreign: Mapping[str, Mapping[str, Collection[int]]] = field(default_factory=dict)
    # By service, the hosts that have failed a check for it.
    unfit: Mapping[str, Collection[str]] = field(default_factory=dict)
    # Given a service and a replica: whether this run may change the replica.
    selects: Callable[[str, str], bool] = lambda service, replica: True
    prunes: bool = False
    # Whether replicas move off their places, and then the settings of these names.
    moves: bool = False
    failover: bool = False
    failback: bool = False
    # The replicas that are to be replaced on other devices, if some are free.
    surging: Collection[ReplicaKey] = ()


class PlacementRequest(NamedTuple):
    """One pool that is to be placed."""

    shape: Shape
    findings: Findings
    is_behind_gateway: bool
    # The part of each device's memory that a replica takes, if it shares its devices.
    share: float = packing.WHOLE
    # The hosts that lack its weights.
    unfit: Collection[str] = ()


class Placement(NamedTuple):
    # By pool.
    layouts: Mapping[str, list[Layout]]
    # By host, the devices that a further replica could have.
    free: Mapping[str, list[int]]
    # The replicas whose hosts were chosen by this run, and so could be chosen otherwise.
    chosen: Collection[ReplicaKey]


def place(requests: Sequence[PlacementRequest], hosts: Mapping[str, Host], circumstances: Circumstances) -> Placement:
    fleet = _Rooms(hosts, circumstances)
    by_pool = defaultdict(list)
    for resident in circumstances.residents:
        by_pool[resident.pool].append(resident)
    in_order = sorted(requests, key=lambda request: natural_order(request.shape.service.pool))
    pools = [_ReplicaSet(request, by_pool[request.shape.service.pool], fleet) for request in in_order]
    for pool in pools:
        pool.keep_active()
    for pool in pools:
        pool.keep_idle()
    _scale_down(pools, fleet)
    for pool in pools:
        pool.fill()
        pool.reserve()
    fleet.mark_others(pools)
    _place_new(pools, fleet)
    # Where replicas compete for the last free devices, those without a place come before a surge.
    moves = (_ReplicaSet.move_from_lost_places, _ReplicaSet.move_home) if circumstances.moves else ()
    for move in (*moves, _ReplicaSet.surge):
        for pool in pools:
            move(pool)
    free = {name: state.free for name, state in fleet.rooms.items()}
    layouts = {pool.service.pool: pool.in_order() for pool in pools}
    return Placement(layouts, {name: own for name, own in free.items() if own}, fleet.chosen)


class _Rooms:
    """The hosts' devices, while they are given out."""

    def __init__(self, hosts: Mapping[str, Host], circumstances: Circumstances) -> None:
        self.hosts, self.circumstances = hosts, circumstances
        self.faulty = {
            name: found for name, host in hosts.items() if host.seen and (found := faulty_devices(host.seen))
        }
        self.rooms: Rooms = {name: self._room(host) for name, host in hosts.items()}
        # By host, the devices on which a replica stays, and whether it shares them.
        self.kept: dict[str, dict[int, bool]] = defaultdict(dict)
        self.chosen: set[ReplicaKey] = set()

    def mark_others(self, pools: Sequence[_ReplicaSet]) -> None:
        """Marks the devices of our replicas that do not stay."""
        staying = {_key(layout) for pool in pools for layout in pool.layouts}
        replaced = {(pool.service.name, origin) for pool in pools for origin in pool.continuing}
        described = {pool.service.name for pool in pools}
        for resident in self.circumstances.residents:
            if resident.is_active and resident.key not in staying:
                may_go = self.circumstances.prunes or (resident.service, resident.origin) in replaced
                is_selected = self.circumstances.selects(resident.service, resident.name)
                # A service that is gone from the inventory cannot be named in ascend_only.
                tier = Tier.RECLAIMED if may_go and (is_selected or resident.service not in described) else Tier.UNFIT
                for host in resident.devices.keys() & self.rooms.keys():
                    self.rooms[host] = self.rooms[host].with_marks(resident.devices[host], tier)

    def is_lost(self, slot: Slot) -> bool:
        name = slot.host.name
        return name in self.circumstances.unreachable or not self.faulty.get(name, {}).keys().isdisjoint(slot.devices)

    def _room(self, host: Host) -> packing.Room:
        circumstances, name = self.circumstances, host.name
        tier = Tier.UNSEEN if name in circumstances.outside_limit else Tier.FREE
        tier = Tier.OUT_OF_SERVICE if host.maintenance or name in circumstances.silent else tier
        held = (device for devices in circumstances.foreign.get(name, {}).values() for device in devices)
        marks = {(device, Tier.OUT_OF_SERVICE) for device in host.disabled}
        marks.update(
            (device, Tier.UNFIT) for device in (*held, *self.faulty.get(name, ())) if device not in host.disabled
        )
        return packing.room(kind_of(host), host.devices, tier, frozenset(marks), frozenset(), frozenset())


class _ReplicaSet:
    """The replicas of one service and role, while they are placed."""

    def __init__(self, request: PlacementRequest, residents: Sequence[Resident], fleet: _Rooms) -> None:
        self._request, self._fleet, self._circumstances = request, fleet, fleet.circumstances
        self.shape, self.service, self.findings = request.shape, request.shape.service, request.findings
        service, per_node = self.service, self.shape.per_node
        port, follows_distance = (service.port, True) if service.port else (service.port_base, False)
        port = port if per_node or service.is_front else 0  # A master or a controller has no API.
        self.size = MemberSize(per_node, service.devices, request.share, service.pool, port, follows_distance)
        self.residents = {resident.key: resident for resident in residents}
        self._current = _newest_copies([*residents, *self._presumed(residents)])
        self.layouts: list[Layout] = []
        # Those that stay in the service, but need another place: their size has changed, or their devices are taken.
        self._displaced: list[Resident] = []

    @property
    def continuing(self) -> set[str]:
        """The origins of the replicas that go on, here or elsewhere."""
        return {layout.origin for layout in self.layouts} | {resident.origin for resident in self._displaced}

    @property
    def missing(self) -> int:
        """How many replicas are still to be placed, or below 0 how many are too many."""
        return 0 if self.service.replicas is None else self.service.replicas - len(self.layouts)

    def keep_active(self) -> None:
        for resident in self._current:
            if resident.is_active:
                self._keep(resident)

    def keep_idle(self) -> None:
        """A replica that is stopped keeps its place, unless another has started there meanwhile."""
        for resident in self._current:
            if not resident.is_active:
                self._keep(resident)

    def fill(self) -> None:
        if self.service.replicas is not None:
            del self._displaced[self.missing :]
            return
        self._displaced = []
        stand_ins = {layout.name: layout for layout in self.layouts if self._is_on_spare(layout)}
        self.layouts = [layout for layout in self.layouts if not self._is_on_spare(layout)]
        for vacant in list(self._vacant_places()):
            home = self.shape.layout_at(vacant)
            stand_in = stand_ins.get(home.name)
            self.layouts.append(_standing_in(stand_in, home.hosts) if stand_in else self._new(vacant))
            if stand_in:
                packing.take(self._fleet.rooms, self.size, _spot(vacant))
        self._warn_of_leftovers()

    def reserve(self) -> None:
        for layout in self.layouts:
            packing.take(self._fleet.rooms, self.size, _spot(layout.slots))

    def need(self, number: int) -> Need:
        service, slots = self.service, self.shape.territory.slots
        names = [*(resident.name for resident in self._displaced), *self._circumstances.vanished.get(service.name, ())]
        inherited = {
            host: [device for name in service.replaces for device in held.get(name, ())]
            for host, held in (self._circumstances.foreign.items() if service.replaces else ())
        }
        return Need(
            pool=service.pool,
            count=number,
            size=self.size,
            nodes=self.shape.nodes,
            hosts=slots.keys(),
            spares=service.spares,
            groups=service.hosts.groups if self.shape.per_node else (),
            spreads=self._request.is_behind_gateway and service.has_devices,
            present=Counter(host for layout in self.layouts for host in layout.hosts),
            unfit={*self._request.unfit, *self._circumstances.unfit.get(service.name, ())},
            familiar=self._places_named(names),
            inherited={host: devices for host, devices in inherited.items() if devices},
            is_selected=self._circumstances.selects(service.name, service.name),
        )

    def first_places(self) -> list[Spot]:
        """The first places in the order of the hosts, whatever else is there."""
        return [_spot(found) for found in islice(self.shape.places_in(self.shape.groups), self.missing)]

    def add(self, spots: Sequence[Spot]) -> None:
        places = [self._place(spot) for spot in spots]
        names = {self.shape.layout_at(found).name for found in places}
        staying = {resident.name: resident for resident in self._displaced if resident.name in names}
        others = (resident for resident in self._displaced if resident.name not in names)
        for found in places:
            layout = self._new(found, staying.get(self.shape.layout_at(found).name) or next(others, None))
            self.layouts.append(layout)
            self._fleet.chosen.add(_key(layout))

    def move_from_lost_places(self) -> None:
        for position, layout in enumerate(self.layouts):
            resting = [slot for slot in layout.slots if slot.host.out_of_service(slot.devices)]
            lost = [slot for slot in layout.slots if self._fleet.is_lost(slot)] if self._circumstances.failover else []
            must_move = lost or (resting and (self._circumstances.failover or self._moves_unnoticed(layout)))
            if must_move and self._may_move(layout):
                self.layouts[position] = self._away_from(layout, [s for s in layout.slots if s in resting or s in lost])

    def move_home(self) -> None:
        for position, layout in enumerate(self.layouts if self._circumstances.failback else ()):
            if self._is_on_spare(layout) and self._may_move(layout) and _key(layout) in self.residents:
                found = self._home_of(layout)
                self.layouts[position] = self._moved(layout, found) if found else layout

    def surge(self) -> None:
        for position, layout in enumerate(self.layouts):
            if _key(layout) in self._circumstances.surging and (found := self._elsewhere(layout, Tier.FREE)):
                self.layouts[position] = self._moved(layout, found)

    def in_order(self) -> list[Layout]:
        """In the order of the service's hosts, so that the plan does not depend on when each replica was placed."""
        leaders = {(layout.home or layout.hosts)[0] for layout in self.layouts}
        hosts = (*self.shape.territory.slots, *self.service.spares) if len(leaders) > 1 else leaders
        positions = {host: position for position, host in enumerate(hosts) if host in leaders}
        return sorted(self.layouts, key=lambda own: (positions[(own.home or own.hosts)[0]], own.slots[0].devices))

    def _presumed(self, residents: Sequence[Resident]) -> Iterator[Resident]:
        """Where nothing is known of the unseen hosts, they are taken to have what an empty fleet would have got."""
        service, circumstances = self.service, self._circumstances
        if service.replicas is None or service.name not in circumstances.unknown:
            return
        names = {resident.name for resident in residents}
        for found in islice(self.shape.places_in(self.shape.groups), service.replicas):
            name, devices = self.shape.layout_at(found).name, dict(_spot(found))
            is_unseen = all(host in circumstances.outside_limit or host in circumstances.silent for host in devices)
            if is_unseen and name not in names:
                yield Resident(service.name, service.pool, name, tuple(devices), devices, name, 0, False, False, True)

    def _keep(self, resident: Resident) -> None:
        service, allowed = self.service, self.shape.territory.slots
        own_hosts = [host for host in resident.hosts if host not in service.spares]
        if not all(host in allowed for host in own_hosts):
            return
        if service.hosts.groups and own_hosts and self.shape.per_node:
            is_a_group = any(
                len(group) == len(resident.hosts)
                and all(host == own or host in service.spares for host, own in zip(resident.hosts, group))
                for group in service.hosts.groups
            )
            if not is_a_group:
                return
        found = tuple(self._slot_of(resident, host) for host in resident.hosts)
        if not all(set(slot.devices) <= set(self.shape.territory.slot_on(slot.host).devices) for slot in found):
            return
        has_its_size = len(found) == self.shape.nodes and all(len(s.devices) == self.shape.per_node for s in found)
        if not has_its_size or (not resident.is_active and self._is_taken(found)):
            self._displaced.append(resident)
            return
        layout = replace(self.shape.layout_at(found), origin=resident.origin, moves=resident.moves)
        layout = replace(layout, given_name=resident.name) if layout.name != resident.name else layout
        if self._is_on_spare(layout):
            home = next(iter(self._places_named([resident.name])), resident.hosts[0])
            layout = _standing_in(layout, (home, *resident.hosts[1:]))
        self.layouts.append(layout)
        for slot in found:
            self._fleet.kept[slot.host.name].update(dict.fromkeys(slot.devices, service.share_devices))

    def _slot_of(self, resident: Resident, name: str) -> Slot:
        """A member that cannot be seen is taken to have the devices of the others, or those that its name gives."""
        host = self._host(name)
        known = resident.devices.get(name) or next(iter(resident.devices.values()), None)
        if known is not None:
            return Slot(host, known)
        first = min(next(iter(self._places_named([resident.name]).values()), [0]))
        following = [device for device in self.shape.territory.slot_on(host).devices if device >= first]
        return Slot(host, tuple(following[: self.shape.per_node]))

    def _is_taken(self, found: Place) -> bool:
        kept = (self._fleet.kept[slot.host.name].get(device) for slot in found for device in slot.devices)
        return any(shares is not None and not (shares and self.service.share_devices) for shares in kept)

    def _vacant_places(self) -> Iterator[Place]:
        """Hosts that run a replica together stay together. The others are grouped in their order."""
        slots, groups = self.shape.territory.slots, self.shape.groups
        if self.layouts and self.shape.nodes > 1 and not self.service.hosts.groups:
            together = dict.fromkeys(layout.hosts for layout in self.layouts)
            grouped = {host for hosts in together for host in hosts}
            others = in_chunks([slot for name, slot in slots.items() if name not in grouped], self.shape.nodes)
            groups = [*([slots[host] for host in hosts] for hosts in together), *others]
        used = {claim for layout in self.layouts for claim in _claims(layout.slots)}
        for found in self.shape.places_in(groups):
            if used.isdisjoint(_claims(found)):
                used.update(_claims(found))
                yield found

    def _warn_of_leftovers(self) -> None:
        unused = {name: set(slot.devices) for name, slot in self.shape.territory.slots.items()}
        for layout in self.layouts:
            for host, slot in zip(layout.home or layout.hosts, layout.slots):
                unused[host] -= set(slot.devices)
        for name, devices in unused.items() if self.shape.per_node else ():
            if devices:
                message = f"devices {id_ranges(devices)} are left over: they do not make a whole replica"
                fix = "narrow hosts or devices, or state replicas to say that this is meant"
                self.findings.about(hosts=[name]).warning("placement.leftover", message, fix)

    def _new(self, found: Place, predecessor: Resident | Layout | None = None) -> Layout:
        layout = self.shape.layout_at(found)
        if self.residents:
            # A replica on a spare may still have the name of this place, and one that has moved its origin.
            on_spares = {other.name for other in self.layouts if other.home and other is not predecessor}
            if layout.name in on_spares:
                layout = replace(layout, given_name=_unused(layout.name, on_spares))
        there = self.residents.get(_key(layout))
        if predecessor is not None and predecessor is not there:
            return replace(layout, origin=predecessor.origin, moves=self._moves_of(predecessor.origin) + 1)
        if there is not None and (there is predecessor or there.origin not in self.continuing):
            return replace(layout, origin=there.origin, moves=there.moves)
        taken = {resident.origin for resident in self.residents.values()}
        return replace(layout, origin=_unused(layout.name, taken))

    def _moves_of(self, origin: str) -> int:
        return max((resident.moves for resident in self.residents.values() if resident.origin == origin), default=0)

    def _moved(self, layout: Layout, found: Place) -> Layout:
        moved = self._new(found, layout)
        self._fleet.chosen.add((layout.name if self._is_on_spare(moved) else moved.name, moved.hosts))
        if self._is_on_spare(moved):
            return _standing_in(replace(moved, given_name=layout.name), layout.home or layout.hosts)
        return moved

    def _may_move(self, layout: Layout) -> bool:
        """With a host outside --limit, this run could not take the replica away from there."""
        is_in_reach = not any(host in self._circumstances.outside_limit for host in layout.hosts)
        return is_in_reach and self._circumstances.selects(self.service.name, layout.name)

    def _moves_unnoticed(self, layout: Layout) -> bool:
        """Whether clients lose nothing by a move that they would not lose without it."""
        if self.service.role in SIDES and not self.service.is_front:
            # The routers restart to learn the new address, which cuts their requests.
            return not any(other.in_service for other in self.layouts)
        return self._request.is_behind_gateway or not self.service.is_front

    def _away_from(self, layout: Layout, bad: Sequence[Slot]) -> Layout:
        """The replica at a new place, or as it is if there is none."""
        circumstances = self._circumstances
        if len(circumstances.unreachable) > len(self._fleet.hosts) / 2 and circumstances.failover:
            message = "this run cannot reach most of the fleet, so it moves nothing"
            self.findings.refuse("spare.none", message, "check the controller's own network")
            return layout
        resident = self.residents.get(_key(layout))
        serving = [other for other in self.residents.values() if other.serves]
        found = None
        for worst in (Tier.FREE, Tier.SPARE):
            # A replica that serves goes on serving if it moves whole. For a spare's sake, only the last one does that.
            if resident and resident.serves and (worst is Tier.FREE or serving == [resident]):
                found = found or self._elsewhere(layout, worst)
            found = found or self._with_other_members(layout, bad, worst) or self._elsewhere(layout, worst)
        if found is None and circumstances.failover:
            hosts = listed(slot.host.name for slot in bad)
            message = f"{layout.name} has lost its place on {hosts}, and no other is free and fit to take it"
            fix = "mend the host, free some devices, or add a host or a spare with the same hardware"
            # A service that fills its hosts and has no spares has asked for no other place.
            if self.service.spares or self.service.replicas is not None:
                self.findings.refuse("spare.none", message, fix)
        return self._moved(layout, found) if found else layout

    def _elsewhere(self, layout: Layout, worst: Tier) -> Place | None:
        others = Counter(host for other in self.layouts if other is not layout for host in other.hosts)
        return self._find(replace(self.need(1), present=others, familiar=self._familiar_on_spares(layout)), worst)

    def _with_other_members(self, layout: Layout, bad: Sequence[Slot], worst: Tier) -> Place | None:
        good = [slot for slot in layout.slots if slot not in bad]
        if not good:
            return None
        need, taken = self.need(1), {slot.host.name for slot in good}
        hosts = () if need.groups else [host for host in need.hosts if host not in taken]
        spares = [host for host in need.spares if host not in taken]
        need = replace(need, nodes=len(bad), hosts=hosts, spares=spares, groups=(), kind=kind_of(good[0].host))
        found = self._find(replace(need, familiar=self._familiar_on_spares(layout)), worst)
        stand_ins = iter(found or ())
        return tuple(next(stand_ins) if slot in bad else slot for slot in layout.slots) if found else None

    def _familiar_on_spares(self, layout: Layout) -> dict[str, Collection[int]]:
        """On a spare a replica takes the same devices if it can, so that its ports stay."""
        return dict.fromkeys(self.service.spares, layout.slots[0].devices[:1])

    def _home_of(self, layout: Layout) -> Place | None:
        if self.service.replicas is not None:
            on_spares = [slot for slot in layout.slots if slot.host.name in self.service.spares]
            need = replace(self.need(1), spares=(), familiar=self._places_named([layout.name]))
            return self._find(need, Tier.RECLAIMED) or self._with_other_members(layout, on_spares, Tier.FREE)
        homes = self.shape.places_in([[self.shape.territory.slots[host] for host in layout.home]])
        home = next(found for found in homes if self.shape.layout_at(found).name == layout.name)
        is_usable = all(
            s.host.seen and not s.host.out_of_service(s.devices) and not self._fleet.is_lost(s) for s in home
        )
        return home if is_usable else None

    def _find(self, need: Need, worst: Tier) -> Place | None:
        """A replica moves only to hosts that this run can see."""
        unseen = self._circumstances.outside_limit
        need = replace(need, unfit={*need.unfit, *unseen})
        if self.service.replicas is None:  # Its own hosts are full, except for places that wait for their replicas.
            need = replace(need, hosts=(), groups=())
        spots = packing.pack([need], self._fleet.rooms, worst)[need]
        return self._place(spots[0]) if spots else None

    def _places_named(self, names: Iterable[str]) -> dict[str, list[int]]:
        """By host, the first devices that these names of replicas stand for."""
        places = defaultdict(list)
        for name in names:
            host, __, last = name.removeprefix(f"{self.service.name}-").removesuffix("-decode").rpartition("-")
            if host in self.shape.territory.slots and (last.isdecimal() or last == self.service.role):
                places[host].append(int(last) if last.isdecimal() else 0)
        return dict(places)

    def _is_on_spare(self, layout: Layout) -> bool:
        return any(host in self.service.spares for host in layout.hosts)

    def _host(self, name: str) -> Host:
        slot = self.shape.territory.slots.get(name)
        return slot.host if slot else self._fleet.hosts[name]

    def _place(self, spot: Spot) -> Place:
        return tuple(Slot(self._host(name), devices) for name, devices in spot)


def _newest_copies(residents: Iterable[Resident]) -> list[Resident]:
    """One for each origin. Releases that counted no moves leave it to the gateways, which have each name once."""
    ranked = sorted(residents, key=lambda own: (own.is_viable, own.moves, own.in_rotation, own.serves))
    return sorted({resident.origin: resident for resident in ranked}.values(), key=lambda own: natural_order(own.name))


def _scale_down(pools: Sequence[_ReplicaSet], fleet: _Rooms) -> None:
    """Lets those replicas go that are down or on spares, and then those whose hosts are left the emptiest."""
    if all(pool.missing >= 0 for pool in pools):
        return
    used = Counter(host for pool in pools for layout in pool.layouts for host, __ in _claims(layout.slots))
    for pool in pools:
        while pool.missing < 0:
            beside = Counter(host for layout in pool.layouts for host in layout.hosts)
            spreads = pool.need(0).spreads
            ranks = []
            for layout in pool.layouts:
                resident = pool.residents.get(_key(layout))
                is_useful = layout.in_service and resident is not None and resident.serves
                crowd = max(beside[host] for host in layout.hosts) if spreads else 0
                ranks.append((is_useful, not layout.home, -crowd, sum(used[host] for host in layout.hosts)))
            # Of equals the last one goes.
            leaving = pool.layouts.pop(min(reversed(range(len(ranks))), key=ranks.__getitem__))
            used.subtract(host for host, __ in _claims(leaving.slots))


def _place_new(pools: Sequence[_ReplicaSet], fleet: _Rooms) -> None:
    needs = {pool: pool.need(pool.missing) for pool in pools if pool.missing > 0}
    is_empty = not any(pool.residents for pool in pools if pool.service.replicas is not None)
    found = (_in_the_order_of_hosts(needs, fleet) if is_empty else None) or packing.pack([*needs.values()], fleet.rooms)
    for pool, need in needs.items():
        pool.add(found[need])
    for pool in needs:
        if pool.missing > 0:
            _report_shortage(pool, pools, fleet)


def _in_the_order_of_hosts(needs: Mapping[_ReplicaSet, Need], fleet: _Rooms) -> packing.Packed | None:
    """Where each service can have the first of its hosts and devices, it gets those: the operator has chosen them."""
    rooms, packed = dict(fleet.rooms), packing.Packed()
    for pool, need in needs.items():
        packed[need] = pool.first_places()
        if len(packed[need]) < need.count or need.familiar or need.inherited:
            return None
        for spot in packed[need]:
            is_alike = len({rooms[host].kind for host, __ in spot}) == 1 or bool(need.groups)
            if not is_alike or packing.tier_of(need, rooms, spot) not in (Tier.FREE, Tier.UNSEEN):
                return None
            packing.take(rooms, need.size, spot)
    crowded = [n for n, spots in packed.items() if n.spreads and len({spot[0][0] for spot in spots}) < len(spots)]
    for need, spots in packed.items():
        for spot in spots if need not in crowded else ():
            packing.take(fleet.rooms, need.size, spot)
    return {**packed, **packing.pack(crowded, fleet.rooms)}


def _report_shortage(pool: _ReplicaSet, pools: Sequence[_ReplicaSet], fleet: _Rooms) -> None:
    service, shape, slots = pool.service, pool.shape, pool.shape.territory.slots
    free = {name: [n for n in fleet.rooms[name].free if n in slot.devices] for name, slot in slots.items()}
    what_is_free = listed((f"{id_ranges(own)} on {name}" for name, own in free.items() if own), most=4)
    size = counted(shape.per_node, "device") + (f" on each of {shape.nodes} like hosts" if shape.nodes > 1 else "")
    message = f"replicas is {service.replicas}, but only {len(pool.layouts)} fit: each takes {size}, " + (
        f"and only devices {what_is_free} are left" if what_is_free else "and no device of its hosts is left"
    )
    rivals = Counter(
        other.service.name
        for other in pools
        for layout in (other.layouts if other.service.name != service.name else ())
        for host, device in _claims(layout.slots)
        if host in slots and device in slots[host].devices
    )
    filling = {other.service.name for other in pools if other.service.replicas is None}
    per_group = max(shape.territory.largest // max(shape.per_node, 1), 1)
    more_hosts = -(-pool.missing // per_group) * shape.nodes
    fixes = [f"use replicas: {len(pool.layouts)}", f"add {counted(more_hosts, 'host')}"]
    for name, __ in rivals.most_common(2):
        fixes.append(
            f"give {name} replicas, since it now fills its hosts" if name in filling else f"lower {name}'s replicas"
        )
    pool.findings.error("placement.too_few", message, listed([*fixes, "set a smaller parallel.tp"], "or"))


def _standing_in(layout: Layout, home: tuple[str, ...]) -> Layout:
    """A spare gets the `host_overrides` of the host that it stands in for."""
    own = layout.service.overridden
    overridden = {**own, **{host: own[usual] for host, usual in zip(layout.hosts, home) if usual in own}}
    return replace(layout, service=replace(layout.service, overridden=overridden), home=home, given_name=layout.name)


def _unused(name: str, taken: Collection[str]) -> str:
    return name if name not in taken else next(f"{name}.{n}" for n in count(2) if f"{name}.{n}" not in taken)


def _claims(found: Place) -> list[tuple[str, int | None]]:
    """A replica without devices claims its host."""
    return [(slot.host.name, device) for slot in found for device in slot.devices or [None]]


def _spot(found: Place) -> Spot:
    return tuple((slot.host.name, slot.devices) for slot in found)


def _key(layout: Layout) -> ReplicaKey:
    return layout.name, layout.hosts
