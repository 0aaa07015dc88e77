"""Compares the members of a prefill/decode service."""

from __future__ import annotations

from collections.abc import Callable

from .._inventory.service import Service
from .._planner.layout import Split


def member_services(split: Split) -> list[Service]:
    """The service as each member of either side has it, after `host_overrides`."""
    return [layout.service.on(host) for layout in (*split.prefill, *split.decode) for host in layout.hosts]


def in_use(split: Split, setting: Callable[[Service], object]) -> list[str]:
    """The different values that the members have for a setting."""
    return sorted({str(setting(service)) for service in member_services(split)})
