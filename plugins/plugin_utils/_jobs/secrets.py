"""The secrets that each host needs. They stay out of requests, which are kept in files and may be printed."""

from __future__ import annotations

import secrets
import time

from ...module_utils._formats import GatewaySpec
from ...module_utils._gateway.formats import GatewaySecrets
from ...module_utils._messages import MemberSecrets, Secrets
from .._inventory.images import registry_of
from .._inventory.service import Service
from .._inventory.snapshot import Inventory
from .._state.questions import services_by_host, wanted_gateways
from .._weights.transfer_key import new_transfer_key


def secrets_by_host(inventory: Inventory) -> dict[str, Secrets]:
    seed, services, result = secrets.token_hex(32), services_by_host(inventory), dict[str, Secrets]()
    registries, now = inventory.settings.registries, int(time.time())
    transfer_key = new_transfer_key() if any(s.model_source for own in services.values() for s in own) else ""
    # A host that only holds weights gets nothing but what it needs to send them.
    for holder in {s.model_source.host for own in services.values() for s in own if s.model_source} - {None}:
        result[str(holder)] = {"seed": "", "transfer_key": transfer_key, "pools": {}, "gateways": {}, "logins": {}}
    for host in {*services, *inventory.gateway_hosts}:
        gateways = wanted_gateways(inventory, inventory.gateway_hosts[host]) if host in inventory.gateway_hosts else {}
        images = {*(service.image for service in services[host]), *(gateway["image"] for gateway in gateways.values())}
        result[host] = {
            "seed": seed,
            "transfer_key": transfer_key,
            "pools": _of_pools(services[host], host),
            "gateways": _of_gateways(inventory, gateways, now) if host in inventory.gateway_hosts else {},
            "logins": {name: [name, *registries[name]] for name in map(registry_of, images) if name in registries},
        }
    return result


def _of_pools(pools: list[Service], host: str) -> dict[str, MemberSecrets]:
    """Each service also has some under its bare name, for a role that only a pinned version has."""
    by_pool: dict[str, MemberSecrets] = {}
    for pool in pools:
        by_pool[pool.pool] = {"env": dict(pool.secret_env), "files": pool.tls.files(host) if pool.tls else {}}
        by_pool.setdefault(pool.name, by_pool[pool.pool])
    return by_pool


def _of_gateways(inventory: Inventory, wanted: dict[str, GatewaySpec], now: int) -> dict[str, GatewaySecrets]:
    """The code that renders them is imported only now, since Ansible compiles it anew in each run."""
    from .._gateway.access import keys_of_unread_services
    from .._gateway.files import keys_alone, secrets_of

    unread = {name: keys_alone(keys, now) for name, keys in keys_of_unread_services(inventory).items()}
    return {**unread, **{name: secrets_of(inventory, name, spec, now) for name, spec in wanted.items()}}
