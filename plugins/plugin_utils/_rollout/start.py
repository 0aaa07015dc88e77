"""Turns a job's changes into the first state of a rollout."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...module_utils._messages import Lock, Order
from .._gateway.routing import GatewayWork
from .._state.situation import Situation
from .._words import natural_order
from . import steps
from .change import Change
from .state import Observed, Record, Rollout, ServiceRules
from .steps import Phase, Step


def start(
    situation: Situation,
    changes: Sequence[Change],
    budgets: Mapping[str, int],
    gateways: Mapping[str, GatewayWork],
    lock: Lock,
) -> Rollout:
    changes = [*_of_gateways(gateways, comes_last=False), *changes, *_of_gateways(gateways, comes_last=True)]
    arriving = {change.service for change in changes if change.new}
    services = {
        name: ServiceRules(gateways[name].hosts if name in gateways else (), _lock_hosts(situation, name), name in arriving)
        for name in dict.fromkeys(change.service for change in changes)
    }
    # The specs are large, so only the step that sends them keeps them.
    records = {c.key: Record(replace(c, prepare=()), [Step(Phase.STAGING, c.prepare)] if c.prepare else ()) for c in changes}
    touched = {host for change in changes for host in change.key[1]}
    seen = situation.observations
    observed = {
        host: Observed(seen.hosts[host]["runtime"], _containers(situation, host, services) if host in touched else {})
        for host in {*touched, *(host for rules in services.values() for host in rules.lock_hosts)}
        if host in seen.hosts
    }
    return Rollout(records, services, budgets, lock, observed, lost={**seen.silent_gateways, **seen.silent})


def preview(state: Rollout) -> dict[str, list[Order]]:
    """By host, every order of a rollout that goes well. In check mode the hosts say what their net effect would be."""
    by_host = defaultdict(list)
    for record in state.records.values():
        for step in (*record.steps, *steps.forward(record.change, state.services[record.change.service].gateways, False)):
            for host, order in step.orders:
                if order["action"] not in ("drain", "verify", "tidy") and host not in state.lost:
                    by_host[host].append(order)
    return dict(by_host)


def _of_gateways(gateways: Mapping[str, GatewayWork], comes_last: bool) -> list[Change]:
    return [
        Change(name, (f"the gateway of {name}", (action,)), action, at_gateways=orders, comes_last=comes_last)
        for name, work in gateways.items()
        for action, orders in [("prune", work.last) if comes_last else ("configure", work.first)]
        if orders
    ]


def _lock_hosts(situation: Situation, name: str) -> list[str]:
    """Those that the inventory gives the service come first, since a --limit does not hide them from any run."""
    service = situation.plan.inventory.services.get(name)
    described = {host for pool in (service.pools if service else ()) for host in pool.hosts.names}
    running = {host for replica in situation.fleet.replicas.values() if replica.service == name for host in replica.hosts}
    hosts = [*sorted(described, key=natural_order), *sorted(running - described, key=natural_order)]
    return [host for host in hosts if host in situation.plan.hosts and host not in situation.in_maintenance]


def _containers(situation: Situation, host: str, services: Mapping[str, ServiceRules]) -> dict[str, list[str]]:
    ids: dict[str, list[str]] = {name: [] for name in services}
    for replica in situation.fleet.on(host):
        if replica.service in ids and host in replica.containers:
            ids[replica.service].append(replica.containers[host]["id"])
    return ids
