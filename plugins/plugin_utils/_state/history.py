"""Each service's past deployments, from the copies that the hosts keep."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timezone

from ...module_utils._containers.history import FOUND, PASSED, ROLLED_BACK, merged
from ...module_utils._formats import Deployment, Identity, RecordedPlace
from .._planner.layout import ReplicaKey
from .._words import listed
from .fleet import Fleet, ObservedReplica
from .observations import Observations

TIME = "%Y-%m-%dT%H:%M:%SZ"


def key_text(key: ReplicaKey) -> str:
    return " ".join((key[0], *key[1]))


def key_from(text: str) -> ReplicaKey:
    name, *hosts = text.split(" ")
    return name, tuple(hosts)


def place_of(identities: Mapping[str, Identity]) -> RecordedPlace:
    first = next(iter(identities.values()))
    return {
        "role": first["role"],
        "devices": {host: identity["devices"] for host, identity in identities.items()},
        "origin": first["origin"] or first["replica"],
        "moves": first["moves"],
    }


def blank_deployment() -> Deployment:
    return {
        "id": "",
        "edits": 0,
        "number": 0,
        "time": datetime.now(timezone.utc).strftime(TIME),
        "user": "unknown",
        "job": None,
        "commit": None,
        "image": "",
        "changes": [],
        "outcome": PASSED,
        "replicas": {},
        "places": {},
        "version": None,
        "back_to": None,
        "pin": None,
        "holds": None,
        "rejected": [],
        "served_name": None,
    }


class History:
    def __init__(self, fleet: Fleet, seen: Observations) -> None:
        self._fleet = fleet
        # By service, then by host.
        self.copies: dict[str, dict[str, list[Deployment]]] = defaultdict(dict)
        kept = {**seen.histories, **{host: own["history"] for host, own in seen.hosts.items()}}
        for host, by_service in kept.items():
            for service, deployments in by_service.items():
                self.copies[service][host] = deployments
        self.stored = {service: found for service, own in self.copies.items() if (found := merged(own.values()))}

    def of(self, service: str) -> list[Deployment]:
        """Oldest first. A service that has no history yet starts it with what runs."""
        return self.stored.get(service) or self._found(service)

    def present(self, service: str) -> Deployment | None:
        """The last deployment that has left something of itself on the hosts."""
        return next((own for own in reversed(self.of(service)) if own["outcome"] != ROLLED_BACK), None)

    def last_word(self, service: str) -> Deployment | None:
        """The deployment that says whether the service is pinned. A rollback that was undone pins nothing."""
        deployments = reversed(self.stored.get(service, ()))
        return next((own for own in deployments if not (own["outcome"] == ROLLED_BACK and own["pin"])), None)

    def running(self, service: str) -> dict[str, str]:
        """As `Deployment.replicas` has it. What this run cannot see is taken to be as it last was."""
        last = self.stored[service][-1]["replicas"] if service in self.stored else {}
        seen = self._fleet.observations
        result = {key: own for key, own in last.items() if not seen.keys() >= set(key_from(key)[1])}
        for replica in self._fleet.of(service):
            if generation := self._verified_generation(replica):
                result[key_text(replica.key)] = generation
        return result

    def places(self, service: str) -> dict[str, RecordedPlace]:
        last = self.stored[service][-1]["places"] if service in self.stored else {}
        whole = (replica for replica in self._fleet.of(service) if len(replica.identities) == len(replica.hosts))
        return {**last, **{key_text(replica.key): place_of(replica.identities) for replica in whole}}

    def _verified_generation(self, replica: ObservedReplica) -> str | None:
        if replica.generation and replica.is_verified:
            return replica.generation
        stored = self._fleet.last_verified(replica.key)
        return stored[replica.hosts[0]]["identity"]["generation"] if stored else None

    def _found(self, service: str) -> list[Deployment]:
        replicas, own = self.running(service), self._fleet.of(service)
        if not any(replicas.values()):
            return []
        started = max((member["started_at"] for replica in own for member in replica.containers.values()), default="")
        found: Deployment = {
            **blank_deployment(),
            "id": FOUND,
            "number": 1,
            "time": _in_utc(started),
            "image": listed(dict.fromkeys(image for replica in own for image in replica.images)),
            "changes": ["it ran before there was a history"],
            "replicas": replicas,
            "places": self.places(service),
        }
        return [found]


def _in_utc(stamp: str) -> str:
    """Docker gives the time in UTC, and Podman with the host's offset."""
    offset = "+00:00" if stamp.endswith("Z") else stamp[-6:]
    return stamp and datetime.fromisoformat(stamp[:19] + offset).astimezone(timezone.utc).strftime(TIME)
