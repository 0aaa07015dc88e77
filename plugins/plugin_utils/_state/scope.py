"""Which replicas a run may touch: those that are selected, inside --limit, and on hosts that answered."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ...module_utils._findings import Finding
from ...module_utils._formats import ENDPOINT
from .._planner.layout import ReplicaKey
from .._planner.plan import Plan
from .._words import listed, suggestion
from .fleet import Fleet
from .observations import Observations


class Scope:
    def __init__(self, plan: Plan, fleet: Fleet, seen: Observations, prunes: bool) -> None:
        self._plan, self._answered, self._findings = plan, seen.hosts, plan.findings
        self._only = frozenset(plan.inventory.settings.only)
        self._only |= _former_names(plan, fleet, self._only) if prunes else set()
        self._silent = seen.silent
        self._outside_limit = plan.hosts.keys() - seen.hosts.keys() - self._silent.keys()
        replicas = [*((r.service.name, r.name, r.hosts) for r in plan.replicas())]
        self._planned_names = {name for service, replica, __ in replicas for name in (service, replica)}
        replicas += [(observed.service, observed.name, observed.hosts) for observed in fleet.replicas.values()]
        self._names = {
            *plan.inventory.services,
            *([ENDPOINT] if any(ENDPOINT in own["gateways"] for own in seen.gateways.values()) else []),
            *(name for service, replica, __ in replicas for name in (service, replica)),
        }
        chosen = [(service, hosts) for service, replica, hosts in replicas if self.selects(service, replica)]
        chosen += [
            (name, service.hosts.names if service else tuple(plan.hosts))
            for name, service in plan.inventory.services.items()
            if name not in plan.services and self.selects(name, name)
        ]
        if seen.hosts or self._silent:
            chosen = [(service, hosts) for service, hosts in chosen if not self._outside_limit.issuperset(hosts)]
        # The endpoint serves every service, so every run is concerned with it.
        self._services = {ENDPOINT, *(service for service, __ in chosen)}
        self._hosts = {host for __, hosts in chosen for host in hosts}

    def follow_moves(self, successors: Mapping[ReplicaKey, ReplicaKey]) -> None:
        """A replica that ascend_only names stays selected under the name of its new place."""
        self._only |= {new[0] for old, new in successors.items() if old[0] in self._only}

    def selects(self, service: str, replica: str) -> bool:
        return not self._only or service in self._only or replica in self._only

    def concerns(self, finding: Finding) -> bool:
        """Whether the finding is about a service or a host that this run works on."""
        if finding.service:
            return finding.service in self._services or self._names_a_replica_of(finding.service)
        return not finding.hosts or not self._hosts.isdisjoint(finding.hosts)

    @property
    def is_fleet_wide(self) -> bool:
        """Whether the selection may be on any host: it is everything, or something that the plan does not place."""
        return not self._only or not self._only <= self._planned_names

    def unknown_names(self) -> list[tuple[str, str]]:
        """Each name in ascend_only that matches nothing, with a hint."""
        unplaced = [name for name in self._plan.inventory.services if name not in self._plan.services]
        unknown = (name for name in sorted(self._only - self._names) if not name.startswith(tuple(unplaced)))
        # The search for a near name goes through every replica, so only the first mistakes get one.
        return [
            (name, suggestion(name, sorted(self._names)) if n < 20 else "correct it") for n, name in enumerate(unknown)
        ]

    def admits(self, service: str, replica: str, hosts: Sequence[str], excused: Collection[str] = ()) -> bool:
        """Whether the whole replica is within reach. `excused` hosts may be silent."""
        if not self.selects(service, replica):
            return False
        missing = [host for host in hosts if host in self._outside_limit and host not in excused]
        if missing and any(host in self._answered or host in self._silent for host in hosts):
            message = f"--limit cuts the replica {replica} in two: it leaves out {listed(missing)}"
            fix = f"add {','.join(missing)} to --limit, or pick replicas with ascend_only"
            self._findings.about(service, missing).refuse("limit.splits_replica", message, fix)
        return not missing and not self.is_frozen(hosts, excused)

    def sees(self, hosts: Sequence[str]) -> bool:
        """Whether none of the hosts is outside --limit or silent."""
        return self._outside_limit.isdisjoint(hosts) and not self.is_frozen(hosts)

    def is_outside_limit(self, host: str) -> bool:
        return host in self._outside_limit

    def sees_all_of(self, hosts: Sequence[str]) -> bool:
        """Unlike `sees`, this is false for a host that the inventory no longer has."""
        return all(host in self._answered for host in hosts)

    def includes(self, service: str) -> bool:
        """Whether some replica of the service is selected and inside --limit."""
        return service in self._services

    def is_frozen(self, hosts: Sequence[str], excused: Collection[str] = ()) -> bool:
        return any(host in self._silent and host not in excused for host in hosts)

    def _names_a_replica_of(self, service: str) -> bool:
        return service not in self._plan.services and any(name.startswith(f"{service}-") for name in self._only)


def _former_names(plan: Plan, fleet: Fleet, selected: Collection[str]) -> set[str]:
    """The services that the inventory no longer has, and whose served name a selected service has taken over."""
    services = plan.inventory.services
    served = {service.served_name for name, service in services.items() if service and name in selected}
    undescribed = (replica for replica in fleet.replicas.values() if replica.service not in services)
    return {replica.service for replica in undescribed if not served.isdisjoint(replica.served_names)}
