"""Each replica as the page shows it, whether it is planned, found on the hosts, or both."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._planner.plan import Replica
from ..._state.fleet import ObservedReplica, State
from ..._state.situation import Situation
from ..console import Remarks

# Each kind of state has a sign as well as a look, the worst first.
SIGNS = {"bad": "✕", "unknown": "?", "busy": "↻", "off": "■", "planned": "○", "good": "✓"}
_TONES = {State.SERVING: "good", State.LOADING: "busy", State.HEALING: "busy"}


class Standing(NamedTuple):
    tone: str
    words: str


PLANNED = Standing("planned", "planned")


class Share(NamedTuple):
    """One host's part of a replica."""

    host: str
    devices: Sequence[int]
    first_rank: int


@dataclass(frozen=True)
class Shown:
    service: str
    name: str
    role: str
    shares: Sequence[Share]
    endpoints: Sequence[str]
    standing: Standing
    note: str
    # None for one that the plan does not have.
    planned: Replica | None
    # For `status` the images that run, and else those of the plan.
    images: Sequence[str]


def shown_replicas(job: str, situation: Situation, remarks: Remarks) -> Iterator[Shown]:
    notes = {**remarks.notes, **{key: f"to {action}" for key, action in remarks.actions.items()}}
    if job == "status":  # The state is shown anyway, and a model's answer differs from run to run.
        notes = dict.fromkeys(remarks.drifted, "drifted")
    for key, replica in situation.planned.items():
        shares = _shares(replica.hosts, {member.host.name: member.devices for member in replica.members})
        standing = _standing(job, situation, replica, replica.hosts, situation.observed(replica))
        service, note = replica.service.name, notes.get(key, "")
        running = situation.observed(replica)
        images = list(dict.fromkeys(member.service.image for member in replica.members))
        if job == "status":
            images = running.images if running and running.is_active else []
        yield Shown(service, replica.name, replica.role, shares, replica.endpoints, standing, note, replica, images)
    for key, observed in situation.fleet.replicas.items():
        if key not in situation.planned:
            shares = _shares(
                observed.hosts, {host: identity["devices"] for host, identity in observed.identities.items()}
            )
            standing = _standing(job, situation, None, observed.hosts, observed)
            note = ", ".join(filter(None, ("not in the plan", notes.get(key))))
            yield Shown(
                observed.service,
                observed.name,
                observed.role,
                shares,
                observed.endpoints,
                standing,
                note,
                None,
                observed.images,
            )


def worst_first(standing: Standing) -> tuple[int, str]:
    return list(SIGNS).index(standing.tone), standing.words


def ranks(first: int, count: int) -> str:
    return f"{first}-{first + count - 1}" if count > 1 else str(first)


def _shares(hosts: Sequence[str], devices: Mapping[str, Sequence[int]]) -> list[Share]:
    """All members have as many devices, so one that was not seen leaves a gap of that size in the ranks."""
    each = max(map(len, devices.values()))
    return [Share(host, devices.get(host, ()), index * each) for index, host in enumerate(hosts)]


def _standing(
    job: str, situation: Situation, planned: Replica | None, hosts: Sequence[str], observed: ObservedReplica | None
) -> Standing:
    scope, is_active = situation.scope, bool(observed and observed.is_active)
    if planned and not planned.in_service and not is_active:
        return Standing("off", "out of service")
    if job == "plan":
        return PLANNED
    if not scope.sees(hosts):
        return Standing("unknown", "unknown") if scope.is_frozen(hosts) else Standing("planned", "not asked")
    if not observed:
        return Standing("bad", "absent") if job == "status" else Standing("planned", "not started")
    state = observed.health()[0]
    if state is State.SERVING and not scope.selects(observed.service, observed.name):
        return Standing("planned", "running, not asked")
    if state is State.STOPPED and job != "status":
        return Standing("off", state.value)
    return Standing(_TONES.get(state, "bad"), state.value)
