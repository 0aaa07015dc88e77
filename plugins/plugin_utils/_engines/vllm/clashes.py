"""Features that vllm-ascend or vLLM refuse together at start. A rule's releases are those whose source raises."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ....module_utils._findings import WARNING
from ..._inventory import values
from ..._planner.model import divisors
from ..._words import listed
from ..rule_table import BrokenRule, Check, Rule
from .model_rules import is_hybrid
from .options import as_mapping, tokens
from .settings import V2_VARIABLE, VllmSettings

_USE_V2 = f"set env.{V2_VARIABLE}: 1"
_TO_DECODE = "move it to decode.args, or remove it"
_BALANCER_VARIABLES = ("DYNAMIC_EPLB", "EXPERT_MAP_RECORD")
_V2_BALANCER_KEYS = ("load_collection_phase", "stair_config")
# The most tokens that vllm-ascend's attention takes in one step, which has the drafted tokens and one more.
_LONGEST_STEP = 16
# The limit of the operators of hierarchical MC2.
_MOST_EXPERTS_BY_HIERARCHY = 512


def _v1_balancer_settings(s: VllmSettings) -> list[str]:
    keys = (key for key in as_mapping(s.additional, "eplb_config") if key not in _V2_BALANCER_KEYS)
    return [*filter(s.variable_is_on, _BALANCER_VARIABLES), *(f"eplb_config.{key}" for key in keys)]


def _v2_balancer_settings(s: VllmSettings) -> list[str]:
    return [f"eplb_config.{key}" for key in as_mapping(s.additional, "eplb_config") if key in _V2_BALANCER_KEYS]


def _lacks_balancer_variable(s: VllmSettings) -> bool:
    is_refused_anyway = s.uses_v2 and s.within("from 0.20")
    has_variable = any(map(s.variable_may_be_on, _BALANCER_VARIABLES))
    return s.is_on("eplb_config.dynamic_eplb") and not has_variable and not is_refused_anyway


def _flashcomm2(s: VllmSettings) -> int:
    return s.count("enable_flashcomm2_parallel_size")


def _draft_tp(s: VllmSettings) -> int | None:
    return tokens(s.speculation.get("draft_tensor_parallel_size"))


def _has_no_drafts(s: VllmSettings) -> bool:
    count = s.speculation.get("num_speculative_tokens")
    return values.is_int(count) and s.drafts < 1


def _balances(s: VllmSettings) -> bool:
    return s.is_on("enable_balance_scheduling")


def _has_other_order(s: VllmSettings) -> bool:
    return s.options.get("scheduling-policy") == "priority" or s.is_on("batch_job_sched_config.enabled")


def _shares_experts(s: VllmSettings) -> bool:
    return s.is_on("multistream_overlap_shared_expert") or (s.is_on("enable_shared_expert_dp") and s.ep and s.tp > 1)


def _logs_requests(s: VllmSettings) -> bool:
    return bool(s.options.get("enable-log-requests")) or s.options.get("disable-log-requests") is False


def _prefill_threshold(s: VllmSettings) -> int:
    return tokens(s.options.get("long-prefill-token-threshold")) or 0


def _context(s: VllmSettings) -> int:
    return tokens(s.options.get("max-model-len")) or 0


def _graphs_with_flashcomm1(s: VllmSettings) -> Iterator[BrokenRule]:
    """FlashComm1 divides a graph's tokens among tp devices, and speculation fills it in steps of the drafts + 1.

    Source: vllm_ascend/platform.py and vllm/config/compilation.py.
    """
    if not (s.uses_flashcomm1 and s.uses_graphs and s.tp > 1):
        return
    step, sizes = s.drafts + 1, s.capture_sizes
    if s.within("0.14 to 0.30") and sizes and all(size % s.tp for size in sizes):
        message = f"with FlashComm1, some cudagraph_capture_sizes must be multiples of tp {s.tp}"
        yield BrokenRule("vllm.feature", message, "add such sizes")
    kept_sizes = [size for size in sizes if size % s.tp == 0]
    is_aligned = s.within("from 0.27") and sizes and not any(size % math.lcm(step, s.tp) for size in kept_sizes)
    neither_divides = step % s.tp and s.tp % step
    if s.within("0.16 to 0.28") and "FULL" in s.graph_mode and s.uses_v1 and neither_divides and not is_aligned:
        usable = sorted({size - 1 for size in (*divisors(s.tp), 2 * s.tp) if 1 < size <= _LONGEST_STEP})
        message = (
            f"FlashComm1 with tp {s.tp} and speculative decoding with {s.drafts} tokens have no graph size in common: "
            "one of tp and the tokens + 1 must divide the other"
        )
        fix = f"set num_speculative_tokens to {listed(usable, 'or')}, or switch FlashComm1 off"
        yield BrokenRule("vllm.feature", message, fix)


RULES: tuple[Check[VllmSettings], ...] = (
    # Balancing the experts. The plugin has a balancer of its own for the usual runner, and from 0.27 vLLM's for V2.
    Rule(
        releases="up to 0.26",
        when=lambda s: s.options.get("enable-eplb"),
        message="--enable-eplb works only on CUDA and ROCm",
        fix="use additional-config's eplb_config",
        source="vllm/config/parallel.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.27",
        when=lambda s: s.options.get("enable-eplb") and s.uses_v1,
        message="--enable-eplb works only with model runner V2",
        fix=f"{_USE_V2}, or use additional-config's eplb_config",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.35",
        when=lambda s: s.options.get("enable-eplb") and str(s.options.get("cpu-offload-gb", 0)).strip("0."),
        message="--enable-eplb does not work with --cpu-offload-gb",
        fix="remove one of them",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    Rule(
        releases="up to 0.30",
        when=lambda s: (
            tokens(as_mapping(s.options, "eplb-config").get("num_redundant_experts"))
            and not s.options.get("enable-eplb")
        ),
        message="--eplb-config has redundant experts, but EPLB is off",
        fix="add --enable-eplb, or remove them",
        source="vllm/config/parallel.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.27 to 0.30",
        when=lambda s: s.uses_v2 and _v1_balancer_settings(s),
        message=lambda s: f"model runner V2 refuses {listed(_v1_balancer_settings(s))}",
        fix="remove that, and use --enable-eplb with --eplb-config",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.27 to 0.30",
        when=lambda s: s.uses_v1 and _v2_balancer_settings(s),
        message=lambda s: f"{_v2_balancer_settings(s)[0]} works only with model runner V2",
        fix=f"{_USE_V2}, or remove it",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.20 to 0.26",
        when=lambda s: s.uses_v2 and s.is_on("eplb_config.dynamic_eplb"),
        message="model runner V2 refuses dynamic_eplb",
        fix=f"remove env.{V2_VARIABLE}",
        source="vllm_ascend/worker/v2/model_runner.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.15 to 0.30",
        when=_lacks_balancer_variable,
        message="dynamic EPLB needs the variable DYNAMIC_EPLB",
        fix="set env.DYNAMIC_EPLB: true",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    # FlashComm
    Rule(
        releases="from 0.12",
        when=lambda s: s.uses_flashcomm1 and s.tp == 1,
        message="FlashComm1 needs tp above 1",
        fix="switch it off, or raise tp",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.12",
        when=lambda s: s.uses_flashcomm1 and s.model.experts and not s.ep,
        message="FlashComm1 on a MoE model needs expert parallelism",
        fix="set ep: true",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.14 to 0.17",
        when=lambda s: s.uses_flashcomm1 and s.model.vision_heads,
        message="FlashComm1 does not work with vision models",
        fix="switch it off, or use 0.18 or later",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    _graphs_with_flashcomm1,
    Rule(
        releases="0.20 to 0.26",
        when=lambda s: (
            s.is_on("enable_dsa_cp")
            and s.model.has_sparse_attention
            and not s.uses_flashcomm1
            and "FLASHCOMM" not in s.service.setup
        ),
        message="enable_dsa_cp needs FlashComm1",
        fix="set env.VLLM_ASCEND_ENABLE_FLASHCOMM1: 1, or remove it",
        source="vllm_ascend/utils.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.30",
        when=lambda s: s.is_on("enable_dsa_cp") and s.model.has_sparse_attention and (s.cp > 1 or s.uses_v2),
        message="enable_dsa_cp works neither with cp nor with model runner V2",
        fix="remove it",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.14 to 0.24",
        when=lambda s: _flashcomm2(s) and (_flashcomm2(s) >= s.tp or s.tp % _flashcomm2(s)),
        message=lambda s: f"FlashComm2's size {_flashcomm2(s)} must divide tp {s.tp} and be below it",
        fix="lower it, or set it to 0",
        source="vllm_ascend/utils.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.14 to 0.24",
        when=lambda s: _flashcomm2(s) and (s.decodes or s.count("oproj_tensor_parallel_size")),
        message="FlashComm2 works neither on decode nor with oproj_tensor_parallel_size",
        fix="set its size to 0",
        source="vllm_ascend/utils.py",
        code="vllm.feature",
    ),
    # Speculative decoding. From 0.35 each method checks its own settings.
    Rule(
        releases="all",
        when=_has_no_drafts,
        message=lambda s: f"num_speculative_tokens is {s.speculation['num_speculative_tokens']}",
        fix="use 1 or more, or remove --speculative-config",
        source="vllm/config/speculative.py",
        code="vllm.feature",
    ),
    Rule(
        releases="up to 0.30",
        when=lambda s: (
            s.speculation.get("num_speculative_tokens", 1) is None
            and s.method in ("ngram", "mtp")
            and not s.has_draft_model
        ),
        message=lambda s: f"speculative decoding by {s.method} has no num_speculative_tokens",
        fix="add it to --speculative-config",
        source="vllm/config/speculative.py",
        code="vllm.feature",
        level=WARNING,
    ),
    Rule(
        releases="up to 0.30",
        when=lambda s: s.method in ("eagle", "eagle3", "dflash", "draft_model") and not s.has_draft_model,
        message=lambda s: f"speculative decoding by {s.method} needs a draft model",
        fix="add its path to --speculative-config as model",
        source="vllm/config/speculative.py",
        code="vllm.feature",
    ),
    Rule(
        releases="up to 0.30",
        when=lambda s: _draft_tp(s) not in (None, 1, s.tp) and s.method not in ("ngram", "suffix"),
        message=lambda s: f"draft_tensor_parallel_size is {_draft_tp(s)}, and tp is {s.tp}",
        fix=lambda s: f"use 1 or {s.tp}",
        source="vllm/config/speculative.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.12 to 0.30",
        when=lambda s: s.options.get("async-scheduling") and s.method in ("ngram", "suffix", "medusa"),
        message=lambda s: f"--async-scheduling does not work with speculative decoding by {s.method}",
        fix="remove --async-scheduling",
        source="vllm/config/vllm.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.12 to 0.30",
        when=lambda s: s.options.get("async-scheduling") and s.speculation.get("disable_padded_drafter_batch") is True,
        message="--async-scheduling does not work with disable_padded_drafter_batch",
        fix="remove one of them",
        source="vllm/config/vllm.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.27",
        when=lambda s: s.dcp > 1 and s.speculation.get("num_speculative_tokens_per_batch_size"),
        message="num_speculative_tokens_per_batch_size does not work with dcp",
        fix="remove one of them",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    # Schedulers
    Rule(
        releases="from 0.18",
        when=lambda s: s.is_on("recompute_scheduler_enable") and not s.is_a_side,
        message="recompute_scheduler_enable is only for decode nodes",
        fix="remove it",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.18",
        when=lambda s: _balances(s) and s.is_a_side,
        message="balance scheduling does not work with prefill and decode",
        fix="switch it off",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.19 to 0.30",
        when=lambda s: s.is_on("profiling_chunk_config.enabled") and (s.pp == 1 or _balances(s)),
        message="profiling_chunk_config needs pp above 1, and no balance scheduling",
        fix="remove it",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.25",
        when=lambda s: (
            s.is_on("short_request_first_config.enabled") and (s.role == "kv_consumer" or _has_other_order(s))
        ),
        message="short_request_first_config works neither on decode nor with another order of requests",
        fix="remove it",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.27",
        when=lambda s: s.is_on("dyntra_lb_config.enabled") and (s.role != "kv_consumer" or s.dp == 1 or _balances(s)),
        message="dyntra_lb_config works only on decode, with dp above 1 and no balance scheduling",
        fix="remove it",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.12 to 0.13",
        when=lambda s: s.options.get("async-scheduling") and s.pp > 1,
        message="--async-scheduling does not work with pp",
        fix="remove --async-scheduling",
        source="vllm/config/vllm.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.27",
        when=lambda s: _prefill_threshold(s) > _context(s) > 0,
        message=lambda s: (
            f"--long-prefill-token-threshold {_prefill_threshold(s)} is above --max-model-len {_context(s)}"
        ),
        fix="lower it",
        source="vllm/config/scheduler.py",
        code="vllm.feature",
    ),
    # Features of one side
    Rule(
        releases="up to 0.23",
        when=lambda s: s.get("layer_sharding") and s.role != "kv_producer" and (s.role or s.within("from 0.19")),
        message="layer_sharding works only on prefill",
        fix="move it to prefill.args, or remove it",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    # The first candidate of 0.18 has no such check.
    Rule(
        releases="0.18",
        when=lambda s: s.get("layer_sharding") and not s.role,
        message="layer_sharding works only on prefill",
        fix="move it to prefill.args, or remove it",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
        level=WARNING,
    ),
    Rule(
        releases="up to 0.30",
        when=lambda s: s.is_on("enable_kv_nz") and not s.decodes and (s.role or s.within("from 0.14")),
        message="enable_kv_nz works only on decode",
        fix=_TO_DECODE,
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="up to 0.30",
        when=lambda s: (
            s.is_on("enable_kv_nz")
            and (s.model.has_sparse_attention or s.has_grouped_attention)
            and (s.role or s.within("from 0.14"))
        ),
        message="enable_kv_nz needs a model with MLA and without sparse attention",
        fix="remove it",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.26",
        when=lambda s: (
            s.is_on("sparse_kv_offload_config.enabled")
            and not s.decodes
            and not s.is_on("sparse_kv_offload_config.keep_device_kv_cache")
        ),
        message="sparse_kv_offload_config works only on decode",
        fix=_TO_DECODE,
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.26",
        when=lambda s: (
            s.is_on("sparse_kv_offload_config.enabled")
            and (s.pp * s.cp * s.dcp > 1 or (s.model.heads and not s.model.has_sparse_attention))
        ),
        message="sparse_kv_offload_config needs sparse attention, and no pp, cp or dcp",
        fix="remove it",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.28 to 0.30",
        when=lambda s: s.is_on("enable_kvpp") and s.tp > 1 and s.dcp > 1,
        message="enable_kvpp does not work with dcp",
        fix="remove one of them",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.27 to 0.29",
        when=lambda s: (
            s.is_on("enable_reduce_sample") and (s.role == "kv_producer" or s.count("lmhead_tensor_parallel_size"))
        ),
        message="enable_reduce_sample works neither on prefill nor with lmhead_tensor_parallel_size",
        fix="remove it",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    # KV transfer
    Rule(
        releases="all",
        when=lambda s: s.transfer.get("kv_connector") and not s.role,
        message="--kv-transfer-config has a connector and no kv_role",
        fix="add kv_role",
        source="vllm/config/kv_transfer.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.21",
        when=lambda s: s.transfer.get("kv_load_failure_policy") == "recompute" and is_hybrid(s.model),
        message="a model with Mamba or linear attention layers cannot recompute a failed KV load",
        fix="set kv_load_failure_policy to fail",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    # Graphs and kernels
    Rule(
        releases="0.11 to 0.28",
        when=lambda s: s.service.env.get("ASCEND_LAUNCH_BLOCKING") == "1" and s.uses_graphs,
        message="ASCEND_LAUNCH_BLOCKING=1 does not work in graph mode",
        fix="add --enforce-eager",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.14 to 0.28",
        when=lambda s: s.is_on("xlite_graph_config.enabled") and s.pp > 1,
        message="Xlite graphs do not work with pp",
        fix="remove xlite_graph_config",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.14 to 0.22",
        when=lambda s: s.is_on("xlite_graph_config.enabled") and s.drafts,
        message="Xlite graphs allow no speculative tokens",
        fix="remove xlite_graph_config",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.23 to 0.28",
        when=lambda s: s.is_on("xlite_graph_config.enabled") and s.drafts > 1,
        message="Xlite graphs allow one speculative token",
        fix="remove xlite_graph_config",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.16 to 0.30",
        when=lambda s: (
            s.is_on("ascend_compilation_config.enable_static_kernel")
            and s.get("ascend_compilation_config.enable_npugraph_ex") is False
        ),
        message="enable_static_kernel needs enable_npugraph_ex",
        fix="switch both on, or both off",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.18",
        when=lambda s: s.uses_hierarchical_mc2 and s.count("enable_fused_mc2"),
        message="fused MC2 does not work with hierarchical MC2 communication",
        fix="switch one of them off",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.27",
        when=lambda s: s.uses_hierarchical_mc2 and (s.model.experts or 0) > _MOST_EXPERTS_BY_HIERARCHY,
        message=f"hierarchical MC2 communication takes at most {_MOST_EXPERTS_BY_HIERARCHY} experts",
        fix="remove mc2_comm_alg",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.24 to 0.26",
        when=lambda s: s.count("enable_fused_mc2") > 1,
        message="enable_fused_mc2 takes only 0 and 1",
        fix="use 1",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.19",
        when=lambda s: s.is_on("mix_placement") and _shares_experts(s),
        message="mix_placement excludes enable_shared_expert_dp and multistream_overlap_shared_expert",
        fix="switch it off",
        source="vllm_ascend/ascend_config.py",
        code="vllm.feature",
    ),
    Rule(
        releases="all",
        when=lambda s: (
            s.options.get("enable-sleep-mode")
            and "expandable_segments:True" in s.service.env.get("PYTORCH_NPU_ALLOC_CONF", "")
        ),
        message="--enable-sleep-mode does not work with expandable segments",
        fix="remove expandable_segments:True from PYTORCH_NPU_ALLOC_CONF, or the flag",
        source="vllm_ascend/device_allocator/camem.py",
        code="vllm.feature",
    ),
    Rule(
        releases="all",
        when=lambda s: (
            s.service.env.get("HCCL_INTRA_ROCE_ENABLE") == s.service.env.get("HCCL_INTRA_PCIE_ENABLE") == "1"
            and s.hardware == "a2"
            and s.layout.world > 1
        ),
        message="HCCL does not take HCCL_INTRA_ROCE_ENABLE=1 together with HCCL_INTRA_PCIE_ENABLE=1",
        fix="set one of them to 0; a KV cache pool needs RoCE",
        source="HCCL's page on HCCL_INTRA_ROCE_ENABLE",
        code="vllm.feature",
    ),
    # The server
    Rule(
        releases="from 0.11",
        when=lambda s: str(s.options.get("compilation-config")).isdecimal(),
        message="--compilation-config is a number, and this release takes only JSON",
        fix=lambda s: f"use -O{s.options['compilation-config']}",
        source="vllm/engine/arg_utils.py",
        code="args.version",
    ),
    Rule(
        releases="all",
        when=lambda s: s.options.get("enable-auto-tool-choice") and "tool-call-parser" not in s.options,
        message="--enable-auto-tool-choice needs a parser",
        fix="set --tool-call-parser",
        source="vllm/entrypoints/openai/cli_args.py",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.12",
        when=lambda s: s.options.get("enable-log-outputs") and not _logs_requests(s),
        message="--enable-log-outputs needs --enable-log-requests",
        fix="add it",
        source="vllm/entrypoints/openai/cli_args.py",
        code="vllm.feature",
    ),
)
