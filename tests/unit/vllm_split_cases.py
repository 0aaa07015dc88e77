"""The findings of vllm-ascend's prefill/decode and LoRA, each raised and not."""

from ..planning import QWEN3_32B, plan_one, vllm

SMALL = {**QWEN3_32B, "num_hidden_layers": 2}

WITH_MTP = {**SMALL, "architectures": ["Glm4MoeForCausalLM"], "model_type": "glm4_moe", "n_routed_experts": 160}


def split(prefill=None, decode=None, count=2, **keys):
    """Prefill on npu-1 and decode on npu-2, unless they say otherwise."""
    sides = {"prefill": {"hosts": "npu-1", **(prefill or {})}, "decode": {"hosts": "npu-2", **(decode or {})}}
    return plan_one(vllm(**{"model_config": SMALL, **sides, **keys}), count)


def case(bad, good=None):
    return lambda: split(**bad), lambda: split(**good or {})


def drafts(count, config=WITH_MTP):
    return {
        "model_config": config,
        "args": {"speculative-config": {"method": "mtp", "num_speculative_tokens": count}},
    }


LORAS = {"sql": "/data/loras/sql"}
CASES = {
    "split.connector": case({"connector": "NixlConnector"}, {"connector": "layerwise"}),
    "split.tp": case({"prefill": {"parallel": {"tp": 4}}}, {"decode": {"parallel": {"tp": 4}}}),
    "split.parallel": case(
        {"decode": {"parallel": {"pp": 2}}}, {"prefill": {"parallel": {"pp": 2}}, "decode": {"parallel": {"tp": 4}}}
    ),
    "split.speculation": case({"prefill": drafts(3), "decode": drafts(3)}, {"prefill": drafts(1), "decode": drafts(3)}),
    "split.cache": case({"args": "--dtype float16", "decode": {"args": "--dtype bfloat16"}}, {"args": "--dtype half"}),
    "split.advice": case({"decode": {"engine_version": "0.18.0"}}),
    "lora.vllm": case({"loras": LORAS, "args": "--max-lora-rank 48"}, {"loras": LORAS, "args": "--max-lora-rank 64"}),
}
