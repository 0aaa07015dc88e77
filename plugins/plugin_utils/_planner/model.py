"""Reads a model's dimensions from its config.json, and tells which values of tp divide its attention heads."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from ...module_utils._facts import Description, Weights
from ...module_utils._weights.description import summarise
from ...module_utils._weights.model_files import CONFIG
from .._inventory import values
from .._words import listed

# One of a model's JSON files, or a section of it. Its keys differ between model families.
ModelJson = Mapping[str, Any]

_LANGUAGE_SECTIONS = ("text_config", "llm_config", "language_config")
# The dimensions, under the names that model families give them.
_HEADS = ("num_attention_heads", "n_head", "n_heads")
_KV_HEADS = ("num_key_value_heads", "multi_query_group_num", "num_kv_heads", "n_head_kv")
_LAYERS = ("num_hidden_layers", "num_layers", "n_layer")
_EXPERTS = ("n_routed_experts", "num_experts", "num_local_experts", "moe_num_experts")
_HEAD_WIDTHS = ("head_dim", "kv_channels")
# Where a config has these, they must be sizes. The optional dimensions may also be null or 0.
_NEEDED = ("hidden_size", "vocab_size", _HEADS[0], _LAYERS[0], "max_position_embeddings")
_OPTIONAL = (*_KV_HEADS, *_EXPERTS, *_HEAD_WIDTHS, "intermediate_size", "moe_intermediate_size", "kv_lora_rank")
_LENGTHS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "max_sequence_length", "seq_len")
# Signs that some layers keep less than a key and a value for every token.
_THINNER_CACHES = (
    "linear",
    "mamba",
    "ssm",
    "hybrid",
    "compress",
    "sliding",
    "attention_chunk",
    "attn_type",
    "kv_shared",
)

# A size or a factor of RoPE from here on is taken for a mistake in the config.
_IMPOSSIBLE_SIZE = 2**31
_IMPOSSIBLE_FACTOR = 2**20
# DeepSeek's width of the part of an MLA key that has the position, for a config that leaves it out.
USUAL_ROPE_WIDTH = 64
# Only the layers with this ratio of compression have an indexer.
_RATIO_WITH_INDEXER = 4

# The code and the message of each rule that a tp breaks.
Faults = Iterator[tuple[str, str]]


@lru_cache(maxsize=64)
def _parsed(text: str) -> Any:
    """Parses JSON with a cache, since most hosts have the same file."""
    return json.loads(text)


def _tidied(value: Any) -> Any:
    """Undoes what editors and converters do to a value: "64" and 64.0 are 64, "false" is false, and so on."""
    if isinstance(value, str):
        word = value.strip().lower()
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,17})?(e\+?[0-9]{1,2})?", word):
            return _tidied(float(word))
        return {"true": True, "false": False, "null": None, "none": None, "": None}.get(word, value.strip())
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_size(value: Any) -> int | None:
    number = _tidied(value)
    return number if values.is_int(number) and 0 < number < _IMPOSSIBLE_SIZE else None


def _section(config: ModelJson, *names: str) -> ModelJson:
    return next((config[name] for name in names if isinstance(config.get(name), dict)), {})


@dataclass(frozen=True)
class Model:
    """A model's files and dimensions. A size that is not known is None, and the checks that need it are skipped."""

    files: Mapping[str, ModelJson] = field(default_factory=dict)
    # Read from a host of the replica, so a file that is missing here is missing there.
    from_host: bool = False
    # What `inspect_weights` found; empty where nobody has looked.
    weights: Weights = field(default_factory=Weights)
    # As release 0.1.0 read it: no value is tidied, and an Omni model has no dimensions.
    is_literal: bool = False

    @classmethod
    def from_texts(cls, texts: Mapping[str, str], from_host: bool, weights: Weights) -> Model:
        return cls({name: _parsed(text) for name, text in texts.items()}, from_host, weights)

    @property
    def config(self) -> ModelJson:
        return self.files.get(CONFIG, {})

    @cached_property
    def _language(self) -> ModelJson:
        """The settings of the language model, which a multimodal config nests."""
        if self.is_literal:
            return {**self.config, **_section(self.config, *_LANGUAGE_SECTIONS)}
        merged: dict[str, Any] = {}
        for section in (self.config, self._served_part, _section(self._served_part, *_LANGUAGE_SECTIONS)):
            tidy = {key: _tidied(value) for key, value in section.items()}
            merged.update({key: value for key, value in tidy.items() if value is not None or key not in merged})
        return merged

    @property
    def _served_part(self) -> ModelJson:
        """Of an Omni model only the thinker is served."""
        return _section(self.config, "thinker_config") or self.config

    def value(self, name: str) -> Any:
        return self._language.get(name)

    def size(self, *names: str) -> int | None:
        """Returns the first of these config fields that holds a size. Model families name them differently."""
        found = (self._language[name] for name in names if name in self._language)
        return next((value for value in found if values.is_int(value) and 0 < value < _IMPOSSIBLE_SIZE), None)

    @cached_property
    def unreadable(self) -> dict[str, Any]:
        """By name, the dimensions that the config has, but not as a size."""
        needed = [name for name in _NEEDED if name in self._language]
        # Some multimodal models have a list, with a size for each kind of input.
        optional = [name for name in _OPTIONAL if self.value(name) and not isinstance(self.value(name), list)]
        found = {name: self.value(name) for name in (*needed, *optional) if not self.size(name)}
        factor = _tidied(_section(self._language, "rope_parameters", "rope_scaling").get("factor"))
        is_factor = factor is None or (isinstance(factor, (int, float)) and 0 < factor < _IMPOSSIBLE_FACTOR)
        return found if is_factor else {**found, "the factor of RoPE": factor}

    @property
    def hidden(self) -> int | None:
        return self.size("hidden_size")

    @property
    def heads(self) -> int | None:
        return self.size(*_HEADS)

    @property
    def kv_heads(self) -> int | None:
        return self.size(*_KV_HEADS) or self.heads

    @property
    def layers(self) -> int | None:
        return self.size(*_LAYERS)

    @property
    def experts(self) -> int | None:
        return self.size(*_EXPERTS)

    @cached_property
    def is_dense(self) -> bool:
        """Whether the model is known to have no experts. Any field that mentions them leaves it in doubt."""
        return bool(self.heads) and not any(value for key, value in self._language.items() if "expert" in key)

    @property
    def has_mla(self) -> bool:
        return self.size("kv_lora_rank") is not None

    @property
    def has_sparse_attention(self) -> bool:
        return self.size("index_topk") is not None

    @property
    def lacks_draft_layer(self) -> bool:
        """Whether the config or the tensors show that there is no layer for multi-token prediction."""
        is_counted = self.weights.get("bytes") and not self.weights["missing"]
        counts = (self.value("num_nextn_predict_layers"), self.value("mtp_num_hidden_layers"))
        return 0 in counts or bool(is_counted and not self.weights["draft_bytes"])

    @property
    def head_width(self) -> int | None:
        return self.size(*_HEAD_WIDTHS) or (self.hidden // self.heads if self.hidden and self.heads else None)

    @property
    def vision_heads(self) -> int | None:
        vision = _section(self._served_part, "vision_config")
        return as_size(vision.get("num_heads")) or as_size(vision.get("num_attention_heads"))

    @cached_property
    def vision_parameters(self) -> int:
        vision = Model({CONFIG: _section(self._served_part, "vision_config")})
        width, layers = vision.size("embed_dim", "hidden_size") or 0, vision.size("depth") or vision.layers or 0
        # Attention has four square matrices, and the feed-forward network has two matrices.
        inner = vision.size("intermediate_size") or 4 * width
        return layers * (4 * width * width + 2 * width * inner)

    @property
    def dtype(self) -> str:
        return str(self.value("dtype") or self.value("torch_dtype")).lower().removeprefix("torch.")

    @cached_property
    def quantisation(self) -> ModelJson:
        found = _section(self._language, "quantization_config", "compression_config")
        return {key: value if "." in key else _tidied(value) for key, value in found.items()}

    @cached_property
    def description(self) -> Description:
        """How ModelSlim quantised the weights. Its first exports for vLLM had this in config.json."""
        return self.weights.get("description") or summarise(self.quantisation)

    @property
    def description_files(self) -> list[str]:
        return [name for name in self.weights.get("files", ()) if name.startswith("quant_model_description")]

    @property
    def has_int8_cache(self) -> bool:
        return self.description["has_int8_cache"] or self.quantisation.get("kv_quant_type") == "C8"

    @cached_property
    def compress_ratios(self) -> list[int]:
        """For each layer, how many tokens share one cached vector. 0 is a layer that keeps only a window."""
        ratios = self.value("compress_ratios")
        return [as_size(ratio) or 0 for ratio in ratios[: self.layers]] if isinstance(ratios, list) else []

    @property
    def context_length(self) -> int | None:
        return self.size("model_max_length") or min(filter(None, map(self.size, _LENGTHS)), default=None)

    @property
    def scaled_context_length(self) -> int | None:
        """The context length after RoPE scaling, which some configs already include and others do not."""
        rope = self._language.get("rope_parameters") or self._language.get("rope_scaling")
        if not isinstance(rope, dict) or not self.context_length or "gemma3" in str(self.config.get("model_type")):
            return self.context_length
        kind, factor = rope.get("rope_type") or rope.get("type"), _tidied(rope.get("factor"))
        if (
            kind in ("su", "longrope", "llama3")
            or not isinstance(factor, (int, float))
            or not 0 < factor < _IMPOSSIBLE_FACTOR
        ):
            return self.context_length
        original = as_size(rope.get("original_max_position_embeddings")) if kind == "yarn" else None
        return int((original or self.context_length) * factor)

    @cached_property
    def _has_plain_cache(self) -> bool:
        """Whether every layer is known to cache every token, with all its bits."""
        unused = ("sliding",) if self._language.get("use_sliding_window") is False else ()
        signs = [word for word in _THINNER_CACHES if word not in unused]
        attention_types = self._language.get("attn_type_list")
        if isinstance(attention_types, list) and all(kind == 1 for kind in attention_types):
            signs.remove("attn_type")
        thinner = any(value and any(word in key for word in signs) for key, value in self._language.items())
        thinner = thinner or bool(self.quantisation.get("fa_quant_type"))
        return not thinner and self.cached_layers == self.layers and (self.has_mla or not self.has_sparse_attention)

    @cached_property
    def cached_layers(self) -> int | None:
        """The number of layers whose cache grows with the context."""
        kinds = self._language.get("layer_types")
        if isinstance(kinds, list):
            return sum(bool(re.search("full|sparse|^attention", str(kind))) for kind in kinds)
        full = _section(self._language, "linear_attn_config").get("full_attn_layers")
        if isinstance(full, list):
            return len(full)
        return self.layers and self.layers // (self.size("full_attention_interval", "sliding_window_pattern") or 1)

    def cache_values_per_token(self, tp: int, least: bool = False) -> float | None:
        """Returns the values that one device caches for a token: the likely number, or with `least` a lower bound."""
        if least and not self._has_plain_cache:
            return 0
        # Sparse attention has an indexer with keys of its own, which some models share between layers.
        kinds = self.value("indexer_types")
        share = kinds.count("full") / len(kinds) if kinds and isinstance(kinds, list) else 1
        indexer = 0 if least else share * (self.size("index_head_dim") or 0)
        if self.compress_ratios and self.head_width:
            return sum(
                (self.head_width + (indexer if ratio == _RATIO_WITH_INDEXER else 0)) / ratio
                for ratio in self.compress_ratios
                if ratio
            )
        latent = self.size("kv_lora_rank")
        if latent and self.cached_layers:  # With MLA, each device has the whole cache.
            return self.cached_layers * (latent + (self.size("qk_rope_head_dim") or USUAL_ROPE_WIDTH) + indexer)
        if self.cached_layers and self.kv_heads and self.head_width:
            # Each head has a key and a value.
            return self.cached_layers * 2 * self.head_width * math.ceil(self.kv_heads / tp)
        return None


def attention_faults(tp: int, model: Model) -> Faults:
    kv_heads = 1 if model.has_mla else model.kv_heads or 1
    if model.heads and model.heads % tp:
        yield "parallel.heads", f"tp {tp} does not divide the {model.heads} attention heads"
    # With fewer KV heads than devices, each head is copied to the same number of devices.
    elif kv_heads % tp and tp % kv_heads:
        yield "parallel.kv_heads", f"tp {tp} is neither a divisor nor a multiple of the {kv_heads} KV heads"


def attention_suits(tp: int, model: Model) -> bool:
    return not any(attention_faults(tp, model))


def usable_sizes(tp: int, model: Model, suits: Callable[[int, Model], bool] = attention_suits) -> str:
    """Lists the values of tp that would suit the model, as text for a finding."""
    return listed((size for size in divisors(model.heads or tp) if suits(size, model)), "or")


def divisors(number: int) -> list[int]:
    small = [candidate for candidate in range(1, math.isqrt(number) + 1) if number % candidate == 0]
    return sorted({*small, *(number // divisor for divisor in small)})
