"""The hosts, devices and ports of one replica, from which an engine builds what it runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from .._inventory import addresses
from .._inventory.hosts import Host
from .._inventory.service import Service
from .model import Model, ModelJson

DEVICE_SIZES = ("tp", "dp", "pp", "cp")
# The engine's internal ports are numbered from 0. The launcher's port comes before them.
LAUNCHER_PORT = -1

# Each range holds one port for every device id. They lie below the API ports, Ray's workers and ephemeral ports.
_PORT_RANGES = range(7100, 8000, 100)
# Services that share devices have the same ids, so theirs follow the API port, in blocks of ten.
_SHARED_PORT_BLOCKS = range(20000, 29970, 10)
# A router has no device, so its block follows the API port too.
# A controller or a KV cache pool's master takes the block's second half.
_ROUTER_PORT_BLOCKS = range(4000, 4940, 20)
# The vendor's prefill/decode recipes serve on 7100 and up. The internal ports then move up, out of the way.
_VENDORS_API_PORTS = range(7000, 8000)
_OUT_OF_THE_WAY = 10000


@dataclass(frozen=True)
class Slot:
    """One host of a replica, and the devices that the replica uses there."""

    host: Host
    devices: tuple[int, ...]


# A replica's name and its hosts. The same name on other hosts is another replica.
ReplicaKey = tuple[str, tuple[str, ...]]
# Where a replica runs, the leader first.
Place = tuple[Slot, ...]


@dataclass(frozen=True)
class Layout:
    """One replica with its place and sizes, before an engine has said what its containers run."""

    service: Service
    slots: Place
    sizes: Mapping[str, int]
    # How far the replica's first device is from the service's first; the operator's ports move by as much.
    distance: int = 0
    model: Model = field(default_factory=Model)
    # All replicas of a prefill/decode service, including this replica.
    split: Split | None = field(default=None, compare=False, repr=False)
    # Where a spare stands in: the hosts that the inventory gives the replica.
    home: tuple[str, ...] = ()
    # Set only if the name does not follow from the place. On a spare, a replica keeps the name that it had.
    given_name: str = ""
    # The name under which the replica was first started, and how often it has moved since. See `placement`.
    origin: str = ""
    moves: int = 0
    # Of an engine with a KV cache pool: the pool's master.
    master: Layout | None = field(default=None, compare=False, repr=False)

    @property
    def role(self) -> str:
        return self.service.role

    @property
    def in_service(self) -> bool:
        return not any(slot.host.out_of_service(slot.devices) for slot in self.slots)

    @property
    def leaves_its_host(self) -> bool:
        """Whether its devices may talk to those of other hosts."""
        return bool(self.nodes > 1 or self.split or self.master)

    @property
    def adapters(self) -> dict[str, ModelJson]:
        """By name, the adapter_config.json of each LoRA adapter that was found on the leader."""
        seen = self.leader.facts["adapters"]
        return {name: seen[path]["config"] for name, path in self.service.loras.items() if path in seen}

    @property
    def name(self) -> str:
        if self.given_name:
            return self.given_name
        name = f"{self.service.name}-{self.leader.name}-{self.first_device if self.service.has_devices else self.role}"
        # Where the sides share devices, a prefill and a decode replica would otherwise have the same name.
        if self.split and self.role == "decode" and self.service.share_devices:
            return f"{name}-decode" if any(prefill.name == name for prefill in self.split.prefill) else name
        return name

    @property
    def leader(self) -> Host:
        return self.slots[0].host

    @property
    def leader_service(self) -> Service:
        """The service with the leader's `host_overrides` applied."""
        return self.service.on(self.leader.name)

    @property
    def hosts(self) -> tuple[str, ...]:
        return tuple(slot.host.name for slot in self.slots)

    @property
    def key(self) -> ReplicaKey:
        return self.name, self.hosts

    @property
    def first_device(self) -> int:
        return self.slots[0].devices[0]

    @property
    def nodes(self) -> int:
        return len(self.slots)

    @property
    def per_node(self) -> int:
        return len(self.slots[0].devices)

    @property
    def world(self) -> int:
        """The number of devices of the whole replica, which engines call the world size."""
        return self.nodes * self.per_node

    @property
    def rank_size(self) -> int:
        """The number of devices of one dp rank."""
        return self.world // self.sizes["dp"]

    @property
    def port(self) -> int:
        return self.service.port + self.distance if self.service.port else self.service.port_base + self.first_device

    def internal_port(self, number: int, slot: Slot | None = None) -> int:
        """Returns the engine's n-th internal port on a slot, by default the leader's."""
        position = number - LAUNCHER_PORT
        if not self.service.has_devices:
            block = _ROUTER_PORT_BLOCKS[self.port % len(_ROUTER_PORT_BLOCKS)]
            return block + (0 if self.role == "router" else _ROUTER_PORT_BLOCKS.step // 2) + position
        if self.service.share_devices:
            return _SHARED_PORT_BLOCKS[self.port % len(_SHARED_PORT_BLOCKS)] + position
        shift = _OUT_OF_THE_WAY if self.split and (self.service.port or 0) in _VENDORS_API_PORTS else 0
        return _PORT_RANGES[position] + shift + (slot or self.slots[0]).devices[0]

    def flag_port(self, flag: str, number: int) -> int:
        """Returns the port in `--flag`, shifted for this replica as `port` is, or else the n-th internal port."""
        given = self.leader_service.options.get(flag)
        return int(given) + self.distance if given else self.internal_port(number)

    def port_block(self, by_device: range, when_shared: range) -> int:
        """Returns the first port of the replica's block, chosen by first device or, on shared devices, by API port."""
        if self.service.share_devices:
            return when_shared[self.port % len(when_shared)]
        return by_device.start + by_device.step * self.first_device

    @property
    def launcher(self) -> tuple[str, int]:
        """The address and port of the leader's launcher, which says whether the whole replica serves."""
        return self.leader.address, self.internal_port(LAUNCHER_PORT)

    def listen(self, slot: Slot) -> str:
        return self.service.listen or slot.host.address

    def api_url(self, slot: Slot, port: int) -> str:
        return addresses.url(addresses.reachable(self.listen(slot), slot.host.address), port)

    def logical_ids(self, slot: Slot) -> list[int]:
        """Returns a slot's device ids inside its container, which counts from 0 and if privileged sees all."""
        visible = sorted({*slot.devices, *(slot.host.present_devices if self.service.container.privileged else ())})
        return [visible.index(device) for device in slot.devices]


@dataclass(frozen=True)
class Split:
    """The replicas of a prefill/decode service by role, including those out of service. No side is empty."""

    prefill: list[Layout] = field(default_factory=list)
    decode: list[Layout] = field(default_factory=list)
    router: list[Layout] = field(default_factory=list)
    controller: list[Layout] = field(default_factory=list)

    @property
    def replicas(self) -> list[Layout]:
        return [*self.prefill, *self.decode]

    @property
    def member_services(self) -> list[Service]:
        """The service as each host of prefill and decode has it, after `host_overrides`."""
        return [layout.service.on(host) for layout in self.replicas for host in layout.hosts]

    def values_of(self, setting: Callable[[Service], object]) -> list[str]:
        """Returns the different values that the hosts of prefill and decode have for a setting."""
        return sorted({str(setting(service)) for service in self.member_services})

    def opposite(self, role: str) -> list[Layout]:
        return self.decode if role == "prefill" else self.prefill


def device_count(sizes: Mapping[str, int]) -> int:
    return math.prod(sizes.get(key, 1) for key in DEVICE_SIZES)


def written_sizes(sizes: Mapping[str, int]) -> str:
    """Formats sizes as they can be typed into an inventory."""
    keys = dict.fromkeys([*(key for key in DEVICE_SIZES if key in sizes), *sizes])
    return "{" + ", ".join(f"{key}: {str(sizes[key]).lower()}" for key in keys) + "}"


def describe_sizes(sizes: Mapping[str, int]) -> str:
    return " x ".join(f"{key} {sizes[key]}" for key in DEVICE_SIZES if key in sizes) or "a replica"
