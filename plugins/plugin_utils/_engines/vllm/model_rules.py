"""How vLLM sees a model, and the checks of its dimensions, its context length and its export format."""

from __future__ import annotations

import re
from dataclasses import replace

from ....module_utils._findings import Findings
from ....module_utils._weights.description import DESCRIPTION
from ....module_utils._weights.model_files import CONFIG
from ..._inventory.service import Service
from ..._planner import quantisation
from ..._planner.layout import Layout
from ..._planner.model import Faults, Model, attention_faults, usable_sizes
from . import quantisation_rules
from .options import as_mapping, is_on, tokens

_VOCABULARY_PADDING = 64
_USUAL_BLOCK_SIZE = 128


def with_overrides(model: Model, service: Service) -> Model:
    """Returns the model as vLLM sees it after --hf-overrides."""
    overrides = {**as_mapping(service.options, "hf-overrides")}
    if as_mapping(service.options, "rope-scaling"):
        overrides["rope_scaling"] = as_mapping(service.options, "rope-scaling")
    if not overrides or not model.config:
        return model
    if "rope_scaling" in overrides:  # The older name, which wins over a config's rope_parameters.
        overrides["rope_parameters"] = overrides["rope_scaling"]
    config = {**model.config, **overrides}
    if isinstance(model.config.get("text_config"), dict):
        nested = overrides.get("text_config")
        config["text_config"] = {**model.config["text_config"], **(nested if isinstance(nested, dict) else overrides)}
    return replace(model, files={CONFIG: config})


def check(layout: Layout, model: Model, service: Service, findings: Findings) -> None:
    tp = layout.sizes["tp"]
    for code, message in list(_tp_faults(tp, model, service))[:1]:
        usable = usable_sizes(tp, model, lambda size, _: suits(size, model, service))
        also = ", or --mm-encoder-tp-mode data" if code == "parallel.vision_heads" else ""
        findings.error(code, message, f"use {usable}{also}")
    _check_context(model, service, findings)
    _check_export(layout, model, service, findings)
    quantisation_rules.check(layout.leader.hardware, model, service, findings)


def suits(tp: int, model: Model, service: Service) -> bool:
    return not any(_tp_faults(tp, model, service))


def _tp_faults(tp: int, model: Model, service: Service) -> Faults:
    yield from attention_faults(tp, model)
    padded = -(-(model.size("vocab_size") or 0) // _VOCABULARY_PADDING) * _VOCABULARY_PADDING
    if padded % tp:
        yield "parallel.vocabulary", f"tp {tp} does not divide the vocabulary of {padded}"
    inner = model.size("intermediate_size")
    if inner and model.is_dense and inner % tp:
        yield "parallel.intermediate", f"tp {tp} does not divide the intermediate size of {inner}"
    whole_encoder = service.options.get("mm-encoder-tp-mode") == "data" or service.options.get("language-model-only")
    falls_back = "intern" in str(model.config.get("model_type"))  # InternViT runs whole where it does not divide.
    if model.vision_heads and model.vision_heads % tp and not whole_encoder and not falls_back:
        yield "parallel.vision_heads", f"tp {tp} does not divide the {model.vision_heads} heads of the vision encoder"


def _check_context(model: Model, service: Service, findings: Findings) -> None:
    asked, limit = tokens(service.options.get("max-model-len")), model.scaled_context_length
    allowed = is_on(service.env.get("VLLM_ALLOW_LONG_MAX_MODEL_LEN", "0")) or "ALLOW_LONG" in service.setup
    if asked and limit and asked > max(limit, model.size("model_max_length") or 0) and not allowed:
        fix = f"use at most {limit}, or extend it with RoPE scaling in --hf-overrides"
        findings.error("model.context", f"--max-model-len {asked} is beyond the model's {limit}", fix)
    batch, requests = tokens(service.options.get("max-num-batched-tokens")), tokens(service.options.get("max-num-seqs"))
    if batch and requests and batch < requests:
        message = f"--max-num-batched-tokens {batch} is below --max-num-seqs {requests}"
        findings.error("vllm.batch", message, f"raise it to {requests}")
    # Older versions chunk the prefill whatever they are told.
    unchunked = service.options.get("enable-chunked-prefill") is False and service.version >= (0, 12, 0)
    context = asked or (None if "max-model-len" in service.options else limit)
    if unchunked and batch and context and batch < context:
        message = f"without chunked prefill, --max-num-batched-tokens {batch} must hold the context of {context}"
        findings.error("vllm.batch", message, f"raise it to {context}, or allow chunked prefill")


def _check_export(layout: Layout, model: Model, service: Service, findings: Findings) -> None:
    asked, stated = service.options.get("quantization"), quantisation.method(model)
    descriptions = model.description_files
    is_renamed = model.config.get("model_type") == "deepseekv2"
    if is_renamed or (descriptions and DESCRIPTION not in descriptions):
        sign = "model_type is deepseekv2" if is_renamed else f"they hold {descriptions[0]}"
        fix = f"use an export for vllm-ascend, which has {DESCRIPTION} and the original model_type"
        findings.error("model.export", f"the weights were exported for MindIE: {sign}", fix)
    elif asked == "modelslim":
        findings.error("model.export", "modelslim is SGLang's name for this quantisation", "use ascend")
    elif asked == "ascend" and model.weights and model.from_host and not descriptions and not model.quantisation:
        findings.error(
            "model.export", f"--quantization is ascend, but the weights have no {DESCRIPTION}", "remove the flag"
        )
    elif _contradicts(asked, stated, model, service):
        message = f"--quantization is {asked}, but the weights are quantised with {stated}"
        fix = "remove quantization_config from config.json" if descriptions else "remove the flag, or change the export"
        findings.error("model.export", message, fix)
    cut = model.weights.get("presharded")
    if cut and cut["layout"] != "rank files":
        findings.error("model.export", "the weights were cut into parts for MindIE", "use an export for vllm-ascend")
    elif cut and cut["parts"] != layout.sizes["tp"]:
        message = f"the weights were sharded beforehand for tp {cut['parts']}, not {layout.sizes['tp']}"
        findings.error("model.presharded", message, f"use tp {cut['parts']}")
    if cut and cut["layout"] == "rank files" and "sharded" not in str(service.options.get("load-format")):
        findings.error("model.presharded", "the weights were sharded beforehand", "set --load-format sharded_state")


def _contradicts(asked: str | None, stated: str, model: Model, service: Service) -> bool:
    """Whether vLLM refuses the flag for the config's quant_method. It takes some other names for the same method."""
    if asked == "ascend" and stated in ("gptq", "awq"):
        return True
    methods = {"ascend", "compressed-tensors", "fp8"}
    # An operator's model_config may be the original's, and the weights a conversion.
    is_sure = model.from_host or (stated != "fp8" and not quantisation.named_in(service.model).isupper())
    return asked != stated and {asked, stated} <= methods and is_sure and service.version >= (0, 12, 0)


def has_state_layers(model: Model) -> bool:
    """Whether the model has Mamba or linear attention layers, as Qwen3-Next and Qwen3.5 do."""
    return bool(
        model.size("linear_conv_kernel_dim", "mamba_d_state") or re.search(r"(?i)qwen3_?(next|5)", _names(model))
    )


def is_hybrid(model: Model) -> bool:
    """Like `has_state_layers`, and also true for Kimi's and other linear attention, whose blocks keep their size."""
    has_linear_layers = "linear" in str(model.value("layer_types") or "")
    return has_state_layers(model) or has_linear_layers or bool(model.value("linear_attn_config"))


def block_size(model: Model, service: Service) -> int | None:
    """Returns the block size in tokens, or None if the model decides it and --block-size is not given."""
    options = service.options
    given: int | None = options.get("block-size")
    # Some models keep the given size, and an unknown model may be among them.
    if has_state_layers(model) or re.search(r"(?i)deepseek_?v4", _names(model)) or (given and not model.config):
        return given
    chunks = options.get("enable-chunked-prefill", service.version >= (0, 12, 0))
    return _USUAL_BLOCK_SIZE if chunks or options.get("enable-prefix-caching", True) else given or _USUAL_BLOCK_SIZE


def _names(model: Model) -> str:
    return str([model.config.get("model_type"), model.config.get("architectures")])
