"""What vLLM and vllm-ascend demand of the flags, given the model."""

from __future__ import annotations

import os
from argparse import Namespace
from typing import Any

from ..failure import StartFailure
from ..model import is_mixture_of_experts

_WITHOUT_MTP = ("qwen2", "qwen3", "qwen3_moe", "llama")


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


def check_weights(flags: Namespace, config: dict[str, Any]) -> None:
    """What a feature demands of the model, and what the model demands beside its weights."""
    speculation, model_type = flags.speculative_config or {}, config.get("model_type")
    is_own_mtp = speculation.get("method", "").endswith("mtp") and not speculation.get("model")
    require(not is_own_mtp or model_type not in _WITHOUT_MTP, "Unsupported speculative method: 'mtp'")
    recomputes = (flags.kv_transfer_config or {}).get("kv_load_failure_policy") == "recompute"
    is_hybrid = "linear_attn_config" in config or "linear_conv_kernel_dim" in config
    require(not (recomputes and is_hybrid), "Hybrid models do not support recompute mode kv load failure policy now.")
    # The lab has no internet.
    has_vocabulary = os.path.isdir(os.environ.get("TIKTOKEN_ENCODINGS_BASE", ""))
    require(model_type != "gpt_oss" or has_vocabulary, "error downloading or loading vocab file")


def check_environment(flags: Namespace, hardware: str) -> None:
    expands = "expandable_segments:True" in os.environ.get("PYTORCH_NPU_ALLOC_CONF", "")
    require(not (flags.enable_sleep_mode and expands), "Expandable segments are not compatible with memory pool.")
    uses_hccl = flags.tensor_parallel_size * flags.pipeline_parallel_size * flags.data_parallel_size > 1
    links = [os.environ.get(f"HCCL_INTRA_{link}_ENABLE") for link in ("PCIE", "ROCE")]
    require(
        not (uses_hccl and hardware == "a2" and links == ["1", "1"]),
        "EI0001: HCCL_INTRA_PCIE_ENABLE and HCCL_INTRA_ROCE_ENABLE cannot both be 1",
    )
    require(
        not (uses_hccl and hardware == "950") or os.path.exists("/usr/lib64/liburma.so.0"),
        "liburma.so.0: cannot open shared object file: No such file or directory",
    )
