"""What every host has left, from its variables, its faults and what runs on it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping

from ..._inventory.hosts import Host
from ..device_faults import faulty_devices
from ..layout import ReplicaKey, Slot
from ..shapes import kind_of
from .inputs import Circumstances
from .rooms import Room, Rooms, Tier, shared_room


class FleetRooms:
    """The hosts' devices, while they are given out. All pools work on the same object."""

    def __init__(self, hosts: Mapping[str, Host], circumstances: Circumstances) -> None:
        self.hosts = hosts
        self.circumstances = circumstances
        self._faulty = {name: faulty_devices(host.seen) for name, host in hosts.items() if host.seen}
        self.rooms: Rooms = {name: self._room_of(host) for name, host in hosts.items()}
        # By host and device on which a replica stays: whether that replica shares its devices.
        self.kept: dict[str, dict[int, bool]] = defaultdict(dict)
        # See `Placement.chosen`.
        self.chosen: set[ReplicaKey] = set()

    def mark_leaving(
        self, staying: Collection[ReplicaKey], continuing: Collection[tuple[str, str]], described: Collection[str]
    ) -> None:
        """Marks the devices of our replicas that do not stay. They come free only if this run may remove the replica.

        `continuing` has the service and origin of each replica that goes on somewhere, and `described` the services.
        """
        for resident in self.circumstances.residents:
            if not resident.is_active or resident.key in staying:
                continue
            may_go = self.circumstances.prunes or (resident.service, resident.origin) in continuing
            is_selected = self.circumstances.selects(resident.service, resident.name)
            # A service that is gone from the inventory cannot be named in ascend_only.
            tier = Tier.RECLAIMED if may_go and (is_selected or resident.service not in described) else Tier.UNFIT
            for host in resident.devices.keys() & self.rooms.keys():
                self.rooms[host] = self.rooms[host].with_marks(resident.devices[host], tier)

    def is_lost(self, slot: Slot) -> bool:
        """Whether the host is dead, or one of the devices has a serious fault."""
        name = slot.host.name
        return name in self.circumstances.unreachable or not self._faulty.get(name, {}).keys().isdisjoint(slot.devices)

    def held_by_others(self, host: str) -> set[int]:
        return {device for devices in self.circumstances.foreign.get(host, {}).values() for device in devices}

    def _room_of(self, host: Host) -> Room:
        if host.maintenance or host.name in self.circumstances.silent:
            tier = Tier.OUT_OF_SERVICE
        elif host.name in self.circumstances.outside_limit:
            tier = Tier.UNSEEN
        else:
            tier = Tier.FREE
        unusable = self.held_by_others(host.name).union(self._faulty.get(host.name, ()))
        marks = {**dict.fromkeys(unusable, Tier.UNFIT), **dict.fromkeys(host.disabled, Tier.OUT_OF_SERVICE)}
        return shared_room(kind_of(host), host.devices, tier, frozenset(marks.items()), frozenset(), frozenset())
