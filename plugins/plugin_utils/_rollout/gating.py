"""Chooses which changes go through a service's gate, and has the others wait for its verdict."""

from __future__ import annotations

from collections.abc import Collection

from ...module_utils._load.messages import GateSpec
from .._state.situation import Situation
from .change import Change


def add_to(situation: Situation, changes: Collection[Change]) -> None:
    needed = {key for change in changes for key in change.needs}
    for name in {change.service for change in changes}:
        asked = situation.rollout_of(name, "mixed").gate
        gate: GateSpec | None = None
        if asked and asked.max_slowdown is not None:
            gate = {"max_slowdown": asked.max_slowdown, "checks": list(asked.checks)}
        before = situation.history.running(name).values() if gate else ()
        arrivals = [c for c in changes if c.pool == name and c.new and c.new.check["is_new"]] if before else []
        updates = [c for c in arrivals if c.new and c.new.generation not in before]
        # Without one that replaces something, these are only further copies of what serves.
        if not any(change.old or change.needs or change.fallback for change in updates):
            continue
        measurable = (c for c in updates if c.was_in_rotation and not c.unhealthy and c.key not in needed)
        first = min(measurable, key=lambda change: len(change.needs), default=None)
        for change in updates:
            # What is down is mended at once. A change that another one needs could wait for itself.
            is_urgent = (change.old and not change.was_in_rotation) or change.unhealthy or not change.starts
            if first is None or change is first or is_urgent or change.key in needed:
                change.gate, change.is_measured = gate, change is first
            else:
                change.after = first.key
