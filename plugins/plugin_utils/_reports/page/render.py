"""Gathers what the page shows, and fills in the templates with it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream

from ....module_utils._findings import ERROR, Finding
from ..._printing import printable, subject
from ..._state.calls import NoAnswer
from ..._state.situation import Situation
from ..._words import counted, id_ranges, listed, natural_order
from ..console import Remarks
from ..health import CheckedHost
from .hosts import HostMap, HostRow, health_rows, host_rows
from .replicas import UNDER_LOAD, ShownReplica, shown_replicas
from .services import service_cards

_TEMPLATES = Path(__file__).with_name("templates")
_TALLIED = {"good": "serving", "bad": "down", "busy": "starting", "unknown": "unknown", "off": "idle"}
_NO_SECTIONS: dict[str, object] = {"only": (), "services": {}, "endpoint": None, "benchmarks": (), "assumptions": {}}


class Tile(NamedTuple):
    """One of the totals at the top, which links to its section."""

    section: str
    number: int
    noun: str
    detail: str
    tone: str = ""


class _Unindented(Extension):
    """Drops the templates' own line breaks and indentation, which would show as gaps and swell a large fleet's page."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            yield token._replace(value=re.sub(r"\n\s*", "", token.value)) if token.type == "data" else token


def render(job: str, subtitle: str, situation: Situation, remarks: Remarks) -> str:
    findings = _errors_first(situation.findings)
    replicas = list(shown_replicas(job, situation, remarks))
    rows = host_rows(job, situation, replicas, findings)
    return _fill_in(
        rows,
        findings,
        job=job,
        subtitle=subtitle,
        only=situation.settings.only,
        tiles=_totals(rows, replicas, findings),
        services=service_cards(situation.plan, replicas),
        endpoint=situation.plan.inventory.endpoint,
        plan=situation.plan,
        benchmarks=remarks.benchmarks,
        answers={place: note for place, note in remarks.gateways.items() if place.at_endpoint},
        assumptions=remarks.assumptions,
    )


def render_rack(checked: Sequence[CheckedHost], silent: Mapping[str, NoAnswer], found: Iterable[Finding]) -> str:
    findings = _errors_first(found)
    rows = health_rows(checked, silent, findings)
    states = Counter(state for host in checked for state, devices in host.states().items() for __ in devices)
    tiles = [
        Tile("hosts", len(rows), "host", _tally({"not answering": len(silent)}) or "all read", "bad" if silent else ""),
        Tile("hosts", sum(states.values()), "device", _tally(states), "bad" if states["faulty"] else ""),
        _findings_tile(findings),
    ]
    return _fill_in(rows, findings, job="health", subtitle="How each device and its link are doing.", tiles=tiles)


def _errors_first(findings: Iterable[Finding]) -> list[Finding]:
    def order(finding: Finding) -> tuple[object, ...]:
        kind = finding.level != ERROR, finding.code
        return *kind, finding.service or "", natural_order(finding.message), finding.fix, finding.hosts

    return sorted(findings, key=order)


def _fill_in(rows: Sequence[HostRow], findings: Sequence[Finding], **values: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES), autoescape=True, undefined=StrictUndefined, extensions=[_Unindented]
    )
    environment.filters.update(counted=counted, fold=_fold, id_ranges=id_ranges, listed=listed, subject=subject)
    by_kind = groupby(findings, key=lambda finding: (finding.level, finding.code))
    page = environment.get_template("page.html.j2").render(
        {**_NO_SECTIONS, **values},
        style=(_TEMPLATES / "page.css").read_text(encoding="utf-8"),
        map=HostMap(rows),
        findings={kind: list(alike) for kind, alike in by_kind},
    )
    return f"<!DOCTYPE html>\n{printable(page)}\n"


def _fold(items: Sequence[object], most: int) -> tuple[Sequence[object], Sequence[object]]:
    """Returns the items to show, and those to put behind a click. A single item is not worth hiding."""
    return (items, ()) if len(items) <= most + 1 else (items[:most], items[most:])


def _totals(rows: Sequence[HostRow], replicas: Sequence[ShownReplica], findings: Sequence[Finding]) -> list[Tile]:
    free = sum(len(mark.devices) for row in rows for mark in row.marks if mark.kind == "free")
    silent, resting = sum(row.is_silent for row in rows), sum("maintenance" in row.conditions for row in rows)
    unused = sum(not (row.services or row.endpoint_port) for row in rows)
    tones = Counter("good" if replica.standing in UNDER_LOAD else replica.standing.tone for replica in replicas)
    of_hosts = _tally({"not answering": silent, "in maintenance": resting})
    of_replicas = _tally({words: tones[tone] for tone, words in _TALLIED.items()})
    services = counted(len({replica.service for replica in replicas}), "service")
    return [
        Tile("hosts", len(rows), "host", of_hosts or f"{unused} unused", "bad" if silent else ""),
        Tile("hosts", sum(len(row.devices) for row in rows), "device", f"{free} free"),
        Tile("services", len(replicas), "replica", of_replicas or f"of {services}", "bad" if tones["bad"] else ""),
        _findings_tile(findings),
    ]


def _findings_tile(findings: Sequence[Finding]) -> Tile:
    errors = sum(finding.level == ERROR for finding in findings)
    return Tile("findings", errors, "error", counted(len(findings) - errors, "warning"), "bad" if errors else "good")


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {what}" for what, count in counts.items() if count)
