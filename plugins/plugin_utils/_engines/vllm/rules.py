"""Checks a vLLM replica: its parallel sizes, options that clash or are ignored, and what 310P lacks."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ....module_utils._findings import Findings
from ..._inventory.service import Service
from ..._inventory.values import RawMapping
from ..._planner.layout import Layout
from ..._planner.model import Model, divisors
from ..._words import listed
from . import connectors, model_rules
from .options import SIZE_FLAGS, TABLE, as_mapping, drafts, tokens, uses_graphs

_DEFAULT_BUFFER_MB = 200
# The first release that ignores each, and what to do.
_OBSOLETE_VARIABLES = {
    "VLLM_USE_V1": ((0, 11, 1), "remove it"),
    "VLLM_ASCEND_ENABLE_CONTEXT_PARALLEL": ((0, 21, 0), "remove it: parallel.cp needs no switch"),
    "ASCEND_BUFFER_POOL": ((0, 23, 0), "set HCCL_INTRA_ROCE_ENABLE=1, or ASCEND_ENABLE_USE_FABRIC_MEM=1 on A3's HCCS"),
}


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
    _check_advice(layout, model, service, findings)
    if layout.leader.hardware == "310p":
        _check_310p(layout.sizes, model, service, findings)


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


def _check_advice(layout: Layout, model: Model, service: Service, findings: Findings) -> None:
    """Warns of settings that vllm-ascend accepts, but ignores or is likely to fail on."""
    additional = as_mapping(service.options, "additional-config")
    for key in ("torchair_graph_config", "ascend_scheduler_config"):
        if key in additional and service.version >= (0, 12, 0):
            fix = "remove it; graphs are set by --compilation-config"
            findings.warning("vllm.obsolete_setting", f"vllm-ascend no longer reads {key}", fix)
    for name, (gone_by, fix) in _OBSOLETE_VARIABLES.items():
        if name in service.env and service.version >= gone_by:
            findings.warning("vllm.obsolete_setting", f"vllm-ascend no longer reads {name}", fix)
    has_port_range = "HCCL_HOST_SOCKET_PORT_RANGE" in service.env or service.share_devices
    if has_port_range and layout.sizes["ep"] and layout.world > 1 and layout.leader.hardware == "a2":
        message = "on A2, HCCL_HOST_SOCKET_PORT_RANGE does not work with the MC2 operators that ep may use"
        findings.warning("parallel.ep", message, "remove ep, or do without that variable and share_devices")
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
    """Estimates HCCL's buffer: twice the room to send every expert a 16-bit vector of each token of a batch."""
    if not layout.sizes["ep"] or layout.world == 1:
        return 0
    requests = tokens(service.options.get("max-num-seqs")) or 256
    batch = -(-requests * (1 + drafts(service.options)) // layout.sizes["tp"])
    return max(4 * batch * (model.experts or 0) * (model.size("hidden_size") or 0) >> 20, _DEFAULT_BUFFER_MB)


def _check_310p(sizes: Mapping[str, int], model: Model, service: Service, findings: Findings) -> None:
    options = service.options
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
    compiler = as_mapping(as_mapping(options, "additional-config"), "ascend_compilation_config")
    # It became the default in 0.16, and from 0.23 the plugin switches it off here.
    if (0, 16, 0) <= service.version < (0, 23, 0) and uses_graphs(options) and compiler.get("enable_npugraph_ex", True):
        fix = "set additional-config's ascend_compilation_config.enable_npugraph_ex to false"
        findings.warning("model.chip", "310P has no npugraph_ex, with which this release compiles graphs", fix)
    _check_310p_weights(model, service, findings)


def _check_310p_weights(model: Model, service: Service, findings: Findings) -> None:
    """Checks the weights for 310P. The quantisation is guessed from the directory's name, so it only warns."""
    if model.experts and service.version < (0, 18, 0):
        report = findings.error if service.version < (0, 12, 0) else findings.warning
        report("model.chip", "this release of vllm-ascend may lack the MoE kernels for 310P", "use 0.23 or later")
    scheme = re.search(r"W\d+A\d+(SC?)?", service.model.upper())
    if model.experts and scheme and scheme[0] not in ("W8A8", "W16A16"):
        message = f"on 310P, experts must be unquantised or W8A8, and the model's name says {scheme[0]}"
        findings.warning("model.chip", message, "use such an export, or A2 or A3")
    elif scheme and scheme[0] == "W8A8SC" and not model.weights and "load-format" not in service.options:
        message = "the model's name says W8A8SC, and such weights are sharded beforehand for one tp"
        findings.warning("model.quantization", message, "set --load-format sharded_state")
