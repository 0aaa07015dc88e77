"""Checks an SGLang replica: its hardware, its model against the sizes, and options that clash."""

from __future__ import annotations

import re

from ....module_utils._findings import WARNING, Findings
from ..._inventory.command_line import as_switch, shell_variable
from ..._inventory.service import Service
from ..._planner import quantisation
from ..._planner.layout import Layout
from ..._planner.model import Model, attention_faults, attention_suits, divisors, usable_sizes
from ..._words import listed
from .. import chat_formats, reading, rule_table
from ..rule_table import Check, JudgedMember, Rule
from . import sizes
from .options import NAMES

_PAGE_SIZE = 128
_LONGER_CONTEXT = "SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN"
# By the form of a model's tool calls, the parsers that read it. Source: sglang/srt/function_call.
_TOOL_PARSERS = {
    "json": ("qwen", "qwen25", "hermes", "trinity"),
    "function": ("qwen3_coder", "step3p5", "mimo"),
    "arg_key": ("glm47", "glm45", "glm"),
    "invoke": ("minimax-m2",),
    "sections": ("kimi_k2",),
    "deepseek_v3": ("deepseekv3",),
    "deepseek_v3.1": ("deepseekv31",),
    "deepseek_v3.2": ("deepseekv32",),
    "deepseek_v4": ("deepseekv4",),
}
_OTHER_TOOL_PARSERS = ("llama3", "mistral", "pythonic", "gpt-oss")


def check(layout: Layout, service: Service, findings: Findings) -> None:
    _check_choices(service, findings)
    sizes.check(layout, service, findings)
    rule_table.report(rule_table.faults_of(JudgedMember(layout, service), _RULES), findings)
    _check_options(service, findings)
    _check_fp8(layout, service, findings)
    # With overrides, config.json is not what SGLang sees.
    if "json-model-override-args" not in service.options:
        _check_shape(layout, service, findings)
        _check_experts(layout, service, findings)
        _check_context(layout.model, service, findings)


def _check_choices(service: Service, findings: Findings) -> None:
    for flag, given in service.options.items():
        for value in given if isinstance(given, list) else [given]:
            is_name = isinstance(value, str) and not shell_variable(value)
            has_own_rule = (flag, value) == ("quantization", "ascend")
            if is_name and not has_own_rule and NAMES.lacks(flag, value, service.version):
                NAMES.report_value(flag, value, service, findings)


def page_size(service: Service) -> int:
    return int(service.options.get("page-size", _PAGE_SIZE))


def _check_shape(layout: Layout, service: Service, findings: Findings) -> None:
    model, whole = layout.model, sizes.tp_size(layout, service)
    for code, message in attention_faults(layout.sizes["tp"], model):
        findings.error(code, message, f"use {usable_sizes(layout.sizes['tp'], model)}")
    inner = model.size("intermediate_size") if model.is_dense else None
    if inner and inner % whole and attention_suits(layout.sizes["tp"], model):
        message = f"the intermediate size of {inner} cannot be cut over {whole} devices"
        findings.error("parallel.intermediate", message, "use a number of devices that divides it")


def _check_experts(layout: Layout, service: Service, findings: Findings) -> None:
    model, options = layout.model, service.options
    if layout.sizes["ep"] and model.is_dense:
        findings.warning("parallel.ep", "the model is dense, so it has no experts to spread", "remove ep")
    # These backends divide the experts over every device, whatever --ep-size says.
    is_all_to_all = options.get("moe-a2a-backend") in ("deepep", "ascend_fuseep")
    ep = sizes.tp_size(layout, service) if is_all_to_all else sizes.ep_size(layout, service)
    experts = (model.experts or 0) + options.get("ep-num-redundant-experts", 0)
    if model.experts and experts % ep:
        fix = f"use {listed(divisors(experts), 'or')} devices, or --ep-num-redundant-experts {-model.experts % ep}"
        findings.error("parallel.experts", f"{experts} experts do not divide over {ep} devices", fix)


def _check_context(model: Model, service: Service, findings: Findings) -> None:
    asked, limit = str(service.options.get("context-length")), model.scaled_context_length
    is_allowed = as_switch(service.env.get(_LONGER_CONTEXT)) or _LONGER_CONTEXT in service.setup
    if re.fullmatch(r"[0-9]{1,12}", asked) and limit and int(asked) > limit and not is_allowed:
        fix = f"use at most {limit}, or scale RoPE in --json-model-override-args"
        findings.error("model.context", f"--context-length {asked} is beyond the model's {limit}", fix)


def _check_fp8(layout: Layout, service: Service, findings: Findings) -> None:
    flags = {f"--{flag}": str(service.options.get(flag)) for flag in ("quantization", "kv-cache-dtype")}
    schemes = [scheme.name for scheme in quantisation.schemes(layout.model) if scheme.is_float]
    used = {"the weights' quantisation": schemes[0] if schemes else quantisation.method(layout.model), **flags}
    for what, kind in used.items():
        if quantisation.needs_fp8_chip(kind) and layout.leader.hardware in quantisation.WITHOUT_FP8:
            message = f"{what} is {kind}, which {layout.leader.hardware} cannot compute in"
            findings.warning("model.fp8", message, "use a W8A8 or BF16 export, with a 16-bit cache")


def _check_options(service: Service, findings: Findings) -> None:
    options = service.options
    if service.task in ("generate", "transcription") and options.get("is-embedding"):
        findings.refuse("args.conflict", f"task is {service.task}, but args has --is-embedding", "keep one of them")
    if service.task == "transcription" and service.version <= (0, 5, 6):
        findings.refuse("task.unavailable", "this SGLang has no task transcription", "use 0.5.10 or later, or vllm")
    if "config" in options:
        reading.warn_of_config_file(findings)
    for name in (name for name, value in options.items() if shell_variable(value)):
        if name not in ("node-rank", "dist-init-addr"):
            reading.warn_of_unfilled(name, options[name], findings)


def _ranks(s: JudgedMember) -> int:
    """Returns how many dp ranks share the limits that the options give."""
    return s.dp if sizes.has_attention_dp(s.layout, s.service) else 1


def _has_odd_chunk(s: JudgedMember) -> bool:
    chunk = s.options.get("chunked-prefill-size", 0)
    return bool(chunk > 0 and s.layout.role != "decode" and chunk // _ranks(s) % page_size(s.service))


def _odd_chunk(s: JudgedMember) -> str:
    shared = f", shared by {_ranks(s)} dp ranks," if _ranks(s) > 1 else ""
    chunk, page = s.options["chunked-prefill-size"], page_size(s.service)
    return f"--chunked-prefill-size {chunk}{shared} is not a multiple of the page size {page}"


def _drafts_from_own_weights(s: JudgedMember) -> bool:
    return s.options.get("speculative-algorithm") == "NEXTN" and "speculative-draft-model-path" not in s.options


_RULES: tuple[Check[JudgedMember], ...] = (
    Rule(
        releases="all",
        when=lambda s: s.hardware == "310p",
        message="SGLang does not run on 310P",
        fix="use A2 or A3, or the engine vllm or mindie",
        source="SGLang's guide to Ascend",
        code="sglang.hardware",
    ),
    Rule(
        releases="all",
        when=lambda s: s.service.executor not in (None, "mp"),
        message=lambda s: f"SGLang has no executor {s.service.executor} here",
        fix="remove executor",
        source="sglang/srt/server_args.py",
        code="executor.unavailable",
    ),
    Rule(
        releases="all",
        when=lambda s: ":" in s.service.served_name,
        message=lambda s: (
            f"served_name is {s.service.served_name}, and SGLang reads a colon as the start of an adapter's name"
        ),
        fix="use a name without one",
        source="sglang/srt/server_args.py",
        code="sglang.option",
    ),
    Rule(
        releases="all",
        when=_has_odd_chunk,
        message=_odd_chunk,
        fix=lambda s: f"use a multiple of {page_size(s.service) * _ranks(s)}, or -1",
        source="sglang/srt/server_args.py",
        code="sglang.option",
    ),
    Rule(
        releases="all",
        when=lambda s: s.options.get("max-running-requests", _ranks(s)) < _ranks(s),
        message=lambda s: (
            f"--max-running-requests {s.options['max-running-requests']} leaves none for each of {_ranks(s)} dp ranks"
        ),
        fix=lambda s: f"use {_ranks(s)} or more",
        source="sglang/srt/model_executor",
        code="sglang.option",
    ),
    Rule(
        releases="all",
        when=lambda s: s.options.get("quantization") == "ascend",
        message="ascend is vllm-ascend's name for this quantisation",
        fix="use modelslim",
        source="sglang/srt/server_args.py",
        code="model.export",
    ),
    Rule(
        releases="all",
        when=lambda s: s.is_type("deepseekv2") or s.model.weights.get("presharded"),
        message="the weights were exported or cut for another engine",
        fix="use weights that are whole, with the original model_type",
        source="sglang/srt/model_loader",
        code="model.export",
    ),
    Rule(
        releases="all",
        when=lambda s: _drafts_from_own_weights(s) and (s.model.lacks_draft_layer or s.is_type("qwen[23]|llama")),
        message="NEXTN needs a layer for multi-token prediction, and the weights hold none",
        fix="use an export with it, or EAGLE3 with --speculative-draft-model-path",
        source="sglang/srt/configs/model_config.py",
        code="model.draft",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: (
            s.hardware == "a3"
            and s.pp == 1
            and len(s.super_pods) > 1
            and s.options.get("moe-a2a-backend") in ("deepep", "ascend_fuseep")
        ),
        message=lambda s: (
            f"the experts lie in the super pods {listed(s.super_pods)}, "
            "and DeepEP on A3 is made for the links inside one"
        ),
        fix="give each replica the hosts of one super pod",
        source="the README of sgl-kernel-npu",
        code="parallel.super_pod",
        level=WARNING,
    ),
    lambda s: chat_formats.check_tool_parser(s, _TOOL_PARSERS, _OTHER_TOOL_PARSERS, NAMES),
)
