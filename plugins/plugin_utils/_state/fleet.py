"""What runs on the hosts, put together into replicas from the labels of their containers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from ...module_utils._containers import probing
from ...module_utils._containers.generations import SPEC, VERIFIED
from ...module_utils._containers.labels import name_for, pool_name
from ...module_utils._containers.member import reference_to
from ...module_utils._containers.queues import total_of
from ...module_utils._formats import Identity
from ...module_utils._messages import Answer, MemberRef, MemberReport, Observation, RequestQueue, StoredGeneration
from .._planner.layout import ReplicaKey
from .._words import listed, natural_order

# A few requests wait in any engine: for its next step, or for their KV cache to arrive. That is not an overload.
_FEWEST_WAITING_IN_OVERLOAD = 4
# With this share of the running requests in the queue, a request waits for about that share of an answer's time.
_WAITING_SHARE_IN_OVERLOAD = 0.25


class State(Enum):
    SERVING = "serving"
    WRONG_ANSWER = "wrong answer"
    # The operator has put its engine to sleep.
    ASLEEP = "asleep"
    # Started by a run that did not live to see it answer.
    LOADING = "loading"
    # Its launchers say that it serves, but our request failed or hung. It counts as serving until that is confirmed.
    NOT_ANSWERING = "not answering"
    BROKEN = "broken"
    # Its launchers are starting it again.
    HEALING = "healing"
    CRASH_LOOP = "crash loop"
    STOPPED = "stopped"


@dataclass
class ObservedReplica:
    """A replica of ours, as the hosts have it."""

    service: str
    name: str
    hosts: tuple[str, ...]
    role: str
    is_front: bool
    # By host. The identity comes from the labels, or from the generation directory where the container is gone.
    identities: dict[str, Identity] = field(default_factory=dict)
    containers: dict[str, MemberReport] = field(default_factory=dict)
    # From the same source as the identities. Members of different generations may differ in this.
    served_names: set[str] = field(default_factory=set)

    @property
    def key(self) -> ReplicaKey:
        return self.name, self.hosts

    @property
    def pool(self) -> str:
        return pool_name(self.service, self.role)

    @property
    def is_active(self) -> bool:
        return any(container["active"] for container in self.containers.values())

    @property
    def is_up(self) -> bool:
        """Whether the launcher of every member says that it serves."""
        return all(host in self.containers and launcher_serves(self.containers[host]) for host in self.hosts)

    @property
    def generation(self) -> str | None:
        """None unless every member is there, and of the same generation."""
        generations = {self.identities[h]["generation"] if h in self.containers else None for h in self.hosts}
        return generations.pop() if len(generations) == 1 else None

    @property
    def defaults(self) -> int:
        return min(identity["defaults"] for identity in self.identities.values())

    @property
    def version(self) -> str:
        """The label of its version. Empty where an earlier release started it."""
        return next(iter(self.identities.values()))["version"]

    @property
    def origin(self) -> str:
        return next(iter(self.identities.values()))["origin"] or self.name

    @property
    def is_verified(self) -> bool:
        """Whether a run has recorded that these very containers answer."""
        return all(member["verified"] for member in self.containers.values())

    @property
    def is_unproven(self) -> bool:
        """Whether it certainly was never verified. Where the record of that is damaged, this is not known."""
        unverified = (member["damage"] for member in self.containers.values() if not member["verified"])
        return any(not damage or {SPEC, VERIFIED}.isdisjoint(damage["files"]) for damage in unverified)

    @property
    def is_unhealthy(self) -> bool:
        return self.is_unproven or self.health()[0] is State.NOT_ANSWERING

    @property
    def awaits_verification(self) -> bool:
        """Whether it is still in its first start, which no run has seen through."""
        members = self.containers.values()
        restarted = any(member["restarts"] or (member["launcher"] or {}).get("starts", 1) > 1 for member in members)
        return not restarted and self.is_unproven

    @property
    def may_serve(self) -> bool:
        answers = self.health()[0] in (State.SERVING, State.ASLEEP, State.WRONG_ANSWER, State.NOT_ANSWERING)
        return answers and not self.awaits_verification

    @property
    def endpoints(self) -> list[str]:
        return [url for host in self.hosts if host in self.identities for url in self.identities[host]["endpoints"]]

    @property
    def answers(self) -> list[Answer]:
        return [member["verdict"] for member in self.containers.values() if member["verdict"]]

    @property
    def queue(self) -> RequestQueue | None:
        return total_of([member["queue"] for member in self.containers.values() if member["queue"]])

    @property
    def is_busy(self) -> bool:
        """Whether it works for others, but refused our request or did not answer it in time."""
        return any(answer["state"] == probing.BUSY for answer in self.answers)

    @property
    def is_overloaded(self) -> bool:
        queue = self.queue
        if not queue or not queue["waiting"] or self.health()[0] is not State.SERVING:
            return False
        long_queue = max(_FEWEST_WAITING_IN_OVERLOAD, _WAITING_SHARE_IN_OVERLOAD * queue["running"])
        return queue["waiting"] >= long_queue or self.is_busy

    @property
    def images(self) -> list[str]:
        return list(dict.fromkeys(member["image"] for member in self.containers.values()))

    @property
    def damaged_files(self) -> list[str]:
        damages = ((host, member["damage"]) for host, member in self.containers.items())
        return [f"{name} on {host}" for host, damage in damages if damage for name in damage["files"]]

    def lacks_adapters(self, wanted: Mapping[str, str]) -> bool:
        return any(seen != wanted for member in self.containers.values() for seen in member["adapters"])

    def health(self) -> tuple[State, str]:
        """Its state, and a detail for people."""
        if not self.is_active:
            return State.STOPPED, ""
        down = [host for host in self.hosts if host not in self.containers or not self.containers[host]["running"]]
        if down:
            return State.BROKEN, f"no member runs on {listed(down)}"
        if self.generation is None:
            return State.BROKEN, "its members are of different generations"
        said = {report["state"] for m in self.containers.values() for report in (m["launcher"], m["verdict"]) if report}
        if said - {probing.SERVING} == {probing.ASLEEP}:
            return State.ASLEEP, ""
        if any(member["launcher"] and not launcher_serves(member) for member in self.containers.values()):
            return self._health_by_launchers()
        if self.damaged_files and not self.is_up and not self.answers:
            return State.NOT_ANSWERING, "its launcher does not answer"
        return self._health_by_answer()

    def _health_by_launchers(self) -> tuple[State, str]:
        launchers = {host: member["launcher"] for host, member in self.containers.items() if member["launcher"]}
        host, worst = max(launchers.items(), key=lambda p: (p[1]["failures"], p[1]["state"] != probing.SERVING))
        detail = f"the member on {host} is {worst['state']}"
        if worst["failures"] > 1:
            return (
                State.CRASH_LOOP,
                f"{detail}, after {worst['failures']} failures; the first: {worst['first_failure']}",
            )
        return State.LOADING if self.awaits_verification else State.HEALING, detail

    def _health_by_answer(self) -> tuple[State, str]:
        bad = next((answer for answer in self.answers if answer["state"] not in (probing.SERVING, probing.BUSY)), None)
        if bad is None:
            return State.SERVING, next((answer["detail"] for answer in self.answers if answer["detail"]), "")
        if bad["state"] == probing.WRONG_ANSWER:
            return State.WRONG_ANSWER, bad["detail"]
        if self.awaits_verification:
            return State.LOADING, bad["detail"]
        is_broken = bad["state"] == probing.NOT_READY and not self.is_up
        return State.BROKEN if is_broken else State.NOT_ANSWERING, bad["detail"]


def launcher_serves(member: MemberReport) -> bool:
    return (member["launcher"] or {}).get("state") == probing.SERVING


class Fleet:
    """All of one owner's replicas on the hosts that answered."""

    def __init__(self, observations: Mapping[str, Observation], owner: str) -> None:
        self.observations, self.owner = observations, owner
        self.replicas: dict[ReplicaKey, ObservedReplica] = {}
        self._by_host: dict[str, list[ObservedReplica]] = {host: [] for host in observations}
        for host in sorted(observations, key=natural_order):
            members = {member["name"]: member for member in observations[host]["members"]}
            # By container's name, what describes the member: its container, or else its last generation.
            sources: dict[str, StoredGeneration | MemberReport] = {
                **{name: stored[-1] for name, stored in observations[host]["stored"].items()},
                **{name: member for name, member in members.items() if member["identity"]},
            }
            for name, source in sorted(sources.items()):
                if source["identity"] and source["identity"]["owner"] == owner:
                    self._add(host, source["identity"], members.get(name), source["served_name"])
        self._by_service: dict[str, list[ObservedReplica]] = {}
        for replica in self.replicas.values():
            self._by_service.setdefault(replica.service, []).append(replica)
        self.services = set(self._by_service)

    def of(self, service: str) -> list[ObservedReplica]:
        return self._by_service.get(service, [])

    def on(self, host: str) -> list[ObservedReplica]:
        return self._by_host.get(host, [])

    def keeps_requests_waiting(self, service: str) -> bool:
        """Whether a request through the service's router or gateway may run out of time although both are well."""
        return any(replica.is_overloaded or replica.is_busy for replica in self.of(service))

    def waits_for_busy_replicas(self, replica: ObservedReplica) -> bool:
        """In a prefill/decode service, our request to the front also waits in the queues of the replicas behind it."""
        is_late = any(answer["state"] == probing.SILENT for answer in replica.answers)
        is_front_of_split = replica.is_front and replica.role != "mixed"
        return is_late and is_front_of_split and replica.is_up and self.keeps_requests_waiting(replica.service)

    def last_verified(self, key: ReplicaKey) -> dict[str, StoredGeneration] | None:
        """By host, the generation to go back to: the last generation that is verified on every member."""
        name, hosts = key
        by_generation: dict[str, dict[str, StoredGeneration]] = {}
        for host in (host for host in hosts if host in self.observations):
            for stored in self.observations[host]["stored"].get(name_for(self.owner, name), ()):
                if stored["verified"] and tuple(stored["identity"]["members"]) == hosts:
                    by_generation.setdefault(stored["identity"]["generation"], {})[host] = stored
        return next((found for found in reversed(by_generation.values()) if len(found) == len(hosts)), None)

    def stored(self, replica: ObservedReplica, host: str) -> Sequence[StoredGeneration]:
        return self.observations[host]["stored"].get(name_for(self.owner, replica.name), ())

    def reference(self, replica: ObservedReplica, host: str) -> MemberRef:
        container = replica.containers.get(host)
        return reference_to(replica.identities[host], (container or self.observations[host])["runtime"])

    def _add(self, host: str, identity: Identity, container: MemberReport | None, served_name: str | None) -> None:
        hosts = tuple(identity["members"])
        new = ObservedReplica(identity["service"], identity["replica"], hosts, identity["role"], identity["front"])
        replica = self.replicas.setdefault(new.key, new)
        replica.identities[host] = identity
        if container:
            replica.containers[host] = container
        if served_name:
            replica.served_names.add(served_name)
        self._by_host[host].append(replica)
