"""Writes the imported services as a variables file. No text in it is ever taken for Jinja."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]

from .._printing import printable
from .secrets import Reference
from .services import ImportedService

FORMAT = 1
VARIABLE = "ascend_services_imported"
_LONGEST_INLINE_LIST = 80
_NEVER_FOLD = 1 << 30
# With a service's indentation, a comment fills 120 columns.
_COMMENT_WIDTH = 118
_HEADER = f"""\
---
# npufleet.ascend imported services, format {FORMAT}
# Written by import_services.yml from what ran on the hosts. It is yours to edit. Put it in group_vars/ascend/, or
# pass it with -e @FILE. deploy.yml then stops the containers in `replaces`, replica by replica, and starts its own.
"""


class _Dumper(yaml.SafeDumper):  # type: ignore[misc, unused-ignore]
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, Reference):
            return self.represent_scalar("tag:yaml.org,2002:str", f"{{{{ {data} }}}}", '"')
        if isinstance(data, str) and re.search(r"\{[{%#]", data):
            return self.represent_scalar("!unsafe", data, '"')
        if isinstance(data, list):
            is_short = len(str(data)) < _LONGEST_INLINE_LIST
            return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=is_short)
        node: yaml.Node = super().represent_data(data)
        return node


def services_text(services: Sequence[ImportedService], remarks: Sequence[str]) -> str:
    """`remarks` are about what is in no service."""
    blocks = (
        textwrap.indent(_comments(service.notes) + _as_yaml({service.name: _with_numbers(service.keys)}), "  ")
        for service in services
    )
    return f"{_HEADER}{_comments(remarks)}{VARIABLE}:" + ("\n" + "\n".join(blocks) if services else " {}\n")


def _as_yaml(data: object) -> str:
    return str(yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=_NEVER_FOLD))


def _with_numbers(keys: dict[str, Any]) -> dict[str, Any]:
    """Writes an option's whole number without quotes, where that gives the engine the same word."""
    args = {
        name: int(value) if isinstance(value, str) and re.fullmatch(r"0|[1-9][0-9]{0,8}", value) else value
        for name, value in keys.get("args", {}).items()
    }
    return {**keys, "args": args} if args else keys


def _comments(sentences: Sequence[str]) -> str:
    texts = (printable(" ".join(sentence.split())) for sentence in sentences)
    options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    return "".join(
        textwrap.fill(text, _COMMENT_WIDTH, initial_indent="# - ", subsequent_indent="#   ", **options) + "\n"
        for text in texts
    )
