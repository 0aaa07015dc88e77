"""Every row of the engines' tables of rules has a service that breaks it."""

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._engines import rule_table
from ansible_collections.npufleet.ascend.plugins.plugin_utils._engines.vllm import (
    chip_rules,
    clashes,
    parallel_rules,
    release_notes,
    weights_rules,
)

from ..planning import fleet, plan_one, vllm
from .test_releases import EAGER, MLA_MOE, REFUSED, V2, additional, drafts, graphs, tag
from .test_vllm_rules import MOE, SPARSE
from .vllm_split_cases import SMALL

VISION = {**MLA_MOE, "vision_config": {"num_heads": 16}}
LINEAR = {**SMALL, "model_type": "qwen3_5", "linear_conv_kernel_dim": 4}
FLASHCOMM = {"VLLM_ASCEND_ENABLE_FLASHCOMM1": 1}
EPLB = additional(eplb_config={"dynamic_eplb": True})
SIDES = {"prefill": {"hosts": "npu-1"}, "decode": {"hosts": "npu-2"}}
TOOLS = {"enable-auto-tool-choice": True}


def typed(model_type, config=MLA_MOE, **more):
    return {**config, "model_type": model_type, **more}


def case(build, words, args=None, config=MLA_MOE, on="a2", name="m", keys=None, env=None, **sizes):
    """A service, and words of the finding that it must get."""
    service = vllm(image=f"example.com/vllm-ascend:v{build}", model=f"/data/{name}", model_config=config)
    service.update(args=args or {}, env=env or {}, parallel=sizes, **keys or {})
    return pytest.param(service, on, words, id=f"{build} {on}: {words}")


def side(role, connector="MooncakeConnectorV1", **more):
    return {"kv-transfer-config": {"kv_connector": connector, "kv_role": role, **more}}


def store(**extra):
    return side("kv_both", "AscendStoreConnector", kv_connector_extra_config=extra)


def on_310p(build, words, args=None, config=SMALL, **more):
    return case(build, words, args, config, "310p", **more)


FEATURES = [
    case("0.28.0", "cp 2 with dp 2", EAGER, env=V2, cp=2, dp=2),
    case("0.26.0", "only for models with MLA", EAGER, MOE, env=V2, cp=2),
    case("0.30.0", "images as input", EAGER, VISION, env=V2, cp=2),
    case("0.23.0", "pp together with dp", tp=4, pp=2, dp=2),
    case("0.23.0", "this one is dense", config=SMALL, ep=True),
    case("0.23.0", "MC2 operators", env={"HCCL_HOST_SOCKET_PORT_RANGE": "auto"}, ep=True),
    case("0.18.0", "dense model as dp 1", config=SMALL, keys=SIDES, dp=2),
    case("0.35.0", "--cpu-offload-gb", {"enable-eplb": True, "cpu-offload-gb": 4}, ep=True),
    case("0.23.0", "EPLB is off", {"eplb-config": {"num_redundant_experts": 8}}),
    case("0.30.0", "stair_config works only", additional(eplb_config={"stair_config": {}})),
    case("0.23.0", "V2 refuses dynamic_eplb", EPLB, env=V2, ep=True),
    case("0.23.0", "needs expert parallelism", env=FLASHCOMM),
    case("0.17.0", "vision models", config=VISION, env=FLASHCOMM, ep=True),
    case("0.30.0", "neither with cp nor", additional(enable_dsa_cp=True), SPARSE, env=V2),
    case("0.23.0", "size 3 must divide", additional(enable_flashcomm2_parallel_size=3)),
    case("0.23.0", "FlashComm2 works neither", {**additional(enable_flashcomm2_parallel_size=2), **side("kv_both")}),
    case("0.23.0", "num_speculative_tokens is 0", drafts(0)),
    case("0.23.0", "has no num_speculative_tokens", drafts(None, "ngram")),
    case("0.23.0", "draft_tensor_parallel_size is 2", drafts(1, draft_tensor_parallel_size=2)),
    case("0.23.0", "disable_padded", {"async-scheduling": True, **drafts(1, disable_padded_drafter_batch=True)}),
    case("0.30.0", "per_batch_size", drafts(1, num_speculative_tokens_per_batch_size=[[1, 8, 1]]), dcp=2),
    case(
        "0.23.0", "balance scheduling does not", {**additional(enable_balance_scheduling=True), **side("kv_producer")}
    ),
    case("0.23.0", "needs pp above 1", additional(profiling_chunk_config={"enabled": True})),
    case(
        "0.30.0", "another order", {**additional(short_request_first_config={"enabled": True}), **side("kv_consumer")}
    ),
    case("0.30.0", "dyntra_lb_config works only", additional(scheduler_config={"dyntra_lb_config": {"enabled": True}})),
    case("0.13.0", "does not work with pp", {"async-scheduling": True}, pp=2),
    case("0.30.0", "9000 is above", {"long-prefill-token-threshold": 9000, "max-model-len": 8000}),
    case("0.23.0", "layer_sharding", additional(layer_sharding=["o_proj"])),
    case("0.18.0", "layer_sharding", additional(layer_sharding=["o_proj"])),
    case("0.23.0", "enable_kv_nz needs a model", additional(enable_kv_nz=True), SMALL),
    case("0.30.0", "needs sparse attention", additional(sparse_kv_offload_config={"enabled": True})),
    case("0.30.0", "enable_kvpp", additional(enable_kvpp=True), dcp=2),
    case("0.29.0", "enable_reduce_sample", {**additional(enable_reduce_sample=True), **side("kv_producer")}),
    case("0.23.0", "no kv_role", {"kv-transfer-config.kv_connector": "MooncakeConnectorV1"}),
    case("0.23.0", "cannot recompute", side("kv_both", kv_load_failure_policy="recompute"), LINEAR),
    case("0.23.0", "Xlite graphs do not", additional(xlite_graph_config={"enabled": True}), pp=2),
    case("0.18.0", "no speculative tokens", {**additional(xlite_graph_config={"enabled": True}), **drafts(1)}),
    case("0.23.0", "one speculative token", {**additional(xlite_graph_config={"enabled": True}), **drafts(2)}),
    case(
        "0.23.0",
        "enable_static_kernel",
        additional(ascend_compilation_config={"enable_static_kernel": True, "enable_npugraph_ex": False}),
    ),
    case("0.30.0", "fused MC2 does not", additional(enable_mc2_hierarchy_comm=True, enable_fused_mc2=1)),
    case("0.30.0", "512 experts", additional(mc2_comm_alg="hierarchy"), {**MLA_MOE, "num_experts": 896}),
    case("0.26.0", "only 0 and 1", additional(enable_fused_mc2=2)),
    case("0.23.0", "mix_placement", additional(mix_placement=True, multistream_overlap_shared_expert=True)),
    case("0.23.0", "expandable", "--enable-sleep-mode", env={"PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True"}),
    case("0.23.0", "HCCL does not take", env={"HCCL_INTRA_ROCE_ENABLE": 1, "HCCL_INTRA_PCIE_ENABLE": 1}),
    case("0.23.0", "needs a parser", TOOLS),
    case("0.11.0", "use -O3", "--compilation-config 3"),
    case("0.23.0", "needs --enable-log-requests", "--enable-log-outputs"),
]
CHIPS = [
    on_310p("0.9.1", "does not support 310P"),
    on_310p("0.11.0rc2", "0.10.0rc1 for this chip"),
    on_310p("0.23.0", "no MLA", config=MLA_MOE),
    on_310p("0.23.0", "no sparse attention", config=SPARSE),
    on_310p("0.10.0rc1", "MoE kernels", config=MOE),
    on_310p("0.17.0rc1", "MoE kernels", config=MOE),
    on_310p("0.18.0", "linear attention", config=LINEAR),
    on_310p("0.18.0", "as in Qwen3.5", config=None, name="Qwen3.6-27B"),
    on_310p("0.21.0rc1", "Qwen3-ASR", config=typed("qwen3_asr", SMALL)),
    on_310p("0.23.0", "type gemma4", config=typed("gemma4", SMALL)),
    on_310p("0.23.0", "name says W4A8", config=MOE, name="Qwen3-30B-A3B-w4a8"),
    on_310p("0.23.0", "sharded_state", name="Qwen3-8B-w8a8sc"),
    on_310p("0.23.0", "no expert parallelism", config=MOE, ep=True),
    on_310p("0.23.0", "no KV transfer", side("kv_both")),
    on_310p("0.23.0", "no bfloat16", "--dtype bfloat16"),
    on_310p("0.18.0", "no task embed", keys={"task": "embed"}),
    on_310p("0.10.0rc1", "the task embed", keys={"task": "embed"}),
    on_310p("0.23.0", "for tp 4, not 2", name="Qwen3-32B-w8a8sc-310-vllm-tp4", tp=2),
    on_310p("0.14.0rc1", "only eager mode"),
    on_310p("0.20.2rc1", "MTP came", drafts(1), LINEAR),
    on_310p("0.23.0", "LoRA on 310P", "--enable-lora"),
    on_310p("0.23.0", "pp on 310P", pp=2),
    on_310p("0.35.0rc1", "no pp, dp", dp=2),
    on_310p("0.35.0rc1", "no sleep mode", "--enable-sleep-mode"),
    on_310p("0.35.0rc1", "decoding by ngram", drafts(1, "ngram")),
    case("0.23.0", "no cp or dcp", config=SPARSE, on="950", dcp=8),
    case("0.26.0", "no dcp with sparse", config=SPARSE, on="950", dcp=8),
    case("0.26.0", "no hierarchical", additional(mc2_comm_alg="hierarchy"), on="950"),
    case("0.22.1", "glm_moe_dsa only from 0.23", config=typed("glm_moe_dsa"), on="950"),
    case("0.30.0", "is for A3", additional(mc2_comm_alg="fullmesh_v2")),
]
WEIGHTS = [
    case("0.23.0", "qwen3 has none", drafts(1), SMALL),
    case("0.25.1", "dspark with num_speculative_tokens 5", drafts(1), typed("deepseek_v4", dspark_block_size=5)),
    case("0.23.0", "no layer for multi-token", drafts(1), typed("kimi_k2", num_nextn_predict_layers=0)),
    case("0.30.0", "no dspark_block_size", drafts(5, "dspark"), typed("deepseek_v4")),
    case("0.11.0", "--quantization ascend", config={**SMALL, "quantize": "w8a8"}),
    case("0.16.0rc1", "--quantization ascend", config=None, name="Qwen3-8B-W8A8"),
    case("0.23.0", "not quantised", "--quantization ascend", SMALL, name="Qwen3-30B-A3B-Instruct-2507"),
    case("0.23.0", "qwen3_coder or qwen3_xml", {**TOOLS, "tool-call-parser": "hermes"}, LINEAR),
    case("0.23.0", "parser hermes", {**TOOLS, "tool-call-parser": "qwen3_coder"}, SMALL, name="Qwen3-32B"),
    case("0.23.0", "parser glm47", {**TOOLS, "tool-call-parser": "glm45"}, typed("glm_moe_dsa")),
    case("0.13.0", "parser deepseek_r1", "--reasoning-parser qwen3", name="Qwen3-30B-A3B-Thinking-2507"),
    case("0.13.0", "does not reason", "--reasoning-parser deepseek_r1", name="Qwen2.5-7B-Instruct"),
    case("0.23.0", "does not reason", "--reasoning-parser qwen3", name="Qwen3-Coder-30B-A3B-Instruct"),
    case("0.23.0", "only on request", "--reasoning-parser deepseek_r1", name="DeepSeek-V3.1-w8a8"),
    case("0.23.0", "parser deepseek_v31", {**TOOLS, "tool-call-parser": "deepseek_v3"}, name="DeepSeek-V3.1-w8a8"),
    case("0.23.0", "in a channel", "--reasoning-parser deepseek_r1", typed("gpt_oss")),
    case("0.23.0", "TIKTOKEN_ENCODINGS_BASE", config=typed("gpt_oss")),
]
NOTES = [
    case("0.30.0.post1", "withdrawn"),
    case("0.30.0rc1", "not built as it should"),
    case("0.9.0rc1", "has replaced"),
    case("0.13.0", "gpt_oss only from vllm-ascend 0.15", config=typed("gpt_oss")),
    case("0.23.0", "llama4 as not supported", config=typed("llama4")),
    case("0.11.0rc0", "needs Triton Ascend", config=typed("qwen3_next")),
    case("0.13.0", "may not load", "--quantization ascend", typed("qwen2_5_vl")),
    case("0.34.0rc1", "V1 was removed", env={"VLLM_USE_V2_MODEL_RUNNER": 0}),
    case("0.34.0rc1", "grouped-query", config=MOE, dcp=2),
    case("0.34.0rc1", "suffix", drafts(1, "suffix")),
    case("0.34.0rc1", "role kv_both", side("kv_both")),
    case("0.35.0rc1", "save_decode_cache", store(consumer_is_to_put=True)),
    case("0.9.0rc2", "dp does not work", tp=8, dp=2),
    case("0.9.1", "has no pp", env={"VLLM_USE_V1": 1}, pp=2),
    case("0.9.2rc1", "pp does not work", pp=2),
    case("0.10.0rc1", "dp and ep together", dp=2, ep=True),
    case("0.10.2rc1", "LoRA does not work", "--enable-lora"),
    case("0.10.2rc1", "differ in tp", keys={**SIDES, "decode": {"hosts": "npu-2", "parallel": {"tp": 4}}}),
    case("0.11.0rc2", "with Ray", keys={"executor": "ray"}, ep=True),
    case("0.11.0", "Qwen3-Next works neither", config=typed("qwen3_next"), ep=True),
    case("0.11.0", "only with Torchair", config=typed("deepseek_v32")),
    case("0.12.0rc1", "graph mode FULL_DECODE_ONLY", graphs("FULL_DECODE_ONLY")),
    case("0.12.0rc1", "does not serve chat", config=typed("deepseek_v32")),
    case("0.13.0", "tp 1 on decode", side("kv_consumer"), typed("deepseek_v3"), tp=1),
    case("0.16.0rc1", "cp or dcp with FlashComm1", config=typed("deepseek_v32"), env=FLASHCOMM, dcp=2, ep=True),
    case("0.17.0rc1", "Transformers 5.2", config=typed("glm_moe_dsa")),
    case("0.17.0rc1", "inexact", config=typed("qwen3_next")),
    case("0.18.0", "fused MC2 with dp", env={"VLLM_ASCEND_ENABLE_FUSED_MC2": 1}, dp=2),
    case("0.18.0", "neither with MiniMax-M2", EPLB, typed("minimax_m2"), ep=True),
    case("0.18.0", "wrong or empty", config=LINEAR, keys=SIDES),
    case("0.19.1rc1", "GLM-5 on one host", config=typed("glm_moe_dsa")),
    case("0.20.2rc1", "stop under MTP", drafts(3), typed("qwen3_5_moe"), name="Qwen3.6-35B-A3B"),
    case("0.21.0rc1", "ep and full graphs", config=typed("glm_moe_dsa"), ep=True),
    case("0.21.0rc1", "--no-disable-hybrid", store(), typed("deepseek_v4")),
    case("0.22.1rc1", "with MTP can give", drafts(1), LINEAR, keys=SIDES),
    case("0.32.0rc1", "Qwen2-Audio", config=typed("qwen2_audio")),
    case("0.30.0", "Gemma-4-E4B", config=typed("gemma4"), name="gemma-4-E4B-it"),
    case("0.35.0rc1", "do not start on Ascend 950", on="950", name="Qwen3.6-27B-w8a8c8"),
]
CASES = [*FEATURES, *CHIPS, *WEIGHTS, *NOTES]
TABLES = (
    clashes.RULES,
    parallel_rules.RULES,
    weights_rules.RULES,
    release_notes.RULES,
    *chip_rules.BY_HARDWARE.values(),
)
# These need a host's files or its super pod, and have tests in test_engine_reports.py.
NEEDING_HOSTS = ("parallel.super_pod", "the weights are quantised for Ascend")


def findings_of(service, hardware):
    return plan_one(service, fleet(2, ascend_hardware=hardware)).findings


@pytest.mark.parametrize(("service", "hardware", "words"), CASES)
def test_the_finding_says_what_is_wrong(service, hardware, words):
    said = [f"{found['message']}; {found['fix']}" for found in findings_of(service, hardware)]
    assert any(words in text for text in said), said


def test_every_row_is_broken_by_some_service(monkeypatch):
    broken, judge = set(), rule_table.Rule.__call__

    def recording(rule, subject):
        faults = list(judge(rule, subject))
        broken.update([rule] if faults else [])
        return faults

    monkeypatch.setattr(rule_table.Rule, "__call__", recording)
    for service, hardware, _ in (each.values for each in CASES):
        findings_of(service, hardware)
    for keys, releases in REFUSED.values():
        for release in {*releases[:1], *releases[-1:]}:
            plan_one(vllm(image=f"example.com/vllm-ascend:{tag(release)}", **keys))
    rows = [row for table in TABLES for row in table if isinstance(row, rule_table.Rule)]
    assert all(row.source for row in rows)
    unbroken = [row for row in rows if row not in broken and not {row.code, row.message} & set(NEEDING_HOSTS)]
    assert [(row.releases, row.message, row.fix) for row in unbroken] == []


@pytest.mark.parametrize("build", ["0.18.0", "0.23.0", "0.30.0.post2", "0.32.0rc1", "0.34.0rc1", "0.35.0rc1"])
@pytest.mark.parametrize("hardware", ["a2", "a3", "310p"])
def test_a_plain_service_breaks_no_row(build, hardware):
    args = {"max-model-len": 4096, "enforce-eager": True}
    service = vllm(image=f"example.com/vllm-ascend:v{build}", model_config=SMALL, args=args)
    assert findings_of(service, hardware) == []


@pytest.mark.parametrize(
    ("releases", "inside"),
    [
        ("all", "0.9.1 0.10.0 0.10.2 0.11.0"),
        ("0.10", "0.10.0 0.10.2"),
        ("0.10.0", "0.10.0"),
        ("from 0.10.1", "0.10.2 0.11.0"),
        ("up to 0.10", "0.9.1 0.10.0 0.10.2"),
        ("0.10.1 to 0.11", "0.10.2 0.11.0"),
    ],
)
def test_the_words_for_releases(releases, inside):
    subject = object.__new__(rule_table.JudgedMember)
    found = []
    for subject.version in ((0, 9, 1), (0, 10, 0), (0, 10, 2), (0, 11, 0)):
        found += [".".join(map(str, subject.version))] if subject.within(releases) else []
    assert found == inside.split()
    with pytest.raises(ValueError, match="names no releases"):
        subject.within("since 0.10")
