"""Each replica as the page shows it, whether it is planned, found on the hosts, or both."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._planner.plan import Replica
from ..._state.fleet import ObservedReplica, State
from ..._state.situation import Situation
from ..._words import id_ranges
from ..console import Remarks, sizes_of

# Each kind of state has a sign as well as a look, the worst first.
_SIGNS = {"bad": "✕", "unknown": "?", "busy": "↻", "off": "■", "planned": "○", "good": "✓"}
ROLE_LETTERS = {"prefill": "P", "decode": "D"}
_TONES = {State.SERVING: "good", State.LOADING: "busy", State.HEALING: "busy", State.ASLEEP: "off"}


class Standing(NamedTuple):
    tone: str
    words: str

    @property
    def sign(self) -> str:
        return _SIGNS[self.tone]

    @property
    def is_notable(self) -> bool:
        """False in a plan, where a sign on every bar would say nothing."""
        return self != _PLANNED


_PLANNED = Standing("planned", "planned")
_OVERLOADED = Standing("busy", "overloaded")
_BUSY = Standing("busy", "busy")
# These replicas serve, although they look like replicas that are starting.
UNDER_LOAD = (_OVERLOADED, _BUSY)


class Share(NamedTuple):
    """One host's part of a replica."""

    host: str
    devices: Sequence[int]
    ranks: range


@dataclass(frozen=True)
class ShownReplica:
    service: str
    name: str
    # Empty for a replica that does both prefill and decode.
    role: str
    shares: Sequence[Share]
    endpoints: Sequence[str]
    standing: Standing
    note: str
    # None for a replica that the plan does not have.
    planned: Replica | None
    # For `status` the images that run, and else those of the plan.
    images: Sequence[str]

    @property
    def role_letter(self) -> str:
        return ROLE_LETTERS.get(self.role, "")

    @property
    def sizes(self) -> str:
        return sizes_of(self.planned) if self.planned else ""

    def tooltip(self, share: Share) -> str:
        state = " · ".join(filter(None, (self.standing.words, self.note)))
        where = f"devices {id_ranges(share.devices)}, ranks {id_ranges(share.ranks)}" if share.devices else ""
        return "\n".join(filter(None, (self.name, self.role, state, where, *self.endpoints[:1])))


def shown_replicas(job: str, situation: Situation, remarks: Remarks) -> Iterator[ShownReplica]:
    notes = {**remarks.notes, **{key: f"to {action}" for key, action in remarks.actions.items()}}
    if job == "status":  # The state is shown anyway, and a model's answer differs from run to run.
        notes = {key: _status_note(found, key in remarks.drifted) for key, found in situation.fleet.replicas.items()}
    for key, replica in situation.planned.items():
        running = situation.observed(replica)
        shares = _shares(replica.hosts, {member.host.name: member.devices for member in replica.members})
        standing = _standing(job, situation, replica, replica.hosts, running)
        service, role, note = replica.service.name, _role(replica.role), notes.get(key, "")
        images = list(dict.fromkeys(member.service.image for member in replica.members))
        if job == "status":
            images = running.images if running and running.is_active else []
        yield ShownReplica(service, replica.name, role, shares, replica.endpoints, standing, note, replica, images)
    for key, found in situation.fleet.replicas.items():
        if key not in situation.planned:
            shares = _shares(found.hosts, {host: identity["devices"] for host, identity in found.identities.items()})
            standing = _standing(job, situation, None, found.hosts, found)
            role, note = _role(found.role), ", ".join(filter(None, ("not in the plan", notes.get(key))))
            yield ShownReplica(
                found.service, found.name, role, shares, found.endpoints, standing, note, None, found.images
            )


def worst_first(standing: Standing) -> tuple[int, str]:
    return list(_SIGNS).index(standing.tone), standing.words


def _status_note(replica: ObservedReplica, has_drifted: bool) -> str:
    notes = ["drifted"] if has_drifted else []
    if queue := replica.queue:
        notes.append(f"{queue['waiting']} waiting, {queue['running']} running")
    return ", ".join(notes)


def _role(role: str) -> str:
    return "" if role == "mixed" else role


def _shares(hosts: Sequence[str], devices: Mapping[str, Sequence[int]]) -> list[Share]:
    """All members have as many devices, so a member that was not seen leaves a gap of that size in the ranks."""
    each = max(map(len, devices.values()))
    own = [devices.get(host, ()) for host in hosts]
    return [Share(host, own[n], range(n * each, n * each + len(own[n]))) for n, host in enumerate(hosts)]


def _standing(
    job: str, situation: Situation, planned: Replica | None, hosts: Sequence[str], observed: ObservedReplica | None
) -> Standing:
    scope, is_active = situation.scope, bool(observed and observed.is_active)
    if planned and not planned.in_service and not is_active:
        return Standing("off", "out of service")
    if job == "plan":
        return _PLANNED
    if not scope.sees(hosts):
        return Standing("unknown", "unknown") if scope.is_frozen(hosts) else Standing("planned", "not asked")
    if not observed:
        return Standing("bad", "absent") if job == "status" else Standing("planned", "not started")
    state = observed.health()[0]
    if state is State.SERVING and not scope.selects(observed.service, observed.name):
        return Standing("planned", "running, not asked")
    if job == "status" and observed.is_overloaded:
        return _OVERLOADED
    if job == "status" and situation.fleet.waits_for_busy_replicas(observed):
        return _BUSY
    if state is State.STOPPED and job != "status":
        return Standing("off", state.value)
    return Standing(_TONES.get(state, "bad"), state.value)
