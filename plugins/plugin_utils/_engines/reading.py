"""What the engines share for reading a command line: pasted commands, options, and tables of flags and names."""

from __future__ import annotations

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils._findings import Findings
from .._inventory import values
from .._inventory.command_line import CommandLine, Options, Words, shell_variable
from .._inventory.engine import Assumed
from .._inventory.fields import Fields
from .._inventory.service import Service
from .._inventory.values import Version, version_text
from .._words import listed, nearest, shown

DTYPE = values.choice(("auto", "half", "float16", "bfloat16", "float", "float32"))

# A version and the vendors' words for chip and system, with none of the builder's own.
_PLAIN_TAG = re.compile(
    r":v?([\d.]+(?:rc\d+|\.post\d+)?)(-(a\d|310p|910b|950\w*|openeuler|ubuntu|cann[\w.]+|arm64|amd64))*(@.*)?$"
)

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


@dataclass(frozen=True)
class OptionReader:
    """Checks each option of a service by itself. An engine supplies what it knows of its flags."""

    title: str
    # The flags whose values the plan reads, with the parser of each.
    typed: Mapping[str, values.Parser]
    # The typed flags that the plan can fill in, so that a $NAME pasted from a guide needs no value.
    planned: Collection[str]
    # The flags with which the server could not be run or verified, and what to do without each.
    unsupported: Mapping[str, str]
    # Reports a flag that the version lacks.
    check_name: Callable[[str, Version, Findings], None]
    # Returns the parser of a flag that is not typed.
    parser_of: Callable[[str, Version], values.Parser]

    def read(self, given: Options, version: Version, findings: Findings) -> Options:
        result = Fields()
        for name, value in given.items():
            is_typed = name in self.typed
            if value is False and not is_typed:  # The flag is left out or negated, so any version takes it.
                result[name] = False
            elif name in self.unsupported:
                message = f"--{name} is not supported with {self.title}"
                findings.refuse("key.unsupported", message, self.unsupported[name])
            elif is_typed and (variable := shell_variable(value)):
                if name not in self.planned:
                    message = f"--{name} is {value}, which no shell fills in"
                    findings.refuse("args.shell_variable", message, f"write the value, or set env.{variable}")
            else:
                self.check_name(name, version, findings)
                parser = self.typed[name] if is_typed else self.parser_of(name, version)
                result.read(name, value, parser, findings, f"--{name}")
        return dict(result)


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


def build_of(service: Service) -> str:
    """Returns the exact build that a plain tag names, such as 0.30.0rc2. It is empty for any other tag."""
    tag = _PLAIN_TAG.search(service.image)
    return tag[1] if tag and tag[1].startswith(version_text(service.version)) else ""


def _may_be_changed(service: Service) -> bool:
    """Whether the engine may have more than its release: the tag has words of its own, or the service adds code."""
    adds_code = re.search(r"pip|git |patch|\bcp\b|\bsed\b|python|\.sh\b|PYTHONPATH", service.setup)
    mounts_code = re.search(
        r"-packages|workspace|\.py\b", str([service.container.mounts, service.container.extra_args])
    )
    return bool(adds_code or mounts_code or "PYTHONPATH" in service.env or not _PLAIN_TAG.search(service.image))


class _ByVersion:
    """A table with a column for each of some versions."""

    def __init__(self, title: str, versions: Iterable[str], oldest_assumed: Version | None) -> None:
        """`oldest_assumed` is the oldest that an image with no version in its tag is taken for, if not the newest."""
        self.title = title
        self.versions: list[Version] = [values.version(text) for text in versions]
        self._oldest_assumed = oldest_assumed or self.versions[-1]

    def _columns(self, version: Version) -> slice:
        """Returns the columns that may describe a version. A version that the table skips gets both neighbours."""
        oldest = self._oldest_assumed if isinstance(version, Assumed) else version
        return slice(max(bisect_right(self.versions, oldest) - 1, 0), bisect_left(self.versions, version) + 1)

    def candidates(self, version: Version) -> list[Version]:
        return self.versions[self._columns(version)]

    def release(self, version: Version) -> str:
        return f"{self.title} {version_text(version)}"


class FlagTable(_ByVersion):
    """The flags of an engine's server by version. tools/flag_tables.py generates them from the official wheels."""

    def __init__(
        self, title: str, path: Path, replacements: Mapping[str, str], oldest_assumed: Version | None = None
    ) -> None:
        """Loads the table at `path`. `replacements` says what to use in place of flags that were removed."""
        table = json.loads(path.read_bytes())
        super().__init__(title, table["versions"], oldest_assumed)
        self.aliases: dict[str, str] = table["aliases"]
        self._kinds: dict[str, str] = table["flags"]
        self._replacements = replacements
        self.names = self._kinds.keys()

    def kind(self, name: str, version: Version) -> str:
        """Returns a flag's kind in a version. A version that may be several in the table has the flags of all."""
        return self._kinds.get(name, "")[self._columns(version)].replace(ABSENT, "")[:1] or ABSENT

    def has(self, name: str, version: Version) -> bool:
        return self.kind(name, version) != ABSENT

    def was_a_toggle(self, name: str, by: Version) -> bool:
        return TOGGLE in self._kinds.get(name, "")[: self._columns(by).stop]

    def versions_with(self, name: str) -> list[Version]:
        return [version for version, kind in zip(self.versions, self._kinds.get(name, "")) if kind != ABSENT]

    def report_absent(self, name: str, version: Version, findings: Findings) -> None:
        known_in = self.versions_with(name)
        later = next((known for known in known_in if known > version), None)
        if version < self.versions[0] or not (known_in or name in self._replacements):
            present = [flag for flag in self.names if self.has(flag, version)]
            warn_of_unknown(name, self.title, present, findings)
        elif later and not (name in self._replacements and known_in[0] < version):
            message = f"{self.release(version)} does not have --{name}, which {self.release(later)} has"
            findings.error("args.version", message, "use a newer image, or correct engine_version")
        else:
            before = [known for known in known_in if known < version]
            last = f", which {self.release(before[-1])} had" if before else ""
            fix = self._replacements.get(name, "remove it, or correct engine_version")
            findings.error("args.version", f"{self.release(version)} no longer has --{name}{last}", fix)


class NameTable(_ByVersion):
    """The names that each version accepts, by kind. tools/name_tables.py generates them, and explains the kinds."""

    def __init__(self, title: str, path: Path, oldest_assumed: Version | None = None) -> None:
        table = json.loads(path.read_bytes())
        super().__init__(title, table["versions"], oldest_assumed)
        self._marks: dict[str, dict[str, str]] = {
            kind: {name: marks for marks, names in groups.items() for name in names.split()}
            for kind, groups in table["names"].items()
        }
        self._lacking: dict[str, dict[str, str]] = table["lacking"]

    def names(self, kind: str, version: Version) -> list[str]:
        columns = self._columns(version)
        return [name for name, marks in self._marks.get(kind, {}).items() if marks[columns].strip(ABSENT)]

    def lacks(self, kind: str, name: str, version: Version) -> bool:
        """Whether the version has a list of this kind, and the name is not in it."""
        marks, columns = self._marks.get(kind, {}), self._columns(version)
        if marks.get(name, "")[columns].strip(ABSENT) or version < self.versions[0]:
            return False
        return bool(marks) and all(self.names(kind, candidate) for candidate in self.candidates(version))

    def versions_with(self, kind: str, name: str) -> list[Version]:
        marks = self._marks.get(kind, {}).get(name, "")
        return [version for version, mark in zip(self.versions, marks) if mark != ABSENT]

    def is_certain(self, kind: str, name: str, service: Service) -> bool:
        """Whether the image certainly lacks a name. A release between those of the table may have names of its own."""
        is_in_table = service.version in self.versions and not isinstance(service.version, Assumed)
        return (is_in_table or bool(self.versions_with(kind, name))) and not _may_be_changed(service)

    def check_build(self, kind: str, name: str, service: Service, findings: Findings) -> None:
        """Warns of a name that the version has, but not the very build that the image's tag names."""
        build = build_of(service)
        if name in self._lacking.get(build, {}).get(kind, "").split() and not _may_be_changed(service):
            message = f"{self.title} {build} does not have {shown(name)} ({kind.rstrip('.')})"
            fix = f"use another build of {self.release(service.version)}, or a newer release"
            findings.warning("args.unknown_value", message, fix)

    def report_value(self, kind: str, name: str, service: Service, findings: Findings, is_read: bool = True) -> None:
        report = findings.error if is_read and self.is_certain(kind, name, service) else findings.warning
        message = f"--{kind} is {shown(name)}, which {self.release(service.version)} does not have"
        report("args.unknown_value", message, self.advice(kind, name, service.version))

    def advice(self, kind: str, name: str, version: Version) -> str:
        """Says which release has a name that the service's release lacks, or else which name may be meant."""
        known_in, present = self.versions_with(kind, name), self.names(kind, version)
        if later := next((known for known in known_in if known > version), None):
            return f"use an image of {self.release(later)}, the first to have it, or correct engine_version"
        last = f"{self.release(known_in[-1])} was the last to have it; " if known_in else ""
        if close := nearest(name, present, cutoff=0.7):
            return f"{last}did you mean {close}?"
        return last + ("remove it" if kind.endswith(".") else f"use {listed(sorted(present), 'or', most=20)}")


def parser_for(kind: str) -> values.Parser:
    """Returns a parser that checks only how many words follow a flag, which is all that the table knows."""

    def parse(value: object) -> object:
        if value is True and kind in (VALUE, LIST):
            raise values.BadValue("has no value", "give it one", "args.syntax")
        if isinstance(value, Words) and kind == VALUE:
            raise values.BadValue("takes one value, not several", "quote a value that has spaces", "args.syntax")
        return as_given(value)

    return values.boolean if kind in (SWITCH, TOGGLE) else parse
