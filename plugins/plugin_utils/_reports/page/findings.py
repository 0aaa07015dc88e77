"""Draws the findings, gathered by code, and what a plan assumed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from ....module_utils._findings import ERROR, Finding
from ..._printing import subject
from ..._words import listed, natural_order
from .markup import Html, folded, tag


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(
        findings, key=lambda f: (f.level != ERROR, f.code, f.service or "", natural_order(f.message), f.fix, f.hosts)
    )


def anchor(finding: Finding) -> str:
    return f"{finding.level}-{finding.code}"


def draw_findings(findings: Sequence[Finding]) -> Html | None:
    groups = [_group(list(group)) for _, group in groupby(findings, key=anchor)]
    return tag("section", tag("h2", "Findings"), *groups, id="findings") if groups else None


def draw_assumptions(assumptions: Mapping[str, Iterable[str]]) -> Html | None:
    items = [tag("li", f"{what}: ", tag("span.quiet", listed(whom, most=8))) for what, whom in assumptions.items()]
    return tag("section", tag("h2", "Assumed, since no host was asked"), tag("ul", *items)) if items else None


def _group(alike: Sequence[Finding]) -> Html:
    first = alike[0]
    times = tag("span.quiet", f"{len(alike)} times") if len(alike) > 1 else None
    head = tag("h3", tag("span.level", first.level), tag("code", first.code), times)
    return tag(f"article.finding.{first.level}", head, folded([_finding(one) for one in alike], 3), id=anchor(first))


def _finding(finding: Finding) -> Html:
    where = tag("b", f"{subject(finding)}: ") if subject(finding) else None
    every_host = tag("details.more", tag("summary", f"All {len(finding.hosts)} hosts"), ", ".join(finding.hosts))
    return tag(
        "div.case",
        tag("p", where, finding.message),
        tag("p.quiet", f"Fix: {finding.fix}"),
        every_host if len(finding.hosts) > 8 else None,
    )
