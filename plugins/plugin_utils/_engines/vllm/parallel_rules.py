"""What vllm-ascend and vLLM refuse of the parallel sizes: cp, dcp, pp, dp, and how the experts are spread."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._findings import ERROR, WARNING
from ..._planner.model import divisors
from ..._words import listed
from ..rule_table import BrokenRule, Check, Rule
from .options import as_mapping, tokens
from .settings import V2_VARIABLE, VllmSettings

_FINE_SIZE = "_tensor_parallel_size"


def _methods_with_cp(s: VllmSettings) -> list[str]:
    if s.within("up to 0.27"):
        return []
    return ["mtp", "eagle3", "dspark", *(["dflash"] if s.within("from 0.35") else [])]


def _takes_images(s: VllmSettings) -> bool:
    is_text_only = s.options.get("language-model-only") or as_mapping(s.options, "limit-mm-per-prompt")
    return bool(s.model.vision_heads) and not is_text_only


def _has_other_dp_size(s: VllmSettings) -> bool:
    """Whether the KV connector is told that this side has several dp ranks."""
    extra = as_mapping(s.transfer, "kv_connector_extra_config")
    side = as_mapping(extra, "prefill" if s.role == "kv_producer" else "decode")
    return (tokens(side.get("dp_size")) or 1) > 1


def _spreads_experts_over_super_pods(s: VllmSettings) -> bool:
    """Each pipeline stage has experts of its own, and a stage of one dp rank may stay inside a super pod."""
    if not s.ep or s.hardware != "a3":
        return False
    pods_by_stage: dict[int, set[str | None]] = {}
    for rank in range(s.layout.world):
        host = s.layout.slots[rank // s.layout.per_node].host
        pods_by_stage.setdefault(rank // (s.tp * s.cp) % s.pp, set()).add(host.super_pod_id)
    return any(len(pods - {None}) > 1 for pods in pods_by_stage.values())


def _super_pod_fix(s: VllmSettings) -> str:
    fix = "give each replica the hosts of one super pod, or remove ep"
    if s.within("up to 0.17"):
        return fix
    setting = "enable_mc2_hierarchy_comm to true" if s.within("up to 0.25") else "mc2_comm_alg to hierarchy"
    return f"{fix}; to go by RoCE, set additional-config's {setting}"


def _graphs_with_cp(s: VllmSettings) -> Iterator[BrokenRule]:
    """Source: vllm_ascend/worker/v2."""
    if s.cp == 1 or s.within("up to 0.25"):
        return
    usable = {
        "FULL_DECODE_ONLY": s.within("from 0.27"),
        "PIECEWISE": s.within("from 0.35") or not (s.model.has_sparse_attention or s.dp > 1),
        "FULL_AND_PIECEWISE": s.within("from 0.35"),
        "FULL": False,
    }
    if not usable.get(s.graph_mode, True):
        fixes = ["add --enforce-eager", *(f"set cudagraph_mode to {mode}" for mode in usable if usable[mode])]
        # vLLM may lower its default mode for the attention of the first releases with cp.
        level = ERROR if s.within("from 0.28") or "cudagraph_mode" in s.compilation else WARNING
        yield BrokenRule(
            "vllm.feature", f"cp does not work with the graph mode {s.graph_mode}", " or ".join(fixes), level
        )


def _dcp_sizes_with_cp(s: VllmSettings) -> list[int]:
    if s.within("0.27"):
        return [1]
    if s.within("0.30") and s.has_grouped_attention:
        return [1, s.cp]
    return sorted({1, s.cp, s.tp * s.cp})


def _dcp_size(s: VllmSettings) -> Iterator[BrokenRule]:
    """Source: vllm/config/model.py and parallel.py, and vllm_ascend/platform.py."""
    heads, kv_heads = s.model.heads, s.model.kv_heads
    if s.dcp == 1:
        return
    if s.cp > 1 and s.within("from 0.26"):
        usable, why = _dcp_sizes_with_cp(s), f"does not work with cp {s.cp} and tp {s.tp}"
    elif s.tp % s.dcp and s.cp == 1:  # check_sizes has said so.
        return
    elif s.tp % s.dcp:
        usable, why = divisors(s.tp), f"does not divide tp {s.tp}"
    elif s.model.has_sparse_attention and s.cp == 1 and s.within("from 0.23"):
        usable, why = [1, s.tp], f"must equal tp {s.tp}, since with sparse attention the indexer is replicated"
    elif s.has_grouped_attention and heads and kv_heads:
        group = heads // kv_heads
        usable = [size for size in divisors(s.tp) if size == 1 or (size <= s.tp // kv_heads and group % size == 0)]
        why = f"must be at most tp {s.tp} / {kv_heads} KV heads, and divide {group} heads a group"
    else:
        return
    if s.dcp not in usable:
        yield BrokenRule("parallel.dcp", f"dcp {s.dcp} {why}", f"use dcp {listed(usable, 'or')}")


def _expert_count(s: VllmSettings) -> Iterator[BrokenRule]:
    """Source: vllm_ascend/eplb and vllm/config/parallel.py."""
    devices, experts = s.tp * s.dp * s.cp if s.ep else 1, s.model.experts
    if s.is_on("eplb_config.dynamic_eplb") and s.within("up to 0.34"):
        redundant = s.count("eplb_config.num_redundant_experts")
    elif s.options.get("enable-eplb") and s.within("from 0.27"):
        redundant = tokens(as_mapping(s.options, "eplb-config").get("num_redundant_experts")) or 0
    else:
        if experts and experts % devices:
            message = f"the {experts} experts do not divide over {devices} devices, which vllm-ascend may not handle"
            yield BrokenRule(
                "parallel.experts", message, f"make tp x dp x cp {listed(divisors(experts), 'or')}", WARNING
            )
        return
    if devices == 1:
        yield BrokenRule("parallel.ep", "dynamic EPLB needs expert parallelism over several devices", "set ep: true")
    elif experts and (experts + redundant) % devices:
        message = f"{experts} experts and {redundant} redundant ones do not divide over {devices} devices"
        missing = -(experts + redundant) % devices
        yield BrokenRule("parallel.experts", message, f"set num_redundant_experts to {redundant + missing}")


def _layer_sizes(s: VllmSettings) -> Iterator[BrokenRule]:
    """finegrained_tp_config divides single layers among dp ranks. Source: vllm_ascend/ascend_config.py."""
    given = as_mapping(s.additional, "finegrained_tp_config") if s.within("from 0.12") else s.additional
    is_recent = s.within("from 0.30")
    size_when_off = 1 if is_recent else 0
    for key in (key for key in given if key.endswith(_FINE_SIZE) and s.count(key) > size_when_off):
        size, layer = s.count(key), key.partition("_")[0]
        is_for_decode = layer in ("oproj", "mlp" if is_recent else "olora")
        must_recompute = layer in ("oproj", "mlp" if is_recent else "embedding")
        usable = listed(divisors(s.dp), "or")
        rows = (
            ("from 0.14", s.dp % size, f"{size} does not divide dp {s.dp}", f"use {usable}, or remove it"),
            ("from 0.21", s.model.is_dense, "needs a MoE model", "remove it"),
            ("all", is_for_decode and not s.decodes, "works only on decode", "move it to decode.args, or remove it"),
            (
                "from 0.14",
                is_for_decode and s.options.get("enforce-eager"),
                "needs graph mode",
                "remove it, or --enforce-eager",
            ),
            (
                "from 0.23",
                is_for_decode and layer != "olora" and s.tp > 1,
                "needs tp 1",
                "use dp in place of tp, or remove it",
            ),
            (
                "from 0.23",
                must_recompute and not s.is_on("recompute_scheduler_enable"),
                "needs recompute_scheduler_enable",
                "set that on decode, or remove this",
            ),
        )
        for releases, is_broken, message, fix in rows:
            if s.within(releases) and is_broken:
                yield BrokenRule("vllm.feature", f"{key} {message}", fix)


RULES: tuple[Check[VllmSettings], ...] = (
    # Prefill context parallelism
    Rule(
        releases="0.25",
        when=lambda s: s.cp > 1,
        message="this release of vllm-ascend has no cp, with either model runner",
        fix="use dcp, or 0.26 or later",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.26 to 0.30",
        when=lambda s: s.cp > 1 and s.uses_v1,
        message="vllm-ascend's usual model runner has no cp",
        fix=f"set env.{V2_VARIABLE}: 1, or use dcp in its place",
        source="vllm_ascend/platform.py",
        code="vllm.feature",
    ),
    Rule(
        releases="0.22 to 0.27",
        when=lambda s: s.cp > 1 and s.dp > 1,
        message=lambda s: f"vllm-ascend cannot combine cp {s.cp} with dp {s.dp}",
        fix="set cp or dp to 1",
        source="vllm_ascend/platform.py",
        code="parallel.exclusive",
    ),
    # 0.28 means to allow dp, but only 0.29 lifts vLLM's own refusal.
    Rule(
        releases="0.28",
        when=lambda s: s.cp > 1 and s.dp > 1,
        message=lambda s: f"vllm-ascend cannot combine cp {s.cp} with dp {s.dp}",
        fix="set cp or dp to 1",
        source="vllm/config/parallel.py",
        code="parallel.exclusive",
        level=WARNING,
    ),
    Rule(
        releases="up to 0.27",
        when=lambda s: s.cp > 1 and s.pp > 1,
        message=lambda s: f"vllm-ascend cannot combine cp {s.cp} with pp {s.pp}",
        fix="set cp or pp to 1",
        source="vllm_ascend/worker/v2, and the release notes of 0.23.0",
        code="parallel.exclusive",
    ),
    Rule(
        releases="from 0.26",
        when=lambda s: s.cp > 1 and s.options.get("enable-lora"),
        message="cp does not work with LoRA",
        fix="set cp to 1, or merge the adapters into the weights",
        source="vllm_ascend/worker/v2",
        code="vllm.feature",
    ),
    Rule(
        releases="0.26",
        when=lambda s: s.cp > 1 and s.model.heads and not s.model.has_mla,
        message="cp works only for models with MLA",
        fix="use 0.27 or later",
        source="vllm_ascend/worker/v2",
        code="vllm.feature",
    ),
    Rule(
        releases="0.26 to 0.30",
        when=lambda s: s.cp > 1 and _takes_images(s),
        message="cp does not work with images as input",
        fix="add --language-model-only, or set cp to 1",
        source="vllm_ascend/worker/v2",
        code="vllm.feature",
    ),
    Rule(
        releases="from 0.26",
        when=lambda s: s.cp > 1 and s.method and s.method not in _methods_with_cp(s),
        message=lambda s: f"cp does not work with speculative decoding by {s.method}",
        fix=lambda s: f"use {listed(_methods_with_cp(s), 'or') or '0.28 or later'}, or set cp to 1",
        source="vllm_ascend/worker/v2",
        code="vllm.feature",
    ),
    _graphs_with_cp,
    # Decode context parallelism
    Rule(
        releases="0.19 to 0.25",
        when=lambda s: s.uses_v2 and s.cp * s.dcp > 1 and not (s.within("0.25") and s.cp > 1),
        message="model runner V2 has neither cp nor dcp",
        fix=f"remove env.{V2_VARIABLE}",
        source="vllm_ascend/worker/v2/model_runner.py",
        code="vllm.feature",
    ),
    _dcp_size,
    # Pipeline and data parallelism
    Rule(
        releases="0.22 to 0.23",
        when=lambda s: s.pp > 1 and s.method == "mtp" and s.role != "kv_producer",
        message="pp with MTP works only on a prefill node",
        fix="remove one, or use 0.24 or later",
        source="vllm_ascend/platform.py",
        code="parallel.pp",
    ),
    Rule(
        releases="all",
        when=lambda s: s.pp > 1 and s.dp > 1 and s.layout.nodes > 1 and s.model.experts,
        message="the vendor advises against pp together with dp for MoE across hosts on RoCE",
        fix="use one of them",
        source="user_guide/feature_guide/pipeline_parallel.md",
        code="parallel.pp_with_dp",
        level=WARNING,
    ),
    # The API server compares the connector's size with dp, and each engine compares it with 1. No value suits both.
    Rule(
        releases="from 0.14",
        when=lambda s: s.dp > 1 and s.model.is_dense and s.is_a_side and _has_other_dp_size(s),
        message=lambda s: f"vLLM runs each dp rank of a dense model as dp 1, and KV transfer then refuses dp {s.dp}",
        fix="remove dp and executor: more replicas do the same",
        source="vllm/v1/engine/core.py and vllm_ascend/utils.py",
        code="split.parallel",
    ),
    # Experts
    Rule(
        releases="all",
        when=lambda s: s.ep and s.model.is_dense,
        message="expert parallelism needs a MoE model, and this one is dense",
        fix="remove ep",
        source="vllm/config/model.py",
        code="parallel.ep",
    ),
    _expert_count,
    Rule(
        releases="all",
        when=lambda s: _spreads_experts_over_super_pods(s) and not s.uses_hierarchical_mc2,
        message=lambda s: (
            f"the experts lie in the super pods {listed(s.super_pods)}, "
            "and on A3 the operators that move tokens between experts reach only their own super pod"
        ),
        fix=_super_pod_fix,
        source="vllm-ascend's pull request 7698, and its reports 9447 and 10738",
        code="parallel.super_pod",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: (
            s.hardware == "a2"
            and s.ep
            and s.layout.world > 1
            and ("HCCL_HOST_SOCKET_PORT_RANGE" in s.service.env or s.service.share_devices)
        ),
        message="on A2, HCCL_HOST_SOCKET_PORT_RANGE does not work with the MC2 operators that ep may use",
        fix="remove ep, or do without that variable and share_devices",
        source="HCCL's page on that variable",
        code="parallel.ep",
        level=WARNING,
    ),
    _layer_sizes,
)
