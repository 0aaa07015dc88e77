"""The replicas of one pool while they are placed: which of them stay, and what each new replica is called."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice

from ..._inventory.hosts import Host
from ..._words import id_ranges, natural_order
from ..layout import LAUNCHER_PORT, Layout, Place, Slot
from ..shapes import in_chunks
from .fleet_rooms import FleetRooms
from .inputs import PlacementRequest, Resident
from .rooms import MemberSize, Need, Spot, take


class Pool:
    """The replicas of one service and role. `layouts` has those that have a place so far."""

    def __init__(self, request: PlacementRequest, residents: Sequence[Resident], fleet: FleetRooms) -> None:
        self._request = request
        self._fleet = fleet
        self._circumstances = fleet.circumstances
        self.shape = request.shape
        self.service = request.shape.service
        self.findings = request.findings
        self.is_behind_gateway = request.is_behind_gateway
        self.size = self._member_size()
        self.residents = {resident.key: resident for resident in residents}
        self.layouts: list[Layout] = []
        self._current = _newest_copies([*residents, *self._presumed(residents)])
        # The replicas that go on, but need another place: their size has changed, or their devices are taken.
        self._displaced: list[Resident] = []

    @property
    def fills_its_hosts(self) -> bool:
        return self.service.replicas is None

    @property
    def spreads(self) -> bool:
        """Whether its replicas should go to different hosts."""
        return self.is_behind_gateway and self.service.has_devices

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
        """A replica that is stopped keeps its place, unless another replica has started there meanwhile."""
        for resident in self._current:
            if not resident.is_active:
                self._keep(resident)

    def fill(self) -> None:
        """Gives a service without `replicas` a replica on each vacant place of its hosts."""
        if not self.fills_its_hosts:
            del self._displaced[self.missing :]
            return
        self._displaced = []
        stand_ins = {layout.name: layout for layout in self.layouts if self.is_on_spare(layout)}
        self.layouts = [layout for layout in self.layouts if not self.is_on_spare(layout)]
        for vacant in list(self._vacant_places()):
            home = self.shape.layout_at(vacant)
            if home.name in stand_ins:
                self.layouts.append(standing_in(stand_ins[home.name], home.hosts))
                # The place waits for its replica to come home.
                take(self._fleet.rooms, self.size, _as_spot(vacant))
            else:
                self.layouts.append(self.new_layout(vacant))
        self._warn_of_leftovers()

    def reserve(self) -> None:
        """Takes the devices and ports of `layouts` out of the fleet's rooms."""
        for layout in self.layouts:
            take(self._fleet.rooms, self.size, _as_spot(layout.slots))

    def need(self, replicas: int) -> Need:
        """Returns what the packer must know to place so many further replicas."""
        service, circumstances = self.service, self._circumstances
        earlier_names = [
            *(resident.name for resident in self._displaced),
            *circumstances.vanished.get(service.name, ()),
        ]
        inherited = {
            host: [device for container in service.replaces for device in by_container.get(container, ())]
            for host, by_container in (circumstances.foreign.items() if service.replaces else ())
        }
        return Need(
            pool=service.pool,
            count=replicas,
            size=self.size,
            nodes=self.shape.nodes,
            hosts=self.shape.territory.slots.keys(),
            spares=service.spares,
            groups=service.hosts.groups if self.shape.per_node else (),
            spreads=self.spreads,
            present=Counter(host for layout in self.layouts for host in layout.hosts),
            unfit={*self._request.unfit, *circumstances.unfit.get(service.name, ())},
            familiar=self.places_named(earlier_names),
            inherited={host: devices for host, devices in inherited.items() if devices},
            is_selected=circumstances.selects(service.name, service.name),
        )

    def first_places(self) -> list[Spot]:
        """The places that the missing replicas would get in the order of the hosts, whatever else is there."""
        return [_as_spot(place) for place in islice(self.shape.places_in(self.shape.groups), self.missing)]

    def add(self, spots: Sequence[Spot]) -> None:
        """Adds a replica on each spot. The displaced replicas go on in these, under their old names where they can."""
        places = [self.as_place(spot) for spot in spots]
        names = [self.shape.layout_at(place).name for place in places]
        same_name = {resident.name: resident for resident in self._displaced if resident.name in names}
        others = (resident for resident in self._displaced if resident.name not in names)
        for name, place in zip(names, places):
            layout = self.new_layout(place, same_name.get(name) or next(others, None))
            self.layouts.append(layout)
            self._fleet.chosen.add(layout.key)

    def in_order(self) -> list[Layout]:
        """In the order of the service's hosts, so that the plan does not depend on when each replica was placed."""

        def leader_at_home(layout: Layout) -> str:
            return (layout.home or layout.hosts)[0]

        leaders = set(map(leader_at_home, self.layouts))
        hosts = (*self.shape.territory.slots, *self.service.spares) if len(leaders) > 1 else leaders
        positions = {host: position for position, host in enumerate(hosts) if host in leaders}
        return sorted(self.layouts, key=lambda layout: (positions[leader_at_home(layout)], layout.slots[0].devices))

    def new_layout(self, place: Place, predecessor: Resident | Layout | None = None) -> Layout:
        """Returns a replica at this place, with a name and an origin that no other replica of the pool has."""
        layout = self.shape.layout_at(place)
        if self.residents:
            # A replica on a spare may still have the name of this place.
            on_spares = {other.name for other in self.layouts if other.home and other is not predecessor}
            if layout.name in on_spares:
                layout = replace(layout, given_name=_unused_name(layout.name, on_spares))
        resident = self.residents.get(layout.key)
        if predecessor is not None and predecessor is not resident:
            return replace(layout, origin=predecessor.origin, moves=self._moves_of(predecessor.origin) + 1)
        if resident is not None and (resident is predecessor or resident.origin not in self.continuing):
            return replace(layout, origin=resident.origin, moves=resident.moves)
        # A replica that has moved away may still have the name of this place as its origin.
        origins = {other.origin for other in self.residents.values()}
        return replace(layout, origin=_unused_name(layout.name, origins))

    def places_named(self, names: Iterable[str]) -> dict[str, list[int]]:
        """Reads replicas' names, which are SERVICE-HOST-FIRSTDEVICE. Returns the first devices by host."""
        places = defaultdict(list)
        for name in names:
            host, __, ending = name.removeprefix(f"{self.service.name}-").removesuffix("-decode").rpartition("-")
            if host in self.shape.territory.slots and (ending.isdecimal() or ending == self.service.role):
                places[host].append(int(ending) if ending.isdecimal() else 0)
        return dict(places)

    def is_on_spare(self, layout: Layout) -> bool:
        return any(host in self.service.spares for host in layout.hosts)

    def as_place(self, spot: Spot) -> Place:
        return tuple(Slot(self._host(name), devices) for name, devices in spot)

    def _member_size(self) -> MemberSize:
        service = self.service
        port = service.port or service.port_base
        if not service.has_devices and not service.is_front:
            # A KV cache pool's master or a controller has no API. The launcher's port stands for its block of ports.
            port = Layout(service, (), self.shape.sizes).internal_port(LAUNCHER_PORT)
        return MemberSize(
            devices=self.shape.per_node,
            allowed=service.devices,
            share=self._request.share,
            pool=service.pool,
            port=port,
            port_follows_distance=bool(service.port),
        )

    def _presumed(self, residents: Sequence[Resident]) -> Iterator[Resident]:
        """Where nothing is known of the unseen hosts, they are taken to have what an empty fleet would have got."""
        service, circumstances = self.service, self._circumstances
        if service.replicas is None or service.name not in circumstances.unknown:
            return
        names = {resident.name for resident in residents}
        for place in islice(self.shape.places_in(self.shape.groups), service.replicas):
            layout = self.shape.layout_at(place)
            is_unseen = all(
                host in circumstances.outside_limit or host in circumstances.silent for host in layout.hosts
            )
            if is_unseen and layout.name not in names:
                yield Resident(
                    service=service.name,
                    pool=service.pool,
                    name=layout.name,
                    hosts=layout.hosts,
                    devices=dict(_as_spot(place)),
                    origin=layout.name,
                    moves=0,
                    is_active=False,
                    serves=False,
                    is_viable=True,
                )

    def _keep(self, resident: Resident) -> None:
        """Keeps a replica at its place if it can. A replica whose place the inventory forbids is left out."""
        if not self._allows_hosts_of(resident):
            return
        place = tuple(self._slot_of(resident, host) for host in resident.hosts)
        if not all(set(slot.devices) <= set(self.shape.territory.slot_on(slot.host).devices) for slot in place):
            return
        has_its_size = [len(slot.devices) for slot in place] == [self.shape.per_node] * self.shape.nodes
        if not has_its_size or (not resident.is_active and self._is_taken(place)):
            self._displaced.append(resident)
            return
        layout = replace(self.shape.layout_at(place), origin=resident.origin, moves=resident.moves)
        if layout.name != resident.name:
            layout = replace(layout, given_name=resident.name)
        if self.is_on_spare(layout):
            home = next(iter(self.places_named([resident.name])), resident.hosts[0])
            layout = standing_in(layout, (home, *resident.hosts[1:]))
        self.layouts.append(layout)
        for slot in place:
            self._fleet.kept[slot.host.name].update(dict.fromkeys(slot.devices, self.service.share_devices))

    def _allows_hosts_of(self, resident: Resident) -> bool:
        spares, groups = self.service.spares, self.service.hosts.groups
        own_hosts = [host for host in resident.hosts if host not in spares]
        if not all(host in self.shape.territory.slots for host in own_hosts):
            return False
        if not (groups and own_hosts and self.shape.per_node):
            return True
        return any(
            len(group) == len(resident.hosts)
            and all(host == stated or host in spares for host, stated in zip(resident.hosts, group))
            for group in groups
        )

    def _slot_of(self, resident: Resident, name: str) -> Slot:
        """An unseen member is taken to have the devices of the other members, or else those in the replica's name."""
        host = self._host(name)
        known = resident.devices.get(name) or next(iter(resident.devices.values()), None)
        if known is not None:
            return Slot(host, known)
        first = min(next(iter(self.places_named([resident.name]).values()), [0]))
        following = [device for device in self.shape.territory.slot_on(host).devices if device >= first]
        return Slot(host, tuple(following[: self.shape.per_node]))

    def _is_taken(self, place: Place) -> bool:
        """Whether a replica that stays has one of these devices, and the two cannot share the device."""
        for slot in place:
            kept = self._fleet.kept[slot.host.name]
            if any(device in kept and not (kept[device] and self.service.share_devices) for device in slot.devices):
                return True
        return False

    def _vacant_places(self) -> Iterator[Place]:
        """Hosts that run a replica together stay together. The other hosts are grouped in their order."""
        slots, groups = self.shape.territory.slots, self.shape.groups
        if self.layouts and self.shape.nodes > 1 and not self.service.hosts.groups:
            together = dict.fromkeys(layout.hosts for layout in self.layouts)
            grouped = {host for hosts in together for host in hosts}
            others = in_chunks([slot for name, slot in slots.items() if name not in grouped], self.shape.nodes)
            groups = [*([slots[host] for host in hosts] for hosts in together), *others]
        used = {claim for layout in self.layouts for claim in _claims(layout.slots)}
        for place in self.shape.places_in(groups):
            if used.isdisjoint(_claims(place)):
                used.update(_claims(place))
                yield place

    def _warn_of_leftovers(self) -> None:
        if not self.shape.per_node:
            return
        unused = {name: set(slot.devices) for name, slot in self.shape.territory.slots.items()}
        for layout in self.layouts:
            for host, slot in zip(layout.home or layout.hosts, layout.slots):
                unused[host] -= set(slot.devices)
        for name, devices in unused.items():
            if devices:
                message = f"devices {id_ranges(devices)} are left over: they do not make a whole replica"
                fix = "narrow hosts or devices, or state replicas to say that this is meant"
                self.findings.about(hosts=[name]).warning("placement.leftover", message, fix)

    def _moves_of(self, origin: str) -> int:
        return max((resident.moves for resident in self.residents.values() if resident.origin == origin), default=0)

    def _host(self, name: str) -> Host:
        """The service's own view of a host comes first: it has what is assumed of a host without facts."""
        slot = self.shape.territory.slots.get(name)
        return slot.host if slot else self._fleet.hosts[name]


def standing_in(layout: Layout, home: tuple[str, ...]) -> Layout:
    """Returns a replica on spares. Each spare gets the `host_overrides` of the host that it stands in for."""
    stated = layout.service.overridden
    inherited = {spare: stated[usual] for spare, usual in zip(layout.hosts, home) if usual in stated}
    service = replace(layout.service, overridden={**stated, **inherited})
    return replace(layout, service=service, home=home, given_name=layout.name)


def _newest_copies(residents: Iterable[Resident]) -> list[Resident]:
    """Returns the newest copy of each origin.

    Earlier releases counted no moves. Among their copies the gateways decide, which have each name once.
    """
    oldest_first = sorted(residents, key=lambda copy: (copy.is_viable, copy.moves, copy.in_rotation, copy.serves))
    newest = {resident.origin: resident for resident in oldest_first}
    return sorted(newest.values(), key=lambda resident: natural_order(resident.name))


def _unused_name(name: str, taken: Collection[str]) -> str:
    return name if name not in taken else next(f"{name}.{n}" for n in count(2) if f"{name}.{n}" not in taken)


def _claims(place: Place) -> list[tuple[str, int | None]]:
    """Lists each host and device of a place. A replica without devices claims its host."""
    return [(slot.host.name, device) for slot in place for device in slot.devices or [None]]


def _as_spot(place: Place) -> Spot:
    return tuple((slot.host.name, slot.devices) for slot in place)
