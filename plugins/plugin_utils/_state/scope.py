"""Which replicas a run may touch: those that are selected, inside --limit, and on hosts that answered."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ...module_utils._findings import Finding, Findings
from .._planner.plan import Plan
from .._words import listed, suggestion
from .fleet import Fleet
from .observations import Contact

HOST_NEEDS = "a host needs root (ansible_become), Python 3.7 or newer, and a Docker or Podman that answers"


class Scope:
    def __init__(self, plan: Plan, fleet: Fleet, contact: Contact) -> None:
        self._plan, self._contact, self._findings = plan, contact, plan.findings
        self._only = frozenset(plan.inventory.settings.only)
        self._silent = {*contact.unreachable, *contact.unreadable}
        self._outside_limit = plan.hosts.keys() - contact.observations.keys() - self._silent
        replicas = [*((r.service.name, r.name, r.hosts) for r in plan.replicas())]
        self._planned_names = {name for service, replica, _ in replicas for name in (service, replica)}
        replicas += [(found.service, found.name, found.hosts) for found in fleet.replicas.values()]
        self._names = {
            *plan.inventory.services,
            *(name for service, replica, _ in replicas for name in (service, replica)),
        }
        chosen = [(service, hosts) for service, replica, hosts in replicas if self.selects(service, replica)]
        chosen += [
            (name, service.hosts.names if service else tuple(plan.hosts))
            for name, service in plan.inventory.services.items()
            if name not in plan.services and self.selects(name, name)
        ]
        if contact.observations or self._silent:
            chosen = [(service, hosts) for service, hosts in chosen if not self._outside_limit.issuperset(hosts)]
        self._services = {service for service, _ in chosen}
        self._hosts = {host for _, hosts in chosen for host in hosts}

    def selects(self, service: str, replica: str) -> bool:
        return not self._only or service in self._only or replica in self._only

    def concerns(self, finding: Finding) -> bool:
        if finding.service:
            return finding.service in self._services or self._names_a_replica_of(finding.service)
        return not finding.hosts or not self._hosts.isdisjoint(finding.hosts)

    @property
    def is_fleet_wide(self) -> bool:
        """What is asked for may be on any host: it is everything, or something that the plan does not place."""
        return not self._only or not self._only <= self._planned_names

    def unknown_names(self) -> list[tuple[str, str]]:
        """Each name in ascend_only that matches nothing, with a hint."""
        unplaced = [name for name in self._plan.inventory.services if name not in self._plan.services]
        unknown = (name for name in sorted(self._only - self._names) if not name.startswith(tuple(unplaced)))
        return [(name, suggestion(name, sorted(self._names))) for name in unknown]

    def admits(self, service: str, replica: str, hosts: Sequence[str], excused: Collection[str] = ()) -> bool:
        """Whether the whole replica is within reach. `excused` hosts may be silent."""
        if not self.selects(service, replica):
            return False
        missing = [host for host in hosts if host in self._outside_limit and host not in excused]
        if missing and any(host in self._contact.observations or host in self._silent for host in hosts):
            message = f"--limit cuts the replica {replica} in two: it leaves out {listed(missing)}"
            fix = f"add {','.join(missing)} to --limit, or pick replicas with ascend_only"
            self._findings.about(service, missing).refuse("limit.splits_replica", message, fix)
        return not missing and not self.is_frozen(hosts, excused)

    def sees(self, hosts: Sequence[str]) -> bool:
        return self._outside_limit.isdisjoint(hosts) and not self.is_frozen(hosts)

    def sees_all_of(self, hosts: Sequence[str]) -> bool:
        """Unlike `sees`, this is false for a host that the inventory no longer has."""
        return all(host in self._contact.observations for host in hosts)

    def includes(self, service: str) -> bool:
        """Whether some replica of the service is selected and inside --limit."""
        return service in self._services

    def is_frozen(self, hosts: Sequence[str], excused: Collection[str] = ()) -> bool:
        return any(host in self._silent and host not in excused for host in hosts)

    def report_silent_hosts(self, findings: Findings) -> None:
        for host, reason in self._contact.unreachable.items():
            about = findings.about(hosts=[host])
            if self._plan.hosts[host].maintenance:
                about.warning("host.unreachable", "the host is in maintenance, and does not answer", "nothing to do")
            else:
                fix = "its replicas are left as they are; mend the connection, or set ascend_maintenance: true"
                about.refuse("host.unreachable", f"the host cannot be reached: {reason}", fix)
        for host, reason in self._contact.unreadable.items():
            about = findings.about(hosts=[host])
            report = about.warning if self._plan.hosts[host].maintenance else about.refuse
            python = self._contact.old_pythons.get(host)
            if python:
                message = f"the host has Python {python['found']}, and this controller needs {python['needed']}"
                fix = "set ansible_python_interpreter to a newer one, or use ansible-core 2.17 for 3.7, 2.19 for 3.8"
                report("host.python", message, fix)
                continue
            report("host.unreadable", f"cannot tell what runs on the host: {reason}", HOST_NEEDS)

    def _names_a_replica_of(self, service: str) -> bool:
        return service not in self._plan.services and any(name.startswith(f"{service}-") for name in self._only)
