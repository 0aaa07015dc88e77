"""Which services a run holds, and on which hosts."""

from __future__ import annotations

from typing import Any

from ...module_utils._host import locks
from .._state import runs
from .._state.situation import Outcome, Situation


def refuse_held_services(situation: Situation) -> None:
    """Before anything else is judged: what another run has half done is not to be taken for damage."""
    holds = {hold["id"]: hold for seen in situation.contact.observations.values() for hold in seen["holds"]}
    for hold in holds.values():
        if hold["owner"] == situation.settings.owner and not runs.has_ended(hold):
            for service in hold["services"]:
                fix = f"wait for it; if it was killed, its hold ends within {locks.SECONDS} s"
                situation.findings.about(service).refuse(
                    "run.held", locks.describe(dict(hold, services=[service])), fix
                )


def to_hold(situation: Situation, outcome: Outcome) -> dict[str, Any]:
    """On every host of a changing service. `observed` is what each had when the plan was made."""
    owner = situation.settings.owner
    changing = {change.service for wave in outcome.waves for change in wave}
    routed = {order["service"] for orders in outcome.gateway_sync.values() for order in orders if order["settings"]}
    replicas = [*((r.service.name, r.hosts) for r in situation.plan.replicas())]
    replicas += [(found.service, found.hosts) for found in situation.fleet.replicas.values()]
    hosts = {host for service, hosts in replicas if service in changing for host in hosts}
    observed = {
        host: {"runtime": seen["runtime"], "containers": locks.containers_of(seen["containers"], owner, changing)}
        for host, seen in situation.contact.observations.items()
        if host in hosts
    }
    return {
        "owner": owner,
        "services": sorted(changing),
        "at_gateways": sorted(changing | routed),
        "observed": observed,
    }
