"""Options against the weights: the drafter that they hold, their quantisation, and the parsers that suit them."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._findings import ERROR, WARNING
from ....module_utils._weights.description import DESCRIPTION
from ..._inventory.command_line import Options
from ..._planner import quantisation
from .. import chat_formats
from ..rule_table import BrokenRule, Check, Rule
from .options import NAMES
from .settings import VllmSettings

# Later releases find a ModelSlim export by themselves. 0.15 did too, and 0.16 took that back.
_WITHOUT_DETECTION = "up to 0.16"
# vLLM maps no MTP model to these types.
_WITHOUT_MTP = r"qwen2(_5)?(_vl|_moe)?|qwen3(_vl)?(_moe)?|llama4?|mistral|mixtral|gpt_oss|gemma[23]?(_text)?"
# By the form of a model's tool calls, the parsers that read it. The best comes first.
_TOOL_PARSERS = {
    "json": ("hermes",),
    "function": ("qwen3_coder", "qwen3_xml", "step3p5", "mimo", "qwen4", "step5"),
    "arg_key": ("glm47", "glm45"),
    "invoke": ("minimax_m2",),
    "sections": ("kimi_k2",),
    "seed": ("seed_oss",),
    "deepseek_v3": ("deepseek_v3",),
    "deepseek_v3.1": ("deepseek_v31",),
    "deepseek_v3.2": ("deepseek_v32",),
    "deepseek_v4": ("deepseek_v4",),
}
# These read yet other forms, which no model of the forms above writes.
_OTHER_TOOL_PARSERS = ("llama3_json", "llama4_json", "mistral", "pythonic", "openai")
_THINKS_IN_TAGS = ("deepseek_r1", "qwen3", "glm45")


def quantisation_options(s: VllmSettings) -> Options:
    """Adds --quantization ascend where nothing else can load the weights."""
    return {"quantization": "ascend"} if s.service.defaults >= 3 and _needs_flag(s) and _is_export(s) else {}


def _needs_flag(s: VllmSettings) -> bool:
    is_decided = "quantization" in s.options or "config" in s.options or quantisation.method(s.model)
    return s.within(_WITHOUT_DETECTION) and not is_decided


def _is_export(s: VllmSettings) -> bool:
    """Whether ModelSlim made the weights. The command depends on this, so it uses only what every run observes."""
    if s.layout.leader.seen:
        on_host = s.layout.leader.facts["models"].get(s.service.model)
        return bool(on_host and DESCRIPTION in on_host.get("weights", {}).get("files", ()))
    return DESCRIPTION in s.model.description_files


def _seems_quantised(s: VllmSettings) -> bool:
    """Whether the config or the name speaks of ModelSlim, while nobody has looked at the files."""
    says_so = s.model.value("quantize") or quantisation.named_in(s.service.model).isupper()
    return bool(says_so) and not s.is_named("w16a16") and not s.model.weights and not s.layout.leader.seen


def _seems_unquantised(s: VllmSettings) -> bool:
    """Whether the directory has the name of an original release, and the config says nothing else."""
    has_plain_name = s.is_named(r"bf16|fp16|\db(-a[\d.]+b)?(-(instruct|thinking|chat|base|it))?(-\d{4})?$")
    has_sign = s.model.value("quantize") or s.model.quantisation or s.is_named(r"w\d+a\d|quant|int[48]|fp[48]")
    return has_plain_name and not has_sign and not s.model.weights and not s.layout.leader.seen


def _drafts_from_own_weights(s: VllmSettings, method: str) -> bool:
    return s.method == method and not s.has_draft_model


def _has_no_mtp_model(s: VllmSettings) -> bool:
    """With another kind of attention, the model only borrows the name of its type."""
    return s.is_type(_WITHOUT_MTP) and not s.model.has_mla and not s.model.has_sparse_attention


def _dspark_block(s: VllmSettings) -> int | None:
    return s.model.size("dspark_block_size")


def _never_reasons(s: VllmSettings) -> bool:
    return s.is_named(r"qwen(2|2\.5|3)[-_].*(instruct|coder)") and not s.is_named("thinking|distill|r1")


def _tool_parser(s: VllmSettings) -> Iterator[BrokenRule]:
    """Source: vllm/tool_parsers."""
    if "tool-parser-plugin" not in s.options:
        yield from chat_formats.check_tool_parser(s, _TOOL_PARSERS, _OTHER_TOOL_PARSERS, NAMES)


def _dspark_without_drafter(s: VllmSettings) -> Iterator[BrokenRule]:
    """Source: vllm/config/speculative.py, and vllm-ascend's DSpark models."""
    if _drafts_from_own_weights(s, "dspark") and s.model.heads and not s.model.value("dspark_block_size"):
        message = "the method dspark has no drafter: none is named, and config.json has no dspark_block_size"
        fix = "name a DSpark drafter as model in --speculative-config, or use the method that these weights have"
        # A config on the controller may have been cut short.
        level = ERROR if s.model.from_host and s.is_type("deepseek_v4") else WARNING
        yield BrokenRule("model.draft", message, fix, level)


RULES: tuple[Check[VllmSettings], ...] = (
    # The drafter
    Rule(
        releases="all",
        when=lambda s: _drafts_from_own_weights(s, "mtp") and _has_no_mtp_model(s),
        message=lambda s: f"speculative decoding by MTP needs a model with an MTP layer, and {s.model_type} has none",
        fix="remove --speculative-config, or use eagle3 with a draft model",
        source="vllm/config/speculative.py",
        code="model.draft",
    ),
    Rule(
        releases="all",
        when=lambda s: _drafts_from_own_weights(s, "mtp") and _dspark_block(s),
        message="the weights hold a DSpark drafter, which the method mtp cannot load",
        fix=lambda s: f"from 0.25, use the method dspark with num_speculative_tokens {_dspark_block(s)}",
        source="tutorials/models/DeepSeek-V4-Pro.md, and vllm-ascend's report 13329",
        code="model.draft",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: _drafts_from_own_weights(s, "mtp") and not _has_no_mtp_model(s) and s.model.lacks_draft_layer,
        message="the weights hold no layer for multi-token prediction; fine-tuning and quantisation often drop it",
        fix="use an export with it, or remove --speculative-config",
        source="vLLM's pull request 35548, and vllm-ascend's report 15201",
        code="model.draft",
        level=WARNING,
    ),
    _dspark_without_drafter,
    # Quantised or not
    Rule(
        releases=_WITHOUT_DETECTION,
        when=lambda s: _needs_flag(s) and _seems_quantised(s),
        message=("the weights seem to be a ModelSlim export, which this release loads only with --quantization ascend"),
        fix=f"set --quantization ascend; deploy.yml adds it if the host's copy has {DESCRIPTION}",
        source="the release notes of 0.16.0rc1",
        code="model.quantization",
        level=WARNING,
    ),
    Rule(
        releases=_WITHOUT_DETECTION,
        when=lambda s: _needs_flag(s) and s.model.description_files and not _is_export(s),
        message="the weights are quantised for Ascend",
        fix="set --quantization ascend",
        source="the release notes of 0.16.0rc1",
        code="model.quantization",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: s.options.get("quantization") not in (None, "ascend", "modelslim") and s.model.description_files,
        message="the weights are quantised for Ascend",
        fix="set --quantization ascend",
        source="vllm_ascend/quantization/utils.py",
        code="model.quantization",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: s.options.get("quantization") == "ascend" and _seems_unquantised(s),
        message="--quantization is ascend, but by their name the weights are not quantised",
        fix=f"remove the flag, unless the directory has {DESCRIPTION}",
        source="vllm_ascend/quantization/modelslim_config.py",
        code="model.quantization",
        level=WARNING,
    ),
    # Parsers
    _tool_parser,
    Rule(
        releases="up to 0.23",
        when=lambda s: (
            s.options.get("tool-call-parser") == "glm45"
            and (s.is_type("glm4_moe_lite|glm_moe_dsa") or s.is_named(r"glm[-_]?(4\.7|5)"))
        ),
        message="from GLM-4.7 on, a tool's name has no line break after it, which the parser glm45 looks for",
        fix="use --tool-call-parser glm47, from 0.14",
        source="vllm/tool_parsers/glm4_moe_tool_parser.py",
        code="model.parser",
        level=WARNING,
    ),
    Rule(
        releases="up to 0.16",
        when=lambda s: s.options.get("reasoning-parser") == "qwen3" and chat_formats.opens_reasoning(s),
        message=(
            "the model's template opens <think> itself, and in this release the parser qwen3 then finds no reasoning"
        ),
        fix="use --reasoning-parser deepseek_r1, or 0.17 or later",
        source="vllm/reasoning/qwen3_reasoning_parser.py",
        code="model.parser",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: s.options.get("reasoning-parser") == "deepseek_r1" and _never_reasons(s),
        message=(
            "the model does not reason, and the parser deepseek_r1 takes an answer without </think> for reasoning"
        ),
        fix="remove --reasoning-parser",
        source="vllm/reasoning/deepseek_r1_reasoning_parser.py",
        code="model.parser",
        level=WARNING,
    ),
    Rule(
        releases="from 0.17",
        when=lambda s: (
            s.options.get("reasoning-parser") == "qwen3"
            and _never_reasons(s)
            and "default-chat-template-kwargs" not in s.options
        ),
        message="the model does not reason, and the parser qwen3 takes an answer without </think> for reasoning",
        fix="remove --reasoning-parser",
        source="vllm/reasoning/qwen3_reasoning_parser.py",
        code="model.parser",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: s.is_type("gpt_oss") and s.options.get("reasoning-parser") in _THINKS_IN_TAGS,
        message=lambda s: (
            f"gpt-oss writes its reasoning in a channel, which the parser {s.options['reasoning-parser']} does not read"
        ),
        fix="remove --reasoning-parser: vLLM picks openai_gptoss itself",
        source="vllm/model_executor/models/config.py",
        code="model.parser",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: (
            s.options.get("reasoning-parser") == "deepseek_r1"
            and s.is_named(r"deepseek[-_]v3\.[12]")
            and "default-chat-template-kwargs" not in s.options
        ),
        message=("the model reasons only on request, and the parser deepseek_r1 takes any other answer for reasoning"),
        fix="use --reasoning-parser deepseek_v3, from 0.12",
        source="vllm/reasoning/deepseek_v3_reasoning_parser.py",
        code="model.parser",
        level=WARNING,
    ),
    # Files that the weights do not hold
    Rule(
        releases="all",
        when=lambda s: (
            (s.is_type("gpt_oss") or (not s.model.config and s.is_named("gpt.oss")))
            and not any(map(s.may_have_variable, ("TIKTOKEN_ENCODINGS_BASE", "TIKTOKEN_RS_CACHE_DIR")))
        ),
        message="for gpt-oss, vLLM downloads a vocabulary at start, and fails on a host without internet",
        fix=(
            "put o200k_base.tiktoken and cl100k_base.tiktoken into the model's directory, "
            "and set env.TIKTOKEN_ENCODINGS_BASE to it"
        ),
        source="tutorials/models/gpt-oss-120b.md",
        code="model.download",
        level=WARNING,
    ),
)
