"""What vLLM and its Ascend plugin refuse: sizes by themselves, against the model, and with other options."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory.service import Service
from ..._planner.layout import Layout
from ..._planner.model import Model
from ..._words import listed
from ..interface import divisors
from . import connectors, flags, model_rules
from .options import SIZE_FLAGS, as_mapping, tokens

_DEFAULT_BUFFER_MB = 200


def check_sizes(sizes: dict[str, int], nodes: int, per_node: int, findings: Findings) -> None:
    tp, dcp = sizes["tp"], sizes.setdefault("dcp", 1)
    sizes.setdefault("ep", False)
    if tp % dcp:
        findings.error("parallel.dcp", f"dcp {dcp} does not divide tp {tp}", f"use dcp {listed(divisors(tp), 'or')}")
    for other in ("dp", "pp"):
        if sizes["cp"] > 1 and sizes[other] > 1:
            message = f"vllm-ascend cannot combine cp {sizes['cp']} with {other} {sizes[other]}"
            findings.error("parallel.exclusive", message, f"set cp or {other} to 1")


def check_member(layout: Layout, service: Service, findings: Findings) -> None:
    model = model_rules.with_overrides(layout.model, service)
    for key in ("cp", "dcp"):
        if layout.sizes[key] > 1 and flags.kind(SIZE_FLAGS[key], service.version) == flags.ABSENT:
            first = flags.spelt(flags.lifetime(SIZE_FLAGS[key])[0])
            findings.error("args.version", f"parallel.{key} needs vLLM {first}", "use a newer image")
    model_rules.check(layout, model, service, findings)
    _check_decode_context(layout.sizes, model, findings)
    _check_experts(layout, model, service, findings)
    _check_pipeline(layout, model, service, findings)
    _check_features(layout.sizes, model, service, findings)
    _check_advice(layout, model, service, findings)
    if layout.leader.hardware == "310p":
        _check_310p(layout.sizes, model, service.options, findings)


def _check_decode_context(sizes: Mapping[str, int], model: Model, findings: Findings) -> None:
    tp, dcp, heads, kv_heads = sizes["tp"], sizes["dcp"], model.heads, model.kv_heads
    if dcp == 1 or not heads or not kv_heads:
        return
    if model.has_sparse_attention and dcp != tp:
        message = f"with sparse attention, vllm-ascend's replicated indexer needs dcp {dcp} to equal tp {tp}"
        findings.error("parallel.dcp", message, f"use dcp 1 or {tp}")
    elif not model.has_mla and not model.has_sparse_attention:
        usable = [
            size for size in divisors(tp) if size == 1 or (size <= tp // kv_heads and heads // kv_heads % size == 0)
        ]
        if dcp not in usable and tp % dcp == 0:
            message = (
                f"dcp {dcp} must be at most tp {tp} / {kv_heads} KV heads, and divide {heads // kv_heads} heads a group"
            )
            findings.error("parallel.dcp", message, f"use dcp {listed(usable, 'or')}, or a larger tp")


def _check_experts(layout: Layout, model: Model, service: Service, findings: Findings) -> None:
    sizes = layout.sizes
    ep = sizes["tp"] * sizes["dp"] * sizes["cp"] if sizes["ep"] else 1
    if sizes["ep"] and model.is_dense:
        findings.error("parallel.ep", "expert parallelism needs a MoE model, and this one is dense", "remove ep")
    balancer = as_mapping(as_mapping(service.options, "additional-config"), "eplb_config")
    if balancer.get("dynamic_eplb") is True:
        _check_balancer(balancer, ep, model, service, findings)
    elif model.experts and model.experts % ep:
        message = f"the {model.experts} experts do not divide over {ep} devices, which vllm-ascend may not handle"
        findings.warning("parallel.experts", message, f"make tp x dp x cp {listed(divisors(model.experts), 'or')}")
    if service.options.get("enable-eplb"):
        fix = "use additional-config's eplb_config"
        findings.error("vllm.feature", "--enable-eplb works only on CUDA and ROCm", fix)


def _check_balancer(balancer: Mapping[str, Any], ep: int, model: Model, service: Service, findings: Findings) -> None:
    redundant = balancer.get("num_redundant_experts", 0)
    if ep == 1:
        findings.error("parallel.ep", "dynamic EPLB needs expert parallelism over several devices", "set ep: true")
    elif model.experts and type(redundant) is int and (model.experts + redundant) % ep:
        message = f"{model.experts} experts and {redundant} redundant ones do not divide over {ep} devices"
        fix = f"set num_redundant_experts to {redundant + -(model.experts + redundant) % ep}"
        findings.error("parallel.experts", message, fix)
    switches = ("DYNAMIC_EPLB", "EXPERT_MAP_RECORD")
    if not any(service.env.get(name, "").lower() in ("true", "1") or name in service.setup for name in switches):
        findings.error("vllm.feature", "dynamic EPLB needs the variable DYNAMIC_EPLB", "set env.DYNAMIC_EPLB: true")


def _check_pipeline(layout: Layout, model: Model, service: Service, findings: Findings) -> None:
    pp, partition = layout.sizes["pp"], service.env.get("VLLM_PP_LAYER_PARTITION")
    if partition:
        layers = [int(part) if part.strip().isdecimal() else -1 for part in partition[:999].split(",")]
        if len(layers) != pp or min(layers) < 0 or sum(layers) != (model.layers or sum(layers)):
            fix = f"give {pp} numbers that add up to the {model.layers or 'number of'} layers"
            findings.error("parallel.pp", f"VLLM_PP_LAYER_PARTITION is {partition}", fix)
    has_mtp = "mtp" in str(as_mapping(service.options, "speculative-config").get("method"))
    if pp > 1 and has_mtp and layout.role != "prefill":
        findings.error("parallel.pp", "pp with MTP works only on a prefill node", "remove pp or the speculation")
    if pp > 1 and layout.sizes["dp"] > 1 and layout.nodes > 1 and model.experts:
        message = "the vendor advises against pp together with dp for MoE across hosts on RoCE"
        findings.warning("parallel.pp_with_dp", message, "use one of them")


def _check_features(sizes: Mapping[str, int], model: Model, service: Service, findings: Findings) -> None:
    additional = as_mapping(service.options, "additional-config")
    if service.env.get("VLLM_ASCEND_ENABLE_FLASHCOMM1") == "1" or additional.get("enable_flashcomm1") is True:
        if sizes["tp"] == 1:
            findings.error("vllm.feature", "FlashComm1 needs tp above 1", "switch it off, or raise tp")
        if model.experts and not sizes["ep"]:
            findings.error("vllm.feature", "FlashComm1 on a MoE model needs expert parallelism", "set ep: true")
    if additional.get("recompute_scheduler_enable") is True and "kv-transfer-config" not in service.options:
        findings.error("vllm.feature", "recompute_scheduler_enable is only for decode nodes", "remove it")
    if service.options.get("enable-auto-tool-choice") and "tool-call-parser" not in service.options:
        findings.error("vllm.feature", "--enable-auto-tool-choice needs a parser", "set --tool-call-parser")
    mode = as_mapping(service.options, "compilation-config").get("cudagraph_mode", "default")
    graphs = "O0" not in service.options and str(mode).upper() != "NONE"
    if service.env.get("ASCEND_LAUNCH_BLOCKING") == "1" and graphs and not service.options.get("enforce-eager"):
        findings.error("vllm.feature", "ASCEND_LAUNCH_BLOCKING=1 does not work in graph mode", "add --enforce-eager")


def _check_advice(layout: Layout, model: Model, service: Service, findings: Findings) -> None:
    additional = as_mapping(service.options, "additional-config")
    for key in ("torchair_graph_config", "ascend_scheduler_config"):
        if key in additional and service.version >= (0, 12, 0):
            fix = "remove it; graphs are set by --compilation-config"
            findings.warning("vllm.obsolete_setting", f"vllm-ascend no longer reads {key}", fix)
    first_safe = 20000 + 1000 * len(layout.leader.devices)
    transfer = connectors.own_entry(as_mapping(service.options, connectors.FLAG))
    kv_port = tokens(transfer.get("kv_port")) or 0
    if 20000 <= kv_port < first_safe and transfer.get("kv_connector") != connectors.DATADIST.name:
        message = f"kv_port {kv_port} lies where Mooncake picks ports at random"
        findings.warning("vllm.kv_port", message, f"use {first_safe} or above")
    buffer, needed = tokens(service.env.get("HCCL_BUFFSIZE")) or _DEFAULT_BUFFER_MB, _buffer_mb(layout, model, service)
    if buffer < needed:
        message = f"expert parallelism is likely to need more than HCCL's buffer of {buffer} MB"
        findings.warning("vllm.hccl_buffer", message, f"set env.HCCL_BUFFSIZE to {needed} or more")


def _buffer_mb(layout: Layout, model: Model, service: Service) -> int:
    """Twice the room for every expert to get one 16-bit vector of each token that a device decodes."""
    if not layout.sizes["ep"] or layout.world == 1:
        return 0
    drafts = tokens(as_mapping(service.options, "speculative-config").get("num_speculative_tokens")) or 0
    batch = -(-(tokens(service.options.get("max-num-seqs")) or 256) * (1 + drafts) // layout.sizes["tp"])
    return max(4 * batch * (model.experts or 0) * (model.size("hidden_size") or 0) >> 20, _DEFAULT_BUFFER_MB)


def _check_310p(sizes: Mapping[str, int], model: Model, options: Mapping[str, Any], findings: Findings) -> None:
    lacking = {
        "MLA": model.has_mla,
        "sparse attention": model.has_sparse_attention,
        "expert parallelism": sizes["ep"],
        "KV transfer": "kv-transfer-config" in options,
        "bfloat16": options.get("dtype") == "bfloat16",
    }
    for feature in (feature for feature, used in lacking.items() if used):
        fix = "use --dtype float16" if feature == "bfloat16" else "do without it, or use A2 or A3"
        findings.error("vllm.310p", f"vllm-ascend has no {feature} on 310P", fix)
    if "max-model-len" not in options:
        message = "on 310P the attention mask for the model's full context can exhaust memory"
        findings.warning("vllm.310p_length", message, "set --max-model-len")
