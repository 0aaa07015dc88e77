"""Reads a model's dimensions from its config.json, and tells which values of tp divide its attention heads."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from ...module_utils._facts import Weights
from ...module_utils._weights.model_files import CONFIG
from .._words import listed

# One of a model's JSON files, or a section of it. Its keys differ between model families.
ModelJson = Mapping[str, Any]

_LANGUAGE_SECTIONS = ("text_config", "llm_config", "language_config")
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

# The code and the message of each rule that a tp breaks.
Faults = Iterator[tuple[str, str]]


@lru_cache(maxsize=64)
def _parsed(text: str) -> Any:
    """Parses JSON with a cache, since most hosts have the same file."""
    return json.loads(text)


@dataclass(frozen=True)
class Model:
    """A model's files and dimensions. A size that is not known is None, and the checks that need it are skipped."""

    files: Mapping[str, ModelJson] = field(default_factory=dict)
    # Read from a host of the replica, so a file that is missing here is missing there.
    from_host: bool = False
    # What `inspect_weights` found; empty where nobody has looked.
    weights: Weights = field(default_factory=Weights)

    @classmethod
    def from_texts(cls, texts: Mapping[str, str], from_host: bool, weights: Weights) -> Model:
        return cls({name: _parsed(text) for name, text in texts.items()}, from_host, weights)

    @property
    def config(self) -> ModelJson:
        return self.files.get(CONFIG, {})

    @cached_property
    def _language(self) -> ModelJson:
        nested = (self.config[name] for name in _LANGUAGE_SECTIONS if isinstance(self.config.get(name), dict))
        return {**self.config, **next(nested, {})}

    def size(self, *names: str) -> int | None:
        """Returns the first of these config fields that holds a size. Model families name them differently."""
        found = (self._language.get(name) for name in names)
        return next((value for value in found if type(value) is int and 0 < value < 2**31), None)

    @property
    def heads(self) -> int | None:
        return self.size("num_attention_heads", "n_head", "n_heads")

    @property
    def kv_heads(self) -> int | None:
        return self.size("num_key_value_heads", "multi_query_group_num", "num_kv_heads", "n_head_kv") or self.heads

    @property
    def layers(self) -> int | None:
        return self.size("num_hidden_layers", "num_layers", "n_layer")

    @property
    def experts(self) -> int | None:
        return self.size("n_routed_experts", "num_experts", "num_local_experts", "moe_num_experts")

    @property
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
    def head_width(self) -> int | None:
        hidden = self.size("hidden_size")
        return self.size("head_dim", "kv_channels") or (hidden // self.heads if hidden and self.heads else None)

    @property
    def vision_heads(self) -> int | None:
        vision = self.config.get("vision_config")
        return Model({CONFIG: vision}).size("num_heads", "num_attention_heads") if isinstance(vision, dict) else None

    @property
    def dtype(self) -> str:
        return str(self._language.get("dtype") or self._language.get("torch_dtype"))

    @property
    def quantisation(self) -> ModelJson:
        found = self._language.get("quantization_config")
        return found if isinstance(found, dict) else {}

    @property
    def context_length(self) -> int | None:
        return self.size("model_max_length") or min(filter(None, map(self.size, _LENGTHS)), default=None)

    @property
    def scaled_context_length(self) -> int | None:
        """The context length after RoPE scaling, which some configs already include and others do not."""
        rope = self._language.get("rope_parameters") or self._language.get("rope_scaling")
        if not isinstance(rope, dict) or not self.context_length or "gemma3" in str(self.config.get("model_type")):
            return self.context_length
        kind, factor = rope.get("rope_type") or rope.get("type"), rope.get("factor")
        if kind in ("su", "longrope", "llama3") or not isinstance(factor, (int, float)) or not 0 < factor < 2**20:
            return self.context_length
        original = Model({CONFIG: rope}).size("original_max_position_embeddings") if kind == "yarn" else None
        return int((original or self.context_length) * factor)

    @property
    def has_plain_cache(self) -> bool:
        """Whether every layer is known to cache every token, so that `cache_values_per_token` is exact."""
        unused = ("sliding",) if self._language.get("use_sliding_window") is False else ()
        signs = [word for word in _THINNER_CACHES if word not in unused]
        attention_types = self._language.get("attn_type_list")
        if isinstance(attention_types, list) and all(kind == 1 for kind in attention_types):
            signs.remove("attn_type")
        thinner = any(value and any(word in key for word in signs) for key, value in self._language.items())
        return not thinner and self._cached_layers == self.layers and (self.has_mla or not self.has_sparse_attention)

    @property
    def _cached_layers(self) -> int | None:
        kinds = self._language.get("layer_types")
        if isinstance(kinds, list):
            return kinds.count("full_attention")
        return self.layers and self.layers // (self.size("full_attention_interval") or 1)

    def cache_values_per_token(self, tp: int) -> int | None:
        """Returns the values that one device caches for a token. With MLA, each device has the whole latent."""
        latent = self.size("kv_lora_rank")
        if latent and self._cached_layers:
            return self._cached_layers * (latent + (self.size("qk_rope_head_dim") or 64))
        if self._cached_layers and self.kv_heads and self.head_width:
            return self._cached_layers * 2 * self.head_width * -(-self.kv_heads // tp)
        return None


def attention_faults(tp: int, model: Model) -> Faults:
    kv_heads = 1 if model.has_mla else model.kv_heads or 1
    if model.heads and model.heads % tp:
        yield "parallel.heads", f"tp {tp} does not divide the {model.heads} attention heads"
    # With fewer KV heads than devices, each is copied to the same number of them.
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
