"""What to ask each host. It is known from the inventory alone, so that one call can fetch it all."""

from __future__ import annotations

import base64
import json
import secrets
from collections import defaultdict
from dataclasses import asdict
from typing import Any

from ...module_utils._findings import Findings
from .._inventory.hosts import read_variables
from .._inventory.service import SIDES, Service
from .._inventory.snapshot import Inventory
from .._planner.container import CONTROL_DEVICES
from .._planner.planner import model_directory


def surveys(inventory: Inventory, ask: bool) -> dict[str, dict[str, Any]]:
    """`ask` sends a real request to each selected replica that runs."""
    services = _services_by_host(inventory)
    result = {}
    for host, variables in inventory.snapshot.hosts.items():
        stated, here = read_variables(variables, Findings()), services[host]
        may_span_hosts = any(service.nodes != 1 and len(service.hosts.names) > 1 for service in here)
        uses_links = any("HCCL_INTRA_ROCE_ENABLE" in service.env or service.role in SIDES for service in here)
        result[host] = {
            "owner": inventory.settings.owner,
            "only": list(inventory.settings.only),
            "ask": ask,
            "verify": {service.pool: asdict(service.verify) for service in here},
            "runtime": stated.get("ascend_container_runtime"),
            "network": may_span_hosts or uses_links or "ascend_device_ips" in stated,
            "super_pod": "ascend_super_pod_id" in stated or "ascend_super_device_ids" in stated,
            "images": sorted({service.image for service in here}),
            "models": sorted({model_directory(service) for service in here if service.has_devices}),
            "copies": sorted({model_directory(service) for service in here if service.model_source}),
            "adapters": sorted({path for service in here for path in service.loras.values()}),
            "driver_paths": sorted({path for service in here for path in service.engine.driver_paths}),
            "paths": sorted(
                {*CONTROL_DEVICES, *(m.split(":")[0] for service in here for m in service.container.mounts)}
            ),
        }
    return result


def sealed_secrets(inventory: Inventory) -> dict[str, str]:
    """By host, one opaque string: Ansible would print a nested value, and mask a short one everywhere."""
    seed = secrets.token_hex(32)
    return {
        host: _sealed({"seed": seed, "pools": {service.pool: _secrets(service, host) for service in services}})
        for host, services in _services_by_host(inventory).items()
    }


def _secrets(service: Service, host: str) -> dict[str, Any]:
    return {"env": service.secret_env, "files": service.tls.files(host) if service.tls else {}}


def sealed_for_gateways(inventory: Inventory) -> str:
    return _sealed(
        {
            service.name: {
                "api_keys": service.gateway.api_keys,
                "pem": service.gateway.pem,
                "engine_key": service.api_key,
                **({"engine_tls": [tls.ca, tls.client.cert + tls.client.key]} if (tls := service.tls) else {}),
            }
            for service in filter(None, inventory.services.values())
            if service.gateway
        }
    )


def sealed_logins(inventory: Inventory) -> dict[str, str]:
    return {registry: _sealed([registry, *login]) for registry, login in inventory.settings.registries.items()}


def _sealed(value: Any) -> str:
    # The padding keeps an empty value from being so short that Ansible finds and masks it in other text.
    return base64.b64encode(json.dumps(value).ljust(48).encode()).decode()


def _services_by_host(inventory: Inventory) -> dict[str, list[Service]]:
    result = defaultdict(list)
    for service in (pool for whole in filter(None, inventory.services.values()) for pool in whole.pools):
        for host in service.hosts.names:
            result[host].append(service.on(host))
    return result
