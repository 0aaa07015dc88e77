"""How maintenance sees the services: what runs on each host, and the inventory with some hosts wanted empty."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ...module_utils._findings import Findings
from .._bringup.common import without_services
from .._engines import ENGINES
from .._inventory.snapshot import Inventory, is_services_variable, read_inventory
from .._rollout.batches import Occupancy, Tenant
from .._state.fleet import ObservedReplica
from .._state.observations import Observations
from .._state.situation import Situation
from .._words import listed
from .jobs import decide
from .status import drift_of


def with_optional_services(inventory: Inventory) -> Inventory:
    """A new rack has none."""
    has_services = any(map(is_services_variable, inventory.snapshot.shared))
    return inventory if has_services else without_services(inventory.snapshot)


def with_empty_hosts(
    inventory: Inventory, hosts: Collection[str], services: Collection[str], fails_back: bool = False
) -> Inventory:
    """The inventory as if the operator had put the hosts in maintenance, and picked the services with ascend_only."""

    def emptied(variables_by_host: Mapping[str, Mapping[str, object]]) -> dict[str, dict[str, object]]:
        return {
            name: {**variables, **({"ascend_maintenance": True} if name in hosts else {})}
            for name, variables in variables_by_host.items()
        }

    snapshot = inventory.snapshot
    settings = {"ascend_only": sorted(services), **({"ascend_failback": True} if fails_back else {})}
    snapshot = replace(
        snapshot,
        hosts=emptied(snapshot.hosts),
        gateway_hosts=emptied(snapshot.gateway_hosts),
        shared={**snapshot.shared, **{name: [{"value": value, "hosts": []}] for name, value in settings.items()}},
    )
    return read_inventory(snapshot, ENGINES)


def active_on(situation: Situation, hosts: Collection[str]) -> list[ObservedReplica]:
    replicas = {replica.key: replica for host in hosts for replica in situation.fleet.on(host)}
    return [replica for replica in replicas.values() if replica.is_active]


def services_on(situation: Situation, hosts: Collection[str]) -> set[str]:
    """Those that run there or, for a gateway host, are reached through it."""
    services = {replica.service for replica in active_on(situation, hosts)}
    inventory = situation.plan.inventory
    if not inventory.gateway_hosts.keys().isdisjoint(hosts):
        published = {*inventory.gateways(), *(service.name for service in inventory.at_endpoint())}
        services |= published & {replica.service for replica in active_on(situation, situation.plan.hosts)}
    return services


def uses_spares(situation: Situation, services: Collection[str]) -> bool:
    replicas = (replica for name in services for replica in situation.plan.services.get(name, ()))
    return any(host in replica.service.spares for replica in replicas for host in replica.hosts)


def refuse_pending_changes(situation: Situation, services: Collection[str], findings: Findings) -> None:
    """A replica comes back as the inventory describes it. An update must not ride along with a reboot."""
    for error in situation.findings.errors():
        if error.service in services or (error.service is None and not error.hosts):
            findings.about(error.service, error.hosts).refuse(error.code, error.message, error.fix)
    for name in sorted(services):
        replicas = (one for one in situation.fleet.of(name) if one.is_active and one.key not in situation.superseded)
        drifted = {replica.name: drift for replica in replicas if (drift := drift_of(situation, replica))}
        if drifted:
            message = f"{listed(drifted, most=3)} would not come back as it runs now: {next(iter(drifted.values()))}"
            findings.about(name).refuse("maintain.pending", message, "run deploy.yml first, or take the edit back")


def occupancy_of(situation: Situation, keeps_replicas_whole: bool) -> Occupancy:
    """A replica on a host that does not answer counts as down. A service that is stopped as a whole is left out."""
    observed, seen = situation.fleet.replicas, situation.observations
    running = {replica.service for replica in observed.values() if replica.is_active}
    tenants = {
        key: Tenant(replica.name, replica.service.pool, replica.hosts, serves=False)
        for key, replica in situation.planned.items()
        if replica.in_service and replica.service.name in running
    }
    for key, replica in observed.items():
        if replica.is_active and key not in situation.superseded:
            tenants[key] = Tenant(replica.name, replica.pool, replica.hosts, replica.may_serve)
    sizes = Counter(tenant.pool for tenant in tenants.values())
    budgets = {
        replica.pool: situation.rollout_of(replica.service, replica.role).most_unavailable(sizes[replica.pool])
        for replica in observed.values()
    }
    gateways = [
        host
        for host, own in seen.gateways.items()
        if any(gateway["exists"] for gateway in own["gateways"].values()) and not is_in_maintenance(situation, host)
    ]
    strangers = {
        host: [container["name"] for container in own["others"] if container["active"] and container["devices"]]
        for host, own in seen.hosts.items()
    }
    return Occupancy(
        list(tenants.values()), budgets, gateways, strangers, situation.settings.allow_downtime, keeps_replicas_whole
    )


def is_in_maintenance(situation: Situation, host: str) -> bool:
    return host in situation.in_maintenance


def newly_placed(wanted: Inventory, observations: Observations, known: Collection[str]) -> Mapping[str, int]:
    """By pool, how many replicas a deploy would start in places that are not among the `known` replicas' names."""
    replicas = decide("deploy", wanted, observations).plan.replicas()
    return Counter(replica.service.pool for replica in replicas if replica.in_service and replica.name not in known)


def split_replicas(situation: Situation, hosts: Sequence[str], left_out: Collection[str]) -> dict[str, list[str]]:
    """By replica on these hosts, its other hosts that are among those left out."""
    partners = {one.name: [host for host in one.hosts if host in left_out] for one in active_on(situation, hosts)}
    return {name: own for name, own in partners.items() if own}
