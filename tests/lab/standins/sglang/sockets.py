"""Addresses and ports, with SGLang's way of failing."""

from __future__ import annotations

import socket

from .. import host_network
from ..failure import StartFailure


def split(endpoint: str) -> tuple[str, int]:
    address, _, port = endpoint.rpartition(":")
    if not address or not port.isdecimal():
        raise StartFailure(f"ValueError: Missing port in address (expected host:port): {endpoint!r}")
    return address.strip("[]"), int(port)


def listen(address: str, port: int, purpose: str) -> socket.socket:
    try:
        return host_network.listen(address, port)
    except OSError as error:
        raise StartFailure(f"ValueError: {purpose} at {port} is not available in 30 seconds. {error}") from None
