"""Tells how a model writes its tool calls and its reasoning, so that an engine can check the choice of its parsers."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from ...module_utils._findings import WARNING
from .._words import listed
from .reading import NameTable
from .rule_table import BrokenRule, JudgedMember

# module_utils/_weights/chat_template.py finds the same forms in a template, except for DeepSeek's.
_FORM_BY_TYPE = {
    "qwen3_5": "function",
    "qwen3_5_moe": "function",
    "glm4_moe": "arg_key",
    "glm4_moe_lite": "arg_key",
    "glm4v_moe": "arg_key",
    "glm_moe_dsa": "arg_key",
    "minimax_m2": "invoke",
    "kimi_k2": "sections",
    "kimi_k25": "sections",
    "seed_oss": "seed",
    "deepseek_v4": "deepseek_v4",
}
# Models of one type can differ, and then the directory's name tells. The first match counts.
_FORM_BY_NAME = {
    r"distill|r1.*qwen": "",
    r"qwen3[-_]coder|qwen3\.[568]": "function",
    r"qwen3[-_](next|vl|omni|[\d.]+b)|qwen2\.5[-_][\d.]+b|qwq": "json",
    r"glm[-_]?(4\.[567]|5)": "arg_key",
    r"kimi[-_]k2": "sections",
    r"minimax[-_]m2": "invoke",
    r"deepseek[-_]v3\.(1|2[-_]exp)": "deepseek_v3.1",
    r"deepseek[-_]v3\.2": "deepseek_v3.2",
    r"deepseek[-_](r1|v3)(?![.\d])": "deepseek_v3",
}
_OPENS_REASONING = r"qwen3.*thinking|qwq|deepseek[-_]r1"
_DESCRIPTIONS = {
    "json": "as JSON in <tool_call>",
    "function": "with <function=...>",
    "arg_key": "with <arg_key>",
    "invoke": "in <minimax:tool_call>",
    "sections": "in Kimi's sections",
    "seed": "in <seed:tool_call>",
    "deepseek_v3": "in the form of DeepSeek-V3",
    "deepseek_v3.1": "in the form of DeepSeek-V3.1",
    "deepseek_v3.2": "in the form of DeepSeek-V3.2",
    "deepseek_v4": "in the form of DeepSeek-V4",
}


def check_tool_parser(
    subject: JudgedMember, by_form: Mapping[str, Sequence[str]], others: Collection[str], names: NameTable
) -> Iterator[BrokenRule]:
    """A parser that does not suit leaves every tool call in the text of the answer.

    `by_form` has the engine's parsers for each form, the best first. `others` are those that read none of the forms.
    Any further parser is not judged.
    """
    given, form = subject.options.get("tool-call-parser"), _tool_call_form(subject)
    is_known = given in others or any(given in parsers for parsers in by_form.values())
    if form in by_form and is_known and given not in by_form[form]:
        best = by_form[form][:2]
        at_hand = [name for name in best if not names.lacks("tool-call-parser", name, subject.service.version)]
        message = f"the model writes tool calls {_DESCRIPTIONS[form]}, which the parser {given} does not read"
        fix = f"use --tool-call-parser {listed(at_hand, 'or')}" if at_hand else f"use a release that has {best[0]}"
        yield BrokenRule("model.parser", message, fix, WARNING)


def _tool_call_form(subject: JudgedMember) -> str:
    """Returns the form of the model's tool calls, or an empty text if it is not known."""
    if "chat-template" in subject.options:
        return ""
    from_template = [mark for mark in subject.model.weights.get("chat_marks", ()) if mark in _DESCRIPTIONS]
    by_type = _FORM_BY_TYPE.get(subject.model_type)
    by_name = (form for pattern, form in _FORM_BY_NAME.items() if subject.is_named(pattern))
    return from_template[0] if from_template else by_type or next(by_name, "")


def opens_reasoning(subject: JudgedMember) -> bool:
    """Whether the template itself opens <think>, so that the model's answer has only the closing tag."""
    if "chat-template" in subject.options:
        return False
    if marks := subject.model.weights.get("chat_marks"):
        return "opens_reasoning" in marks
    return subject.is_named(_OPENS_REASONING)
