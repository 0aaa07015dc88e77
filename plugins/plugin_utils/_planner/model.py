"""What a model's config.json says of its shape."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...module_utils._model_files import CONFIG

_LANGUAGE_SECTIONS = ("text_config", "llm_config", "language_config")


@dataclass(frozen=True)
class Model:
    """A size is None where it is not known; no rule is applied to it then."""

    files: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # Read from a host of the replica, so a file that is missing here is missing there.
    from_host: bool = False

    @classmethod
    def from_texts(cls, texts: Mapping[str, str], from_host: bool) -> Model:
        return cls({name: json.loads(text) for name, text in texts.items()}, from_host)

    @property
    def config(self) -> Mapping[str, Any]:
        return self.files.get(CONFIG, {})

    @cached_property
    def _language(self) -> Mapping[str, Any]:
        nested = (self.config[name] for name in _LANGUAGE_SECTIONS if isinstance(self.config.get(name), dict))
        return {**self.config, **next(nested, {})}

    def size(self, *names: str) -> int | None:
        """The first of these fields that holds a size; families differ in what they call things."""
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
        """Known to have no experts. A field that merely speaks of them leaves it in doubt."""
        return bool(self.heads) and not any(value for key, value in self._language.items() if "expert" in key)

    @property
    def has_mla(self) -> bool:
        return self.size("kv_lora_rank") is not None

    @property
    def has_sparse_attention(self) -> bool:
        return self.size("index_topk") is not None

    @property
    def context_length(self) -> int | None:
        return self.size("max_position_embeddings", "max_sequence_length", "seq_length", "n_positions")
