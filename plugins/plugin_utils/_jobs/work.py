"""A job's outcome as the data that the roles read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._gateway import checks
from .._state.situation import Outcome, Situation
from . import holding
from .wave_outcome import step_of


def work_of(situation: Situation, outcome: Outcome) -> dict[str, Any]:
    by_host = {name: getattr(outcome, name) for name in ("inspections", "pulls", "specs", "logs")}
    inspected_gateways = checks.orders(situation) if outcome.inspections else {}
    routed = {name for name, service in situation.plan.inventory.services.items() if service and service.gateway}
    last = {"retire": outcome.retirement} if outcome.retirement else {}
    has_gateway_steps = outcome.waves or (last and not outcome.gateway_sync)
    gateways = list(situation.plan.inventory.gateway_hosts) if has_gateway_steps else []
    # With no wave to come, one call does it all.
    with_sync = {} if outcome.waves else {**last, "release": True}
    adapters: dict[str, list[Any]] = {}
    for host, order in (order for wave in outcome.waves for change in wave for order in change.adapt):
        adapters.setdefault(host, []).append(order)
    waves = [step_of([change.as_data() for change in wave]) for wave in outcome.waves]
    if waves:
        waves[-1]["is_last"] = True
    held = holding.to_hold(situation, outcome)
    return {
        **by_host,
        "gateway_inspections": inspected_gateways,
        "gateways_to_inspect": list(inspected_gateways),
        "monitoring": outcome.monitoring,
        "weights": [distribution.as_data() for distribution in outcome.weights],
        "adapters": adapters,
        "waves": waves,
        **batches(waves, list(held["observed"])),
        "holding": held,
        "gateways": gateways,
        "gateways_to_sync": list(outcome.gateway_sync),
        "gateway_sync": {host: {"sync": orders, **with_sync} for host, orders in outcome.gateway_sync.items()},
        "gateway_end": last if gateways else {},
        "is_routed": any(change.admit and change.service in routed for wave in outcome.waves for change in wave),
        "has": {
            "inspections": bool(outcome.inspections),
            "adapters": bool(adapters),
            "logs": bool(outcome.logs),
            "weights": bool(outcome.weights),
            "deliveries": bool(outcome.pulls or outcome.weights),
            "changes": bool(waves or gateways),
        },
    }


def batches(waves: Sequence[Mapping[str, Any]], held_hosts: Sequence[str]) -> dict[str, Any]:
    """Ansible spends time on every host of a play at every task, so each wave is run with only the hosts that it needs.

    A host can be in one batch of `serial` only. So a batch is a run of waves whose hosts no later wave needs.
    """
    hosts_of = [dict.fromkeys(host for step in ("leave", "start", "watch") for host in wave[step]) for wave in waves]
    last_wave = {host: index for index, hosts in enumerate(hosts_of) for host in hosts}
    waves_of: dict[str, list[int]] = {}
    sizes, indexes, members, end = [], list[int](), dict[str, None](), 0
    for index, hosts in ((index, hosts) for index, hosts in enumerate(hosts_of) if hosts):
        indexes.append(index)
        members.update(hosts)
        end = max(end, *(last_wave[host] for host in hosts))
        if index == end:
            waves_of.update(dict.fromkeys(members, indexes))
            sizes.append(len(members))
            indexes, members = [], {}
    return {
        "wave_indexes": list(range(len(waves))),
        "waves_of": waves_of,
        "plays": {"held": list(held_hosts), "rolling": list(waves_of), "batch_sizes": sizes},
    }
