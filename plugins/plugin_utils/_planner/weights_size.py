"""Works out the size of a model's weights: measured, stated, or estimated from its dimensions."""

from __future__ import annotations

import re
from typing import NamedTuple

from .._inventory.service import Service
from .model import Model

GIB = 1 << 30
_USUAL_EXPERT_SHARE = 0.95


class WeightsSize(NamedTuple):
    total: float
    # None where a MoE model's share of experts is not known.
    expert_share: float | None
    source: str
    # How much smaller than `total` the truth could be.
    least_share: float

    def parts(self, least: bool) -> tuple[float, float]:
        """Returns the bytes of the experts and of the rest: the likely figures, or with `least` a lower bound."""
        share = self.expert_share if self.expert_share is not None else 1 if least else _USUAL_EXPERT_SHARE
        total = self.total * (self.least_share if least else 1)
        return total * share, total * (1 - share)


def weights_size(service: Service, model: Model) -> WeightsSize | None:
    weights, counts = model.weights, _parameters(model)
    if weights.get("bytes") and not weights["missing"] and not weights["damaged"]:
        share = weights["expert_bytes"] / weights["bytes"]
        return WeightsSize(weights["bytes"], share or (0 if model.is_dense else None), "measured", 0.97)
    known_share = counts[0] / sum(counts) if counts else 0 if model.is_dense else None
    stated = service.weights_gib * GIB if service.weights_gib else weights.get("stated_bytes")
    if stated:
        # The files may hold a draft layer or a vision tower that is not loaded.
        return WeightsSize(stated, known_share, "stated", 0.95 if service.weights_gib else 0.5)
    # A host's weights are measured when something is about to start, so an estimate would only mislead.
    if counts is None or model.from_host:
        return None
    bits, least_bits = _bits(service, model)
    return WeightsSize(sum(counts) * bits / 8, known_share, "estimated", 0.95 * least_bits / bits)


def _bits(service: Service, model: Model) -> tuple[int, int]:
    """Returns a parameter's likely and fewest bits. torch_dtype is no guide: Ascend's quantiser leaves it as is."""
    stated = model.quantisation.get("bits")
    if type(stated) is int and 0 < stated <= 16:
        return stated, stated
    declared = model.config.get("quantize"), model.quantisation.get("quant_method")
    hints = str((*declared, service.model.rpartition("/")[2], model.weights.get("files")))
    match = re.search(r"w(4|8)a\d|(?:int|fp)(4|8)", hints, re.IGNORECASE) or re.search(r"(?i)w(4|8)a\d", service.model)
    if match:
        bits = int(match[1] or match[2])
        return bits, 2 if "a8s" in hints.lower() else bits  # Sparse exports are compressed further.
    if model.quantisation or service.options.get("quantization") or "quant_model" in hints:
        return 8, 4
    return 16, 16


def _parameters(model: Model) -> tuple[int, int] | None:
    """Counts the parameters of the routed experts, and those of the rest of the model."""
    hidden, layers, inner = model.size("hidden_size"), model.layers, model.size("intermediate_size", "ffn_hidden_size")
    expert_inner, attention = model.size("moe_intermediate_size") or inner, _attention_parameters(model)
    if not (hidden and layers and attention and expert_inner) or not (model.experts or model.is_dense):
        return None
    step = model.size("moe_layer_freq", "decoder_sparse_step", "interleave_moe_layer_step") or 1
    moe_layers = max(layers - (model.size("first_k_dense_replace") or 0), 0) // step if model.experts else 0
    shared = moe_layers * (model.size("n_shared_experts") or 0) * expert_inner
    embeddings = (model.size("vocab_size") or 0) * hidden * (1 if model.config.get("tie_word_embeddings") else 2)
    feed_forward = 3 * hidden * ((layers - moe_layers) * (inner or 0) + shared)
    return 3 * hidden * expert_inner * moe_layers * (model.experts or 0), layers * attention + feed_forward + embeddings


def _attention_parameters(model: Model) -> int | None:
    hidden, heads, width = model.size("hidden_size"), model.heads, model.head_width
    if not (hidden and heads and width):
        return None
    latent = model.size("kv_lora_rank")
    if latent is None:
        return 2 * hidden * width * (heads + (model.kv_heads or heads))
    plain, rotary = model.size("qk_nope_head_dim") or 128, model.size("qk_rope_head_dim") or 64
    value, query = model.size("v_head_dim") or 128, model.size("q_lora_rank")
    queries = (hidden + heads * (plain + rotary)) * query if query else hidden * heads * (plain + rotary)
    return queries + hidden * (latent + rotary) + latent * heads * (plain + value) + heads * value * hidden
