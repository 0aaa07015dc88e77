"""What a job prints about the plan: the table of replicas, gateways, memory and assumptions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from .._planner.plan import Replica
from .._printing import report_of
from .._state.situation import Outcome, Situation
from .._words import counted, id_ranges, listed


def render(situation: Situation, outcome: Outcome) -> str:
    rows = list(_rows(situation, outcome))
    assumed = [f"  {what}: {listed(subjects, most=4)}" for what, subjects in outcome.assumptions.items()]
    parts = [
        _table(rows) if rows else [],
        _gateways(situation),
        _budgets(situation),
        _images(situation),
        ["Assumed, since no host was asked:", *assumed] if assumed else [],
    ]
    return report_of(parts, situation.findings, counted(len(rows), "replica"))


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
    for key, observed in situation.fleet.replicas.items():
        if key not in situation.planned and situation.scope.selects(observed.service, observed.name):
            devices = _devices([identity["devices"] for identity in observed.identities.values()])
            yield [observed.name, _hosts(observed.hosts), devices, "-", _urls(observed.endpoints), notes.get(key, "")]


def _gateways(situation: Situation) -> list[str]:
    plan = situation.plan
    routed = (
        name
        for name, service in plan.inventory.services.items()
        if service and service.gateway and name in plan.services
    )
    lines = [
        f"  {name}: {', '.join(plan.endpoints(name))}"
        for name in routed
        if situation.scope.includes(name) and plan.endpoints(name)
    ]
    return ["Gateways:", *lines] if lines else []


def _images(situation: Situation) -> list[str]:
    names = [] if situation.observations.hosts else situation.plan.images()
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
