"""Finds the earliest cause in the logs of a replica's members."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml  # type: ignore[import-untyped, unused-ignore]

from ...module_utils._messages import Logs
from .._engines import SIGNATURE_FILES
from .log_text import LogLine, LogText, squeezed
from .tracebacks import origin_of

_SHOWN_LINES = 20
_LONGEST_SHOWN_LINE = 400
_LONGEST_QUOTE = 200
# The lowest rank is the best answer. _engines/signatures.yml says what each kind is.
_RANKS = {"cause": 0, "symptom": 1, "general": 2, "aftermath": 4, "harmless": 5}
# The ranks of lines that no signature knows. An exception says more than the aftermath, and a logged error as much.
_UNKNOWN_EXCEPTION = 3
_UNKNOWN_ERROR = _RANKS["aftermath"]
_EXCEPTION = re.compile(r"\w(?:error|exception)(?:: |:?$)", re.IGNORECASE)
_ERROR = re.compile(r"\bERROR\b|\[error\]")
# A repeat such as {0,80} is made lazy, so that it does not run on into the next message.
_GAP = re.compile(r"\{\d+,\d+\}")


class Signature(NamedTuple):
    """The words in a log that identify a known failure."""

    name: str
    # Regular expressions, one a line.
    pattern: str
    cause: str
    remedy: str
    kind: str = "cause"
    # Whether it also counts in a line that is logged as a warning or a remark.
    at_any_level: bool = False

    @property
    def code(self) -> str:
        return f"log.{self.name}"


_UNKNOWN = Signature("unknown", "", "no known signature; this is the earliest error", "read the logs from this line on")


class Cause(NamedTuple):
    signature: Signature
    host: str
    source: str
    line: str


class _Match(NamedTuple):
    rank: int
    line: LogLine
    # Indexes into LogText.lines.
    touched: range
    # The signature's place in the files.
    order: int
    signature: Signature


def read_signatures(path: Path) -> list[Signature]:
    """Returns the signatures of one file, in its order. An unknown or missing key raises TypeError."""
    return [Signature(name, **keys) for name, keys in yaml.safe_load(path.read_text(encoding="utf-8")).items()]


def earliest_cause(logs: Mapping[str, Logs]) -> Cause | None:
    return _earliest(LogText(_lines(logs)))


def cause_in(text: str) -> dict[str, str] | None:
    """Returns the first cause in one log, as the filter log_cause gives it."""
    found = _earliest(LogText(("", "", "", line) for line in text.splitlines()))
    if found is None:
        return None
    signature = found.signature
    return {"code": signature.code, "line": found.line, "cause": signature.cause, "fix": signature.remedy}


def explain(logs: Mapping[str, Logs]) -> list[str]:
    cause = earliest_cause(logs)
    if cause is None:
        return []
    return [
        f"  First cause [{cause.signature.code}] on {cause.host}: {cause.signature.cause}",
        f"    in {cause.source}: {cause.line}",
        f"    fix: {cause.signature.remedy}",
    ]


def last_lines(logs: Mapping[str, Logs]) -> list[str]:
    lines = []
    for host in sorted(logs, key=lambda host: not logs[host]["died"]):
        lines.append(f"  Last log lines on {host}{', where it died' if logs[host]['died'] else ''}:")
        lines += [f"    | {text[:_LONGEST_SHOWN_LINE]}" for __, text in logs[host]["output"][-_SHOWN_LINES:]]
    return lines


def as_text(log: Logs) -> str:
    """One member's logs, for a file."""
    lines = [f"{time} {text}" for time, text in (*log["output"], *log["since_failure"])]
    if log["first_failure"]:
        lines += ["", "==> the launcher's copy of the first failure <==", *(text for __, text in log["first_failure"])]
    for name, entries in log["files"].items():
        lines += ["", f"==> errors in {name} <==", *(text for __, text in entries)]
    return "\n".join(lines) + "\n"


def _earliest(log: LogText) -> Cause | None:
    """Takes the earliest match of the best rank. Of the signatures on its lines, the first in the files wins."""
    known = list(_known(log))
    matches = [match for match in (*known, *_unknown(log, known)) if match.signature.kind != "harmless"]
    if not matches:
        return None
    first = min(matches, key=lambda match: (match.rank, match.line, match.order))
    rivals = (match for match in matches if match.rank == first.rank and match.touched.start in first.touched)
    best = min(rivals, key=lambda match: (match.order, match.line))
    return Cause(_with_origin(best, log), best.line.host, best.line.source, best.line.shown)


def _with_origin(match: _Match, log: LogText) -> Signature:
    """Where no signature says why the engine failed, adds what the traceback says that it was doing."""
    signature = match.signature
    if signature is not _UNKNOWN and signature.kind != "general":
        return signature
    origin = origin_of(log.lines, match.touched.start)
    cause = signature.cause
    if match.rank == _UNKNOWN_EXCEPTION:
        cause = f"no known signature; the earliest exception is `{match.line.message.strip()[:_LONGEST_QUOTE]}`"
    return signature._replace(
        cause="; ".join(filter(None, [cause, origin.description])),
        remedy="; ".join([*origin.remedies, signature.remedy]),
    )


def _known(log: LogText) -> Iterator[_Match]:
    for order, (pattern, signature) in enumerate(_patterns()):
        for found in pattern.finditer(log.text):
            touched = log.lines_of(found)
            line = log.lines[touched.start]
            if signature.at_any_level or not line.is_quiet:
                yield _Match(_RANKS[signature.kind], line, touched, order, signature)


def _unknown(log: LogText, known: list[_Match]) -> Iterator[_Match]:
    explained = {index for match in known for index in match.touched}
    for index, line in enumerate(log.lines):
        if not line.is_quiet and index not in explained:
            is_exception = _EXCEPTION.search(line.message)
            if is_exception or _ERROR.search(line.shown):
                rank = _UNKNOWN_EXCEPTION if is_exception else _UNKNOWN_ERROR
                yield _Match(rank, line, range(index, index + 1), len(_patterns()), _UNKNOWN)


@cache
def _patterns() -> list[tuple[re.Pattern[str], Signature]]:
    """Each pattern is searched alone, which is many times faster than searching for all as alternatives."""
    signatures = (signature for path in SIGNATURE_FILES for signature in read_signatures(path))
    patterns = ((squeezed(line), signature) for signature in signatures for line in signature.pattern.splitlines())
    return [(re.compile(_GAP.sub(r"\g<0>?", pattern)), signature) for pattern, signature in patterns]


def _lines(logs: Mapping[str, Logs]) -> Iterator[tuple[str, str, str, str]]:
    for host, log in logs.items():
        sources = {
            **log["files"],
            "the container's output": log["output"],
            "the first failure": log["first_failure"],
        }
        yield from ((time, host, source, text) for source, lines in sources.items() for time, text in lines)
