"""Checks the parallel sizes as MindIE's workers do. None of their rules asks for a power of two."""

from __future__ import annotations

from ....module_utils._findings import Findings
from ..._planner.attention import divisors
from ..._words import listed

_MOST_NODES = 60
_MOST_DEVICES_PER_NODE = 32
_MOST_RANKS = 512


def check_sizes(sizes: dict[str, int], nodes: int, per_node: int, findings: Findings) -> None:
    world = nodes * per_node
    # MindIE would default moe_tp to tp, which breaks its own rule whenever dp or cp is above 1.
    sizes.setdefault("moe_tp", sizes["tp"] if sizes["pp"] > 1 else max(world // sizes["moe_ep"], 1))
    if nodes > 1 and (nodes > _MOST_NODES or per_node > _MOST_DEVICES_PER_NODE or world > _MOST_RANKS):
        limits = f"{_MOST_NODES} hosts, {_MOST_DEVICES_PER_NODE} devices a host and {_MOST_RANKS} in all"
        message = f"{nodes} hosts with {per_node} devices each pass MindIE's limits of {limits}"
        findings.error("parallel.too_large", message, "run several smaller replicas")
    for first, second in (("pp", "dp"), ("pp", "cp"), ("dp", "cp")):
        if sizes[first] > 1 and sizes[second] > 1:
            message = f"MindIE cannot combine {first} {sizes[first]} with {second} {sizes[second]}"
            findings.error("parallel.exclusive", message, f"set {first} or {second} to 1")
    if sizes["pp"] == 1:
        _check_groups(sizes, world, per_node, findings)


def _check_groups(sizes: dict[str, int], world: int, per_node: int, findings: Findings) -> None:
    group_sizes = [size for size in divisors(world) if size <= per_node or size == world]
    for key in ("tp", "moe_tp"):
        if per_node < sizes[key] != world:
            message = f"{key} {sizes[key]} is more than one host's {per_node} devices, but not all {world}"
            findings.error("parallel.spans_hosts", message, f"use {key} {listed(group_sizes, 'or')}")
    moe_tp, moe_ep = sizes["moe_tp"], sizes["moe_ep"]
    if moe_tp * moe_ep != world:
        message = (
            f"moe_tp {moe_tp} x moe_ep {moe_ep} is not the {world} devices of a replica, as even a dense model needs"
        )
        pairs = (f"{size} x {world // size}" for size in group_sizes)
        findings.error("parallel.moe", message, f"use moe_tp x moe_ep of {listed(pairs, 'or')}")
    if sizes["sp"] not in (1, sizes["tp"]):
        findings.error("parallel.sp", f"sp {sizes['sp']} is neither 1 nor tp", f"use sp 1 or {sizes['tp']}")
