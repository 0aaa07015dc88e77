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

# Past this many findings of one code, the findings are summed up.
_MOST_OF_A_CODE = 20
# The hosts or services that one finding names. The rest are counted.
_MOST_NAMES = 8
# What a wide terminal and AWX's job view show without wrapping.
WIDTH = 120
_GAP = "  "
# A column is not wrapped to less than this, even beside very long names.
_NARROWEST = 30
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
# Control characters other than tab and newline, and the halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Users' text and engines' logs must not steer the terminal."""
    return _UNPRINTABLE.sub("?", _COLOUR_CODE.sub("", text))


def subject(finding: Finding) -> str:
    return " on ".join(filter(None, (finding.service, listed(finding.hosts, most=_MOST_NAMES))))


def headline(finding: Finding) -> str:
    where = f" {subject(finding)}:" if subject(finding) else ""
    return f"{finding.level.upper()} [{finding.code}]{where} {finding.message}"


def finding_lines(findings: Iterable[Finding]) -> list[str]:
    """Lists the findings with their fixes, the errors first. Very many of one code are summed up after the rest."""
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
    return replace(findings[0], service=listed(services, most=_MOST_NAMES), hosts=tuple(hosts))


def report_of(
    paragraphs: Iterable[Iterable[str]], findings: Iterable[Finding], summary: str, shown: Collection[Finding] = ()
) -> str:
    """A job's own paragraphs, then the findings, then one line of totals. Findings in `shown` are only counted."""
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
    lines: list[str] = []
    for indexes in _columns_of_each_table(widths, room):
        if lines:
            lines.append("")
        for row in rows:
            cells = [row[index] + " " * (widths[index] - _width(row[index])) for index in indexes[:-1]]
            start, last = "".join(cell + _GAP for cell in cells), row[indexes[-1]]
            # Only a column that is alone beside the first column can be too wide.
            first_line, *more_lines = [last] if _width(last) <= room or not cells else _wrapped(last, room)
            lines.append((start + first_line).rstrip())
            lines += [" " * _width(start) + line for line in more_lines]
    return [" " * indent + line if line else "" for line in lines]


def _columns_of_each_table(widths: Sequence[int], room: int) -> list[list[int]]:
    """Returns the indexes of each table's columns. `room` is the width that the first column leaves."""
    tables, used = [[0]], 0
    for index, width in enumerate(widths[1:], 1):
        if used and used + width > room:
            tables.append([0])
            used = 0
        tables[-1].append(index)
        used += width + len(_GAP)
    return tables


def _width(text: str) -> int:
    """A Chinese character takes two columns of a terminal."""
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def _wrapped(text: str, room: int) -> list[str]:
    has_wide_characters = _width(text) > len(text)
    return textwrap.wrap(text, room // 2 if has_wide_characters else room, break_on_hyphens=False) or [""]
