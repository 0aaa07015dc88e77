"""Reads a mapping against a table of its keys, reporting every bad key."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._findings import Findings
from .._words import nearest, suggestion
from .limits import LONGEST_TEXT, TOO_LONG
from .values import BadValue, Parser, RawMapping, mapping, tidy

# A template or vault value that Ansible could not evaluate is replaced by {UNRESOLVED: reason}.
UNRESOLVED = "<unresolved>"

_LONGEST_KEY_SHOWN = 200
# From this likeness to a known key on, an unknown key is a typing error, and no secret.
_MISSPELT_FROM = 0.8


class Fields(dict[str, Any]):
    """The parsed values of a mapping, by key. `bad` holds the keys whose values were refused."""

    def __init__(self) -> None:
        super().__init__()
        self.bad: set[str] = set()

    def read(self, key: str, raw: Any, parser: Parser, findings: Findings, name: str | None = None) -> None:
        try:
            _refuse_unusable(raw, parser)
            self[key] = parser(raw)
        except BadValue as problem:
            self.bad.add(key)
            # Most messages quote the value, which in a private place may be a secret.
            quotes_value = re.match(r"""(is|holds) (['"]|-?[0-9])""", problem.message)
            message = "is not valid" if quotes_value and is_private(name or key) else problem.message
            findings.refuse(problem.code, f"{name or key} {message}", problem.fix)

    def require(self, keys: Iterable[str], fix: str, findings: Findings, within: str = "") -> list[str]:
        """Reports and returns the keys that were left out. A key with a bad value is not reported again."""
        missing = [key for key in keys if key not in self and key not in self.bad]
        for name in (f"{within}.{key}" if within else key for key in missing):
            findings.refuse("key.missing", f"{name} is missing", fix)
        return missing


def read_value(raw: Any, parser: Parser, findings: Findings, name: str) -> Any:
    """Returns the parsed value. A bad value is reported under `name`, and gives None."""
    fields = Fields()
    fields.read(name, raw, parser, findings)
    return fields.get(name)


def read_fields(raw: Any, parsers: Mapping[str, Parser], findings: Findings, within: str = "") -> Fields:
    """Parses each key of a mapping. Keys may be in any case, with - for _, and a null value counts as left out."""
    fields, whole = Fields(), read_value(raw, section, findings, within or "the definition")
    if whole is None:
        fields.bad.update(parsers)
        return fields
    for spelling, value in whole.items():
        key = key_name(spelling)
        name = f"{within}.{spelling}" if within else spelling
        if key not in parsers:
            is_hidden = is_private(within) and _may_be_a_secret(key, value, parsers)
            message = (
                f"{within} has a key that is not known"
                if is_hidden
                else f"{name[:_LONGEST_KEY_SHOWN]} is not a known key"
            )
            findings.error("key.unknown", message, suggestion(key, parsers))
        elif key in fields:
            findings.refuse("key.duplicate", f"{name} is given twice, in different spellings", "keep one")
        elif value is not None:
            fields.read(key, value, parsers[key], findings, name)
    return fields


def _may_be_a_secret(key: str, value: Any, known: Iterable[str]) -> bool:
    """In {api_keys: a, b}, YAML reads the second secret as a key without a value."""
    is_word = value is not None and re.fullmatch("[a-z_]{1,24}", key)
    return not is_word and not nearest(key, known, cutoff=_MISSPELT_FROM)


def key_name(spelling: str) -> str:
    """Returns a key as the code spells it: in lower case, with _ for -."""
    return tidy(spelling).lower().replace("-", "_")


def under(value: Any, *keys: str) -> Any:
    """Returns what is at these keys of nested mappings, however they are spelt, or None."""
    for wanted in keys:
        entries = value.items() if isinstance(value, dict) else ()
        value = next((entry for key, entry in entries if key_name(key) == wanted), None)
    return value


def section(value: Any) -> RawMapping:
    """Parses a mapping but not its entries, which are read later so that each gets its own finding."""
    return mapping(value)


def is_private(name: str) -> bool:
    """Whether a key, such as gateway.port, is or lies in a place where a secret may have been put."""
    return key_name(name).startswith(("secret", "gateway", "tls", "ascend_registries", "ascend_endpoint"))


def _refuse_unusable(raw: Any, parser: Parser) -> None:
    """Raises BadValue for a value that is too long or could not be evaluated, or that holds such a value."""
    reason = str(raw[UNRESOLVED]) if isinstance(raw, dict) and UNRESOLVED in raw else None
    if reason == TOO_LONG or (isinstance(raw, str) and len(raw) > LONGEST_TEXT):
        fix = "shorten it; long text, such as a chat template, can go in a mounted file"
        raise BadValue(TOO_LONG, fix, "value.range")
    if reason is not None:
        fix = "define the variable; mark text that only looks like Jinja with !unsafe"
        if "holds more than" in reason:
            fix = "make it smaller"
        raise BadValue(f"cannot be evaluated: {reason}", fix, "value.template")
    if isinstance(raw, (dict, list)) and parser is not section:
        for entry in raw.values() if isinstance(raw, dict) else raw:
            _refuse_unusable(entry, parser)
