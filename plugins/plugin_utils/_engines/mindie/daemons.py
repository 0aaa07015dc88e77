"""Works out a replica's MindIE daemons: which program, how many, and on which ports."""

from __future__ import annotations

import copy

from ..._inventory.service import SIDES
from ..._inventory.values import Version
from ..._planner.layout import Layout, Slot
from .sections import BACKEND, SERVER, Config, nested

# In the order in which the controller counts them up.
PORT_KEYS = ("port", "managementPort", "metricsPort", "interCommPort")
_FIRST_PORT = 10000


def program(version: Version, in_wheel: str, in_install: str) -> str:
    """Returns the version's usual program. The launcher replaces it with the one that it finds in the image."""
    return in_wheel if version >= (3, 0, 0) else f"/usr/local/Ascend/mindie/latest/mindie-service/bin/{in_install}"


def is_side(layout: Layout) -> bool:
    return layout.role in SIDES


def is_distributed(layout: Layout) -> bool:
    """Whether each dp rank has a daemon of its own, as the vendor runs a large expert-parallel decode."""
    if not is_side(layout) or layout.per_node % layout.rank_size:
        return False
    asked = asks_for_distribution(layout)
    if asked is not None:
        return asked
    # The controller expects at most one such replica on a host.
    is_large = layout.nodes > 1 or layout.per_node == len(layout.leader.devices)
    return layout.role == "decode" and is_large and layout.sizes["moe_ep"] > 1 and layout.sizes["dp"] > 1


def needs_rank_table(layout: Layout) -> bool:
    return layout.nodes > 1 or is_distributed(layout)


def asks_for_distribution(layout: Layout) -> bool | None:
    if layout.service.executor:
        return layout.service.executor == "external"
    stated = nested(layout.service.engine_keys, "mindie_config", SERVER).get("distDPServerEnabled")
    return stated if isinstance(stated, bool) else None


def size(layout: Layout) -> int:
    """Returns the number of devices of one daemon."""
    return layout.rank_size if is_distributed(layout) else layout.per_node


def first_port(layout: Layout) -> int:
    """Returns the first port of the daemons of dp ranks. The controller takes one number for all hosts."""
    sides = (layout.split.decode[0], layout.split.prefill[0]) if layout.split else ()
    first = next(filter(is_distributed, sides), layout)
    return first.service.port or _FIRST_PORT + len(PORT_KEYS) * first.first_device


def ports(layout: Layout, index: int) -> dict[str, int]:
    start = first_port(layout) + len(PORT_KEYS) * index
    return {key: start + offset for offset, key in enumerate(PORT_KEYS)}


def configs(layout: Layout, slot: Slot, first: Config) -> list[Config]:
    """Returns the config of each daemon on a host. They differ from `first` only in ports and devices."""
    result, devices, each = [first], layout.logical_ids(slot), size(layout)
    for index in range(1, len(devices) // each):
        config = copy.deepcopy(first)
        config[SERVER].update(ports(layout, index))
        config[BACKEND]["npuDeviceIds"] = [devices[index * each : (index + 1) * each]]
        result.append(config)
    return result
