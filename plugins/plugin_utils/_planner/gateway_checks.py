"""Whether a service's gateway can run, and reach its replicas."""

from __future__ import annotations

from ...module_utils._findings import Findings
from .._inventory import addresses
from .._inventory.gateways import GATEWAY_GROUP
from .plan import Plan


def check(plan: Plan, findings: Findings) -> None:
    gateway_hosts = plan.inventory.gateway_hosts
    taken = {
        port.number: replica.service.name
        for replica in plan.replicas()
        for member in replica.members
        for port in (member.ports if member.host.name in gateway_hosts else ())
    }
    for name, service in plan.inventory.services.items():
        if service is None or service.gateway is None:
            continue
        about, front = findings.about(service=name), next(pool for pool in service.pools if pool.is_front)
        if not gateway_hosts:
            about.refuse("gateway.no_hosts", f"the group {GATEWAY_GROUP} is missing or empty", "put a host in it")
        if addresses.is_loopback(service.listen or "") and set(gateway_hosts) != set(front.hosts.names[:1]):
            about.error(
                "gateway.listen", f"the gateway cannot reach replicas that listen on {service.listen}", "remove listen"
            )
        if service.tls and not service.gateway.api_keys:
            message = "the gateway presents the client certificate for anyone who calls it"
            about.warning("gateway.open", message, "set gateway.api_keys")
        port = service.gateway.port
        for mine, theirs in ((name, taken[port]), (taken[port], name)) if port in taken else ():
            message = f"port {port} is needed on the gateway's hosts, and also by {theirs}"
            findings.about(mine, gateway_hosts).error("port.conflict", message, "give each gateway a port of its own")
        taken[port] = name
