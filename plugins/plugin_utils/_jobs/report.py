"""The table and the findings that a person reads."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from ...module_utils._findings import ERROR, Finding
from .._planner.plan import Replica
from .._words import counted, id_ranges, listed
from .situation import Outcome, Situation


def render(situation: Situation, outcome: Outcome) -> str:
    rows = list(_rows(situation, outcome))
    assumed = [f"  {what}: {listed(subjects, most=4)}" for what, subjects in outcome.assumptions.items()]
    findings = sorted(situation.findings, key=lambda finding: finding.level != ERROR)
    errors = sum(finding.level == ERROR for finding in findings)
    parts = [
        _table(rows) if rows else [],
        _gateways(situation),
        _budgets(situation),
        _images(situation),
        ["Assumed, since no host was asked:", *assumed] if assumed else [],
        [line for finding in findings for line in _finding(finding)],
        [f"{counted(len(rows), 'replica')}, {counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}"],
    ]
    return printable("\n\n".join("\n".join(part) for part in parts if part))


def printable(text: str) -> str:
    """Users' text and engines' logs must not steer the terminal."""
    return re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", re.sub(r"\x1b\[[0-9;]*m", "", text))


def subject(finding: Finding) -> str:
    return " on ".join(filter(None, (finding.service, listed(finding.hosts, most=8))))


def _rows(situation: Situation, outcome: Outcome) -> Iterator[list[str]]:
    notes = dict(outcome.notes)
    for number, wave in enumerate(outcome.waves, 1):
        prefix = f"wave {number}: " if len(outcome.waves) > 1 else ""
        notes.update({change.key: prefix + change.action for change in wave})
    for key, replica in situation.planned.items():
        if situation.scope.selects(replica.service.name, replica.name):
            devices = _devices([member.devices for member in replica.members])
            idle = (
                "out of service"
                if not replica.in_service
                else "frozen"
                if situation.scope.is_frozen(replica.hosts)
                else ""
            )
            yield [
                replica.name,
                _hosts(replica.hosts),
                devices,
                sizes_of(replica),
                _urls(replica.endpoints),
                notes.get(key, idle),
            ]
    for key, found in situation.fleet.replicas.items():
        if key not in situation.planned and situation.scope.selects(found.service, found.name):
            devices = _devices([identity["devices"] for identity in found.identities.values()])
            yield [found.name, _hosts(found.hosts), devices, "-", _urls(found.endpoints), notes.get(key, "")]


def _gateways(situation: Situation) -> list[str]:
    plan = situation.plan
    routed = (
        name
        for name, service in plan.inventory.services.items()
        if service and service.gateway and name in plan.services
    )
    lines = [f"  {name}: {', '.join(plan.endpoints(name))}" for name in routed if situation.scope.includes(name)]
    return ["Gateways:", *lines] if lines else []


def _images(situation: Situation) -> list[str]:
    names = [] if situation.contact.observations else situation.plan.images()
    return ["Images to mirror:", *(f"  {name}" for name in names)] if names else []


def _budgets(situation: Situation) -> list[str]:
    """One line for each service, unless its replicas differ."""
    lines: dict[str, None] = {}
    for replica in situation.planned.values():
        if replica.memory and situation.scope.selects(replica.service.name, replica.name):
            data = replica.memory.as_data()
            cache = f" + {data['cache_gib']} KV cache for {data['context']} tokens" if data["cache_gib"] else ""
            longest = data["longest_context"]
            limit = "" if longest is None else f"; the longest context that fits is {longest}"
            weights = f"{data['weights_gib']} weights ({data['weights_from']})"
            lines[f"  {replica.service.pool}: {weights}{cache} of {data['budget_gib']}{limit}"] = None
    return ["Memory of one device, in GiB:", *lines] if lines else []


def _table(rows: list[list[str]]) -> list[str]:
    header = ["REPLICA", "HOSTS", "DEVICES", "SIZES", "URL", "STATE" if any(row[-1] for row in rows) else ""]
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in (header, *rows)]


def _hosts(hosts: Sequence[str]) -> str:
    return ",".join(hosts) if len(hosts) <= 4 else f"{hosts[0]},...,{hosts[-1]} ({len(hosts)})"


def _devices(by_member: Sequence[Sequence[int]]) -> str:
    spelt = [id_ranges(devices) or "-" for devices in by_member]
    return spelt[0] if len(set(spelt)) == 1 else " / ".join(spelt)


def sizes_of(replica: Replica) -> str:
    sizes = _sizes(replica.layout.sizes) if replica.service.has_devices else ""
    return sizes if replica.role == "mixed" else f"{replica.role} {sizes}".strip()


def _sizes(sizes: Mapping[str, int]) -> str:
    shown = {key: size for key, size in sizes.items() if key == "tp" or size is True or size > 1}
    return " ".join(key if size is True else f"{key}={size}" for key, size in shown.items())


def _urls(urls: Sequence[str]) -> str:
    return f"{urls[0]} and {len(urls) - 1} more" if len(urls) > 1 else "".join(urls)


def _finding(finding: Finding) -> list[str]:
    where = f" {subject(finding)}:" if subject(finding) else ""
    return [f"{finding.level.upper()} [{finding.code}]{where} {finding.message}", f"    fix: {finding.fix}"]
