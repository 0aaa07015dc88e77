"""The host's own interfaces and addresses, as an engine finds them."""

from __future__ import annotations

import ipaddress
import socket


def is_address(text: object) -> bool:
    try:
        ipaddress.ip_address(str(text))
    except ValueError:
        return False
    return isinstance(text, str)


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def is_own_address(address: str) -> bool:
    if not is_address(address):
        return False
    with socket.socket(family_of(address)) as probe:
        try:
            probe.bind((address, 0))
        except OSError:
            return False
    return True


def default_address() -> str:
    """That of the default route. Connecting a datagram socket sends nothing."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect(("203.0.113.254", 9))
        except OSError:
            return "0.0.0.0"
        return str(probe.getsockname()[0])


def interfaces() -> list[str]:
    return [name for _, name in socket.if_nameindex()]


def listen(address: str, port: int) -> socket.socket:
    return socket.create_server((address, port), family=family_of(address), backlog=512)


def endpoint(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
