"""Works out the size of a model's weights: measured, stated, or estimated from its dimensions."""

from __future__ import annotations

from typing import NamedTuple

from .._inventory import values
from .._inventory.service import Service
from . import quantisation
from .model import USUAL_ROPE_WIDTH, Model
from .quantisation import bits_in

GIB = 1 << 30
# The part of a MoE model's weights that its experts have, where its dimensions do not tell.
_USUAL_EXPERT_SHARE = 0.95
# The part of a total that an engine is sure to load. Files may hold a draft layer or a vision tower that it leaves out,
# and the less exactly the total is known, the lower the bound.
_SURE_OF_MEASURED = 0.97
_SURE_OF_ROUGH = 0.95
_SURE_OF_INDEX = 0.5
# DeepSeek's width of an MLA head's key and value, for a config that leaves them out.
_USUAL_MLA_WIDTH = 128
# A gated feed-forward network has the matrices gate, up and down.
_FEED_FORWARD_MATRICES = 3


class Parts(NamedTuple):
    """Bytes, or parameters: of the routed experts, and of the rest of the model."""

    experts: float
    others: float


class WeightsSize(NamedTuple):
    likely: Parts
    # The lower bound, on which an error may rest.
    least: Parts
    # How the size is known, in the words of the plan.
    source: str


def weights_size(service: Service, model: Model) -> WeightsSize | None:
    weights = model.weights
    if weights.get("bytes") and not weights["missing"] and not weights["damaged"]:
        share = weights["expert_bytes"] / weights["bytes"]
        return _divided(weights["bytes"], share or _share_without_dimensions(model), "measured", _SURE_OF_MEASURED)
    if service.weights_gib:
        return _of_total(service.weights_gib * GIB, service, model, "stated", _SURE_OF_ROUGH)
    if in_index := weights.get("stated_bytes"):
        return _of_total(in_index, service, model, "stated", _SURE_OF_INDEX)
    if of_files := weights.get("listed_bytes"):
        # Engines load float32 weights as 16 bits.
        loaded = of_files / (2 if model.dtype == "float32" else 1)
        return _of_total(loaded, service, model, "the files' size", _SURE_OF_ROUGH)
    # A host's weights are measured when something is about to start, so an estimate would only mislead.
    return None if model.from_host else estimate(service, model)


def _of_total(total: float, service: Service, model: Model, source: str, sure: float) -> WeightsSize:
    """Divides a known total between the experts and the rest, as the model's dimensions suggest."""
    estimated = estimate(service, model)
    if estimated is None:
        return _divided(total, _share_without_dimensions(model), source, sure)
    likely = _divided(total, estimated.likely.experts / sum(estimated.likely), source, sure).likely
    least = _divided(total, estimated.least.experts / sum(estimated.least), source, sure).least
    return WeightsSize(likely, least, source)


def _share_without_dimensions(model: Model) -> float | None:
    return 0 if model.is_dense else None


def _divided(total: float, expert_share: float | None, source: str, sure: float) -> WeightsSize:
    """Experts are divided over more devices than the rest. So with no share known, the lower bound is all experts."""
    likely, most = (_USUAL_EXPERT_SHARE, 1.0) if expert_share is None else (expert_share, expert_share)
    least = total * sure
    return WeightsSize(Parts(total * likely, total * (1 - likely)), Parts(least * most, least * (1 - most)), source)


def estimate(service: Service, model: Model) -> WeightsSize | None:
    counts = _parameters(model)
    if counts is None:
        return None
    bits, least_bits = _bits(service, model)
    # Where experts have 4 bits, ModelSlim gives the other layers 8, and the tools that list exceptions leave them 16.
    excepted = str([model.quantisation.get(key) for key in ("ignore", "modules_to_not_convert")])
    other_bits = bits
    if model.experts:
        other_bits = 16 if "attn" in excepted else max(bits, 8)
    # Quantisers leave the embeddings and the vision encoder as they are, with two bytes for each parameter.
    unquantised = _embeddings(model) + model.vision_parameters
    others = (counts.others - _embeddings(model)) * other_bits / 8 + unquantised * 2
    # Each group of weights has a 16-bit scale.
    group = quantisation.group_size(model)
    experts = counts.experts * (bits + (16 / group if group else 0)) / 8
    least = Parts(*(_SURE_OF_ROUGH * count * least_bits / 8 for count in counts))
    return WeightsSize(Parts(experts, others), least, "estimated")


def widening(model: Model) -> float:
    """Returns how much 8-bit weights grow when they are loaded with 16 bits, which the embeddings have already."""
    counts = _parameters(model)
    return 2 * sum(counts) / (sum(counts) + _embeddings(model)) if counts else 2


def _bits(service: Service, model: Model) -> tuple[int, int]:
    """Returns a parameter's likely and fewest bits. torch_dtype is no guide: Ascend's quantiser leaves it as is."""
    hints = _hints_of_quantisation(service, model)
    if found := _stated_bits(model) or _named_bits(hints, service.model):
        # Sparse exports, such as W8A8S, are compressed further.
        is_sparse = "a8s" in f"{hints}{quantisation.schemes(model)}".lower()
        return max(found), 2 if is_sparse else min(found)
    # The weights are quantised, or by their directory's name they may be, but nothing says how.
    if model.quantisation or service.options.get("quantization") or model.description_files:
        return 8, 4
    is_named_after_a_method = quantisation.named_in(service.model).islower()
    return (16, 4) if is_named_after_a_method else (16, 16)


def _stated_bits(model: Model) -> list[int]:
    """Lists the bits that the model's files state for most of its weights: in a MoE model, for the experts."""
    settings = model.quantisation
    if values.is_int(settings.get("bits")) and 0 < settings["bits"] <= 16:
        return [settings["bits"]]
    if settings.get("load_in_4bit") or model.value("expert_dtype") == "fp4":
        return [4]
    of_most = (scheme for scheme in quantisation.schemes(model) if scheme.of_experts or not model.experts)
    return [scheme.bits for scheme in of_most if scheme.bits] or quantisation.group_bits(model)


def _hints_of_quantisation(service: Service, model: Model) -> list[str]:
    """Lists the texts that may hold a name such as W8A8, the most reliable first."""
    in_config = (model.value("quantize"), model.quantisation.get("quant_algo"), quantisation.method(model))
    directory = service.model.rpartition("/")[2]
    return list(map(str, (*in_config, directory, model.description["model_type"], model.weights.get("files"))))


def _named_bits(hints: list[str], path: str) -> list[int]:
    in_hints = filter(None, map(bits_in, hints))
    in_path = (bits for bits in (4, 8) if f"w{bits}a" in path.lower())
    return [*in_hints, *in_path][:1]


def lacking_dimensions(model: Model) -> list[str]:
    """Names what an estimate needs and the config does not have."""
    needed = {
        "hidden_size": model.hidden,
        "num_hidden_layers": model.layers,
        "num_attention_heads": model.head_width if model.hidden and model.heads else model.heads,
        "intermediate_size": model.size("moe_intermediate_size", "intermediate_size", "ffn_hidden_size"),
        # As in Nemotron-H, whose layers are either attention, Mamba or feed-forward.
        "layers of one kind": not (model.value("hybrid_override_pattern") or model.value("layers_block_type")),
        "the number of experts": model.experts or model.is_dense or not model.heads,
    }
    return [name for name, found in needed.items() if not found]


def _parameters(model: Model) -> Parts | None:
    """Counts the model's parameters from its dimensions."""
    hidden, layers, inner = model.hidden, model.layers, model.size("intermediate_size", "ffn_hidden_size")
    expert_inner, attention = model.size("moe_intermediate_size") or inner, _attention_parameters(model)
    if lacking_dimensions(model) or not (hidden and layers and attention and expert_inner):
        return None
    moe_every = model.size("moe_layer_freq", "decoder_sparse_step", "interleave_moe_layer_step") or 1
    first_moe_layer = model.size("first_k_dense_replace", "moe_layer_start_index") or 0
    moe_layers = max(layers - first_moe_layer, 0) // moe_every if model.experts else 0
    shared = model.size("shared_expert_intermediate_size") or (model.size("n_shared_experts") or 0) * expert_inner
    feed_forward = _FEED_FORWARD_MATRICES * hidden * ((layers - moe_layers) * (inner or 0) + moe_layers * shared)
    linear = _linear_attention_parameters(model, hidden)
    full_layers = (model.cached_layers or 0) if linear else layers
    others = full_layers * attention + (layers - full_layers) * linear + feed_forward + _embeddings(model)
    one_expert = _FEED_FORWARD_MATRICES * (model.size("routed_expert_hidden_size") or hidden) * expert_inner
    return Parts(one_expert * moe_layers * (model.experts or 0), others)


def _linear_attention_parameters(model: Model, hidden: int) -> int:
    keys, values = (
        (model.size(f"linear_num_{kind}_heads") or 0) * (model.size(f"linear_{kind}_head_dim") or 0)
        for kind in ("key", "value")
    )
    # The queries are as wide as the keys. The gate and the output are as wide as the values.
    return hidden * (2 * keys + 3 * values) if keys and values else 0


def _embeddings(model: Model) -> int:
    return (model.size("vocab_size") or 0) * (model.hidden or 0) * (1 if model.value("tie_word_embeddings") else 2)


def _attention_parameters(model: Model) -> int | None:
    hidden, heads, width = model.hidden, model.heads, model.head_width
    if not (hidden and heads and width):
        return None
    latent, query = model.size("kv_lora_rank"), model.size("q_lora_rank")
    if model.compress_ratios and query:  # The queries and the output both pass through a low rank.
        return (hidden + heads * width) * (query + (model.size("o_lora_rank") or query)) + hidden * width
    if latent is None:
        gate = heads if model.value("attn_output_gate") else 0
        # The queries and the output, then the keys and the values.
        return hidden * width * (2 * heads + 2 * (model.kv_heads or heads) + gate)
    # With MLA, the keys and values pass through the latent vector. The queries may pass through a low rank.
    plain = model.size("qk_nope_head_dim") or _USUAL_MLA_WIDTH
    rotary = model.size("qk_rope_head_dim") or USUAL_ROPE_WIDTH
    value = model.size("v_head_dim") or _USUAL_MLA_WIDTH
    queries = (hidden + heads * (plain + rotary)) * query if query else hidden * heads * (plain + rotary)
    keys_and_values = hidden * (latent + rotary) + latent * heads * (plain + value)
    output = heads * value * hidden
    return queries + keys_and_values + output
