"""Works out the block size of the KV cache, which vllm-ascend often chooses by itself."""

from __future__ import annotations

import re
from dataclasses import replace

from ....module_utils._findings import Findings
from ..._inventory.service import Service
from ..._planner.layout import Layout
from ..._planner.model import Model
from . import connectors
from .model_rules import with_overrides
from .settings import tokens

_USUAL_SIZE = 128
_INTERLEAVE = "cp-kv-cache-interleave-size"


def has_state_layers(model: Model) -> bool:
    """Whether the model has Mamba or linear attention layers, as Qwen3-Next and Qwen3.5 do."""
    return bool(
        model.size("linear_conv_kernel_dim", "mamba_d_state") or re.search(r"(?i)qwen3_?(next|5)", _names(model))
    )


def size(model: Model, service: Service) -> int | None:
    """Returns the block size in tokens, or None if the model decides it and --block-size is not given."""
    options = service.options
    given: int | None = options.get("block-size")
    if has_state_layers(model) or re.search(r"(?i)deepseek_?v4", _names(model)):
        return given
    chunks = options.get("enable-chunked-prefill", service.version >= (0, 12, 0))
    return _USUAL_SIZE if chunks or options.get("enable-prefix-caching", True) else given or _USUAL_SIZE


def _names(model: Model) -> str:
    return str([model.config.get("model_type"), model.config.get("architectures")])


def with_interleave(layout: Layout, service: Service, findings: Findings) -> Service:
    """Sets the interleave size of cp and dcp to the block size, since KV transfer moves whole blocks."""
    options = service.options
    if layout.sizes["cp"] * layout.sizes["dcp"] == 1 or not connectors.role(service) or service.version < (0, 13, 0):
        return service
    model = with_overrides(layout.model, service)
    # The blocks of a model with state layers grow to hold a state, whatever is asked for.
    block = None if has_state_layers(model) else size(model, service)
    older = f"d{_INTERLEAVE}"
    flag = older if (tokens(options.get(older)) or 1) > 1 else _INTERLEAVE
    message = f"with KV transfer and cp or dcp, --{flag} must equal the block size"
    if flag in options:
        if block and tokens(options[flag]) != block:
            findings.error(
                "vllm.feature", f"{message} of {block}, and is {options[flag]}", f"use {block}, or remove it"
            )
    elif block and "config" not in options:
        return replace(service, options={**options, flag: block})
    else:
        findings.warning("split.advice", f"{message}, which the plan cannot tell here", "set it in args")
    return service
