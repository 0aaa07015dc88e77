"""Finds secrets without relying on the inventory being understood, since a bug report is for when it is not."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ....module_utils._containers.generations import MASK
from ..._inventory.fields import UNRESOLVED

_NAME = r"(?:secret|passw|credential)[\w-]*|api_?keys?|(?<![a-z])(?:keys?|token)"
_SECRET_KEY = re.compile(rf"(?:{_NAME})$|authorization", re.IGNORECASE)
_VALUE = r"""(?P<value>"(?:[^"\\\n]|\\.)+"|'[^'\n]+'|\[[^\]]{1,2000}\]|[^\s"']+)"""
_FLAGS = rf"--[\w-]{{0,40}}?(?:{_NAME})"
_IN_TEXT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<value>-----BEGIN [A-Z ]+-----[\s\S]*?-----END [A-Z ]+-----)",
        r"(?:Bearer|Authorization: Basic) (?P<value>[^\s\"']+)",
        r"://(?P<value>[^\s/@]+)@",
        r"\b(?P<value>(?:hf_|sk-)[a-z0-9]{20,})",
        rf"{_FLAGS}(?:=|[ \t]+(?!-)){_VALUE}",
        rf"(?:{_NAME})={_VALUE}",
        rf"(?:(?:{_NAME})[\"']|(?:password|secret|[_-]key|[_-]token)):[ \t]*(?![{{*]|None|null|true|false){_VALUE}",
    )
]
# A shorter secret is masked only as a word of its own, or nothing would be left to read.
_DISTINCT_LENGTH = 6


def hidden(value: Any, found: set[str], is_secret: bool = False) -> Any:
    """A copy of inventory data with its secrets masked. They are added to `found`, to be masked in other text too."""
    if isinstance(value, dict) and UNRESOLVED in value:  # It holds the reason, and no value.
        return value
    if isinstance(value, dict):
        return {key: hidden(entry, found, is_secret or bool(_SECRET_KEY.search(key))) for key, entry in value.items()}
    if isinstance(value, list):
        after_flag = (bool(re.fullmatch(_FLAGS, str(before))) for before in ("", *value))
        return [hidden(entry, found, is_secret or follows) for entry, follows in zip(value, after_flag)]
    if is_secret and value is not None and not isinstance(value, bool):
        found.add(str(value))
        return MASK
    if isinstance(value, str):
        found.update(match["value"].strip("\"'") for pattern in _IN_TEXT for match in pattern.finditer(value))
        return without_secrets(value, ())
    return value


def without_secrets(text: str, known: Iterable[str]) -> str:
    for form in sorted({form for secret in known for form in _forms(secret)}, key=len, reverse=True):
        if len(form) >= _DISTINCT_LENGTH:
            text = text.replace(form, MASK)
        else:
            text = re.sub(rf"(?<![\w.-]){re.escape(form)}(?![\w-]|\.\d)", MASK, text)
    for pattern in _IN_TEXT:
        text = pattern.sub(_masked_value, text)
    return text


def _masked_value(match: re.Match[str]) -> str:
    return match.string[match.start() : match.start("value")] + MASK + match.string[match.end("value") : match.end()]


def _forms(secret: str) -> Iterator[str]:
    forms = (secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], *secret.splitlines())
    return (form.strip() for form in forms if form.strip())
