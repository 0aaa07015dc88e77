"""Reads a mapping against a table of its keys, reporting every bad one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._findings import Findings
from .._words import suggestion
from .values import BadValue, Parser, RawMapping, mapping, tidy

# A template or vault value that Ansible could not evaluate is replaced by {UNRESOLVED: reason}.
UNRESOLVED = "<unresolved>"


class Fields(dict[str, Any]):
    """The parsed values of a mapping, by key. `bad` holds the keys whose values were refused."""

    def __init__(self) -> None:
        super().__init__()
        self.bad: set[str] = set()

    def read(self, key: str, raw: Any, parser: Parser, findings: Findings, name: str | None = None) -> None:
        try:
            _refuse_unresolved(raw, parser)
            self[key] = parser(raw)
        except BadValue as problem:
            self.bad.add(key)
            findings.refuse(problem.code, f"{name or key} {problem.message}", problem.fix)

    def require(self, keys: Iterable[str], fix: str, findings: Findings, within: str = "") -> list[str]:
        """Reports and returns the keys that were left out. A key with a bad value is not reported again."""
        missing = [key for key in keys if key not in self and key not in self.bad]
        for name in (f"{within}.{key}" if within else key for key in missing):
            findings.refuse("key.missing", f"{name} is missing", fix)
        return missing


def read_value(raw: Any, parser: Parser, findings: Findings, name: str) -> Any:
    """Returns the parsed value. A bad one is reported under `name`, and gives None."""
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
            findings.error("key.unknown", f"{name} is not a known key", suggestion(key, parsers))
        elif key in fields:
            findings.refuse("key.duplicate", f"{name} is given twice, in different spellings", "keep one")
        elif value is not None:
            fields.read(key, value, parsers[key], findings, name)
    return fields


def key_name(spelling: str) -> str:
    return tidy(spelling).lower().replace("-", "_")


def section(value: Any) -> RawMapping:
    """Parses a mapping but not its entries, which are read later so that each gets its own finding."""
    return mapping(value)


def _refuse_unresolved(raw: Any, parser: Parser) -> None:
    if isinstance(raw, dict) and UNRESOLVED in raw:
        too_much = "nested more than" in str(raw[UNRESOLVED])
        fix = (
            "make it smaller" if too_much else "define the variable; mark text that only looks like Jinja with !unsafe"
        )
        raise BadValue(f"cannot be evaluated: {raw[UNRESOLVED]}", fix, "value.template")
    if isinstance(raw, (dict, list)) and parser is not section:
        for entry in raw.values() if isinstance(raw, dict) else raw:
            _refuse_unresolved(entry, parser)
