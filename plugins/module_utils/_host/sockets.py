"""The addresses and listening ports of a host."""

from __future__ import annotations

import ipaddress
import os
import re
import sys
from typing import Iterator

from .commands import run
from .files import read_text

# The columns of /proc/net/tcp, and two of its states.
_LOCAL, _REMOTE, _STATE, _INODE = 1, 2, 3, 9
_ESTABLISHED, _LISTENING = "01", "0A"
# FIN_WAIT2 and TIME_WAIT: the other side has got all that this host had to send.
_DELIVERED = ("05", "06")


def interfaces_by_address() -> dict[str, str]:
    listing = run(["ip", "-o", "addr", "show"]).stdout
    found = re.findall(r"^\d+:\s+([^\s@]+)\S*\s+inet6?\s+([0-9a-f.:]+)", listing, re.MULTILINE)
    return {address: interface for interface, address in found if not address.startswith("fe80:")}


def main_address(addresses: dict[str, str]) -> str | None:
    """The address that we logged in on, or else the address on the default route, or else the only address."""
    routable = [address for address, interface in addresses.items() if interface != "lo"]
    logged_in_on = os.environ.get("SSH_CONNECTION", "").split()[2:3]
    if logged_in_on and logged_in_on[0] in routable:
        return logged_in_on[0]
    default_nics = re.findall(r"\bdev (\S+)", run(["ip", "route", "show", "default"]).stdout)
    candidates = [
        *(address for nic in default_nics for address in routable if addresses[address] == nic),
        *(routable if len(routable) == 1 else []),
    ]
    return candidates[0] if candidates else None


def listening_ports() -> list[int]:
    return sorted({_endpoint(row[_LOCAL])[1] for row in _tcp_sockets() if row[_STATE] == _LISTENING})


def listening_sockets(pid: int) -> dict[str, int]:
    """In the network of that process: by the name that /proc gives a listening socket, its port."""
    return {
        f"socket:[{row[_INODE]}]": _endpoint(row[_LOCAL])[1] for row in _tcp_sockets(pid) if row[_STATE] == _LISTENING
    }


def connected_peers() -> set[tuple[str, int]]:
    return {_endpoint(row[_REMOTE]) for row in _tcp_sockets() if row[_STATE] == _ESTABLISHED}


def connected_ports() -> set[int]:
    return {_endpoint(row[_LOCAL])[1] for row in _tcp_sockets() if row[_STATE] == _ESTABLISHED}


def ports_in_use_at(address: str) -> set[int]:
    """The local ports of the connections to that address on which this host may still send something."""
    forms = {str(ipaddress.ip_address(address))}
    if "." in address:  # A socket for both versions shows it as an IPv6 address.
        forms.add(str(ipaddress.ip_address(f"::ffff:{address}")))
    places = (_endpoint(row[1]) for row in _tcp_sockets() if row[3] not in (_LISTENING, *_DELIVERED))
    return {port for local_address, port in places if local_address in forms}


def _tcp_sockets(pid: int | str = "self") -> Iterator[list[str]]:
    tables = (read_text(f"/proc/{pid}/net/{table}") for table in ("tcp", "tcp6"))
    return (line.split() for table in tables for line in table.splitlines()[1:])


def _endpoint(text: str) -> tuple[str, int]:
    """The kernel prints an address as 32-bit words in the machine's byte order."""
    address, __, port = text.partition(":")
    words = (int(address[start : start + 8], 16).to_bytes(4, sys.byteorder) for start in range(0, len(address), 8))
    return str(ipaddress.ip_address(b"".join(words))), int(port, 16)
