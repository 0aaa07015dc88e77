"""What a job prints about the plan: the table of replicas, gateways, memory and assumptions."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from ...module_utils._findings import ERROR, Finding
from ...module_utils._formats import ENDPOINT
from .._gateway.checks import Entrance
from .._inventory.gateways import in_service
from .._planner.layout import ReplicaKey
from .._planner.plan import Replica
from .._printing import columns, finding_lines, report_of, text_of
from .._state.situation import Situation
from .._words import counted, id_ranges, listed
from . import recipes
from .benchmark import BenchmarkResult

# By column, the cell's text.
Row = Mapping[str, str]

# Enough of a model's answer to see that it makes sense, and little enough for a row of the table.
QUOTED_CHARACTERS = 60
# A replica with more hosts is shown by its first and its last host.
_MOST_LISTED_HOSTS = 4
_COLUMNS = (
    "REPLICA",
    "STATE",
    "QUEUE",
    "RUNNING",
    "HOSTS",
    "DEVICES",
    "SIZES",
    "URL",
    "IMAGE",
    "SINCE",
    "RESTARTS",
    "ANSWER",
)
# A state without its details, such as "wave 2: update" or "updated" of "updated: image a -> b; answers 'Hello'".
_BARE_STATE = re.compile(r"(wave \d+: )?.*?(?=: |; |, answers |$)", re.DOTALL)
# The states that do not explain themselves. A table is followed by those that it has.
_MEANINGS = {
    "frozen": "a host that the replica needs did not answer, so the replica is left as it is",
    "out of service": "its host is in maintenance, or one of its devices is disabled",
    "absent": "the inventory has the replica, and the hosts do not; deploy.yml starts it",
    "drifted": "what runs is not what the inventory describes; deploy.yml applies the inventory",
    "overloaded": "many requests wait in its queue; QUEUE counts those that wait, and RUNNING those at work",
    "busy": "it works for others, and did not get to our request",
    "asleep": "the engine was put to sleep through its API, and answers no request",
    "healing": "its launchers are starting the engine again by themselves",
    "crash loop": "the engine has failed again and again; logs.yml names the cause",
    "broken": "some of its members are missing or have failed; logs.yml names the cause",
    "not answering": "its launchers say that it serves, but our request failed",
}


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
    gateways: dict[Entrance, str] = field(default_factory=dict)
    # By title, lines that stand in the place of the plan.
    sections: dict[str, list[str]] = field(default_factory=dict)
    benchmarks: Sequence[BenchmarkResult] = ()
    shows_free: bool = False
    # The services in which a replica is to start. Their recipes and memory are shown; plan.yml shows those of all.
    starting: set[str] = field(default_factory=set)
    # What was assumed, and of which hosts or services.
    assumptions: dict[str, dict[str, None]] = field(default_factory=dict)

    def assume(self, assumption: str, subject: str) -> None:
        self.assumptions.setdefault(assumption, {})[subject] = None


@dataclass(frozen=True)
class AlreadyPrinted:
    """What a run has printed of its plan so far, and does not print again."""

    states: Mapping[ReplicaKey, str] = field(default_factory=dict)
    findings: frozenset[Finding] = frozenset()


def render(situation: Situation, remarks: Remarks, shown: AlreadyPrinted | None = None) -> str:
    """The report with which a run ends."""
    if remarks.sections:
        parts = [[title, *lines] for title, lines in remarks.sections.items()]
        return report_of(parts, situation.findings, counted(len(parts), "service"))
    replicas, shown = rows(situation, remarks), shown or AlreadyPrinted()
    parts = _unshown_parts(situation, remarks, replicas, shown, gateways(situation, remarks))
    return report_of(parts, situation.findings, counted(len(replicas), "replica"), shown.findings)


def preview(
    situation: Situation, remarks: Remarks, shown: AlreadyPrinted, has_summary: bool
) -> tuple[str, AlreadyPrinted]:
    """What is new in the plan of a run that goes on. The gateways and the errors are left to its summary, if any."""
    replicas = rows(situation, remarks)
    states = {key: row["STATE"] for key, row in replicas.items()}
    if not has_summary:
        return render(situation, remarks, shown), AlreadyPrinted(states, shown.findings.union(situation.findings))
    warnings = [own for own in situation.findings if own.level != ERROR and own not in shown.findings]
    parts = _unshown_parts(situation, remarks, replicas, shown, gateway_lines=[])
    return text_of([chain(*parts), finding_lines(warnings)]), AlreadyPrinted(states, shown.findings.union(warnings))


def _unshown_parts(
    situation: Situation,
    remarks: Remarks,
    replicas: Mapping[ReplicaKey, Row],
    shown: AlreadyPrinted,
    gateway_lines: list[str],
) -> list[list[str]]:
    """A run plans again when it has brought images or weights, and then shows only the rows that have changed."""
    sections = {"Gateways:": gateway_lines} if shown.states else _sections(situation, remarks, gateway_lines)
    unshown = [row for key, row in replicas.items() if shown.states.get(key) != row["STATE"]]
    return [table(unshown), *([title, *lines] for title, lines in sections.items() if lines)]


def _sections(situation: Situation, remarks: Remarks, gateway_lines: list[str]) -> dict[str, list[str]]:
    """By title."""
    is_offline = not (situation.observations.hosts or situation.observations.silent)
    explained = situation.plan.services.keys() if is_offline else remarks.starting
    return {
        "Recipes:": list(recipes.plan_lines(situation, explained)),
        "NPU addresses that network.yml would give, if no device has one yet:": [
            f"  {host.name}: {_addresses(host.from_pool)}" for host in situation.plan.hosts.values() if host.from_pool
        ],
        "Spares that stand in:": _stand_ins(situation),
        "Free devices:": _free(situation) if remarks.shows_free else [],
        "Gateways:": gateway_lines,
        "Sizes chosen by parallel: auto:": _choices(situation) if is_offline or situation.intent.deploys else [],
        "Memory of one device, in GiB:": _budgets(situation, explained),
        "Images to mirror:": [f"  {name}" for name in situation.plan.images()] if is_offline else [],
        "Assumed, since no host was asked:": [
            f"  {what}: {listed(of, most=4)}" for what, of in remarks.assumptions.items()
        ],
    }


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

    for replica in _selected(situation):
        state = "frozen" if situation.scope.is_frozen(replica.hosts) else ""
        if not replica.in_service:
            state = "out of service"
        add(replica.key, [member.devices for member in replica.members], sizes_of(replica), replica.endpoints, state)
    for key, other in situation.fleet.replicas.items():
        if key not in situation.planned and situation.scope.selects(other.service, other.name):
            add(key, [identity["devices"] for identity in other.identities.values()], "-", other.endpoints, "")
    return result


def gateways(situation: Situation, remarks: Remarks) -> list[str]:
    plan, lines = situation.plan, []
    for name, service in plan.inventory.services.items():
        if service and service.gateway and name in plan.services and situation.scope.includes(name):
            notes = [
                remarks.gateways.get(Entrance(name, host.name)) for host in in_service(plan.inventory.gateway_hosts)
            ]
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
    """Where the details of the states would make the table too wide, they follow it, each text once."""
    bare = [{**row, "STATE": _bare_state(row["STATE"])} for row in replicas]
    lines, bare_lines = _as_columns(replicas), _as_columns(bare)
    if len(lines) > len(bare_lines):
        names_by_state: dict[str, list[str]] = {}
        for row in (row for row, bare_row in zip(replicas, bare) if row["STATE"] != bare_row["STATE"]):
            names_by_state.setdefault(row["STATE"], []).append(row["REPLICA"])
        lines = [*bare_lines, *(f"  {listed(names, most=3)}: {state}" for state, names in names_by_state.items())]
    states = " ".join({row["STATE"] for row in bare})
    return [*lines, *(f"  {state}: {meaning}" for state, meaning in _MEANINGS.items() if state in states)]


def _bare_state(state: str) -> str:
    found = _BARE_STATE.match(state)
    return found[0] if found else state


def _as_columns(replicas: Sequence[Row]) -> list[str]:
    """A column that is empty in every row is left out."""
    header = [column for column in _COLUMNS if any(row.get(column) for row in replicas)]
    return columns([header, *([row.get(column, "") for column in header] for row in replicas)])


def sizes_of(replica: Replica) -> str:
    shown = {key: size for key, size in replica.layout.sizes.items() if key == "tp" or size is True or size > 1}
    sizes = " ".join(key if size is True else f"{key}={size}" for key, size in shown.items())
    sizes = sizes if replica.service.has_devices else ""
    return sizes if replica.role == "mixed" else f"{replica.role} {sizes}".strip()


def _stand_ins(situation: Situation) -> list[str]:
    return [
        f"  {replica.name}: {host} for {home}"
        for replica in _selected(situation)
        for host, home in zip(replica.hosts, replica.layout.home)
        if host != home
    ]


def _selected(situation: Situation) -> list[Replica]:
    replicas = situation.planned.values()
    return [replica for replica in replicas if situation.scope.selects(replica.service.name, replica.name)]


def _free(situation: Situation) -> list[str]:
    """Hosts with the same free devices share a line."""
    by_devices: dict[str, list[str]] = {}
    for host, devices in situation.plan.free.items():
        by_devices.setdefault(id_ranges(devices), []).append(host)
    return [f"  {devices} on {listed(hosts, most=6)}" for devices, hosts in by_devices.items()]


def _addresses(by_device: Mapping[int, str]) -> str:
    return f"devices {id_ranges(by_device)} get {', '.join(by_device.values())}"


def _choices(situation: Situation) -> list[str]:
    selected = {replica.service.pool for replica in _selected(situation)}
    lines = []
    for pool, choice in situation.plan.choices.items():
        if pool in selected:
            lines += [f"  {pool}: {choice.layout}", f"    why: {choice.why}"]
            lines += [f"    next best: {choice.next_best}"] if choice.next_best else []
    return lines


def _budgets(situation: Situation, services: Collection[str]) -> list[str]:
    """One line for each service, unless its replicas differ."""
    lines: dict[str, None] = {}
    for replica in _selected(situation):
        if replica.memory and replica.service.name in services:
            data = replica.memory.as_data()
            cache = f" + {data['cache_gib']} KV cache for {data['context']} tokens" if data["cache_gib"] else ""
            longest = data["longest_context"]
            limit = "" if longest is None else f"; the longest context that fits is {longest}"
            weights = f"{data['weights_gib']} weights ({data['weights_from']})"
            lines[f"  {replica.service.pool}: {weights}{cache} of {data['budget_gib']}{limit}"] = None
    return list(lines)


def _hosts(hosts: Sequence[str]) -> str:
    return ",".join(hosts) if len(hosts) <= _MOST_LISTED_HOSTS else f"{hosts[0]},...,{hosts[-1]} ({len(hosts)})"


def _devices(by_member: Sequence[Sequence[int]]) -> str:
    spelt = [id_ranges(devices) or "-" for devices in by_member]
    return spelt[0] if len(set(spelt)) == 1 else " / ".join(spelt)


def _urls(urls: Sequence[str]) -> str:
    return f"{urls[0]} and {len(urls) - 1} more" if len(urls) > 1 else "".join(urls)
