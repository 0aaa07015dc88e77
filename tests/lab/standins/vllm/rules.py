"""What vLLM and vllm-ascend demand of the flags, given the model."""

from __future__ import annotations

import os
from argparse import Namespace
from typing import Any

from ..failure import StartFailure
from ..model import is_mixture_of_experts


def require(holds: object, message: str) -> None:
    if not holds:
        raise StartFailure(f"ValueError: {message}")


def check_sizes(flags: Namespace) -> None:
    tp, pp, dp = flags.tensor_parallel_size, flags.pipeline_parallel_size, flags.data_parallel_size
    pcp, dcp = flags.prefill_context_parallel_size, flags.decode_context_parallel_size
    require(min(tp, pp, dp, pcp, dcp, flags.nnodes) >= 1, "Parallel sizes must be at least 1.")
    require(tp % dcp == 0, f"tp_size={tp} must be divisible by dcp_size={dcp}.")
    require(pcp == 1 or dp == pp == 1, "Prefill context parallelism excludes data and pipeline parallelism.")
    require(0 < flags.gpu_memory_utilization <= 1, "gpu_memory_utilization must be above 0 and at most 1.")
    require(not (flags.headless and flags.api_server_count), "--api-server-count cannot be used with --headless.")


def check_model(flags: Namespace, config: dict[str, Any], hardware: str) -> None:
    tp = flags.tensor_parallel_size
    heads = config.get("num_attention_heads", tp)
    kv_heads = config.get("num_key_value_heads", heads)
    has_latent_attention = bool(config.get("kv_lora_rank"))
    require(
        heads % tp == 0,
        f"Total number of attention heads ({heads}) must be divisible by tensor parallel size ({tp}).",
    )
    require(has_latent_attention or kv_heads % tp == 0 or tp % kv_heads == 0, f"{kv_heads} is not divisible by {tp}")
    require(
        is_mixture_of_experts(config) or not flags.enable_expert_parallel,
        "Number of experts in the model must be greater than 0 when expert parallelism is enabled.",
    )
    require(
        is_mixture_of_experts(config) or flags.data_parallel_rank is None or flags.data_parallel_size == 1,
        "Non-MoE models do not support external data parallel mode. Launch independent instances instead.",
    )
    require(
        hardware != "310p" or not (has_latent_attention or flags.enable_expert_parallel),
        "MLA and expert parallelism are not supported on 310P.",
    )
    longest = config.get("max_position_embeddings")
    if longest and not flags.hf_overrides and os.environ.get("VLLM_ALLOW_LONG_MAX_MODEL_LEN") != "1":
        require(
            (flags.max_model_len or 0) <= longest,
            f"User-specified max_model_len ({flags.max_model_len}) is greater than the derived max_model_len "
            f"(max_position_embeddings={longest}).",
        )
