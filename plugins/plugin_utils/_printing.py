"""Findings as a person reads them, and text that is safe to print."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from ..module_utils._findings import ERROR, Finding
from ._words import counted, listed

_MOST_OF_A_CODE = 20
# What a wide terminal and AWX's job view show without wrapping.
WIDTH = 120
_GAP = "  "
# A column is not wrapped to less than this, even beside very long names.
_NARROWEST = 30


def printable(text: str) -> str:
    """Users' text and engines' logs must not steer the terminal."""
    return re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", re.sub(r"\x1b\[[0-9;]*m", "", text))


def subject(finding: Finding) -> str:
    return " on ".join(filter(None, (finding.service, listed(finding.hosts, most=8))))


def headline(finding: Finding) -> str:
    where = f" {subject(finding)}:" if subject(finding) else ""
    return f"{finding.level.upper()} [{finding.code}]{where} {finding.message}"


def finding_lines(findings: Iterable[Finding]) -> list[str]:
    """The errors first, each finding with its fix. Those of a code that has very many come last, and are summed up."""
    ordered = sorted(findings, key=lambda finding: finding.level != ERROR)
    lines = []
    for __, of_level in groupby(ordered, key=lambda finding: finding.level):
        found = list(of_level)
        counts = Counter(finding.code for finding in found)
        lines += _with_fixes(finding for finding in found if counts[finding.code] <= _MOST_OF_A_CODE)
        for code in (code for code, count in counts.items() if count > _MOST_OF_A_CODE):
            lines += _summed_up([finding for finding in found if finding.code == code])
    return lines


def _with_fixes(findings: Iterable[Finding]) -> list[str]:
    return [line for finding in findings for line in (headline(finding), f"    fix: {finding.fix}")]


def _summed_up(findings: list[Finding]) -> list[str]:
    """Shows the same finding of several services once, and only counts what is still too many."""
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        alike.setdefault((finding.message, finding.fix), []).append(finding)
    groups = list(alike.values())
    lines = _with_fixes(map(_as_one, groups[:_MOST_OF_A_CODE]))
    if rest := [finding for group in groups[_MOST_OF_A_CODE:] for finding in group]:
        message = f"{len(rest)} more of this kind; ascend_plan_file gets them all"
        lines.append(headline(replace(_as_one(rest), message=message)))
    return lines


def _as_one(findings: list[Finding]) -> Finding:
    services = dict.fromkeys(finding.service for finding in findings if finding.service)
    hosts = dict.fromkeys(host for finding in findings for host in finding.hosts)
    return replace(findings[0], service=listed(services, most=8), hosts=tuple(hosts))


def report_of(
    paragraphs: Iterable[Iterable[str]], findings: Iterable[Finding], summary: str, shown: Collection[Finding] = ()
) -> str:
    """A job's own paragraphs, then the findings, then one line of totals. Those already `shown` are only counted."""
    found = list(findings)
    errors = sum(finding.level == ERROR for finding in found)
    totals = f"{summary}, {counted(errors, 'error')}, {counted(len(found) - errors, 'warning')}"
    return text_of([*paragraphs, finding_lines(finding for finding in found if finding not in shown), [totals]])


def text_of(paragraphs: Iterable[Iterable[str]]) -> str:
    return printable("\n\n".join(filter(None, map("\n".join, paragraphs))))


def columns(rows: Sequence[Sequence[str]], indent: int = 0) -> list[str]:
    """A table within WIDTH. Columns that do not fit go into a further table below, which repeats the first column."""
    widths = [max(map(_width, column)) for column in zip(*rows)]
    if not widths:
        return []
    room = max(WIDTH - indent - widths[0] - len(_GAP), _NARROWEST)
    parts, used = [[0]], 0
    for index, width in enumerate(widths[1:], 1):
        if used and used + width > room:
            parts, used = [*parts, [0]], 0
        parts[-1].append(index)
        used += width + len(_GAP)
    lines: list[str] = []
    for part in parts:
        lines += [""] if lines else []
        for row in rows:
            cells = [row[index] + " " * (widths[index] - _width(row[index])) for index in part[:-1]]
            start, last = "".join(cell + _GAP for cell in cells), row[part[-1]]
            # Only a column that is alone beside the first can be too wide.
            first, *more = [last] if _width(last) <= room or not cells else _wrapped(last, room)
            lines += [(start + first).rstrip(), *(" " * _width(start) + line for line in more)]
    return [line and " " * indent + line for line in lines]


def _width(text: str) -> int:
    """A Chinese character takes two columns of a terminal."""
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def _wrapped(text: str, room: int) -> list[str]:
    has_wide_characters = _width(text) > len(text)
    return textwrap.wrap(text, room // 2 if has_wide_characters else room, break_on_hyphens=False) or [""]
