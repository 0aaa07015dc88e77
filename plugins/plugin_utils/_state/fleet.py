"""What runs on the hosts, put together into replicas from the labels of their containers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from ...module_utils._containers import probing
from ...module_utils._containers.labels import USUAL, name_for, pool_name
from .._planner.plan import ReplicaKey
from .._words import listed, natural_order

Container = Mapping[str, Any]


class State(Enum):
    SERVING = "serving"
    WRONG_ANSWER = "wrong answer"
    # Started by a run that did not live to see it answer.
    LOADING = "loading"
    # Whole, but a request failed or hung. It may still be of use to others, so it is treated with care.
    NOT_ANSWERING = "not answering"
    BROKEN = "broken"
    # Its launchers are starting it again.
    HEALING = "healing"
    CRASH_LOOP = "crash loop"
    STOPPED = "stopped"


@dataclass
class Found:
    """A replica of ours, as the hosts have it."""

    service: str
    name: str
    hosts: tuple[str, ...]
    # By host: the identity in the labels, or in the generation directory where the container is gone.
    identities: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    containers: dict[str, Container] = field(default_factory=dict)

    @property
    def key(self) -> ReplicaKey:
        return self.name, self.hosts

    @property
    def role(self) -> str:
        return str(self._label("role"))

    @property
    def is_front(self) -> bool:
        return bool(self._label("front"))

    @property
    def pool(self) -> str:
        return pool_name(self.service, self.role)

    def _label(self, key: str) -> object:
        return next(iter(self.identities.values())).get(key, USUAL[key])

    def lacks_adapters(self, wanted: Mapping[str, str]) -> bool:
        return any(seen != wanted for member in self.containers.values() for seen in member.get("adapters", ()))

    @property
    def is_active(self) -> bool:
        return any(container["active"] for container in self.containers.values())

    @property
    def is_up(self) -> bool:
        """By the word of its launchers."""
        launchers = (self.containers.get(host, {}).get("launcher") or {} for host in self.hosts)
        return all(launcher.get("state") == probing.SERVING for launcher in launchers)

    @property
    def generation(self) -> str | None:
        """None unless every member is there, and of the same generation."""
        generations = {
            self.containers[h]["identity"]["generation"] if h in self.containers else None for h in self.hosts
        }
        return generations.pop() if len(generations) == 1 else None

    @property
    def is_unproven(self) -> bool:
        """No run has seen it answer. Of a member whose generation directory is gone, that is not known."""
        return any(member["verify"] and not member["verified"] for member in self.containers.values())

    @property
    def is_ailing(self) -> bool:
        return self.is_unproven or self.health()[0] is State.NOT_ANSWERING

    @property
    def awaits_verification(self) -> bool:
        """Still in its first start, which no run has seen through."""
        members = self.containers.values()
        restarted = any(member["restarts"] or (member["launcher"] or {}).get("starts", 1) > 1 for member in members)
        return not restarted and not all(member["verified"] for member in members)

    @property
    def endpoints(self) -> list[str]:
        return [url for host in self.hosts for url in self.identities.get(host, {}).get("endpoints", ())]

    def health(self) -> tuple[State, str]:
        if not self.is_active:
            return State.STOPPED, ""
        members = [self.containers.get(host) for host in self.hosts]
        down = [host for host, member in zip(self.hosts, members) if not (member and member["running"])]
        if down:
            return State.BROKEN, f"no member runs on {listed(down)}"
        running = list(self.containers.values())
        if self.generation is None:
            return State.BROKEN, "its members are of different generations"
        if any(member["launcher"] and member["launcher"]["state"] != probing.SERVING for member in running):
            return self._health_by_launchers()
        if not all(member["verify"] for member in running):
            return State.NOT_ANSWERING, "its generation directory is gone, so it cannot be asked"
        return self._health_by_answer(running)

    def _health_by_launchers(self) -> tuple[State, str]:
        launchers = {host: member["launcher"] for host, member in self.containers.items() if member["launcher"]}
        host, worst = max(
            launchers.items(), key=lambda pair: (pair[1]["failures"], pair[1]["state"] != probing.SERVING)
        )
        detail = f"the member on {host} is {worst['state']}"
        if worst["failures"] > 1:
            return (
                State.CRASH_LOOP,
                f"{detail}, after {worst['failures']} failures; the first: {worst['first_failure']}",
            )
        return State.LOADING if self.awaits_verification else State.HEALING, detail

    def _health_by_answer(self, members: list[Container]) -> tuple[State, str]:
        verdicts = [member["verdict"] for member in members if member["verdict"]]
        bad = next((verdict for verdict in verdicts if verdict["state"] not in (probing.SERVING, probing.BUSY)), None)
        if bad is None:
            return State.SERVING, next((verdict["detail"] for verdict in verdicts if verdict["detail"]), "")
        if bad["state"] == probing.WRONG_ANSWER:
            return State.WRONG_ANSWER, bad["detail"]
        if self.awaits_verification:
            return State.LOADING, bad["detail"]
        return State.BROKEN if bad["state"] == probing.NOT_READY else State.NOT_ANSWERING, bad["detail"]

    @property
    def may_serve(self) -> bool:
        answers = self.health()[0] in (State.SERVING, State.WRONG_ANSWER, State.NOT_ANSWERING)
        return answers and not self.awaits_verification


class Fleet:
    def __init__(self, observations: Mapping[str, Mapping[str, Any]], owner: str) -> None:
        self.observations, self.owner = observations, owner
        self.replicas: dict[ReplicaKey, Found] = {}
        self._by_host: dict[str, list[Found]] = {host: [] for host in observations}
        for host in sorted(observations, key=natural_order):
            containers = {container["name"]: container for container in observations[host]["containers"]}
            identities = {name: c["identity"] for name, c in {**observations[host]["stored"], **containers}.items()}
            for name, identity in sorted(identities.items()):
                if identity and identity["owner"] == owner:
                    self._add(host, identity, containers.get(name))

    def on(self, host: str) -> list[Found]:
        return self._by_host.get(host, [])

    def last_verified(self, key: ReplicaKey) -> dict[str, Mapping[str, Any]] | None:
        """By host, the generation to go back to, if every member still has the same one."""
        name, hosts = key
        stored = {host: self.observations[host]["stored"].get(name_for(self.owner, name)) for host in hosts}
        if not all(
            found and found["verified"] and tuple(found["identity"]["members"]) == hosts for found in stored.values()
        ):
            return None
        return stored if len({found["identity"]["generation"] for found in stored.values()}) == 1 else None

    def others_on(self, host: str) -> Iterator[Container]:
        """Foreign containers and those of other owners."""
        containers = self.observations[host]["containers"]
        return (container for container in containers if (container["identity"] or {}).get("owner") != self.owner)

    def reference(self, found: Found, host: str) -> dict[str, Any]:
        """How the modules on a host are told which member is meant."""
        runtime = (found.containers.get(host) or self.observations[host])["runtime"]
        return {
            "owner": self.owner,
            "replica": found.name,
            "generation": found.identities[host]["generation"],
            "runtime": runtime,
        }

    def _add(self, host: str, identity: Mapping[str, Any], container: Container | None) -> None:
        new = Found(identity["service"], identity["replica"], tuple(identity["members"]))
        found = self.replicas.setdefault(new.key, new)
        found.identities[host] = identity
        if container:
            found.containers[host] = container
        self._by_host[host].append(found)
