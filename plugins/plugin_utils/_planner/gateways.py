"""Finds gateways that cannot work, and names at the fleet's endpoint that lead nowhere or to two models."""

from __future__ import annotations

from ...module_utils._findings import Findings
from ...module_utils._formats import ENDPOINT
from .._inventory import addresses
from .._inventory.endpoint import Endpoint
from .._inventory.gateways import FLOATING_ADDRESS, GATEWAY_GROUP
from .._inventory.service import Service
from .._inventory.snapshot import Inventory
from .._words import listed, shown, suggestion
from .plan import Plan

# The search for a near name goes through every model, so only the first mistakes get a suggestion.
_MOST_SUGGESTIONS = 20


def check(plan: Plan, findings: Findings) -> None:
    inventory = plan.inventory
    _check_ports(plan, findings)
    for service in filter(None, inventory.services.values()):
        if inventory.is_behind_gateway(service):
            _check_service(plan, service, findings.about(service.name))
    if inventory.endpoint:
        _check_names(plan, inventory.endpoint, findings.about(ENDPOINT))
    _check_traffic(inventory, findings)
    if inventory.settings.gateway_address:
        _check_floating_address(plan, inventory.settings.gateway_address, findings)


def _check_ports(plan: Plan, findings: Findings) -> None:
    hosts = plan.inventory.gateway_hosts
    taken = {
        port.number: replica.service.name
        for replica in plan.replicas()
        for member in replica.members
        for port in (member.ports if member.host.name in hosts else ())
    }
    for name, gateway in plan.inventory.gateways().items():
        if not hosts:
            message = f"the group {GATEWAY_GROUP} is missing or empty"
            findings.about(name).refuse("gateway.no_hosts", message, "put a host in it")
        port = gateway.port
        if port in taken:
            for service, other in ((name, taken[port]), (taken[port], name)):
                message = f"port {port} is needed on the gateway's hosts, and also by {other}"
                findings.about(service, hosts).error("port.conflict", message, "give each gateway a port of its own")
        taken[port] = name


def _check_service(plan: Plan, service: Service, findings: Findings) -> None:
    endpoint = plan.inventory.endpoint
    front = next(pool for pool in service.pools if pool.is_front)
    is_on_the_gateways_host = set(plan.inventory.gateway_hosts) == set(front.hosts.names[:1])
    if addresses.is_loopback(service.listen or "") and not is_on_the_gateways_host:
        fix = "remove listen" if service.gateway else "remove listen, or set endpoint: false"
        findings.error("gateway.listen", f"the gateway cannot reach replicas that listen on {service.listen}", fix)
    if service.tls and service.gateway and not service.gateway.api_keys:
        message = "the gateway presents the client certificate for anyone who calls it"
        findings.error("gateway.open", message, "set gateway.api_keys, or remove gateway")
    is_guarded = service.tls or (service.gateway and service.gateway.api_keys and not service.api_key)
    if is_guarded and service.endpoint and endpoint and endpoint.teams is None:
        message = "its clients need a key or a certificate, but the endpoint lets anyone call it"
        findings.error("gateway.open", message, f"give {ENDPOINT} teams, or set endpoint: false")


def _check_floating_address(plan: Plan, address: str, findings: Findings) -> None:
    gateway_hosts = plan.inventory.gateway_hosts
    known = {name: host.address for name, host in plan.hosts.items()}
    known.update({name: host.address for name, host in gateway_hosts.items()})
    owners = [name for name, own in known.items() if own == address]
    unfit = [
        name
        for name, host in gateway_hosts.items()
        if not addresses.as_address(host.address) or (":" in host.address) != (":" in address)
    ]
    if not gateway_hosts:
        findings.refuse("gateway.no_hosts", f"the group {GATEWAY_GROUP} is missing or empty", "put a host in it")
    elif owners:
        message = f"{FLOATING_ADDRESS} is {address}, which is the address of {listed(owners)}"
        findings.refuse("gateway.address", message, "take a free address of the gateway hosts' subnet")
    elif unfit:
        message = f"{address} can float only between hosts whose IP addresses are known, and of its kind"
        findings.about(hosts=unfit).refuse("gateway.address", message, "set ascend_address on each gateway host")


def _check_traffic(inventory: Inventory, findings: Findings) -> None:
    offered = inventory.at_endpoint()
    for service in (own for own in inventory.services.values() if own and own.traffic is not None):
        sharing = [other for other in offered if other.served_name == service.served_name]
        shares = {other.name: other.traffic for other in sharing if other.traffic is not None}
        # Decimal fractions that should add up to 100 may miss it by a rounding error.
        total = round(sum(shares.values()), 6)
        about = findings.about(service.name)
        if service.name not in shares or len(sharing) == 1:
            message = (
                f"traffic has no effect: {service.name} shares {service.served_name} with no service at the endpoint"
            )
            about.warning("endpoint.traffic_unused", message, "remove it, or give another service this served_name")
        elif total > 100 or (total < 100 and len(shares) == len(sharing)):
            message = f"the traffic of {listed(shares, most=4)} adds up to {total:g}%"
            about.error("endpoint.traffic", message, "make it 100%, or leave it out on the service that takes the rest")


def _check_names(plan: Plan, endpoint: Endpoint, findings: Findings) -> None:
    services, models = plan.inventory.services, plan.models()
    for name, target in endpoint.models.items():
        service, what = services.get(target), f"the further name {shown(name)} is for {shown(target)}"
        if target not in services:
            fix = f"name the service: {listed(models[target], 'or')}" if target in models else ""
            findings.refuse("endpoint.model", f"{what}, which is no service", fix or suggestion(target, services))
        elif service and not service.endpoint:
            findings.refuse("endpoint.model", f"{what}, which has endpoint: false", "remove one of the two")
    for name, names in models.items():
        sharing = [service for service in map(services.get, names) if service]
        if len({service.served_name for service in sharing}) > 1:
            message = f"{shown(name)} would lead to different models, of {listed(names, most=4)}"
            findings.refuse("endpoint.model", message, "rename one, or give a service endpoint: false")
    # A service that cannot be read may have any name.
    teams = endpoint.teams if endpoint.teams and all(services.values()) else {}
    known = {*models, *endpoint.models}
    unknown = [(team, name) for team, own in teams.items() for name in own.models or () if name not in known]
    for number, (team, name) in enumerate(unknown):
        service = services.get(name)
        fix = suggestion(name, models) if number < _MOST_SUGGESTIONS else "correct it"
        if service:
            fix = f"use its served name, {service.served_name}" if service.endpoint else "it has endpoint: false"
        findings.error("endpoint.model", f"the team {team} may use {shown(name)}, which the endpoint lacks", fix)
