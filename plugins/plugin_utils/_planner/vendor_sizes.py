"""How the vendors' guides divide a given number of devices between tp, dp, pp and the experts."""

from __future__ import annotations

from .model import Model, divisors

# The keys of `parallel`, as an operator would write them.
Sizes = dict[str, int]

# An A2 host has 8 devices, and on A3 too the guides seldom take more for tp.
USUAL_TP = 8
# With MLA each device of a tp group holds the same cache, so on this many devices the guides prefer more dp.
_MANY_DEVICES = 16
_TP_WITH_MLA = 4


def with_tp(nodes: int, per_node: int, prefers_pp: bool) -> list[Sizes]:
    """Lists the layouts without dp, the most usual first."""
    world = nodes * per_node
    tp_alone = {"tp": world}
    with_pp = [_sizes(tp, "pp", world) for tp in reversed(divisors(per_node)) if tp < world]
    if prefers_pp and nodes > 1:
        return [*with_pp[:1], tp_alone, *with_pp[1:]]
    return [tp_alone, *with_pp]


def with_dp(model: Model, nodes: int, per_node: int) -> list[Sizes]:
    """Lists the layouts of a MoE model, the most usual first: tp stays within a host, and dp takes the rest."""
    world = nodes * per_node
    usual = _TP_WITH_MLA if model.has_mla and world >= _MANY_DEVICES else USUAL_TP
    larger = [tp for tp in divisors(per_node) if tp >= usual]
    smaller = [tp for tp in reversed(divisors(per_node)) if tp < usual]
    across_two_hosts = [world] if nodes == 2 else []
    return [_sizes(tp, "dp", world) for tp in (*larger, *smaller, *across_two_hosts)]


def spreads_experts(model: Model, hardware: str, world: int) -> bool:
    """On one device there is nothing to spread, and the guides for 310P use tp alone."""
    return bool(model.experts) and world > 1 and hardware != "310p"


def _sizes(tp: int, other: str, world: int) -> Sizes:
    return {"tp": tp, other: world // tp} if tp < world else {"tp": tp}
