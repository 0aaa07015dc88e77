"""Orders changes into waves, so that no service loses more serving replicas at a time than it may."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._containers.labels import pool_name
from .._planner.plan import ReplicaKey

# The host, and what the modules there are told about one member.
Order = tuple[str, dict[str, Any]]


@dataclass(eq=False)
class Change:
    """What happens to one replica. Within a wave, every member leaves before any member starts."""

    service: str
    key: ReplicaKey
    action: str
    role: str = "mixed"
    # It takes away a replica that may be answering requests.
    disrupts: bool = False
    # That replica fails our request or was never verified, so it is the one to take first.
    ailing: bool = False
    # Before any wave: the adapters to load and unload. Before leaving: the drain at the service's own routers.
    adapt: list[Order] = field(default_factory=list)
    quiesce: list[Order] = field(default_factory=list)
    leave: list[Order] = field(default_factory=list)
    start: list[Order] = field(default_factory=list)
    watch: list[Order] = field(default_factory=list)
    # What the gateways take out of rotation before, and put in after.
    drain: dict[str, Any] | None = None
    admit: dict[str, Any] | None = None
    # The way back to the last verified generation.
    fallback: Change | None = None
    # Changes that free devices or ports for this one, or that it cannot become ready without.
    needs: list[Change] = field(default_factory=list)
    # The (host, device) pairs that it shares with other services.
    shared: frozenset[tuple[str, int]] = frozenset()

    @property
    def replica(self) -> str:
        return self.key[0]

    @property
    def pool(self) -> str:
        return pool_name(self.service, self.role)

    def as_data(self) -> dict[str, Any]:
        return {
            **{
                name: getattr(self, name)
                for name in ("replica", "disrupts", "quiesce", "leave", "start", "watch", "drain", "admit")
            },
            "fallback": self.fallback and self.fallback.as_data(),
            "needs": [need.replica for need in self.needs],
        }


def schedule(changes: Sequence[Change], budgets: Mapping[str, int]) -> list[list[Change]]:
    pending, waves = dict.fromkeys(changes), []
    while pending:
        wave = _one_sharer_at_a_time(_next_wave(pending, budgets))
        for change in wave:
            del pending[change]
        waves.append(wave)
    return waves


def _next_wave(pending: dict[Change, None], budgets: Mapping[str, int]) -> list[Change]:
    # What is down or new goes first, all at once, and counts against the budget.
    wave = _harmless(pending, {})
    unavailable = Counter(change.pool for change in wave if change.watch)
    # The one role of each service that this wave works on.
    roles = {change.service: change.role for change in sorted(wave, key=_is_router, reverse=True) if change.watch}
    starting = {change.service for change in pending if change.watch}

    def urgency(change: Change) -> tuple[bool, bool, int]:
        """Routers last. Before them the ailing ones, then the one that takes the fewest replicas away."""
        return _is_router(change), not change.ailing, sum(other.disrupts for other in _with_needs(change, pending))

    for change in sorted(pending, key=urgency):
        # A service that moves is at its new place before it leaves the old one.
        if change in wave or (not change.watch and change.service in starting):
            continue
        group = [other for other in _with_needs(change, pending) if other not in wave]
        cost = Counter(other.pool for other in group if other.disrupts)
        # A pool with nothing down may pass its budget where one new replica needs several old ones out of its way.
        affordable = all(not unavailable[pool] or unavailable[pool] + n <= budgets[pool] for pool, n in cost.items())
        if affordable and roles.setdefault(change.service, change.role) == change.role:
            wave.update(dict.fromkeys(group))
            unavailable.update(cost)
    return list(_harmless(pending, wave))


def _is_router(change: Change) -> bool:
    return change.role in ("router", "controller")


def _one_sharer_at_a_time(wave: list[Change]) -> list[Change]:
    """An engine sizes its cache by the memory that is free, so another must not be loading on the same device."""
    taken: set[tuple[str, int]] = set()
    kept: dict[Change, None] = {}
    candidates = dict.fromkeys(wave)
    for change in wave:
        group = _with_needs(change, candidates)
        if taken.isdisjoint(device for other in group if other not in kept for device in other.shared):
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
