"""Findings as a person reads them, and text that is safe to print."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..module_utils._findings import ERROR, Finding
from ._words import counted, listed


def printable(text: str) -> str:
    """Users' text and engines' logs must not steer the terminal."""
    return re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", re.sub(r"\x1b\[[0-9;]*m", "", text))


def subject(finding: Finding) -> str:
    return " on ".join(filter(None, (finding.service, listed(finding.hosts, most=8))))


def headline(finding: Finding) -> str:
    where = f" {subject(finding)}:" if subject(finding) else ""
    return f"{finding.level.upper()} [{finding.code}]{where} {finding.message}"


def finding_lines(findings: Iterable[Finding]) -> list[str]:
    """The errors first, each finding with its fix."""
    ordered = sorted(findings, key=lambda finding: finding.level != ERROR)
    return [line for finding in ordered for line in (headline(finding), f"    fix: {finding.fix}")]


def report_of(paragraphs: Iterable[Iterable[str]], findings: Iterable[Finding], summary: str) -> str:
    """A job's own paragraphs, then the findings, then one line of totals."""
    found = list(findings)
    errors = sum(finding.level == ERROR for finding in found)
    totals = f"{summary}, {counted(errors, 'error')}, {counted(len(found) - errors, 'warning')}"
    texts = ("\n".join(lines) for lines in (*paragraphs, finding_lines(found), [totals]))
    return printable("\n\n".join(filter(None, texts)))
