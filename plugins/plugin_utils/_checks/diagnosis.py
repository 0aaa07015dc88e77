"""Finds the earliest cause in the logs of a replica's members."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...module_utils._messages import Logs
from .._engines import SIGNATURES
from .._planner.engine import Signature

_SHOWN_LINES = 20
_PATTERNS = [
    (re.compile(signature.pattern), signature) for signature in sorted(SIGNATURES, key=lambda found: found.is_symptom)
]
_ANY_ERROR = re.compile(r"\bERROR\b|\w+(Error|Exception): ")
_UNKNOWN = Signature("unknown", "", "no known signature; this is the earliest error", "read the logs from this line on")


class Cause(NamedTuple):
    signature: Signature
    host: str
    source: str
    line: str


def earliest_cause(logs: Mapping[str, Logs]) -> Cause | None:
    """A known cause comes before a known symptom, and that before any other error; among equals, the earliest."""
    candidates = []
    for position, (time, host, source, line) in enumerate(_lines(logs)):
        signature = next((signature for pattern, signature in _PATTERNS if pattern.search(line)), None)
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


def _lines(logs: Mapping[str, Logs]) -> Iterator[tuple[str, str, str, str]]:
    for host, log in logs.items():
        sources = {
            **log["files"],
            "the container's output": log["output"],
            "the first failure": log["first_failure"],
        }
        yield from ((time, host, source, text) for source, lines in sources.items() for time, text in lines)
