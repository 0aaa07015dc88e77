"""Puts the page together. It holds no script, no time and nothing to fetch."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ....module_utils._findings import ERROR, Finding
from ..._state.situation import Situation
from ..._words import counted, listed
from ..console import Remarks
from .badges import Palette
from .findings import draw_assumptions, draw_findings, in_order
from .host_map import HostMap
from .hosts import Row, host_rows
from .markup import Html, tag
from .replicas import Shown, shown_replicas
from .services import draw_services

_SUBTITLES = {
    "plan": "What the inventory describes. No host was asked.",
    "preflight": "What runs, and what a deploy would do.",
    "deploy": "What ran when the deploy began, and what it set out to do.",
    "status": "What runs, and whether it answers.",
}
_TALLIED = {"good": "serving", "bad": "down", "busy": "starting", "unknown": "unknown", "off": "idle"}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"


def page_of(job: str, situation: Situation, remarks: Remarks) -> str | None:
    """None for a job that has no page."""
    if job not in _SUBTITLES:
        return None
    replicas, findings = list(shown_replicas(job, situation, remarks)), in_order(situation.findings)
    rows = host_rows(job, situation, replicas)
    palette = Palette([*situation.plan.inventory.services, *(replica.service for replica in replicas)])
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", **{"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        # Without an icon of its own, a browser asks the server for one.
        tag("link", rel="icon", href="data:,"),
        tag("title", f"Ascend fleet: {job}"),
        tag("style", Html(style + palette.rules())),
    )
    only = f" Only {listed(situation.settings.only)} was asked for." if situation.settings.only else ""
    body = tag(
        "body",
        tag("header", tag("h1", "Ascend fleet ", tag("span", job)), tag("p.quiet", _SUBTITLES[job], only)),
        _totals(rows, replicas, findings),
        HostMap(rows, palette, findings).draw() if rows else None,
        draw_findings(findings),
        draw_services(situation.plan, replicas, palette),
        draw_assumptions(remarks.assumptions),
    )
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


def _totals(rows: Sequence[Row], replicas: Sequence[Shown], findings: Sequence[Finding]) -> Html:
    devices = sum(len(row.devices) for row in rows)
    free = sum(len(mark.devices) for row in rows for mark in row.marks if mark.kind == "free")
    silent, resting = sum(row.is_silent for row in rows), sum("maintenance" in row.conditions for row in rows)
    idle = sum(not (row.members or row.gateways) for row in rows)
    tones = [replica.standing.tone for replica in replicas]
    errors = sum(finding.level == ERROR for finding in findings)
    of_hosts = {"not answering": silent, "in maintenance": resting}
    of_replicas = {words: tones.count(tone) for tone, words in _TALLIED.items()}
    services = counted(len({replica.service for replica in replicas}), "service")
    return tag(
        "nav",
        _tile("hosts", len(rows), "host", _tally(of_hosts) or f"{idle} unused", "bad" if silent else ""),
        _tile("hosts", devices, "device", f"{free} free"),
        _tile("services", len(replicas), "replica", _tally(of_replicas) or f"of {services}", "bad" * ("bad" in tones)),
        _tile("findings", errors, "error", counted(len(findings) - errors, "warning"), "bad" if errors else "good"),
    )


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {what}" for what, count in counts.items() if count)


def _tile(section: str, number: int, noun: str, detail: str, tone: str = "") -> Html:
    figure, words = counted(number, noun).split()
    return tag(f"a.tile.{tone}", tag("b", figure), f" {words}", tag("span.quiet", detail), href=f"#{section}")
