"""What a job prints about the plan: the table of replicas, gateways, memory and assumptions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils._formats import ENDPOINT
from .._gateway.checks import Place
from .._inventory.gateways import in_service
from .._planner.layout import ReplicaKey
from .._planner.plan import Replica
from .._printing import columns, report_of
from .._state.situation import Situation
from .._words import counted, id_ranges, listed
from . import recipes
from .benchmark import Result

# By column, the cell's text.
Row = Mapping[str, str]

_COLUMNS = ("REPLICA", "HOSTS", "DEVICES", "SIZES", "URL", "IMAGE", "SINCE", "RESTARTS", "ANSWER", "STATE")


@dataclass
class Remarks:
    """What a job has to say, besides the plan and the findings."""

    # By replica: its state or what will happen to it, and further columns.
    notes: dict[ReplicaKey, str] = field(default_factory=dict)
    columns: dict[ReplicaKey, Row] = field(default_factory=dict)
    # What a deploy is about to do to each replica, and those that differ from the inventory.
    actions: dict[ReplicaKey, str] = field(default_factory=dict)
    drifted: set[ReplicaKey] = field(default_factory=set)
    # How each gateway answered.
    gateways: dict[Place, str] = field(default_factory=dict)
    # By title, lines that stand in the place of the plan.
    sections: dict[str, list[str]] = field(default_factory=dict)
    benchmarks: Sequence[Result] = ()
    shows_free: bool = False
    # What was assumed, and of which hosts or services.
    assumptions: dict[str, dict[str, None]] = field(default_factory=dict)

    def assume(self, assumption: str, subject: str) -> None:
        self.assumptions.setdefault(assumption, {})[subject] = None


def render(situation: Situation, remarks: Remarks) -> str:
    if remarks.sections:
        parts = [[title, *lines] for title, lines in remarks.sections.items()]
        return report_of(parts, situation.findings, counted(len(parts), "service"))
    replicas = list(rows(situation, remarks).values())
    sections = {
        "Recipes:": list(recipes.plan_lines(situation)),
        "NPU addresses that network.yml would give, if no device has one yet:": [
            f"  {host.name}: {_addresses(host.from_pool)}" for host in situation.plan.hosts.values() if host.from_pool
        ],
        "Spares that stand in:": _stand_ins(situation),
        "Free devices:": _free(situation) if remarks.shows_free else [],
        "Gateways:": gateways(situation, remarks),
        "Sizes chosen by parallel: auto:": _choices(situation),
        "Memory of one device, in GiB:": _budgets(situation),
        "Images to mirror:": [] if situation.observations.hosts else [f"  {name}" for name in situation.plan.images()],
        "Assumed, since no host was asked:": [
            f"  {what}: {listed(of, most=4)}" for what, of in remarks.assumptions.items()
        ],
    }
    parts = [table(replicas), *([title, *lines] for title, lines in sections.items() if lines)]
    return report_of(parts, situation.findings, counted(len(replicas), "replica"))


def rows(situation: Situation, remarks: Remarks) -> dict[ReplicaKey, Row]:
    """The selected replicas: those of the plan, and then the others that the hosts have."""
    result: dict[ReplicaKey, Row] = {}

    def add(key: ReplicaKey, devices: list[Sequence[int]], sizes: str, urls: Sequence[str], state: str) -> None:
        cells = {
            "REPLICA": key[0],
            "HOSTS": _hosts(key[1]),
            "DEVICES": _devices(devices),
            "SIZES": sizes,
            "URL": _urls(urls),
        }
        result[key] = {**cells, **remarks.columns.get(key, {}), "STATE": remarks.notes.get(key, state)}

    for key, replica in situation.planned.items():
        if situation.scope.selects(replica.service.name, replica.name):
            idle = "out of service" if not replica.in_service else "frozen" if situation.scope.is_frozen(key[1]) else ""
            add(key, [member.devices for member in replica.members], sizes_of(replica), replica.endpoints, idle)
    for key, other in situation.fleet.replicas.items():
        if key not in situation.planned and situation.scope.selects(other.service, other.name):
            add(key, [identity["devices"] for identity in other.identities.values()], "-", other.endpoints, "")
    return result


def gateways(situation: Situation, remarks: Remarks) -> list[str]:
    plan, lines = situation.plan, []
    for name, service in plan.inventory.services.items():
        if service and service.gateway and name in plan.services and situation.scope.includes(name):
            notes = [remarks.gateways.get(Place(name, host.name)) for host in in_service(plan.inventory.gateway_hosts)]
            notes = ["; ".join(filter(None, notes))] if plan.inventory.settings.gateway_address else notes
            urls = [f"{url} ({note})" if note else url for url, note in zip(plan.endpoints(name), notes)]
            lines += [f"  {name}: {', '.join(urls)}"] if urls else []
    if endpoint := plan.inventory.endpoint:
        lines += [
            f"  {ENDPOINT}: {', '.join(plan.urls_of(endpoint))}, for {listed(plan.models(), most=8) or 'no model'}"
        ]
        answers = ((place, note) for place, note in remarks.gateways.items() if place.at_endpoint)
        lines += [f"    {place.service} on {place.host}: {note}" for place, note in answers]
    return lines


def table(replicas: Sequence[Row]) -> list[str]:
    """A column that is empty in every row is left out."""
    header = [column for column in _COLUMNS if any(row.get(column) for row in replicas)]
    cells = [header, *([row.get(column, "") for column in header] for row in replicas)]
    return columns(cells) if header else []


def sizes_of(replica: Replica) -> str:
    shown = {key: size for key, size in replica.layout.sizes.items() if key == "tp" or size is True or size > 1}
    sizes = " ".join(key if size is True else f"{key}={size}" for key, size in shown.items())
    sizes = sizes if replica.service.has_devices else ""
    return sizes if replica.role == "mixed" else f"{replica.role} {sizes}".strip()


def _stand_ins(situation: Situation) -> list[str]:
    chosen = (r for r in situation.planned.values() if situation.scope.selects(r.service.name, r.name))
    return [
        f"  {r.name}: {spare} for {own}" for r in chosen for spare, own in zip(r.hosts, r.layout.home) if spare != own
    ]


def _free(situation: Situation) -> list[str]:
    """Hosts with the same free devices share a line."""
    by_devices: dict[str, list[str]] = {}
    for host, devices in situation.plan.free.items():
        by_devices.setdefault(id_ranges(devices), []).append(host)
    return [f"  {devices} on {listed(hosts, most=6)}" for devices, hosts in by_devices.items()]


def _addresses(by_device: Mapping[int, str]) -> str:
    return f"devices {id_ranges(by_device)} get {', '.join(by_device.values())}"


def _choices(situation: Situation) -> list[str]:
    selected = {r.service.pool for r in situation.planned.values() if situation.scope.selects(r.service.name, r.name)}
    lines = []
    for pool, choice in situation.plan.choices.items():
        if pool in selected:
            lines += [f"  {pool}: {choice.layout}", f"    why: {choice.why}"]
            lines += [f"    next best: {choice.next_best}"] if choice.next_best else []
    return lines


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
    return list(lines)


def _hosts(hosts: Sequence[str]) -> str:
    return ",".join(hosts) if len(hosts) <= 4 else f"{hosts[0]},...,{hosts[-1]} ({len(hosts)})"


def _devices(by_member: Sequence[Sequence[int]]) -> str:
    spelt = [id_ranges(devices) or "-" for devices in by_member]
    return spelt[0] if len(set(spelt)) == 1 else " / ".join(spelt)


def _urls(urls: Sequence[str]) -> str:
    return f"{urls[0]} and {len(urls) - 1} more" if len(urls) > 1 else "".join(urls)
