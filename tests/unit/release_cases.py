"""The findings that follow from an engine's release, each raised and not."""

from ..planning import QWEN3_30B_MOE, QWEN3_32B, fleet, plan_one, vllm


def on(release, **keys):
    return plan_one(vllm(image=f"example.com/vllm-ascend:{release}", **keys))


def case(bad, good, **keys):
    return lambda: on(bad, **keys), lambda: on(good, **keys)


def in_super_pods(*pods, **keys):
    """A MoE model with ep over one A3 host in each of these super pods."""
    hosts = fleet(len(pods), devices=16)
    for own, pod in zip(hosts.values(), pods):
        own["ascend_super_pod_id"] = pod
    service = {"model_config": QWEN3_30B_MOE, "parallel": {"tp": 16, "dp": len(pods), "ep": True}, **keys}
    return plan_one(vllm(**service), hosts)


GPT_OSS = {**QWEN3_30B_MOE, "model_type": "gpt_oss"}
QWEN3_5 = {**QWEN3_32B, "architectures": ["Qwen3_5ForConditionalGeneration"], "model_type": "qwen3_5"}
CASES = {
    "image.newer": case("v0.99.0", "v0.35.0rc1"),
    "args.unknown_value": case("v0.11.0", "v0.23.0", args="--reasoning-parser deepseek_v4"),
    "image.known_issue": case("v0.30.0.post1", "v0.30.0.post2"),
    "model.parser": case("v0.11.0", "v0.23.0", model="/data/Qwen3-4B-Thinking-2507", args="--reasoning-parser qwen3"),
    "model.download": (
        lambda: on("v0.23.0", model_config=GPT_OSS),
        lambda: on("v0.23.0", model_config=GPT_OSS, env={"TIKTOKEN_ENCODINGS_BASE": "/data/m"}),
    ),
    "parallel.super_pod": (lambda: in_super_pods(1, 2), lambda: in_super_pods(1, 1)),
    "model.architecture": case("v0.13.0", "v0.18.0", model_config=QWEN3_5),
}
