"""Checks that each device's share of the weights and of the KV cache fits in its memory.

An error rests on lower bounds alone. What is likely but not certain to fail is a warning.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypedDict

from ...module_utils._findings import Findings
from .._words import counted, listed, shown
from .engine import Demand, engine_of
from .layout import DEVICE_SIZES, Layout, written_sizes
from .model import Model
from .weights_size import GIB, WeightsSize, lacking_dimensions, weights_size

# Activations, graphs and HCCL's buffers.
_WORKSPACE_GIB = 2.0
# The KV cache is given out in blocks of this many tokens.
_BLOCK_TOKENS = 128
# A fix advises no shorter context than this, and the lowest of these fractions that is enough.
_SHORTEST_USEFUL_CONTEXT = 1024
_ADVISED_FRACTIONS = (0.9, 0.92, 0.95, 0.96)
# A fix advises at most so many hosts for one replica.
_MOST_HOSTS = 16


class BudgetData(TypedDict):
    device_gib: float
    budget_gib: float
    weights_gib: float
    cache_gib: float
    weights_from: str
    context: int | None
    longest_context: int | None


@dataclass(frozen=True)
class Budget:
    """The memory of one device. With `least`, a figure is a lower bound, and otherwise the likely value."""

    demand: Demand
    device_gib: float
    usable_gib: float
    size: WeightsSize
    sizes: Mapping[str, int]
    model: Model

    @property
    def gib(self) -> float:
        """What the engine may take."""
        return self.demand.fraction * self.usable_gib

    def weights_gib(self, least: bool = False) -> float:
        """Returns one device's weights. Experts are divided over all devices; the rest is copied for dp and cp."""
        experts, others = self.size.least if least else self.size.likely
        one_copy = self.sizes["tp"] * self.sizes["pp"]
        on_one_device = experts / (one_copy * self.sizes["dp"] * self.sizes["cp"]) + others / one_copy
        return on_one_device * self.demand.weights_factor / GIB

    def gib_per_token(self, least: bool = False) -> float:
        values = self.model.cache_values_per_token(self.sizes["tp"], least) or 0
        bytes_per_value = min(self.demand.cache_bytes_per_value, 1 if self.model.has_int8_cache else 4)
        return values * bytes_per_value / self.sizes["pp"] / self.demand.cache_split / GIB

    @property
    def cache_gib(self) -> float:
        return self.demand.fixed_cache_gib or self.gib_per_token() * (self.demand.context or 0)

    @property
    def longest_context(self) -> int | None:
        room = max(self.gib - self.weights_gib() - _WORKSPACE_GIB, 0)
        return int(room / self.gib_per_token()) // _BLOCK_TOKENS * _BLOCK_TOKENS if self.gib_per_token() else None

    @property
    def spare_gib(self) -> float:
        """What the weights and the cache leave to work in."""
        return self.gib - self.weights_gib() - self.cache_gib

    @property
    def needed_gib(self) -> float:
        return self.weights_gib() + self.cache_gib + _WORKSPACE_GIB

    @property
    def fits(self) -> bool:
        return self.needed_gib <= self.gib

    @property
    def cannot_fit(self) -> bool:
        """Whether a failure is certain. A budget that neither fits nor cannot fit is only tight."""
        cache = self.demand.fixed_cache_gib or self.gib_per_token(least=True) * (self.demand.context or 0)
        return self.demand.is_binding and self.weights_gib(least=True) + cache > self.gib

    @property
    def share(self) -> float:
        """The fraction of the device's memory that the engine takes."""
        if self.demand.fixed_cache_gib:
            return (self.weights_gib() + self.cache_gib) / self.usable_gib
        return self.demand.fraction

    def as_data(self) -> BudgetData:
        return {
            "device_gib": round(self.device_gib, 1),
            "budget_gib": round(self.gib, 1),
            "weights_gib": round(self.weights_gib(), 1),
            "cache_gib": round(self.cache_gib, 1),
            "weights_from": self.size.source,
            "context": self.demand.context,
            "longest_context": self.longest_context,
        }


def budget(layout: Layout, demand: Demand) -> Budget | None:
    size = weights_size(layout.leader_service, layout.model)
    # A dimension that cannot be read would be counted as absent, and so give a wrong figure.
    if size is None or (layout.model.unreadable and size.source == "estimated"):
        return None
    device_gib = min(slot.host.memory_gib for slot in layout.slots)
    usable_gib = max(device_gib - layout.leader.family.reserved_gib, 0.1)
    return Budget(demand, device_gib, usable_gib, size, layout.sizes, layout.model)


def check(layout: Layout, budget: Budget, findings: Findings) -> None:
    if budget.fits or not budget.demand.is_binding:
        return
    message, fix = shortage(layout, budget), remedies(layout, budget)
    if budget.cannot_fit and not layout.model.unreadable:
        findings.error("memory.fit", message, fix)
    else:
        findings.warning("memory.tight", f"{message}, with about {_WORKSPACE_GIB:g} more needed to work in", fix)


def shortage(layout: Layout, budget: Budget) -> str:
    flag = layout.service.engine.dialect.meanings["memory"]
    of_context = f"a context of {budget.demand.context}" if budget.demand.context else "its KV cache"
    cache = f" and {budget.cache_gib:.1f} for {of_context}" if budget.cache_gib else ""
    return (
        f"each device needs {budget.weights_gib():.1f} GiB for the weights ({budget.size.source}){cache}, and has "
        f"{budget.gib:.1f} ({flag} {budget.demand.fraction:g} of {budget.usable_gib:.0f} usable)"
    )


def remedies(layout: Layout, budget: Budget) -> str:
    return "; or ".join(_fixes(layout, budget))


def check_is_known(layout: Layout, budget: Budget | None, findings: Findings) -> None:
    """Says so if the model's config is there, and still does not allow the memory check."""
    model = layout.model
    if model.unreadable:
        faults = listed(f"{name} is {shown(value)}" for name, value in model.unreadable.items())
        message = f"the memory check is {'incomplete' if budget else 'off'}: in the model's config, {faults}"
        findings.warning("memory.unchecked", message, "give each as a number, as the original config.json does")
    elif budget is None and model.config and not model.from_host:
        message = f"the memory check is off: the model's config lacks {listed(lacking_dimensions(model))}"
        findings.warning("memory.unchecked", message, "give the whole config.json in model_config, or set weights_gib")


def _fixes(layout: Layout, budget: Budget) -> Iterator[str]:
    sizes, flags = _smallest_layout(layout, budget), layout.service.engine.dialect.meanings
    if sizes:
        devices = sizes["tp"] * sizes["dp"] * sizes["pp"]
        given = layout.service.parallel
        written = {key: size for key, size in sizes.items() if size > 1 or key == "tp"}
        # The advice spreads the experts in the way that the service does now.
        if given.get("ep"):
            written["ep"] = True
        elif given.get("moe_ep", 1) > 1:
            written["moe_ep"] = devices
        if layout.service.is_auto:
            on_a_host = min(devices, *(len(slot.host.devices) for slot in layout.slots))
            yield f"give the service {counted(devices, 'device')}, on {counted(devices // on_a_host, 'host')}"
        else:
            yield f"use parallel: {written_sizes(written)}, on {counted(devices, 'device')}"
    else:
        yield "use quantised weights, or devices with more memory"
    if budget.longest_context and budget.longest_context >= _SHORTEST_USEFUL_CONTEXT:
        yield f"set {flags['context']} {budget.longest_context}"
    for fraction in _ADVISED_FRACTIONS:
        if replace(budget, demand=budget.demand._replace(fraction=fraction)).fits:
            yield f"set {flags['memory']} {fraction}"
            break
    if budget.size.source == "estimated":
        yield "state weights_gib, if the weights are smaller"


def _smallest_layout(layout: Layout, budget: Budget) -> dict[str, int] | None:
    """Finds the smallest sizes that fit: tp grows within a host, then dp for MoE models or pp for dense ones."""
    on_a_host = min(len(slot.host.devices) for slot in layout.slots)
    degrees = [
        tp for tp in range(1, on_a_host + 1) if on_a_host % tp == 0 and engine_of(layout.service).suits(tp, layout)
    ] or [1]
    single = dict.fromkeys(DEVICE_SIZES, 1)
    candidates = [{**single, "tp": tp} for tp in degrees]
    if layout.leader.hardware != "310p":  # Those cards cannot work across hosts.
        tp, experts = degrees[-1], budget.model.experts
        host_counts = [hosts for hosts in range(2, _MOST_HOSTS + 1) if (experts or 0) % (hosts * tp) == 0]
        candidates += [{**single, "tp": tp, "dp" if experts else "pp": hosts} for hosts in host_counts or (2, 4, 8, 16)]
    plain = budget.demand._replace(cache_split=1)
    return next((sizes for sizes in candidates if replace(budget, sizes=sizes, demand=plain).fits), None)
