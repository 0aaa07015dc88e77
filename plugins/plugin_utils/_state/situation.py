"""The plan beside what runs: the common ground of every job that contacts hosts."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .._inventory.service import Rollout
from .._inventory.snapshot import Inventory
from .._planner.plan import Replica, ReplicaKey
from .._planner.planner import make_plan
from .._rollout.schedule import Change, Order
from .._words import listed, natural_order
from .fleet import Fleet, Found
from .observations import Contact
from .scope import Scope


@dataclass
class Outcome:
    """What a job decided."""

    waves: list[list[Change]] = field(default_factory=list)
    # By host: what to look at more closely, the images to pull, the specs to write, and the logs to collect.
    inspections: dict[str, dict[str, Any]] = field(default_factory=dict)
    pulls: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    specs: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    logs: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    # One shipment for each source of weights that is needed.
    weights: list[dict[str, Any]] = field(default_factory=list)
    # What the role monitoring writes.
    monitoring: dict[str, Any] = field(default_factory=dict)
    # By gateway host, what it should serve; and which gateways may go once the waves are done.
    gateway_sync: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    retirement: dict[str, Any] | None = None
    # By replica: what is to be said of it in the table.
    notes: dict[ReplicaKey, str] = field(default_factory=dict)
    # What was assumed, and of which hosts or services.
    assumptions: dict[str, dict[str, None]] = field(default_factory=dict)

    def assume(self, assumption: str, subject: str) -> None:
        self.assumptions.setdefault(assumption, {})[subject] = None


class Situation:
    def __init__(self, inventory: Inventory, contact: Contact | None) -> None:
        self.settings, self.findings = inventory.settings, inventory.findings
        self.contact = contact or Contact()
        self.plan = make_plan(inventory, contact.observations if contact else None)
        self.fleet = Fleet(self.contact.observations, self.settings.owner)
        self.scope = Scope(self.plan, self.fleet, self.contact)
        self.scope.report_silent_hosts(self.findings)
        self.planned = {replica.key: replica for replica in self.plan.replicas()}
        # What such a service should run is not known, so nothing that it runs can be called surplus.
        errors = self.findings.errors()
        faulty_hosts = {
            host for error in errors if not error.service for host in error.hosts if host in self.contact.observations
        }
        self.in_doubt = {error.service for error in errors} | {
            name
            for name, service in inventory.services.items()
            if service is None or name not in self.plan.services or not faulty_hosts.isdisjoint(service.hosts.names)
        }
        self.in_maintenance = {name for name, host in self.plan.hosts.items() if host.maintenance}

    def found(self, replica: Replica) -> Found | None:
        return self.fleet.replicas.get(replica.key)

    def rollout_of(self, name: str, role: str) -> Rollout:
        service = self.plan.inventory.services.get(name)
        return next((pool for pool in service.pools if pool.role == role), service).rollout if service else Rollout()

    def strays(self) -> Iterator[Found]:
        """Replicas that the inventory no longer describes."""
        found = self.fleet.replicas.values()
        return (stray for stray in found if stray.key not in self.planned and stray.service not in self.in_doubt)

    def admits(self, found: Found) -> bool:
        """For taking a replica down, which need not wait for a host in maintenance."""
        return self.scope.admits(found.service, found.name, found.hosts, excused=self.in_maintenance)

    def leave(self, found: Found, state: str) -> list[Order]:
        gone = [host for host in found.hosts if host not in self.plan.hosts]
        if gone:
            message = f"{found.name} may keep a member on {listed(gone)}, which the inventory no longer has"
            self.findings.about(found.service, gone).warning(
                "replica.member_left", message, "remove that container by hand"
            )
        return [(host, dict(self.fleet.reference(found, host), state=state)) for host in found.identities]

    def how_to_keep(self, stray: Found) -> str:
        if stray.service not in self.plan.inventory.services:
            return f"define {stray.service} again"
        groups = {
            found.hosts for found in self.fleet.replicas.values() if found.service == stray.service and found.is_active
        }
        if groups == {replica.hosts for replica in self.plan.services[stray.service]}:
            return "restore the service's devices, parallel and replicas"
        in_order = sorted(groups, key=lambda hosts: natural_order(hosts[0]))
        return f"keep today's groups with hosts: {json.dumps(in_order).replace(chr(34), '')}"

    def refuse_unknown_names(self) -> None:
        for name, hint in self.scope.unknown_names():
            self.findings.refuse("only.no_match", f"ascend_only names {name}, which is no service or replica", hint)
