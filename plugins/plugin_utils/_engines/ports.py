"""Keeps the ports of replicas on one host apart."""

from __future__ import annotations

from .._planner.layout import Layout


def own_port(layout: Layout, flag: str, number: int) -> int:
    """The operator's, which moves with the replica as `port` does; else the replica's n-th internal one."""
    given = layout.service.on(layout.leader.name).options.get(flag)
    return int(given) + layout.distance if given else layout.internal_port(number)


def first_of_block(layout: Layout, by_device: range, when_shared: range) -> int:
    """Services that share devices have the same ids, so their blocks follow the API port."""
    if layout.service.share_devices:
        return when_shared[layout.port % len(when_shared)]
    return by_device.start + by_device.step * layout.first_device
