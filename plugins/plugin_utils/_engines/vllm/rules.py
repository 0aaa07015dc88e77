"""Checks a vLLM replica's parallel sizes: by themselves, against the model, and against other options."""

from __future__ import annotations

from collections.abc import Mapping

from ....module_utils._findings import Findings
from ..._inventory.service import Service
from ..._inventory.values import RawMapping
from ..._planner.attention import divisors
from ..._planner.layout import Layout
from ..._planner.model import Model
from ..._words import listed
from . import advice, connectors, model_rules, on_310p
from .flags import SIZE_FLAGS, TABLE
from .settings import as_mapping, uses_graphs


def check_sizes(sizes: dict[str, int], nodes: int, per_node: int, findings: Findings) -> None:
    tp, dcp = sizes["tp"], sizes["dcp"]
    if tp % dcp:
        findings.error("parallel.dcp", f"dcp {dcp} does not divide tp {tp}", f"use dcp {listed(divisors(tp), 'or')}")
    for other in ("dp", "pp"):
        if sizes["cp"] > 1 and sizes[other] > 1:
            message = f"vllm-ascend cannot combine cp {sizes['cp']} with {other} {sizes[other]}"
            findings.error("parallel.exclusive", message, f"set cp or {other} to 1")


def check_member(layout: Layout, service: Service, findings: Findings) -> None:
    model = model_rules.with_overrides(layout.model, service)
    for key in ("cp", "dcp"):
        if layout.sizes[key] > 1 and not TABLE.has(SIZE_FLAGS[key], service.version):
            first = TABLE.release(TABLE.versions_with(SIZE_FLAGS[key])[0])
            findings.error("args.version", f"parallel.{key} needs {first}", "use a newer image")
    model_rules.check(layout, model, service, findings)
    _check_context_parallelism(layout.sizes, model, service, findings)
    _check_experts(layout, model, service, findings)
    _check_pipeline(layout, model, service, findings)
    _check_features(layout.sizes, model, service, findings)
    advice.check(layout, model, service, findings)
    if layout.leader.hardware == "310p":
        on_310p.check(layout.sizes, model, service, findings)


def _check_context_parallelism(sizes: Mapping[str, int], model: Model, service: Service, findings: Findings) -> None:
    if sizes["cp"] > 1 and service.version >= (0, 25, 0) and not _is_on(service, "VLLM_USE_V2_MODEL_RUNNER"):
        findings.error("vllm.feature", "from 0.25, vllm-ascend's usual model runner has no cp", "use dcp in its place")
    tp, dcp, heads, kv_heads = sizes["tp"], sizes["dcp"], model.heads, model.kv_heads
    if dcp == 1 or not heads or not kv_heads:
        return
    replicates_the_indexer = model.has_sparse_attention and sizes["cp"] == 1 and service.version >= (0, 23, 0)
    if replicates_the_indexer and dcp != tp:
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


def _check_balancer(balancer: RawMapping, ep: int, model: Model, service: Service, findings: Findings) -> None:
    redundant = balancer.get("num_redundant_experts", 0)
    if ep == 1:
        findings.error("parallel.ep", "dynamic EPLB needs expert parallelism over several devices", "set ep: true")
    elif model.experts and type(redundant) is int and (model.experts + redundant) % ep:
        message = f"{model.experts} experts and {redundant} redundant ones do not divide over {ep} devices"
        fix = f"set num_redundant_experts to {redundant + -(model.experts + redundant) % ep}"
        findings.error("parallel.experts", message, fix)
    if not _is_on(service, "DYNAMIC_EPLB") and not _is_on(service, "EXPERT_MAP_RECORD"):
        findings.error("vllm.feature", "dynamic EPLB needs the variable DYNAMIC_EPLB", "set env.DYNAMIC_EPLB: true")


def _is_on(service: Service, variable: str) -> bool:
    """Whether a variable is on. Any mention in `setup` counts, since the script's effect is not known."""
    return service.env.get(variable, "").lower() in ("true", "1") or variable in service.setup


def _check_pipeline(layout: Layout, model: Model, service: Service, findings: Findings) -> None:
    pp, partition = layout.sizes["pp"], service.env.get("VLLM_PP_LAYER_PARTITION")
    if partition:
        layers = [int(part) if part.strip().isdecimal() else -1 for part in partition[:999].split(",")]
        if len(layers) != pp or min(layers) < 0 or sum(layers) != (model.layers or sum(layers)):
            fix = f"give {pp} numbers that add up to the {model.layers or 'number of'} layers"
            findings.error("parallel.pp", f"VLLM_PP_LAYER_PARTITION is {partition}", fix)
    has_mtp = "mtp" in str(as_mapping(service.options, "speculative-config").get("method"))
    if pp > 1 and has_mtp and connectors.role(service) != "kv_producer":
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
    is_a_side = connectors.role(service) in ("kv_producer", "kv_consumer")
    if additional.get("recompute_scheduler_enable") is True and not is_a_side and service.version >= (0, 18, 0):
        findings.error("vllm.feature", "recompute_scheduler_enable is only for decode nodes", "remove it")
    balances = additional.get("enable_balance_scheduling", service.env.get("VLLM_ASCEND_BALANCE_SCHEDULING") == "1")
    if balances and is_a_side:
        findings.error("vllm.feature", "balance scheduling does not work with prefill and decode", "switch it off")
    if service.options.get("enable-auto-tool-choice") and "tool-call-parser" not in service.options:
        findings.error("vllm.feature", "--enable-auto-tool-choice needs a parser", "set --tool-call-parser")
    if service.env.get("ASCEND_LAUNCH_BLOCKING") == "1" and uses_graphs(service.options):
        findings.error("vllm.feature", "ASCEND_LAUNCH_BLOCKING=1 does not work in graph mode", "add --enforce-eager")
