"""What the gateways are told: which replicas are in rotation, and which gateways may go."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from .._planner.plan import ReplicaKey
from .._state.fleet import Found
from .._state.situation import Situation


def entry(service: str, key: ReplicaKey, identities: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    servers = [
        {"url": url, "launcher": identity["launcher"]} for identity in identities for url in identity["endpoints"]
    ]
    name, hosts = key
    return {
        "service": service,
        "key": " ".join((name, *hosts)),
        "hosts": list(hosts),
        "servers": sorted(servers, key=str),
    }


def entry_of(found: Found) -> dict[str, Any]:
    return entry(found.service, found.key, found.identities.values())


def drain(situation: Situation, found: Found) -> dict[str, Any]:
    """A replica that does not serve has no request that waiting would save."""
    timeout = situation.rollout_of(found.service, found.role).drain_timeout
    return dict(entry_of(found), timeout=timeout if found.is_active else 0)


def sync_orders(situation: Situation, with_settings: bool = True) -> dict[str, list[dict[str, Any]]]:
    """By gateway host. Saying it in full on every run also undoes the drains of a run that was killed."""
    inventory, in_rotation = situation.plan.inventory, defaultdict[str, list[Any]](list)
    for found in situation.fleet.replicas.values():
        in_rotation[found.service] += [entry_of(found)] if _is_in_rotation(situation, found) else []
    seen_hosts = sorted(situation.contact.observations)

    def order(name: str, address: str, runtime: str | None) -> dict[str, Any]:
        service = inventory.services.get(name) if with_settings else None
        settings = (
            service
            and service.gateway
            and {
                "port": service.gateway.port,
                "image": service.gateway.image or inventory.settings.gateway_image,
                "ipv6": ":" in address,
                "runtime": runtime,
                "metrics": list(service.gateway.metrics),
            }
        )
        return {"service": name, "settings": settings, "replicas": in_rotation[name], "seen_hosts": seen_hosts}

    names = sorted(filter(situation.scope.includes, {*inventory.services, *in_rotation}))
    return {
        host.name: [order(name, host.address, host.runtime) for name in names]
        for host in inventory.gateway_hosts.values()
    }


def _is_in_rotation(situation: Situation, found: Found) -> bool:
    """One that is healing stays in: the gateway's own checks keep requests away until it is whole."""
    seen = [host for host in found.hosts if host in situation.contact.observations]
    present = all(host in found.containers and found.containers[host]["active"] for host in seen)
    return present and not found.is_unproven and found.is_front and bool(found.endpoints)


def retirement(situation: Situation, removing: bool) -> dict[str, Any]:
    """`remove` takes a gateway along with its service's last replica. `deploy` removes one only when it prunes."""
    services = situation.plan.inventory.services
    described = [
        name for name, service in services.items() if name in situation.in_doubt or (service and service.gateway)
    ]
    return {
        "keep": [] if removing else described,
        "only": list(situation.settings.only),
        "known_hosts": sorted(situation.plan.inventory.snapshot.hosts),
        "removes": removing or situation.settings.prune,
        "even_if_used": [] if removing else list(services),
    }
