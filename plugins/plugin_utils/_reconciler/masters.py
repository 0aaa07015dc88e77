"""What engines need of their KV cache pool's master. An engine that starts waits for the master without an end."""

from __future__ import annotations

from collections.abc import Collection

from .._inventory.service import KV_MASTER
from .._planner.plan import Replica
from .._rollout.change import Change, Kind
from .._state.situation import Situation


def check(situation: Situation, changes: Collection[Change]) -> None:
    starting = {change.service for change in changes if change.starts and change.role != KV_MASTER}
    arriving = {change.service for change in changes if change.new and change.role == KV_MASTER}
    for service in sorted(starting - arriving):
        if is_away(situation, service) or _is_out_of_reach(situation, service):
            message = "no engine can start while the KV cache pool's master is away, and this run cannot start it"
            fix = "include its host in the run, or change kv_pool.host"
            situation.findings.about(service).error("kv_pool.master", message, fix)
    for change in (change for change in changes if change.role == KV_MASTER):
        findings, host = situation.findings.about(change.service, change.key[1]), change.key[1][0]
        if change.kind is Kind.STOP and _has_engines_in_service(situation, change.service):
            message = f"the KV cache pool's master would stop with {host}, and an engine that then starts waits for it"
            findings.error("kv_pool.master", message, "give kv_pool.host another host, or leave it out")
        elif change.new and change.new.predecessor:
            message = (
                f"the KV cache pool's master moves to {host}, and the engines restart in turn to learn its address"
            )
            findings.warning("kv_pool.master", message, "set kv_pool.host to a host that is seldom serviced")


def warn_if_away(situation: Situation, service: str) -> None:
    if is_away(situation, service):
        message = "the KV cache pool's master is away, so the engines work without the pool; none is restarted for that"
        situation.findings.about(service).warning("kv_pool.master", message, "deploy.yml starts it")


def is_away(situation: Situation, service: str) -> bool:
    """Whether the master is known not to serve."""
    master = _master_of(situation, service)
    if master is None or not (situation.scope.sees(master.hosts) or situation.scope.is_frozen(master.hosts)):
        return False
    observed = situation.observed(master)
    return not master.in_service or observed is None or observed.is_unproven or not observed.may_serve


def _is_out_of_reach(situation: Situation, service: str) -> bool:
    """Of a master outside --limit, the run knows only what the engines' hosts have found at its port."""
    master = _master_of(situation, service)
    if master is None or not situation.scope.is_outside_limit(master.hosts[0]):
        return False
    members = (member for replica in situation.plan.services[service] for member in replica.members)
    inspections = filter(None, (member.host.facts["inspection"] for member in members))
    places = {(master.hosts[0], port.number) for port in master.members[0].ports}
    tried = (tcp for inspection in inspections for tcp in inspection["tcp"] if (tcp["peer"], tcp["port"]) in places)
    return not all(tcp["is_listening"] for tcp in tried)


def _master_of(situation: Situation, service: str) -> Replica | None:
    return next((replica for replica in situation.plan.services.get(service, ()) if replica.role == KV_MASTER), None)


def _has_engines_in_service(situation: Situation, service: str) -> bool:
    return any(own.in_service and own.role != KV_MASTER for own in situation.plan.services.get(service, ()))
