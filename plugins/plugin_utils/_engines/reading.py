"""What the engines share for reading a command line: pasted commands, and tables of flags by version."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ...module_utils._findings import Findings
from .._inventory import values
from .._inventory.command_line import CommandLine, Words, shell_variable
from .._inventory.values import Version, version_text
from .._words import nearest, shown

DTYPE = values.choice(("auto", "half", "float16", "bfloat16", "float", "float32"))

# A toggle is a switch that also has --no-NAME.
ABSENT, SWITCH, TOGGLE, VALUE, LIST = "-stvl"


def after_command(line: CommandLine, program: str, module: str) -> list[str]:
    """Returns the words before the first flag, without a leading `PROGRAM serve` or `python -m MODULE`."""
    command = re.match(rf"(\S*/)?({program} serve|python[\d.]* -m {re.escape(module)})( |$)", " ".join(line.words))
    return line.words[len(command[0].split()) if command else 0 :]


def refuse_command(line: CommandLine, expected: str, fix: str, findings: Findings) -> None:
    findings.refuse(
        "args.syntax", f"args starts with {shown(' '.join(line.words[:3]))}, which is not `{expected}`", fix
    )


def unabbreviated(name: str, known: Iterable[str]) -> str:
    """Expands a unique prefix to the whole flag, as argparse would, so that abbreviations are checked too."""
    meant = [flag for flag in known if flag.startswith(name)]
    return meant[0] if len(meant) == 1 else name


def as_given(value: Any) -> Any:
    return values.literal(value) if isinstance(value, str) else value


def refuse_unfilled(name: str, value: object, findings: Findings) -> None:
    fix = f"write the value, or set env.{shell_variable(value)}"
    findings.refuse("args.shell_variable", f"--{name} is {value}, which no shell fills in", fix)


def warn_of_unfilled(name: str, value: object, findings: Findings) -> None:
    message = f"--{name} is passed on as the text {shown(value)}: no shell fills it in"
    findings.warning("args.shell_variable", message, "write the value; a plain $NAME is also looked up in env")


def warn_of_unknown(name: str, title: str, known: Iterable[str], findings: Findings) -> None:
    close = nearest(name, known, cutoff=0.8)
    fix = f"did you mean --{close}?" if close else f"check that the image's {title} has it"
    findings.warning("args.unknown_flag", f"--{name} is not a known flag of {title}, and is passed on", fix)


def warn_of_config_file(findings: Findings) -> None:
    message = "the options in the file of --config are not checked, and may undo the plan"
    findings.warning("args.config_file", message, "write them in args")


class FlagTable:
    """The flags of an engine's server by version. tools/flag_tables.py generates them from the official wheels."""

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
            warn_of_unknown(name, self.title, present, findings)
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
        return as_given(value)

    return values.boolean if kind in (SWITCH, TOGGLE) else parse
