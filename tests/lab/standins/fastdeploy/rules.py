"""What FastDeploy asserts of its options before it starts a worker."""

from __future__ import annotations

import os
from argparse import Namespace
from typing import Any

from ..failure import StartFailure

CHIPS_OF_A_NODE = 8


def require(condition: object, message: str) -> None:
    if not condition:
        raise StartFailure(f"AssertionError: {message}")


def workers_of_a_node(flags: Namespace) -> int:
    tp, dp, nodes = flags.tensor_parallel_size, flags.data_parallel_size, len(flags.ips or [None])
    require(tp == 1 or dp == 1, "TP and EP cannot be enabled at the same time")
    # With fewer ranks the real one starts them all on every node, and they never agree.
    needed = -(-tp * dp // CHIPS_OF_A_NODE)
    require(needed == nodes, f"nnode: {needed}, but got {nodes}")
    workers: int = min(tp * dp, CHIPS_OF_A_NODE)
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    require(not listed or listed.count(",") + 1 == workers, f"invalid CUDA_VISIBLE_DEVICES, should be {workers}")
    return workers


def check(flags: Namespace, config: dict[str, Any]) -> None:
    tp, role = flags.tensor_parallel_size, flags.splitwise_role
    require(config["num_attention_heads"] % tp == 0, f"the attention heads are not divisible by {tp}")
    require(tp > 1 or not flags.enable_custom_all_reduce, "enable_custom_all_reduce needs tensor_parallel_size>1")
    require(max(flags.gpu_memory_utilization, flags.kv_cache_ratio) <= 1, "a ratio must be less than 1.0")
    require(flags.guided_decoding_backend.lower() in ("off", "auto", "xgrammar"), "unknown guided decoding backend")
    require(flags.scheduler_name in ("local", "global", "splitwise"), f"Unknown scheduler {flags.scheduler_name}")
    require(role in ("mixed", "prefill", "decode"), f"unknown splitwise_role {role}")
    _check_batches(flags)
    if role != "mixed":
        require(flags.scheduler_name == "splitwise", "the stand-in pairs roles only by the splitwise scheduler")
        require(flags.pd_comm_port, "pd_comm_port is not set")
        needed = workers_of_a_node(flags) if "rdma" in flags.cache_transfer_protocol else 0
        require(len(flags.rdma_comm_ports or ()) == needed or not needed, f"rdma_comm_ports must hold {needed} ports")


def _check_batches(flags: Namespace) -> None:
    length, sequences, chunked = flags.max_model_len, flags.max_num_seqs, flags.enable_chunked_prefill
    tokens = flags.max_num_batched_tokens or (2048 if chunked else length)
    require(1 <= sequences <= 256, "max_num_seqs must be from 1 to 256")
    require(length >= 16, "max_model_len must be 16 or more")
    least = max(sequences, flags.block_size if chunked else length)
    require(least <= tokens <= length * sequences, f"max_num_batched_tokens: {tokens} is out of range")
    require(1 <= flags.max_long_partial_prefills <= flags.max_num_partial_prefills, "max_long_partial_prefills")
    if flags.max_num_partial_prefills > 1:
        require(chunked, "Chunked prefill must be enabled to set max_num_partial_prefills > 1")
        require(flags.long_prefill_token_threshold < length, "long_prefill_token_threshold is too large")
