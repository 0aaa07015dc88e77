"""Works out the shape of a service's replicas: how many hosts each takes, and how many devices on each host."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ...module_utils._findings import Findings
from .._inventory.hosts import Host
from .._inventory.service import Service
from .._words import counted, device_set, id_ranges, listed
from .engine import engine_of
from .layout import DEVICE_SIZES, Layout, Place, Slot, describe_sizes, device_count

# The hosts of one or more replicas, each host with all of the devices that the service may use there.
Group = Sequence[Slot]

# Equal devices report sizes that differ by some megabytes, so their memory is compared in steps.
_MEMORY_STEP_GIB = 8


class HostKind(NamedTuple):
    """Hosts of one kind can hold a replica together."""

    hardware: str
    memory_steps: int
    devices: int
    super_pod: str | None


class Territory:
    """The hosts and devices that a service may use. Services that name the same ones share this object."""

    def __init__(self, hosts: Iterable[Host], devices: Sequence[int] | None) -> None:
        self._devices = devices
        self.slots = {host.name: self.slot_on(host) for host in hosts}
        self._chunks: dict[tuple[int, bool], list[Group]] = {}

    def slot_on(self, host: Host) -> Slot:
        if self._devices is None:
            return Slot(host, host.devices)
        return Slot(host, tuple(device for device in self._devices if device in host.devices))

    def chunks(self, nodes: int, like_with_like: bool = False) -> list[Group]:
        """The hosts, `nodes` at a time: in their own order, or only with hosts of the same kind."""
        if (nodes, like_with_like) not in self._chunks:
            runs = self.by_kind.values() if like_with_like else [list(self.slots.values())]
            self._chunks[nodes, like_with_like] = [group for run in runs for group in in_chunks(run, nodes)]
        return self._chunks[nodes, like_with_like]

    @cached_property
    def by_kind(self) -> dict[HostKind, list[Slot]]:
        kinds: dict[HostKind, list[Slot]] = {}
        for slot in self.slots.values():
            kinds.setdefault(kind_of(slot.host), []).append(slot)
        return kinds

    @cached_property
    def lacking(self) -> list[Host]:
        """The hosts that do not have all of the devices that the service names."""
        return [slot.host for slot in self.slots.values() if len(slot.devices) < len(self._devices or ())]

    @cached_property
    def largest(self) -> int:
        return max(len(slot.devices) for slot in self.slots.values())


@dataclass(frozen=True)
class Shape:
    """What each replica of a pool takes: `nodes` hosts, and `per_node` devices on each."""

    service: Service
    territory: Territory
    sizes: Mapping[str, int]
    nodes: int
    # 0 for a router, a controller or a KV cache pool's master.
    per_node: int

    @cached_property
    def groups(self) -> Sequence[Group]:
        """The hosts that go together if nothing else decides that."""
        stated = [[self.territory.slots[name] for name in group] for group in self.service.hosts.groups]
        return stated if stated and self.per_node else self.territory.chunks(self.nodes)

    def places_in(self, groups: Iterable[Group]) -> Iterator[Place]:
        """Each group holds as many replicas as fit, on its devices in their order."""
        for group in groups:
            starts = range(0, _capacity(group) - self.per_node + 1, self.per_node) if self.per_node else [0]
            for start in starts:
                yield tuple(Slot(slot.host, slot.devices[start : start + self.per_node]) for slot in group)

    def layout_at(self, place: Place) -> Layout:
        leader = place[0]
        distance = leader.devices[0] - self.territory.slot_on(leader.host).devices[0] if self.per_node else 0
        return Layout(self.service, place, self.sizes, distance)


def kind_of(host: Host) -> HostKind:
    return HostKind(
        hardware=host.hardware,
        memory_steps=round(host.memory_gib / _MEMORY_STEP_GIB),
        devices=len(host.devices),
        super_pod=host.super_pod_id if host.in_super_pod else None,
    )


def in_chunks(slots: Sequence[Slot], nodes: int) -> list[Group]:
    return [slots[start : start + nodes] for start in range(0, len(slots) - nodes + 1, nodes)]


def shape_of(service: Service, territory: Territory, findings: Findings) -> Shape | None:
    """None if the service's hosts cannot hold a single replica."""
    if not service.has_devices:
        return Shape(service, territory, dict.fromkeys(DEVICE_SIZES, 1), nodes=1, per_node=0)
    _refuse_missing_devices(service, territory, findings)
    groups = _groups(service, territory, findings)
    if not groups:
        return None
    nodes = len(groups[0])
    is_whole_territory = nodes == 1 and not service.hosts.groups
    capacity = territory.largest if is_whole_territory else max(map(_capacity, groups))
    per_node = _devices_per_node(service, nodes, capacity, findings)
    if per_node is None:
        return None
    engine = engine_of(service)
    sizes = engine.complete_sizes(service.parallel, nodes, per_node, engine.findings_for(service.version, findings))
    if sizes is None:
        return None
    if service.is_pasted and "tp" not in service.parallel and sizes["tp"] > 1:
        message = f"the command in args has no tp, which to the engine means 1; the plan chose {sizes['tp']}"
        fix = f"state parallel.tp: {sizes['tp']} to fill the devices, or 1 to run the command as it is"
        findings.warning("parallel.chosen", message, fix)
    return Shape(service, territory, sizes, nodes, per_node)


def _refuse_missing_devices(service: Service, territory: Territory, findings: Findings) -> None:
    for host in territory.lacking:
        if "ascend_devices" not in host.stated.bad:
            missing = set(service.devices or ()) - set(host.devices)
            message = f"devices names {id_ranges(missing)}, but the host has {id_ranges(host.devices)}"
            fix = f"choose from {device_set(host.devices)}, or correct ascend_hardware or ascend_devices"
            findings.about(hosts=[host.name]).refuse("devices.missing", message, fix)


def _groups(service: Service, territory: Territory, findings: Findings) -> Sequence[Group]:
    """Groups the hosts as the service says: by the inner lists of `hosts`, by `nodes`, or else by `parallel`."""
    if service.hosts.groups:
        lengths = sorted({*map(len, service.hosts.groups), *filter(None, [service.nodes])})
        if len(lengths) > 1:
            message = f"the inner lists of hosts, and nodes if it is given, disagree: {listed(lengths)} hosts a replica"
            findings.refuse("placement.uneven_groups", message, "give every replica the same number of hosts")
            return []
        return [[territory.slots[name] for name in group] for group in service.hosts.groups]
    if service.nodes:
        if service.nodes > len(territory.slots):
            message = f"nodes is {service.nodes}, but hosts names {counted(len(territory.slots), 'host')}"
            # A stated tp fixes the size of a replica, and so the hosts that it can be spread over.
            all_hosts = [list(territory.slots.values())]
            possible = _fewest_nodes(service, territory, Findings()) if "tp" in service.parallel else all_hosts
            fix = f"add hosts, or use nodes: {len(possible[0])}" if possible else "add hosts"
            findings.refuse("placement.no_replica", message, fix)
        return _chunks(service, territory, service.nodes)
    return _fewest_nodes(service, territory, findings)


def _chunks(service: Service, territory: Territory, nodes: int) -> list[Group]:
    """With `replicas`, placement is free to put together hosts that are not neighbours."""
    if service.replicas is not None and (alike := territory.chunks(nodes, like_with_like=True)):
        return alike
    return territory.chunks(nodes)


def _fewest_nodes(service: Service, territory: Territory, findings: Findings) -> list[Group]:
    """Groups the hosts by the fewest that hold a replica. Without tp, the replica may grow to fill those hosts."""
    exact, hosts = "tp" in service.parallel, len(territory.slots)
    world = device_count(service.parallel) if exact else engine_of(service).fewest_devices(service.parallel)
    for nodes in range(1, min(hosts, world) + 1):
        if (exact and world % nodes) or nodes * territory.largest < world:
            continue
        groups = _chunks(service, territory, nodes)
        if any(nodes * _capacity(group) >= world for group in groups):
            return groups
    total = sum(len(slot.devices) for slot in territory.slots.values())
    message = (
        f"{describe_sizes(service.parallel)} takes {counted(world, 'device')}, the same number on each host, "
        f"which {counted(hosts, 'host')} with {total} in all cannot give"
    )
    findings.refuse("placement.no_replica", message, "add hosts or devices, or make parallel smaller")
    return []


def _devices_per_node(service: Service, nodes: int, capacity: int, findings: Findings) -> int | None:
    world = device_count(service.parallel) if "tp" in service.parallel else nodes * capacity
    if world and world % nodes == 0 and world // nodes <= capacity:
        return world // nodes
    message = (
        f"{describe_sizes(service.parallel)} takes {counted(world, 'device')}, "
        f"which cannot be spread evenly over {counted(nodes, 'host')} with {capacity} each"
    )
    fix = f"make tp x dp x pp x cp a multiple of {nodes}, at most {nodes * capacity}, or change nodes or devices"
    findings.refuse("placement.no_replica", message, fix)
    return None


def _capacity(group: Group) -> int:
    """The devices that every host of the group can give."""
    return min(len(slot.devices) for slot in group)
