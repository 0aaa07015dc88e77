"""What to ask each host. It is known from the inventory alone, so one call can fetch it all."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Collection

from ...module_utils._findings import Findings
from ...module_utils._formats import GatewaySpec
from ...module_utils._gateway.messages import Floating, GatewayProbe, GatewayQuestions
from ...module_utils._messages import Questions
from ...module_utils._requests import Request
from .._engines import ENGINES
from .._inventory.endpoint import names_of
from .._inventory.gateways import GatewayHost, in_service
from .._inventory.hosts import read_variables
from .._inventory.service import SIDES, Service, VerifySettings
from .._inventory.snapshot import Inventory
from .._planner.container import CONTROL_DEVICES
from .._planner.engine import engine_of
from .._planner.planner import model_directory
from .._words import natural_order
from .calls import Call
from .generation import verify_spec

# So many hosts keep a service's lock and history. With two, runs still meet if one of them cannot reach one host.
KEEPERS = 2


def observation_calls(
    inventory: Inventory,
    hosts: Collection[str],
    ask: bool,
    gateways: bool = False,
    ask_gateways: bool = False,
    is_quick: bool = False,
    shelf: bool = False,
) -> list[Call]:
    """`ask` sends a real request to each selected replica that runs, and `ask_gateways` through each gateway."""
    services, requests = services_by_host(inventory), defaultdict[str, Request](Request)
    for host in (host for host in hosts if host in inventory.snapshot.hosts):
        requests[host]["observe"] = _questions(inventory, host, services[host], ask, is_quick)
        requests[host]["observe"]["shelf"] = shelf
    for host in _keepers_outside(inventory, hosts):
        requests[host]["history"] = inventory.settings.owner
    for gateway in inventory.gateway_hosts.values() if gateways else ():
        requests[gateway.name]["observe_gateways"] = _gateway_questions(inventory, gateway, ask_gateways, is_quick)
    return [Call(host, request, "observe") for host, request in requests.items()]


def first_hosts(service: Service) -> list[str]:
    """The hosts that keep the service's lock and its history, unless they are out of service."""
    return heapq.nsmallest(KEEPERS, {host for pool in service.pools for host in pool.hosts.names}, key=natural_order)


def _keepers_of(service: Service) -> list[str]:
    """A spare stands in for the second host of a service that has only one."""
    spares = sorted({host for pool in service.pools for host in pool.spares}, key=natural_order)
    return list(dict.fromkeys([*first_hosts(service), *spares]))[:KEEPERS]


def _keepers_outside(inventory: Inventory, hosts: Collection[str]) -> set[str]:
    """Only the history says whether a service is pinned, and what it runs on the hosts that --limit leaves out."""
    inside, only = set(hosts), inventory.settings.only
    if not inside or inside >= inventory.snapshot.hosts.keys():
        return set()
    selected = (
        own for name, own in inventory.services.items() if own and any(n.startswith(name) for n in only or [name])
    )
    concerned = (own for own in selected if any(not inside.isdisjoint((*p.hosts.names, *p.spares)) for p in own.pools))
    return {host for service in concerned for host in _keepers_of(service)} - inside


def services_by_host(inventory: Inventory) -> defaultdict[str, list[Service]]:
    """The services that may have a member on each host, with that host's overrides."""
    result = defaultdict(list)
    for service in (pool for whole in inventory.possible_services() for pool in whole.pools):
        for host in service.hosts.names:
            result[host].append(service.on(host))
        for host in service.spares:
            result[host] += [*service.overridden.values(), service]
    return result


def wanted_gateways(inventory: Inventory, host: GatewayHost) -> dict[str, GatewaySpec]:
    return {
        name: {
            "port": gateway.port,
            "image": gateway.image or inventory.settings.gateway_image,
            "ipv6": ":" in host.address,
            "runtime": host.runtime,
            "metrics": list(gateway.metrics),
        }
        for name, gateway in inventory.gateways().items()
    }


def wanted_floating(inventory: Inventory, host: str) -> Floating | None:
    address, hosts = inventory.settings.gateway_address, inventory.gateway_hosts
    ports = {name: gateway.port for name, gateway in inventory.gateways().items()}
    if not address or not ports or hosts[host] not in in_service(hosts):
        return None
    return {"address": address, "hosts": [own.address for own in hosts.values()], "ports": ports}


def _questions(inventory: Inventory, host: str, here: list[Service], ask: bool, is_quick: bool) -> Questions:
    stated = read_variables(inventory.snapshot.hosts[host], Findings())
    may_span_hosts = any(service.nodes != 1 and len(service.hosts.names) > 1 for service in here)
    uses_links = any(
        "HCCL_INTRA_ROCE_ENABLE" in service.env or service.role in SIDES or service.kv_pool for service in here
    )
    return {
        "owner": inventory.settings.owner,
        "only": list(inventory.settings.only),
        "ask": ask,
        "queue_metrics": [engine.queue_metrics for engine in ENGINES if engine.queue_metrics],
        "is_quick": is_quick,
        "shelf": False,
        "verify": {service.pool: verify_spec(service.verify) for service in here},
        "runtime": stated.get("ascend_container_runtime"),
        "network": may_span_hosts or uses_links or "ascend_device_ips" in stated,
        "super_pod": "ascend_super_pod_id" in stated or "ascend_super_device_ids" in stated,
        "images": sorted({service.image for service in here}),
        "models": sorted({model_directory(service) for service in here if service.has_devices}),
        "copies": sorted({model_directory(service) for service in here if service.model_source}),
        "adapters": sorted({path for service in here for path in service.loras.values()}),
        "replaces": sorted({name for service in here for name in service.replaces}),
        "driver_paths": sorted({path for service in here for path in engine_of(service).driver_paths}),
        "paths": sorted({*CONTROL_DEVICES, *(m.split(":")[0] for service in here for m in service.container.mounts)}),
    }


def _gateway_questions(inventory: Inventory, host: GatewayHost, ask: bool, is_quick: bool) -> GatewayQuestions:
    def probe(name: str, service: Service | None) -> GatewayProbe:
        """The gateway of a service that cannot be read is only asked for its health."""
        if service is None:
            return {"models": [name], "task": "health", "verify": verify_spec(VerifySettings())}
        return {
            "models": names_of(service, inventory.endpoint),
            "task": service.task,
            "verify": verify_spec(service.verify),
        }

    only = inventory.settings.only
    asked = {name: service for name, service in inventory.services.items() if ask and (not only or name in only)}
    return {
        "owner": inventory.settings.owner,
        "runtime": host.runtime,
        "wanted": wanted_gateways(inventory, host),
        "ask": {name: probe(name, service) for name, service in asked.items()},
        "floating": wanted_floating(inventory, host.name),
        "at_endpoint": [service.name for service in inventory.at_endpoint()],
        "is_quick": is_quick,
    }
