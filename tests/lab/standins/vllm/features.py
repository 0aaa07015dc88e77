"""The names and the combinations of features that vLLM and vllm-ascend 0.23 refuse at start."""

from __future__ import annotations

import os
from argparse import Namespace
from typing import Any

from ..model import is_mixture_of_experts
from .rules import require

TOOL_PARSERS = """
apertus cohere_command3 cohere_command4 deepseek_v3 deepseek_v31 deepseek_v32 deepseek_v4 ernie45 functiongemma gemma4
gigachat3 glm45 glm47 granite granite-20b-fc granite4 hermes hunyuan_a13b hy_v3 internlm jamba kimi_k2 lfm2 llama3_json
llama4_json llama4_pythonic longcat mimo minicpm5 minimax minimax_m2 mistral olmo3 openai phi4_mini_json poolside_v1
pythonic qwen3_coder qwen3_xml seed_oss step3 step3p5 xlam
"""
REASONING_PARSERS = """
cohere_command3 cohere_command4 deepseek_r1 deepseek_v3 deepseek_v4 ernie45 gemma4 glm45 granite holo2 hunyuan_a13b
hy_v3 kimi_k2 mimo minimax_m2 minimax_m2_append_think mistral nemotron_v3 olmo3 openai_gptoss poolside_v1 qwen3 seed_oss
step3 step3p5
"""
METHODS = """
custom_class deepseek_mtp dflash draft_model eagle eagle3 ernie_mtp exaone4_5_mtp exaone_moe_mtp extract_hidden_states
gemma4_mtp glm4_moe_lite_mtp glm4_moe_mtp glm_ocr_mtp hy_v3_mtp longcat_flash_mtp medusa mimo_mtp mimo_v2_mtp
mlp_speculator mtp nemotron_h_mtp ngram ngram_gpu pangu_ultra_moe_mtp qwen3_5_mtp qwen3_next_mtp step3p5_mtp suffix
"""
CACHE_TYPES = """
auto bfloat16 float16 fp8 fp8_ds_mla fp8_e4m3 fp8_e5m2 fp8_inc fp8_per_token_head int8_per_token_head nvfp4
turboquant_3bit_nc turboquant_4bit_nc turboquant_k3v4_nc turboquant_k8v4
"""
BALANCER_KEYS = """
algorithm_execution_interval dynamic_eplb eplb_heat_collection_stage eplb_policy_type expert_heat_collection_interval
expert_map_path expert_map_record_path num_redundant_experts
"""
# Those of the lab's models and some more, in place of the registry's 360.
ARCHITECTURES = (
    "Qwen2",
    "Qwen3",
    "Llama",
    "DeepseekV2",
    "DeepseekV3",
    "DeepseekV4",
    "Glm",
    "Bert",
    "XLMRoberta",
    "Whisper",
)


def check(flags: Namespace, config: dict[str, Any]) -> None:
    additional, speculation = flags.additional_config or {}, flags.speculative_config or {}
    _check_names(flags, config, additional, speculation)
    _check_flashcomm1(flags, config, additional, speculation)
    role = (flags.kv_transfer_config or {}).get("kv_role")
    has_mtp = "mtp" in speculation.get("method", "")
    require(
        not has_mtp or flags.pipeline_parallel_size == 1 or role == "kv_producer",
        "PP+MTP is only supported on PD-disaggregated P nodes",
    )
    require(not flags.enable_eplb, "Expert parallelism load balancing is only supported on CUDA or ROCm devices")
    require(
        not flags.async_scheduling or speculation.get("method") not in ("ngram", "suffix", "medusa"),
        "Currently, async scheduling is only supported with EAGLE/MTP/Draft Model/NGram GPU",
    )
    roles_by_key = {
        "layer_sharding": ("kv_producer",),
        "enable_kv_nz": ("kv_consumer", "kv_both"),
        "recompute_scheduler_enable": ("kv_producer", "kv_consumer"),
        "enable_balance_scheduling": (None, "kv_both"),
    }
    for key, roles in roles_by_key.items():
        require(not additional.get(key) or role in roles, f"{key} cannot be enabled with kv_role={role}")
    for size in additional.get("finegrained_tp_config", {}).values():
        require(not size or flags.data_parallel_size % size == 0, "module tp sizes must divide data_parallel_size")


def _check_names(
    flags: Namespace, config: dict[str, Any], additional: dict[str, Any], speculation: dict[str, Any]
) -> None:
    if flags.enable_auto_tool_choice and not flags.tool_parser_plugin:
        require(flags.tool_call_parser in TOOL_PARSERS.split(), f"invalid tool call parser: {flags.tool_call_parser}")
    if flags.reasoning_parser and not flags.reasoning_parser_plugin:
        name = flags.reasoning_parser
        require(name in REASONING_PARSERS.split(), f"invalid reasoning parser: {name}")
    cache = flags.kv_cache_dtype or "auto"
    require(cache in CACHE_TYPES.split(), f"error: argument --kv-cache-dtype: invalid choice: '{cache}'")
    require(speculation.get("method", "mtp") in METHODS.split(), "1 validation error for SpeculativeConfig: method")
    for key in additional.get("eplb_config", {}):
        require(key in BALANCER_KEYS.split(), f"Config has no attribute '{key}'")
    asked = config.get("architectures", [])
    require(
        not asked or any(name.startswith(ARCHITECTURES) for name in asked) or flags.trust_remote_code,
        f"Model architectures {asked} are not supported for now.",
    )


def _check_flashcomm1(
    flags: Namespace, config: dict[str, Any], additional: dict[str, Any], speculation: dict[str, Any]
) -> None:
    if not additional.get("enable_flashcomm1", os.environ.get("VLLM_ASCEND_ENABLE_FLASHCOMM1") == "1"):
        require(not (additional.get("enable_dsa_cp") and "index_topk" in config), "DSA CP requires SP to be enabled.")
        return
    tp, step = flags.tensor_parallel_size, int(speculation.get("num_speculative_tokens", 0)) + 1
    require(tp > 1, "Flash Comm v1 is only supported when tp_size > 1.")
    require(
        flags.enable_expert_parallel or not is_mixture_of_experts(config),
        "Flash Comm v1 requires enable_expert_parallel=True for MoE models.",
    )
    mode = (flags.compilation_config or {}).get("cudagraph_mode", "FULL_AND_PIECEWISE")
    if "FULL" in mode and not flags.enforce_eager:
        require(
            max(tp, step) % min(tp, step) == 0,
            f"Can't determine cudagraph shapes that are both a multiple of {step} and {tp}",
        )
