"""Finds gates, spares and maintenance that cannot do what the operator expects of them."""

from __future__ import annotations

from ...module_utils._findings import Findings
from .._inventory.service import KV_MASTER, Service
from .._words import listed
from .plan import Plan


def check(plan: Plan, findings: Findings) -> None:
    services = list(filter(None, plan.inventory.services.values()))
    filling = [service for service in services if any(pool.replicas is None for pool in service.pools)]
    for service in services:
        about = findings.about(service.name)
        _check_gate(plan, service, about)
        for role in roles_out_of_service(plan, service.name):
            kind = "" if role == "mixed" else f"{role} "
            message = f"downtime: every {kind}replica is on a host or a device that is out of service"
            about.warning("rollout.downtime", message, "give the service free devices to move to, or a spare")
        spares = {name for pool in service.pools for name in pool.spares}
        if not spares:
            continue
        for other in filling:
            if busy := sorted(spares.intersection(other.hosts.names)):
                message = f"the spare {listed(busy, most=4)} is among the hosts of {other.name}, so it may not be idle"
                about.warning("spare.busy", message, f"leave it out of the hosts of {other.name}")


def roles_out_of_service(plan: Plan, service: str) -> list[str]:
    """The roles that clients cannot do without, and of which no replica is in service."""
    replicas = [replica for replica in plan.services.get(service, ()) if replica.role not in ("controller", KV_MASTER)]
    in_service = {replica.role for replica in replicas if replica.in_service}
    return list(dict.fromkeys(replica.role for replica in replicas if replica.role not in in_service))


def _check_gate(plan: Plan, service: Service, findings: Findings) -> None:
    """Warns of a strict gate that lengthens an outage: the service's only replica has to be updated in place."""
    is_asked_for = any(pool.rollout.gate and pool.rollout.gate.max_slowdown is not None for pool in service.pools)
    fronts = [replica for replica in plan.services.get(service.name, ()) if replica.service.is_front]
    may_surge = plan.inventory.is_behind_gateway(service) and service.replicas is not None and plan.free
    if is_asked_for and not may_surge and sum(replica.in_service for replica in fronts) == 1:
        message = "with one replica, the gate adds about 60 s to the outage of an update, and more on a slow model"
        findings.warning("gate.outage", message, "a second replica avoids the outage")
