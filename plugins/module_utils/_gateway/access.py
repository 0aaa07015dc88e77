"""Carries out what decides who can reach the fleet: closed ports, the floating address, and a change of keys alone."""

from __future__ import annotations

import errno
import socket
from concurrent.futures import ThreadPoolExecutor

from .._host import locks
from .._host.changes import Changes
from .._host.commands import HostError
from .._messages import Secrets
from .messages import AccessOrder, AccessResult

_CONNECT_SECONDS = 3


def carry_out(order: AccessOrder, secrets: Secrets, changes: Changes) -> AccessResult:
    with ThreadPoolExecutor(32) as pool:
        places = order.get("reach", [])
        unreached = [place for place, is_reached in zip(places, pool.map(_is_reached, places)) if not is_reached]
    try:
        with locks.alone():
            _change(order, secrets, changes)
        if "hand_over" in order:
            from .floating import FloatingAddress

            FloatingAddress(order["owner"]).hand_over(order["hand_over"], changes)
    except (HostError, OSError) as error:
        return {"unreached": unreached, "problem": str(error)}
    return {"unreached": unreached, "problem": ""}


def _change(order: AccessOrder, secrets: Secrets, changes: Changes) -> None:
    """A host compiles what it imports on every call, and each kind of host needs only a part."""
    owner = order["owner"]
    if "close" in order or "settle" in order:
        from . import closed_ports

        if "close" in order:
            closed_ports.close(owner, order["close"], changes)
        if "settle" in order:
            closed_ports.settle(owner, order["settle"], order.get("runtime"), changes)
    if "floating" in order:
        from .floating import FloatingAddress

        FloatingAddress(owner).apply(order["floating"], changes)
    if not changes.check_mode and ("forward" in order or "stop_forwarding" in order):
        from . import handover

        if "forward" in order:
            handover.forward(order["forward"])
        else:
            handover.undo(order["stop_forwarding"]["address"])
    for name, settings in order.get("keys", {}).items():
        from .gateway import Gateway

        gateway = Gateway(owner, name)
        gateway.apply(gateway.with_keys(settings, secrets["gateways"][name]), changes)


def _is_reached(place: tuple[str, int]) -> bool:
    """A port on which nothing listens yet is reached too. Our filter refuses in another way than the kernel does."""
    try:
        socket.create_connection((place[0], place[1]), _CONNECT_SECONDS).close()
    except OSError as error:
        return error.errno == errno.ECONNREFUSED
    return True
