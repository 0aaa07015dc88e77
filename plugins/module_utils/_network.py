"""The addresses and listening ports of a host."""

from __future__ import annotations

import os
import re

from ._commands import run
from ._files import read_text

_LISTEN_STATE = "0A"


def interfaces_by_address() -> dict[str, str]:
    listing = run(["ip", "-o", "addr", "show"]).stdout
    found = re.findall(r"^\d+:\s+([^\s@]+)\S*\s+inet6?\s+([0-9a-f.:]+)", listing, re.MULTILINE)
    return {address: interface for interface, address in found if not address.startswith("fe80:")}


def main_address(addresses: dict[str, str]) -> str | None:
    """The address that we logged in on, else the one on the default route, else the only one."""
    routable = [address for address, interface in addresses.items() if interface != "lo"]
    logged_in_on = os.environ.get("SSH_CONNECTION", "").split()[2:3]
    default_nics = re.findall(r"\bdev (\S+)", run(["ip", "route", "show", "default"]).stdout)
    candidates = [
        *(address for address in logged_in_on if address in routable),
        *(address for nic in default_nics for address in routable if addresses[address] == nic),
        *(routable if len(routable) == 1 else []),
    ]
    return candidates[0] if candidates else None


def listening_ports() -> list[int]:
    rows = (line.split() for table in ("tcp", "tcp6") for line in read_text(f"/proc/net/{table}").splitlines()[1:])
    return sorted({int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTEN_STATE})
