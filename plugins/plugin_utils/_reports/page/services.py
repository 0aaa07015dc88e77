"""Each service as the page shows it: its colour, endpoints, memory budgets and replicas."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..._planner import memory
from ..._planner.plan import Plan, Replica
from .replicas import ShownReplica, worst_first

# No red or amber, which are kept for trouble.
_HUES = (217, 158, 275, 188, 85, 305, 245, 55)
# D and P stand for the roles, and I and O look like digits.
_LETTERS = "ABCEFGHJKLMNQRSTUVWXYZ"
# A longer table of replicas starts folded.
_MOST_OPEN = 8


class Meter:
    """The memory of one device. The widths of its parts and the place of its limit are percentages."""

    def __init__(self, role: str, budget: memory.Budget, is_judged: bool) -> None:
        self.device = "device" if role == "mixed" else f"{role} device"
        self.figures = data = budget.as_data()
        weights, cache, limit = data["weights_gib"], data["cache_gib"], data["budget_gib"]
        whole = max(budget.device_gib, weights + cache)
        parts = {"weights": weights, "cache": cache, "room": max(limit - weights - cache, 0)}
        self.widths = {part: f"{gib / whole:.1%}" for part, gib in parts.items()}
        self.limit = f"{limit / whole:.1%}"
        is_exceeded = is_judged and not budget.fits and budget.demand.is_binding
        self.cannot_fit, self.is_tight = is_exceeded and budget.cannot_fit, is_exceeded and not budget.cannot_fit


class Card:
    """One service. It has a colour, and a letter for those who cannot tell the colours apart."""

    def __init__(self, number: int, name: str, plan: Plan, replicas: Sequence[ShownReplica]) -> None:
        lap, index = divmod(number, len(_LETTERS))
        self.letter = f"{_LETTERS[index]}{lap + 1 if lap else ''}"
        self.style, self.hue = f"s{number}", _HUES[number % len(_HUES)]
        self.service = plan.inventory.services.get(name)
        self.is_listed, self.is_planned = name in plan.inventory.services, name in plan.services
        self.endpoints = plan.endpoints(name) if self.is_planned else []
        self.replicas, self.is_open = replicas, len(replicas) <= _MOST_OPEN
        self.standings = Counter(sorted((replica.standing for replica in replicas), key=worst_first))
        self.images = list(dict.fromkeys(image for replica in replicas for image in replica.images))
        self.images_differ = len(self.images) > 1
        planned = [replica.planned for replica in replicas if replica.planned]
        self.meters = _meters(planned)
        self.lacks_weights = bool(planned) and not self.meters


def service_cards(plan: Plan, replicas: Iterable[ShownReplica]) -> dict[str, Card]:
    """Returns the inventory's services by name, and then those that only run."""
    by_service: dict[str, list[ShownReplica]] = {name: [] for name in plan.inventory.services}
    for replica in replicas:
        by_service.setdefault(replica.service, []).append(replica)
    return {name: Card(number, name, plan, own) for number, (name, own) in enumerate(by_service.items())}


def _meters(planned: Sequence[Replica]) -> list[Meter]:
    """Returns one meter for each role, unless its replicas differ."""
    budgets = [(replica.role, replica.memory) for replica in planned if replica.memory]
    known = {(role, *budget.as_data().values()): (role, budget) for role, budget in budgets}
    if known:
        return [Meter(role, budget, is_judged=True) for role, budget in known.values()]
    estimates = {replica.role: budget for replica in reversed(planned) if (budget := _estimate(replica))}
    return [Meter(role, budget, is_judged=False) for role, budget in reversed(estimates.items())]


def _estimate(replica: Replica) -> memory.Budget | None:
    """A run that starts nothing does not measure the weights. Their config is enough to draw them, not to judge."""
    layout, demand = replica.layout, replica.members[0].launch.demand
    return demand and memory.budget(replace(layout, model=replace(layout.model, from_host=False)), demand)
