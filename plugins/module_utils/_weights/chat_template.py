"""Reads from a model's chat template how the model marks its reasoning and its tool calls."""

from __future__ import annotations

import re
from pathlib import Path

from .model_files import read_object

_LARGEST_TEMPLATE = 1 << 20
# By our name for a form of tool calls, the words with which a template writes it. The first form that is found counts.
_TOOL_CALL_MARKS = {
    "invoke": "<minimax:tool_call>",
    "sections": "<|tool_calls_section_begin|>",
    "seed": "<seed:tool_call>",
    "arg_key": "<arg_key>",
    "function": "<function=",
    "json": "<tool_call>",
}
# Jinja's strings hold a line break as \n.
_OPEN_REASONING = re.compile(r"<think>(?:\\n|\s){0,4}['\"]")


def marks_in(directory: Path) -> list[str]:
    """Returns `opens_reasoning` if the prompt always ends in an open <think>, and the name of the tool calls' form."""
    template = _template(directory)
    prompt_end = template.rpartition("add_generation_prompt")[2]
    opens_reasoning = _OPEN_REASONING.search(prompt_end) and "</think>" not in prompt_end
    forms = [name for name, mark in _TOOL_CALL_MARKS.items() if mark in template]
    return forms[:1] + (["opens_reasoning"] if opens_reasoning else [])


def _template(directory: Path) -> str:
    """Transformers looks in these three files, in this order. A model without a template gives an empty text."""
    for name in ("chat_template.jinja", "chat_template.json", "tokenizer_config.json"):
        path = directory / name
        try:
            if path.suffix == ".json":
                template = read_object(path)[1].get("chat_template")
            elif path.is_file() and path.stat().st_size <= _LARGEST_TEMPLATE:
                template = path.read_text(encoding="utf-8")
            else:
                continue
        except (OSError, ValueError):
            continue
        if isinstance(template, str):
            return template
    return ""
