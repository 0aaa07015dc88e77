"""The flags of an engine's server by version. tools/flag_tables.py generates the tables from the official wheels."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Mapping
from pathlib import Path

from ...module_utils._findings import Findings
from .._inventory import values
from .._inventory.command_line import Words
from .._inventory.values import Version, version_text
from . import reading

# A toggle is a switch that also has --no-NAME.
ABSENT, SWITCH, TOGGLE, VALUE, LIST = "-stvl"


class FlagTable:
    def __init__(self, title: str, path: Path, replacements: Mapping[str, str]) -> None:
        """Loads the table at `path`. `replacements` says what to use in place of flags that were removed."""
        table = json.loads(path.read_bytes())
        self.title = title
        self.versions: list[Version] = [values.version(text) for text in table["versions"]]
        self.aliases: dict[str, str] = table["aliases"]
        self._kinds: dict[str, str] = table["flags"]
        self._replacements = replacements
        self.names = self._kinds.keys()

    def kind(self, name: str, version: Version) -> str:
        """Returns a flag's kind in a version. A version between two in the table has the flags of both."""
        kinds = self._kinds.get(name, ABSENT * len(self.versions))
        index = max(bisect_right(self.versions, version) - 1, 0)
        neighbours = kinds[index] if version <= self.versions[index] else kinds[index : index + 2]
        return neighbours.replace(ABSENT, "")[:1] or ABSENT

    def has(self, name: str, version: Version) -> bool:
        return self.kind(name, version) != ABSENT

    def was_a_toggle(self, name: str) -> bool:
        return TOGGLE in self._kinds.get(name, "")

    def versions_with(self, name: str) -> list[Version]:
        return [version for version, kind in zip(self.versions, self._kinds.get(name, "")) if kind != ABSENT]

    def release(self, version: Version) -> str:
        return f"{self.title} {version_text(version)}"

    def report_absent(self, name: str, version: Version, findings: Findings) -> None:
        known_in = self.versions_with(name)
        later = next((known for known in known_in if known > version), None)
        if version < self.versions[0] or not (known_in or name in self._replacements):
            present = [flag for flag in self.names if self.has(flag, version)]
            reading.warn_of_unknown(name, self.title, present, findings)
        elif later:
            message = f"{self.release(version)} does not have --{name}, which {self.release(later)} has"
            findings.error("args.version", message, "use a newer image, or correct engine_version")
        else:
            last = f", which {self.release(known_in[-1])} had" if known_in else ""
            fix = self._replacements.get(name, "remove it, or correct engine_version")
            findings.error("args.version", f"{self.release(version)} no longer has --{name}{last}", fix)


def parser_for(kind: str) -> values.Parser:
    """Returns a parser that checks only how many words follow a flag, which is all that the table knows."""

    def parse(value: object) -> object:
        if value is True and kind in (VALUE, LIST):
            raise values.BadValue("has no value", "give it one", "args.syntax")
        if isinstance(value, Words) and kind == VALUE:
            raise values.BadValue("takes one value, not several", "quote a value that has spaces", "args.syntax")
        return reading.as_given(value)

    return values.boolean if kind in (SWITCH, TOGGLE) else parse
