"""Groups replicas by what clients call: a served name, or a gateway's port. Budgets and gates belong to these groups.

So a service that is renamed, or that replaces another, is an update to its clients.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator

from ...module_utils._containers.labels import pool_name
from ...module_utils._formats import ENDPOINT
from .._planner.plan import Replica
from .._state.fleet import ObservedReplica
from .._state.situation import Situation


class Audiences:
    def __init__(self, situation: Situation) -> None:
        # By service, another service of its group. The service that points to itself names the group.
        self._next: dict[str, str] = {}
        first_with: dict[Hashable, str] = {}
        for service, address in _addresses(situation):
            ends = sorted((self._group_of(service), self._group_of(first_with.setdefault(address, service))))
            self._next[ends[1]] = ends[0]
        self._planned: dict[str, list[Replica]] = defaultdict(list)
        for replica in situation.planned.values():
            self._planned[self.of(replica.service.name, replica.role)].append(replica)
        self._observed: dict[str, list[ObservedReplica]] = defaultdict(list)
        for observed in situation.fleet.replicas.values():
            self._observed[self.of(observed.service, observed.role)].append(observed)

    def of(self, service: str, role: str) -> str:
        """Clients cannot tell a router from an engine that they call directly."""
        return pool_name(self._group_of(service), "mixed" if role == "router" else role)

    def planned(self, audience: str) -> list[Replica]:
        return self._planned.get(audience, [])

    def observed(self, audience: str) -> list[ObservedReplica]:
        return self._observed.get(audience, [])

    def share_clients(self, service: str, other: str) -> bool:
        return self._group_of(service) == self._group_of(other)

    def _group_of(self, service: str) -> str:
        while self._next.get(service, service) != service:
            service = self._next[service]
        return service


def _addresses(situation: Situation) -> Iterator[tuple[str, str | int]]:
    """Each service with each name and port by which clients call it, today or after this run."""
    for name, service in situation.plan.inventory.services.items():
        if service:
            yield name, service.served_name
            yield from [(name, service.gateway.port)] if service.gateway else ()
    for replica in situation.fleet.replicas.values():
        yield from ((replica.service, name) for name in replica.served_names)
    # All replicas of a service that was renamed may be out of this run's sight.
    for name in situation.history.stored.keys() - situation.plan.inventory.services.keys():
        if served_name := situation.history.stored[name][-1]["served_name"]:
            yield name, served_name
    for seen in situation.observations.gateways.values():
        for name, report in seen["gateways"].items():
            if report["settings"] and name != ENDPOINT:
                behind = {name, *(route["service"] for route in report["routes"].values())}
                yield from ((other, report["settings"]["port"]) for other in behind)
