"""Draws hosts by devices."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from ....module_utils._findings import ERROR, Finding
from ..._words import counted, id_ranges
from .badges import Palette, state_badge
from .findings import anchor
from .hosts import Mark, Row
from .markup import Html, joined, tag
from .replicas import PLANNED, SIGNS, Share, Shown, ranks, worst_first

# Beyond this many hosts, each gets one line, and the lines go in columns.
_MOST_ROOMY = 16
_MARKS = {
    "free": ("", "free"),
    "disabled": ("⊘", "disabled"),
    "foreign": ("◆", "held by others"),
    "faulty": ("!", "unhealthy or missing"),
}


class HostMap:
    def __init__(self, rows: Sequence[Row], palette: Palette, findings: Sequence[Finding]) -> None:
        self._rows, self._palette, self._is_dense = rows, palette, len(rows) > _MOST_ROOMY
        self._findings = defaultdict(list)
        for finding in findings:
            for host in finding.hosts:
                self._findings[host].append(finding)

    def draw(self) -> Html:
        look, longest = "dense" if self._is_dense else "roomy", min(max(len(row.name) for row in self._rows), 24)
        hosts = tag(f"div.map.{look}", *map(self._host, self._rows), style=f"--name:{longest}ch")
        return tag("section.hosts", tag("h2", "Hosts"), *self._filters(), self._key(), hosts, id="hosts")

    def _filters(self) -> Iterator[Html]:
        labels = {"all": joined("All")}
        if troubled := sum(map(self._needs_attention, self._rows)):
            labels["trouble"] = joined(f"Needs attention: {troubled}")
        for name in self._palette.numbers:
            labels[self._palette.style(name)] = joined(self._palette.letter(name), name)
        for key, label in labels.items():
            yield tag("input", type="radio", name="only", id=f"only-{key}", checked=key == "all")
            yield tag("label", label, **{"for": f"only-{key}"})

    def _key(self) -> Html:
        replicas = [replica for row in self._rows for replica, _ in row.members]
        standings = sorted({replica.standing for replica in replicas if replica.standing != PLANNED}, key=worst_first)
        kinds, roles = {mark.kind for row in self._rows for mark in row.marks}, {replica.role for replica in replicas}
        return tag(
            "p.key",
            *map(state_badge, standings),
            *(
                tag("span", tag(f"i.bar.{kind}", sign), words)
                for kind, (sign, words) in _MARKS.items()
                if kind in kinds
            ),
            *(tag("span", _role(role), role) for role in ("prefill", "decode") if role in roles),
            tag("span", tag("i.stacked"), "shared") if any(row.shared for row in self._rows) else None,
            tag("span", tag("code", "r0"), "rank in the replica"),
        )

    def _needs_attention(self, row: Row) -> bool:
        unhealthy = any(replica.standing.tone in ("bad", "unknown", "busy") for replica, _ in row.members)
        return unhealthy or row.name in self._findings or any(mark.kind == "faulty" for mark in row.marks)

    def _host(self, row: Row) -> Html:
        services = dict.fromkeys([*(replica.service for replica, _ in row.members), *row.gateways])
        classes = [f"has-{self._palette.style(name)}" for name in services]
        classes += ["trouble"] * self._needs_attention(row) + ["silent"] * row.is_silent
        head = tag(
            "div.head",
            tag("span.name", row.name, title=f"{row.name} · {row.facts}"),
            self._flag(self._findings.get(row.name, ())),
            None if self._is_dense else tag("span.facts", row.facts),
        )
        chips = list(self._chips(row))
        body = tag("div.body", self._devices(row), tag("div.chips", *chips) if chips else None)
        return joined(tag(".".join(["div.host", *classes]), head, body), "\n")

    @staticmethod
    def _flag(findings: Sequence[Finding]) -> Html | None:
        """The findings are sorted with the errors first."""
        if not findings:
            return None
        first, codes = findings[0], ", ".join(dict.fromkeys(finding.code for finding in findings))
        sign = "✕" if first.level == ERROR else "!"
        title = f"{counted(len(findings), 'finding')}: {codes}"
        return tag(f"a.flag.{first.level}", sign, href=f"#{anchor(first)}", title=title)

    def _chips(self, row: Row) -> Iterator[Html]:
        """What has no device."""
        for condition in row.conditions:
            yield tag(f"span.condition.{condition.replace(' ', '-')}", condition)
        for replica, share in row.members:
            if replica.role in ("router", "controller"):
                look = f"span.bar.{replica.standing.tone}.{self._palette.style(replica.service)}"
                yield tag(look, self._signs(replica), replica.role, title=_tooltip(replica, share))
        for name, port in row.gateways.items():
            look, title = f"span.bar.gateway.{self._palette.style(name)}", f"The gateway of {name}"
            yield tag(look, self._palette.letter(name), f"gateway :{port}", title=title)

    def _devices(self, row: Row) -> Html | None:
        if not row.devices:
            return None
        columns = {device: column for column, device in enumerate(row.devices, 1)}
        ruler, shared = () if self._is_dense else row.devices, row.shared
        bars = [tag("span.id", device, tag("b", " shared") if device in shared else None) for device in ruler]
        for replica, share in row.members:
            bars += (self._member(replica, share, run, columns) for run in _runs(share.devices, columns))
        bars += (_mark(mark, run, columns) for mark in row.marks for run in _runs(mark.devices, columns))
        return tag("div.devices", *bars, style=f"--n:{len(columns)}")

    def _member(self, replica: Shown, share: Share, run: Sequence[int], columns: Mapping[int, int]) -> Html:
        first = share.first_rank + share.devices.index(run[0])
        remarks = [replica.note]
        if self._is_dense:
            content = joined(self._signs(replica), tag("span.words", f"r{ranks(first, len(run))}", *_after(remarks)))
        else:
            remarks.insert(0, "" if replica.standing == PLANNED else replica.standing.words)
            if len(replica.shares) > 1:
                remarks.append(f"host {replica.shares.index(share) + 1} of {len(replica.shares)} in {replica.name}")
            role = None if replica.role == "mixed" else f" {replica.role}"
            label = tag("span.words", tag("b", replica.service, role), *_after(remarks))
            cells = (tag("span", f"r{rank}") for rank in range(first, first + len(run)))
            content = joined(tag("span.label", self._signs(replica), label), tag("span.ranks", *cells))
        look = f"div.bar.{replica.standing.tone}.{self._palette.style(replica.service)}"
        return tag(look, content, style=_place(run, columns), title=_tooltip(replica, share))

    def _signs(self, replica: Shown) -> Html:
        sign = None if replica.standing == PLANNED else tag("span.sign", SIGNS[replica.standing.tone])
        role = _role(replica.role) if replica.role in ("prefill", "decode") else None
        return joined(sign, self._palette.letter(replica.service), role)


def _role(role: str) -> Html:
    return tag("b.role", role[0].upper())


def _after(remarks: Sequence[str]) -> Iterator[str]:
    return (f" · {remark}" for remark in remarks if remark)


def _mark(mark: Mark, run: Sequence[int], columns: Mapping[int, int]) -> Html:
    sign = _MARKS.get(mark.kind, ("",))[0]
    label = tag("span.label", tag("span.sign", sign) if sign else None, tag("span.words", mark.words))
    title = f"devices {id_ranges(run)}: {mark.words}"
    return tag(f"div.bar.{mark.kind}", label, style=_place(run, columns), title=title)


def _runs(devices: Sequence[int], columns: Mapping[int, int]) -> Iterator[list[int]]:
    """The devices, cut wherever they are not neighbours."""
    for _, run in groupby(enumerate(devices), key=lambda pair: columns[pair[1]] - pair[0]):
        yield [device for _, device in run]


def _place(run: Sequence[int], columns: Mapping[int, int]) -> str:
    return f"--at:{columns[run[0]]};--span:{len(run)}"


def _tooltip(replica: Shown, share: Share) -> str:
    where = f"devices {id_ranges(share.devices)}, ranks {ranks(share.first_rank, len(share.devices))}"
    state = "".join([replica.standing.words, *_after([replica.note])])
    lines = [replica.name, "" if replica.role == "mixed" else replica.role, state, where if share.devices else ""]
    return "\n".join(filter(None, [*lines, *replica.endpoints[:1]]))
