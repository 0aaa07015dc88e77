import pytest

from .. import documented
from ..planning import QWEN3_32B, fleet, mindie, plan_one, vllm
from .test_documented_deployments import MINDIE

DEEPSEEK = {
    "model_type": "deepseek_v3",
    "hidden_size": 7168,
    "intermediate_size": 18432,
    "moe_intermediate_size": 2048,
    "num_hidden_layers": 61,
    "first_k_dense_replace": 3,
    "n_routed_experts": 256,
    "n_shared_experts": 1,
    "num_attention_heads": 128,
    "q_lora_rank": 1536,
    "kv_lora_rank": 512,
    "qk_rope_head_dim": 64,
    "vocab_size": 129280,
    "max_position_embeddings": 163840,
}


def memory(service, hosts=1):
    return plan_one(service, hosts).replicas()[0]["memory"]


def test_the_estimate_matches_the_published_parameter_counts():
    assert memory(vllm(model_config=QWEN3_32B, devices=[0]))["weights_gib"] == pytest.approx(
        32.8e9 * 2 / 2**30, rel=0.01
    )
    quantised = vllm(model_config=DEEPSEEK, model="/data/R1-W8A8", devices=[0])
    assert memory(quantised)["weights_gib"] == pytest.approx(671e9 / 2**30, rel=0.01)


def test_gqa_cache_is_split_by_tp_until_the_kv_heads_run_out():
    def cache(tp):
        return memory(vllm(model_config=QWEN3_32B, parallel={"tp": tp}, args="--max-model-len 32768"), 2)["cache_gib"]

    # 64 layers x 2 x 8 heads x 128 values x 2 bytes x 32768 tokens = 8 GiB
    assert [cache(tp) for tp in (2, 8, 16)] == [4, 1, 1]


def test_mla_cache_is_copied_and_experts_are_spread_over_dp():
    def budget(**sizes):
        return memory(vllm(model_config=DEEPSEEK, weights_gib=640, parallel={**sizes, "ep": True}), 4)

    assert budget(tp=8, dp=2)["cache_gib"] == budget(tp=16)["cache_gib"] == round(61 * 576 * 2 * 163840 / 2**30, 1)
    assert 20 < budget(tp=8, dp=4)["weights_gib"] < 23 < 40 < budget(tp=8, dp=2)["weights_gib"] < 43


@pytest.mark.parametrize("engine", [vllm, mindie])
@pytest.mark.parametrize(("config", "size", "sizes"), [(QWEN3_32B, 61, {"tp": 2}), (DEEPSEEK, 640, {"tp": 8, "dp": 2})])
def test_a_refusal_offers_the_smallest_layout_that_fits(engine, config, size, sizes):
    service = engine(model_config=config, weights_gib=size)
    refused = plan_one({**service, "parallel": {"tp": 1}}, 2)
    assert refused.errors == ["memory.fit"]
    assert str(sizes).replace("'", "") in refused.said("memory.fit")
    assert plan_one({**service, "parallel": sizes}, 2).findings == []


def test_the_longest_context_is_the_last_that_fits_without_a_doubt():
    service = vllm(model_config={**QWEN3_32B, "max_position_embeddings": 1 << 20}, devices="0-1")
    longest = memory(service)["longest_context"]
    assert f"--max-model-len {longest}" in plan_one(service).said("memory.fit")
    assert [plan_one({**service, "args": {"max-model-len": n}}).warnings for n in (longest, longest + 256)] == [
        [],
        ["memory.tight"],
    ]


@pytest.mark.parametrize(
    "doubt",
    [
        {"args": "--quantization ascend --max-model-len 4096"},
        {"args": "--cpu-offload-gb 20"},
        {"model_config": {**QWEN3_32B, "sliding_window": 4096}, "weights_gib": 50},
    ],
    ids=["unknown bits", "offloading", "sliding window"],
)
def test_a_doubt_is_no_error(doubt):
    assert plan_one(vllm(**{"model_config": QWEN3_32B, "devices": [0], **doubt})).errors == []


@pytest.mark.parametrize("deployment", documented.MIXED, ids=lambda deployment: deployment["id"])
def test_documented_vllm_deployments_fit(deployment):
    service, hosts = documented.inventory(deployment)
    assert plan_one({**service, "weights_gib": documented.weights_gib(deployment)}, hosts).errors == []


@pytest.mark.parametrize("name", MINDIE)
def test_documented_mindie_deployments_fit(name):
    nodes, on_host, _, keys = MINDIE[name]
    facts = {
        "distill-32b": {"model_config": {**QWEN3_32B, "num_attention_heads": 40}, "weights_gib": 61},
        "r1-bf16": {"model_config": DEEPSEEK, "weights_gib": 1275},
        "qwen3-235b": {"model_config": {"num_attention_heads": 64, "num_experts": 128}, "weights_gib": 438},
        "kimi-k2": {
            "model_config": {**DEEPSEEK, "n_routed_experts": 384, "num_attention_heads": 64},
            "weights_gib": 960,
        },
    }.get(name, {"model_config": DEEPSEEK, "weights_gib": 645})
    planned = plan_one(mindie(**keys, **facts), fleet(nodes, on_host))
    assert planned.findings == [] and planned.replicas()[0]["memory"]
