"""Each host as the page shows it: what is on which of its devices."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from ....module_utils._findings import Finding
from ....module_utils._npu.driver import IDLE_MB
from ..._inventory.hosts import Host
from ..._state.calls import NoAnswer
from ..._state.situation import Situation
from ..._words import listed, natural_order
from ..health import CheckedHost
from .replicas import ROLE_LETTERS, Share, ShownReplica, worst_first

# Beyond this many hosts, each gets one line, and the lines go in columns.
_MOST_ROOMY = 16
# In characters. A longer name does not widen the column of all hosts.
_WIDEST_NAME = 24
# By kind of mark, its sign and what the key calls it.
_MARKS = {
    "free": ("", "free"),
    "disabled": ("⊘", "disabled"),
    "foreign": ("◆", "held by others"),
    "faulty": ("!", "unhealthy or missing"),
    "healthy": ("✓", "healthy"),
    "doubtful": ("~", "works, with a warning"),
    "unchecked": ("?", "not checked"),
}


class Mark(NamedTuple):
    """What is to be said of some devices, besides our replicas."""

    # One of _MARKS, or idle: nothing is planned there, but it cannot be called free.
    kind: str
    words: str
    devices: Sequence[int]

    @property
    def sign(self) -> str:
        return _MARKS[self.kind][0] if self.kind in _MARKS else ""


class Bar(NamedTuple):
    """Devices that are neighbours in a host's row, from a column that counts from 1."""

    column: int
    devices: Sequence[int]
    ranks: Sequence[int]


@dataclass
class HostRow:
    name: str
    facts: str
    # unreachable, unreadable, maintenance, not asked, no NPU seen.
    conditions: Sequence[str] = ()
    devices: Sequence[int] = ()
    members: Sequence[tuple[ShownReplica, Share]] = ()
    marks: Sequence[Mark] = ()
    # By service, the port of its gateway.
    gateways: dict[str, int] = field(default_factory=dict)
    endpoint_port: int | None = None
    # The errors first.
    findings: list[Finding] = field(default_factory=list)

    @property
    def services(self) -> list[str]:
        return list(dict.fromkeys([*(replica.service for replica, __ in self.members), *self.gateways]))

    @property
    def without_devices(self) -> list[tuple[ShownReplica, Share]]:
        return [(replica, share) for replica, share in self.members if replica.role in ("router", "controller", "pool")]

    @property
    def needs_attention(self) -> bool:
        unhealthy = any(replica.standing.tone in ("bad", "unknown", "busy") for replica, __ in self.members)
        return unhealthy or bool(self.findings) or any(mark.kind == "faulty" for mark in self.marks)

    @property
    def is_silent(self) -> bool:
        return "unreachable" in self.conditions or "unreadable" in self.conditions

    @property
    def shared(self) -> set[int]:
        """The devices that services share by agreement."""
        willing = (share for shown, share in self.members if shown.planned and shown.planned.service.share_devices)
        users = Counter(device for share in willing for device in share.devices)
        return {device for device, count in users.items() if count > 1}

    def bars(self, devices: Sequence[int], first_rank: int = 0) -> Iterator[Bar]:
        """Cuts the devices wherever they are not neighbours."""
        for __, run in groupby(enumerate(devices, first_rank), key=lambda pair: self.devices.index(pair[1]) - pair[0]):
            ranks, neighbours = zip(*run)
            yield Bar(self.devices.index(neighbours[0]) + 1, neighbours, ranks)


class HostMap:
    """All rows, how they are laid out, and the signs among them that the key must explain."""

    def __init__(self, rows: Sequence[HostRow]) -> None:
        self.rows, self.is_dense = rows, len(rows) > _MOST_ROOMY
        self.name_width = min(max((len(row.name) for row in rows), default=0), _WIDEST_NAME)
        self.troubled = sum(row.needs_attention for row in rows)
        replicas = [replica for row in rows for replica, __ in row.members]
        kinds, roles = {mark.kind for row in rows for mark in row.marks}, {replica.role for replica in replicas}
        notable = {replica.standing for replica in replicas if replica.standing.is_notable}
        self.standings = sorted(notable, key=worst_first)
        self.marks = {kind: meaning for kind, meaning in _MARKS.items() if kind in kinds}
        self.roles = {role: letter for role, letter in ROLE_LETTERS.items() if role in roles}
        self.has_ranks = bool(replicas)
        self.has_shared = any(row.shared for row in rows)


def host_rows(
    job: str, situation: Situation, replicas: Iterable[ShownReplica], findings: Iterable[Finding]
) -> list[HostRow]:
    members = defaultdict(list)
    for replica in replicas:
        for share in replica.shares:
            members[share.host].append((replica, share))
    inventory = situation.plan.inventory
    ports = {name: service.gateway.port for name, service in inventory.services.items() if service and service.gateway}
    rows = {name: HostRow(name, host.address) for name, host in inventory.gateway_hosts.items()}
    rows.update({name: _row(job, situation, host, members[name]) for name, host in situation.plan.hosts.items()})
    for name in inventory.gateway_hosts:
        rows[name].gateways = ports
        rows[name].endpoint_port = inventory.endpoint.port if inventory.endpoint else None
    return _with_findings(rows, findings)


def health_rows(
    checked: Iterable[CheckedHost], silent: Mapping[str, NoAnswer], findings: Iterable[Finding]
) -> list[HostRow]:
    rows = {
        name: HostRow(name, "", ["unreachable" if why.unreachable else "unreadable"]) for name, why in silent.items()
    }
    for checked_host in checked:
        host, alike = checked_host.host, defaultdict(list)
        for state, devices in checked_host.states().items():
            for device in devices:
                words = "; ".join(problem.words for problem in checked_host.problems[device]) or state
                alike["unchecked" if state == "not checked" else state, words].append(device)
        marks = [Mark(kind, words, devices) for (kind, words), devices in alike.items()]
        facts = f"{host.hardware.upper()} · driver {host.driver_version or 'not known'}"
        rows[host.name] = HostRow(
            host.name, facts, ["maintenance"] if host.maintenance else [], list(checked_host.problems), (), marks
        )
    return _with_findings({name: rows[name] for name in sorted(rows, key=natural_order)}, findings)


def _with_findings(rows: Mapping[str, HostRow], findings: Iterable[Finding]) -> list[HostRow]:
    for finding in findings:
        for name in rows.keys() & finding.hosts:
            rows[name].findings.append(finding)
    return list(rows.values())


def _row(job: str, situation: Situation, host: Host, members: Sequence[tuple[ShownReplica, Share]]) -> HostRow:
    silence = situation.observations.silent.get(host.name)
    holds = {
        "unreachable": silence is not None and silence.unreachable,
        "unreadable": silence is not None and not silence.unreachable,
        "maintenance": host.maintenance,
        "not asked": job != "plan" and not host.seen and not situation.scope.is_frozen([host.name]),
    }
    conditions = [condition for condition, is_so in holds.items() if is_so]
    used = {device for __, share in members for device in share.devices}
    marks = [Mark("disabled", "disabled", sorted(host.disabled.intersection(host.devices)))]
    marks += _seen_marks(situation, host) if host.seen else ()
    rest = sorted(set(host.devices) - used - {device for mark in marks for device in mark.devices})
    if host.seen and not host.seen["npu"]:
        conditions.append("no NPU seen")
    else:
        marks.append(Mark("idle", conditions[0], rest) if conditions else Mark("free", "free", rest))
    marks = [mark for mark in marks if mark.devices]
    devices = sorted({*used, *(device for mark in marks for device in mark.devices)})
    facts = [host.hardware.upper(), f"{host.memory_gib:.0f} GiB", *([host.address] if host.has_address else [])]
    return HostRow(host.name, " · ".join(facts), conditions, devices, members, marks)


def _seen_marks(situation: Situation, host: Host) -> Iterator[Mark]:
    ours = (member for member in situation.observations.hosts[host.name]["members"] if member["active"])
    explained = {device for member in ours for device in member["devices"]}
    for container in sorted(situation.observations.hosts[host.name]["others"], key=lambda container: container["name"]):
        if container["active"]:
            explained.update(container["devices"])
            yield Mark("foreign", f"held by {container['name']}", sorted(container["devices"]))
    npu = host.facts["npu"]
    if not npu:
        return
    by_cause = defaultdict(list)
    for device in npu["devices"]:
        if device["id"] not in explained and (device["pids"] or device["memory_used_mb"] > IDLE_MB):
            holder = f"process {listed(device['pids'])}" if device["pids"] else "an unknown process"
            by_cause["foreign", f"held by {holder}"].append(device["id"])
        if device["health"].lower() != "ok":
            by_cause["faulty", device["health"]].append(device["id"])
    by_cause["faulty", "missing"] += set(host.devices) - host.disabled - {device["id"] for device in npu["devices"]}
    yield from (Mark(kind, words, sorted(devices)) for (kind, words), devices in by_cause.items())
