"""The configurations and tensor lists of the lab's models."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple


class Tensor(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    quantisation: str = "FLOAT"


QWEN3: dict[str, Any] = {
    "architectures": ["Qwen3ForCausalLM"],
    "model_type": "qwen3",
    "torch_dtype": "bfloat16",
    "hidden_act": "silu",
    "hidden_size": 5120,
    "intermediate_size": 25600,
    "num_hidden_layers": 64,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "max_position_embeddings": 40960,
    "rope_theta": 1000000,
    "rope_scaling": None,
    "rms_norm_eps": 1e-06,
    "tie_word_embeddings": False,
    "vocab_size": 151936,
    "bos_token_id": 151643,
    "eos_token_id": 151645,
}

QWEN3_EMBEDDING: dict[str, Any] = {
    **QWEN3,
    "hidden_size": 4096,
    "intermediate_size": 12288,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "vocab_size": 151665,
}

DEEPSEEK: dict[str, Any] = {
    "architectures": ["DeepseekV3ForCausalLM"],
    "model_type": "deepseek_v3",
    "torch_dtype": "bfloat16",
    "quantize": "w8a8_dynamic",
    "hidden_act": "silu",
    "hidden_size": 7168,
    "intermediate_size": 18432,
    "moe_intermediate_size": 2048,
    "num_hidden_layers": 61,
    "first_k_dense_replace": 3,
    "moe_layer_freq": 1,
    "num_nextn_predict_layers": 1,
    "num_attention_heads": 128,
    "num_key_value_heads": 128,
    "q_lora_rank": 1536,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "n_routed_experts": 256,
    "n_shared_experts": 1,
    "num_experts_per_tok": 8,
    "n_group": 8,
    "topk_group": 4,
    "max_position_embeddings": 163840,
    "rope_theta": 10000,
    "rope_scaling": {"type": "yarn", "factor": 40, "original_max_position_embeddings": 4096},
    "rms_norm_eps": 1e-06,
    "tie_word_embeddings": False,
    "vocab_size": 129280,
    "bos_token_id": 0,
    "eos_token_id": 1,
}


def qwen3_tensors(config: dict[str, Any]) -> Iterator[Tensor]:
    hidden, inner, head = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    queries, keys = config["num_attention_heads"] * head, config["num_key_value_heads"] * head
    shapes = {
        "self_attn.q_proj": (queries, hidden),
        "self_attn.k_proj": (keys, hidden),
        "self_attn.v_proj": (keys, hidden),
        "self_attn.o_proj": (hidden, queries),
        "self_attn.q_norm": (head,),
        "self_attn.k_norm": (head,),
        "mlp.gate_proj": (inner, hidden),
        "mlp.up_proj": (inner, hidden),
        "mlp.down_proj": (hidden, inner),
        "input_layernorm": (hidden,),
        "post_attention_layernorm": (hidden,),
    }
    yield from _outside_layers(config)
    for layer in range(config["num_hidden_layers"]):
        for name, shape in shapes.items():
            yield Tensor(f"model.layers.{layer}.{name}.weight", "BF16", shape)


def deepseek_tensors() -> Iterator[Tensor]:
    hidden, layers = DEEPSEEK["hidden_size"], DEEPSEEK["num_hidden_layers"]
    yield from _outside_layers(DEEPSEEK)
    # The layer after the last one predicts further tokens.
    for layer in range(layers + DEEPSEEK["num_nextn_predict_layers"]):
        prefix = f"model.layers.{layer}"
        yield from _latent_attention(f"{prefix}.self_attn")
        for norm in ("input_layernorm", "post_attention_layernorm"):
            yield Tensor(f"{prefix}.{norm}.weight", "BF16", (hidden,))
        if layer < DEEPSEEK["first_k_dense_replace"]:
            yield from _feed_forward(f"{prefix}.mlp", DEEPSEEK["intermediate_size"])
            continue
        experts = DEEPSEEK["n_routed_experts"]
        yield Tensor(f"{prefix}.mlp.gate.weight", "BF16", (experts, hidden))
        yield Tensor(f"{prefix}.mlp.gate.e_score_correction_bias", "F32", (experts,))
        for expert in ("shared_experts", *(f"experts.{number}" for number in range(experts))):
            yield from _feed_forward(f"{prefix}.mlp.{expert}", DEEPSEEK["moe_intermediate_size"])
    yield Tensor(f"model.layers.{layers}.eh_proj.weight", "BF16", (hidden, 2 * hidden))
    for norm in ("enorm", "hnorm", "shared_head.norm"):
        yield Tensor(f"model.layers.{layers}.{norm}.weight", "BF16", (hidden,))


def _outside_layers(config: dict[str, Any]) -> Iterator[Tensor]:
    for name in ("model.embed_tokens", "lm_head"):
        yield Tensor(f"{name}.weight", "BF16", (config["vocab_size"], config["hidden_size"]))
    yield Tensor("model.norm.weight", "BF16", (config["hidden_size"],))


def _latent_attention(prefix: str) -> Iterator[Tensor]:
    hidden, heads = DEEPSEEK["hidden_size"], DEEPSEEK["num_attention_heads"]
    q_rank, kv_rank = DEEPSEEK["q_lora_rank"], DEEPSEEK["kv_lora_rank"]
    plain, rotary, value = DEEPSEEK["qk_nope_head_dim"], DEEPSEEK["qk_rope_head_dim"], DEEPSEEK["v_head_dim"]
    yield from _quantised(f"{prefix}.q_a_proj", q_rank, hidden)
    yield from _quantised(f"{prefix}.q_b_proj", heads * (plain + rotary), q_rank)
    yield from _quantised(f"{prefix}.kv_a_proj_with_mqa", kv_rank + rotary, hidden)
    yield from _quantised(f"{prefix}.o_proj", hidden, heads * value)
    yield Tensor(f"{prefix}.kv_b_proj.weight", "BF16", (heads * (plain + value), kv_rank))
    yield Tensor(f"{prefix}.q_a_layernorm.weight", "BF16", (q_rank,))
    yield Tensor(f"{prefix}.kv_a_layernorm.weight", "BF16", (kv_rank,))


def _feed_forward(prefix: str, inner: int) -> Iterator[Tensor]:
    hidden = DEEPSEEK["hidden_size"]
    yield from _quantised(f"{prefix}.gate_proj", inner, hidden)
    yield from _quantised(f"{prefix}.up_proj", inner, hidden)
    yield from _quantised(f"{prefix}.down_proj", hidden, inner)


def _quantised(prefix: str, rows: int, columns: int) -> Iterator[Tensor]:
    yield Tensor(f"{prefix}.weight", "I8", (rows, columns), "W8A8_DYNAMIC")
    yield Tensor(f"{prefix}.weight_scale", "BF16", (rows, 1), "W8A8_DYNAMIC")
    yield Tensor(f"{prefix}.weight_offset", "BF16", (rows, 1), "W8A8_DYNAMIC")
