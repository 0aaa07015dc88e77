"""Keeps Linux from giving an engine's ports to outgoing connections, which would fail the engine after its load."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Iterable

from .._host.files import FileState, locked, read_text, write_file
from . import boot, reserve
from .generations import ROOT

_OUTGOING_RANGE = "/proc/sys/net/ipv4/ip_local_port_range"


def keep_free(ports: Iterable[int]) -> None:
    """Reserves the ports now and at each boot, beside those that the operator has reserved."""
    first, last = map(int, read_text(_OUTGOING_RANGE).split())
    at_risk = [str(port) for port in ports if first <= port <= last]
    if at_risk:
        reserve.write_or_warn("the ports to reserve at boot", lambda: _add(at_risk))


def _add(ports: list[str]) -> None:
    with locked(ROOT.parent):
        # A host that is itself a container may not change the setting, and its engines still run.
        with contextlib.suppress(OSError):
            Path(boot.RESERVED_PORTS).write_text(",".join([*ports, read_text(boot.RESERVED_PORTS)]))
        known = filter(str.isdigit, read_text(boot.PORTS_FILE).split(","))
        write_file(boot.PORTS_FILE, FileState(",".join(sorted({*known, *ports})), 0o644, 0))
