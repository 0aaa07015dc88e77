"""Orders changes into waves, so that no service loses more than one serving replica at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._readiness import FIRST_ANSWER_SECONDS
from .._planner.plan import ReplicaKey

# What the modules on a host are told about one member, and the host.
Order = tuple[str, dict[str, Any]]


@dataclass(eq=False)
class Change:
    """What happens to one replica. Within a wave, every member leaves before any member starts."""

    service: str
    key: ReplicaKey
    action: str
    # It takes away a replica that may be answering requests.
    disrupts: bool = False
    leave: list[Order] = field(default_factory=list)
    start: list[Order] = field(default_factory=list)
    watch: list[Order] = field(default_factory=list)
    # Changes that free devices or ports for this one.
    needs: list[Change] = field(default_factory=list)
    # The (host, device) pairs that it shares with other services.
    shared: frozenset[tuple[str, int]] = frozenset()

    @property
    def replica(self) -> str:
        return self.key[0]


def schedule(changes: Sequence[Change]) -> list[list[Change]]:
    pending, waves = dict.fromkeys(changes), []
    while pending:
        wave = _one_sharer_at_a_time(_next_wave(pending))
        pending = {change: None for change in pending if change not in wave}
        waves.append(wave)
    return waves


def _next_wave(pending: dict[Change, None]) -> list[Change]:
    # What is down or new goes first, all at once. If that fails, no serving replica has been touched.
    wave = _harmless(pending, {})
    occupied = {change.service for change in wave if change.watch}
    # Replacements come before removals, and among them first the one that takes the fewest replicas away.
    for change in sorted(
        pending, key=lambda c: (not c.watch, sum(other.disrupts for other in _with_needs(c, pending)))
    ):
        if change in wave or change.service in occupied:
            continue
        group = [other for other in _with_needs(change, pending) if other not in wave]
        if all(other.service not in occupied for other in group if other.disrupts):
            wave.update(dict.fromkeys(group))
            occupied.update(other.service for other in group)
    return list(_harmless(pending, wave))


def _one_sharer_at_a_time(wave: list[Change]) -> list[Change]:
    """An engine sizes its cache by the memory that is free, so another must not be loading on the same device."""
    taken: set[tuple[str, int]] = set()
    kept: dict[Change, None] = {}
    candidates = dict.fromkeys(wave)
    for change in wave:
        group = _with_needs(change, candidates)
        if change in kept or taken.isdisjoint(
            device for other in group if other not in kept for device in other.shared
        ):
            kept.update(dict.fromkeys(group))
            taken.update(device for other in group for device in other.shared)
    return list(kept)


def _harmless(pending: dict[Change, None], wave: dict[Change, None]) -> dict[Change, None]:
    """The wave, with every change that can join it without taking a serving replica away."""
    result = dict(wave)
    for change in pending:
        if all(other in wave or not other.disrupts for other in _with_needs(change, pending)):
            result[change] = None
    return result


def _with_needs(change: Change, pending: dict[Change, None]) -> list[Change]:
    group = [change]
    for member in group:
        group += [need for need in member.needs if need in pending and need not in group]
    return group


def as_data(wave: Sequence[Change]) -> dict[str, Any]:
    """Each step's orders by host, as the serve role reads them."""
    data: dict[str, Any] = {"leave": {}, "start": {}, "watch": {}}
    for change in wave:
        for step, by_host in data.items():
            for host, order in getattr(change, step):
                by_host.setdefault(host, []).append(order)
    # Past this a host has gone dark: one last slow request may begin just before the time is up.
    longest = max((order["verify"]["timeout"] for change in wave for _, order in change.watch), default=0)
    return {**data, "patience": min(longest + min(longest, FIRST_ANSWER_SECONDS) + 60, 2**31 - 1)}
