"""Finds gates and spares that cannot do what the operator expects of them."""

from __future__ import annotations

from ...module_utils._findings import Findings
from .._inventory.service import Gate, Service
from .._words import listed
from .plan import Plan


def check(plan: Plan, findings: Findings) -> None:
    services = list(filter(None, plan.inventory.services.values()))
    for service in services:
        if any(pool.rollout.gate not in (None, Gate()) for pool in service.pools):
            _check_gate(plan, service, findings.about(service.name))
        spares = {name for pool in service.pools for name in pool.spares}
        for other in services if spares else ():
            if busy := sorted(spares.intersection(other.hosts.names)):
                message = f"the spare {listed(busy, most=4)} is among the hosts of {other.name}, so it may not be idle"
                findings.about(service.name).warning(
                    "spare.busy", message, f"leave it out of the hosts of {other.name}"
                )


def _check_gate(plan: Plan, service: Service, findings: Findings) -> None:
    if service.parts or service.task != "generate":
        why = "prefill and decode cannot be measured one replica at a time" if service.parts else "it reads text"
        findings.refuse("key.unsupported", f"rollout.gate cannot judge this service, since {why}", "remove it")
    elif sum(replica.in_service and replica.service.is_front for replica in plan.services.get(service.name, ())) == 1:
        message = "with one replica, the gate adds about 60 s to the outage of an update, and more on a slow model"
        findings.warning("gate.outage", message, "a second replica avoids the outage")
