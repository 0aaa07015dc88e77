"""Which device can reach which over the NPU network."""

from __future__ import annotations

import os

from .driver import FABRIC, Device, Driver


def as_number(address: str) -> int | None:
    parts = address.split(".")
    if len(parts) != 4 or not all(part.isascii() and part.isdigit() and int(part) < 256 for part in parts):
        return None
    return int.from_bytes(bytes(map(int, parts)), "big")


def is_on_subnet(device: Device, address: str) -> bool:
    own, other, mask = as_number(device.address), as_number(address), as_number(device.netmask)
    return own is not None and other is not None and mask is not None and own & mask == other & mask


def has_route(device: Device, address: str) -> bool:
    is_connected = device.link_up and device.is_forwarded
    return is_connected and (is_on_subnet(device, address) or is_on_subnet(device, device.gateway))


def can_talk(one: Device, other: Device) -> bool:
    return bool(one.address and other.address) and has_route(one, other.address) and has_route(other, one.address)


def powered_servers() -> list[Driver]:
    names = os.listdir(FABRIC) if os.path.isdir(FABRIC) else []
    return [Driver.load(path=f"{FABRIC}/{name}") for name in sorted(names) if name.endswith(".json")]


def answers_ping(source: Driver, device: Device, address: str) -> bool:
    if address == device.gateway:
        return has_route(device, address)
    for server in powered_servers():
        for target in server.devices:
            if target.address == address:
                same_card = server.host == source.host and target.id // 2 == device.id // 2 and target.id != device.id
                return can_talk(device, target) and not (source.hardware == "a3" and same_card)
    return False
