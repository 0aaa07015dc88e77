"""How the devices of one host are wired, and so which groups of them can work together.

A card of an A3 or 310P server has two devices: 0 and 1, 2 and 3, and so on. An A2 server with 16 devices has two
modules of eight. Between the modules, only devices at equal positions are wired: 0 with 8, 1 with 9, and so on.
"""

from __future__ import annotations

from collections.abc import Sequence

_MODULE_SIZE = 8


def go_together(hardware: str, devices: Sequence[int]) -> bool:
    """Whether the vendor's scheduler would give these devices to one container."""
    if hardware in ("a3", "310p"):
        # An odd number of devices cannot do without half a card.
        return len(devices) - len(on_whole_cards(devices)) <= len(devices) % 2
    return hardware != "a2" or not crosses_modules_unevenly(devices)


def on_whole_cards(devices: Sequence[int]) -> list[int]:
    """Returns the devices whose card's other device is among them too."""
    return [device for device in devices if device ^ 1 in devices]


def by_module(devices: Sequence[int]) -> list[list[int]]:
    return [[device for device in devices if device // _MODULE_SIZE == module] for module in (0, 1)]


def crosses_modules_unevenly(devices: Sequence[int]) -> bool:
    first, second = ({device % _MODULE_SIZE for device in module} for module in by_module(devices))
    return bool(first and second and first != second)
