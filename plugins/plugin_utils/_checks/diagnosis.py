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
from .._planner.engine import Signature

_SHOWN_LINES = 20
_ANY_ERROR = re.compile(r"\bERROR\b|\w+(Error|Exception): ")
_UNKNOWN = Signature("unknown", "", "no known signature; this is the earliest error", "read the logs from this line on")


class Cause(NamedTuple):
    signature: Signature
    host: str
    source: str
    line: str


def read_signatures(path: Path) -> list[Signature]:
    """Returns the signatures of one file, in its order. An unknown or missing key raises TypeError."""
    return [Signature(name, **keys) for name, keys in yaml.safe_load(path.read_text(encoding="utf-8")).items()]


def earliest_cause(logs: Mapping[str, Logs]) -> Cause | None:
    """A known cause comes before a known symptom, and that before any other error; among equals, the earliest."""
    candidates = []
    for position, (time, host, source, line) in enumerate(_lines(logs)):
        signature = next((signature for pattern, signature in _patterns() if pattern.search(line)), None)
        if signature or _ANY_ERROR.search(line):
            rank = 2 if signature is None else int(signature.is_symptom)
            candidates.append(((rank, time or "never", position), Cause(signature or _UNKNOWN, host, source, line)))
    return min(candidates)[1] if candidates else None


def explain(logs: Mapping[str, Logs]) -> list[str]:
    cause = earliest_cause(logs)
    if cause is None:
        return []
    return [
        f"  First cause [log.{cause.signature.name}] on {cause.host}: {cause.signature.cause}",
        f"    in {cause.source}: {cause.line}",
        f"    fix: {cause.signature.remedy}",
    ]


def last_lines(logs: Mapping[str, Logs]) -> list[str]:
    lines = []
    for host in sorted(logs, key=lambda host: not logs[host]["died"]):
        lines.append(f"  Last log lines on {host}{', where it died' if logs[host]['died'] else ''}:")
        lines += [f"    | {text[:400]}" for _, text in logs[host]["output"][-_SHOWN_LINES:]]
    return lines


def as_text(log: Logs) -> str:
    """One member's logs, for a file."""
    lines = [f"{time} {text}" for time, text in (*log["output"], *log["since_failure"])]
    if log["first_failure"]:
        lines += ["", "==> the launcher's copy of the first failure <==", *(text for _, text in log["first_failure"])]
    for name, entries in log["files"].items():
        lines += ["", f"==> errors in {name} <==", *(text for _, text in entries)]
    return "\n".join(lines) + "\n"


@cache
def _patterns() -> list[tuple[re.Pattern[str], Signature]]:
    """Returns every signature with its compiled pattern, causes before symptoms. Most runs never need them."""
    signatures = (signature for path in SIGNATURE_FILES for signature in read_signatures(path))
    return [(re.compile(one.pattern), one) for one in sorted(signatures, key=lambda one: one.is_symptom)]


def _lines(logs: Mapping[str, Logs]) -> Iterator[tuple[str, str, str, str]]:
    for host, log in logs.items():
        sources = {
            **log["files"],
            "the container's output": log["output"],
            "the first failure": log["first_failure"],
        }
        yield from ((time, host, source, text) for source, lines in sources.items() for time, text in lines)
