"""The part that one `vllm serve` process plays in its replica, when Ray is not involved."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import dataclass

from .rules import require


@dataclass(frozen=True)
class Role:
    mode: str
    # Nodes under --nnodes, otherwise data-parallel ranks.
    ranks: list[int]
    group_size: int
    devices: int
    leads: bool
    meeting_point: tuple[str, int]


def devices_per_rank(flags: Namespace) -> int:
    return int(flags.tensor_parallel_size * flags.pipeline_parallel_size * flags.prefill_context_parallel_size)


def role_of(flags: Namespace) -> Role:
    if flags.nnodes > 1:
        return _node_of_many(flags)
    meeting_point = (flags.data_parallel_address or "127.0.0.1", flags.data_parallel_rpc_port)
    if flags.data_parallel_rank is not None or flags.data_parallel_external_lb:
        return _external_rank(flags, meeting_point)
    return _internal_ranks(flags, meeting_point)


def _node_of_many(flags: Namespace) -> Role:
    world, nodes, rank = devices_per_rank(flags) * flags.data_parallel_size, flags.nnodes, flags.node_rank
    require(world % nodes == 0, f"world_size={world} must be divisible by nnodes={nodes}.")
    require(0 <= rank < nodes, f"node_rank={rank} must be less than nnodes={nodes}.")
    require(flags.headless == (rank > 0), "Every node but node_rank 0, and only those, must use --headless.")
    return Role("nnodes", [rank], nodes, world // nodes, rank == 0, (flags.master_addr, flags.master_port))


def _external_rank(flags: Namespace, meeting_point: tuple[str, int]) -> Role:
    rank, size = flags.data_parallel_rank, flags.data_parallel_size
    require(rank is not None and 0 <= rank < size, f"data_parallel_rank ({rank}) must be in the range [0, {size})")
    require(flags.data_parallel_size_local in (None, 1), "data_parallel_size_local must be 1 with data_parallel_rank")
    require(not flags.headless, "Remote engine must not use --headless in external or hybrid dp lb mode")
    return Role("external", [rank], size, devices_per_rank(flags), rank == 0, meeting_point)


def _internal_ranks(flags: Namespace, meeting_point: tuple[str, int]) -> Role:
    size, start = flags.data_parallel_size, flags.data_parallel_start_rank or 0
    local = size if flags.data_parallel_size_local is None else flags.data_parallel_size_local
    is_hybrid = flags.data_parallel_hybrid_lb or (start > 0 and not flags.headless)
    require(0 <= local <= size, f"data_parallel_size_local ({local}) must be <= data_parallel_size ({size})")
    require(start + local <= size, f"Ranks {start} to {start + local - 1} exceed data_parallel_size ({size})")
    require(
        not (is_hybrid and flags.headless), "Remote engine must not use --headless in external or hybrid dp lb mode"
    )
    require(local > 0 or not flags.headless, "data_parallel_size_local must be > 0 in headless mode")
    ranks = list(range(start, start + local))
    leads = start == 0 and not flags.headless
    return Role(
        "hybrid" if is_hybrid else "internal", ranks, size, local * devices_per_rank(flags), leads, meeting_point
    )
