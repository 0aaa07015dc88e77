"""Over a seeded sweep of model shapes and sizes, we refuse exactly what the official vLLM wheel refuses."""

import random
from collections import Counter

from ..planning import QWEN3_30B_MOE, QWEN3_32B, fleet, plan_one, vllm

# What vLLM checks before it builds the model. The other rules act later, or are vllm-ascend's.
JUDGED = ["parallel.heads", "parallel.dcp", "parallel.ep", "model.context", "executor.external", "vllm.batch"]
NOT_JUDGED = ["parallel.kv_heads", "parallel.vocabulary", "parallel.intermediate", "memory.fit"]
MLA = {
    **{key: value for key, value in QWEN3_32B.items() if key != "head_dim"},
    "architectures": ["DeepseekV3ForCausalLM"],
    "model_type": "deepseek_v3",
    "n_routed_experts": 64,
    "kv_lora_rank": 512,
    "qk_rope_head_dim": 64,
    "qk_nope_head_dim": 128,
    "v_head_dim": 128,
}
ROPE = [
    None,
    {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 4096},
    {"rope_type": "linear", "factor": 2.0},
]


def draw(choose):
    heads = choose([8, 12, 14, 16, 24, 28, 32, 40, 48, 64, 128])
    base = choose([QWEN3_32B, QWEN3_30B_MOE, MLA])
    config = {
        **base,
        "num_attention_heads": heads,
        "hidden_size": 128 * heads,
        "num_key_value_heads": heads if base is MLA else choose([n for n in (1, 2, 4, 8, heads) if heads % n == 0]),
        "max_position_embeddings": choose([8192, 32768]),
        "rope_scaling": choose(ROPE),
    }
    sizes = {
        "tp": choose([1, 2, 2, 3, 4, 4, 8, 8, 16]),
        "dcp": choose([1, 1, 1, 2, 4]),
        "ep": choose([False, False, True]),
    }
    sizes["dp"] = choose([1, 1, 2]) if sizes["tp"] < 16 else 1
    args = {"max-model-len": choose([4096, 8192, 8193, 16384, "16K", "17k", 65536])}
    args.update(choose([{}, {}, {}, {"max-num-seqs": 512, "max-num-batched-tokens": choose([256, 8192])}]))
    args.update(choose([{}, {}, {}, {"max-num-batched-tokens": 8192, "enable-chunked-prefill": False}]))
    executor = choose([None, "external"]) if sizes["dp"] > 1 else None
    return vllm(model_config=config, parallel=sizes, args=args, executor=executor, replicas=1)


def test_our_verdict_never_disagrees_with_the_wheel(judge):
    choose = random.Random(0).choice
    services = [draw(choose) for _ in range(400)]
    plans = [plan_one(service, fleet(1, 16), ascend_ignore_findings=JUDGED + NOT_JUDGED) for service in services]
    cases = [
        {**plan.members()[0]["processes"][0], "model_config": s["model_config"]} for plan, s in zip(plans, services)
    ]
    ours = [[code for code in plan.warnings if code in JUDGED] for plan in plans]

    verdicts = judge(cases)
    disagreements = [
        (service, codes, verdict["error"])
        for service, codes, verdict in zip(services, ours, verdicts)
        if verdict["accepted"] == bool(codes)
    ]
    assert disagreements == []
    # The sweep means something only if each rule decides some case alone, and many cases pass.
    alone = Counter(tuple(codes) for codes in ours)
    assert alone[()] > 50 and all(alone[(code,)] for code in JUDGED), alone
