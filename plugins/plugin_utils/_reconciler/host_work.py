"""The work of a run that is about no one replica: on gateways, and on files that are stale or hold old secrets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from .._gateway.routing import GatewayWork, title_of
from .._planner.layout import ReplicaKey
from .._rollout.change import Change, HostOrder, HostWork, Kind, Until, Wait
from .._rollout.start import undoes
from .._state.fleet import ObservedReplica
from .._state.history import key_from
from .._state.situation import Situation
from .._words import listed
from .compare import has_other_secrets


def host_work_for(
    situation: Situation, changes: Collection[Change], gateways: Mapping[str, GatewayWork]
) -> list[HostWork]:
    by_service: dict[str, list[ReplicaKey]] = defaultdict(list)
    for change in changes:
        by_service[change.service].append(change.key)
    work = []
    for name, own in gateways.items():
        title, timeout = title_of(situation.plan.inventory, name), situation.rollout_of(name, "mixed").drain_timeout
        if own.first:
            work.append(HostWork(name, (title, ()), Kind.CONFIGURE, drain_timeout=timeout, orders=own.first))
            by_service[name].append(work[-1].key)
        if own.last:
            kind = Kind.RETIRE if any(order["action"] == "retire" for __, order in own.last) else Kind.PRUNE
            waits = (Wait(Until.DONE, tuple(by_service[name])),)
            work.append(HostWork(name, (f"what is left at {title}", ()), kind, waits, (), timeout, own.last))
    for name, orders in _cleaning(situation, {change.key: change for change in changes}).items():
        waits = (Wait(Until.DONE, tuple(by_service[name])),)
        work.append(HostWork(name, (f"the old files of {name}", ()), Kind.CLEAN_UP, waits, orders=orders))
    return work


def warn_of_old_secrets(situation: Situation, changes: Mapping[ReplicaKey, Change]) -> None:
    """Names the replicas that keep their old secrets, while this run gives new secrets to other replicas."""
    renewed = {change.service for change in changes.values() if change.new and change.new.changes_secrets}
    for replica in situation.fleet.replicas.values():
        is_stray = (
            replica.key not in situation.planned and replica.version and situation.scope.includes(replica.service)
        )
        is_left_out = replica.is_active and replica.key not in changes and (replica.service in renewed or is_stray)
        if is_left_out and has_other_secrets(situation, replica):
            message = f"{replica.name} is left as it is, so its old secrets are still in force"
            findings = situation.findings.about(replica.service, replica.hosts)
            findings.warning("secret.in_force", message, "deploy it too, or prune it")
    for service in sorted(renewed):
        earlier = {key_from(text) for own in situation.history.of(service) for text in own["replicas"]}
        # A planned replica on a host that does not answer has an error of its own.
        left = {host for key in earlier - situation.planned.keys() for host in key[1]}
        if silent := sorted(left & situation.observations.silent.keys()):
            message = f"a replica that ran on {listed(silent)} may still run there, with the old secrets"
            findings = situation.findings.about(service, silent)
            findings.warning("secret.in_force", message, "deploy again when the host answers, or switch it off")


def _cleaning(situation: Situation, changes: Mapping[ReplicaKey, Change]) -> dict[str, list[HostOrder]]:
    """By service. It comes when all else has gone well, so nothing is deleted that a replica could go back to."""
    orders: dict[str, list[HostOrder]] = defaultdict(list)
    if not situation.intent.deploys:
        return orders
    for replica in situation.fleet.replicas.values():
        is_selected = (
            situation.scope.selects(replica.service, replica.name) and replica.service not in situation.in_doubt
        )
        if is_selected and (own := list(_for_replica(situation, replica, changes.get(replica.key)))):
            orders[replica.service] += own
    for change in (change for change in changes.values() if change.new and undoes(situation, change.service)):
        members = change.new.generation.members.items() if change.new else ()
        orders[change.service] += [(h, {"service": change.service, "action": "tidy", "member": m}) for h, m in members]
    for host, seen in situation.observations.hosts.items():
        services = (*(replica.service for replica in situation.fleet.on(host)), *seen["history"])
        name = next(filter(situation.scope.includes, services), None) if seen["has_stale_files"] else None
        if name:
            orders[name].append((host, {"service": name, "action": "refresh"}))
    return orders


def _for_replica(situation: Situation, replica: ObservedReplica, change: Change | None) -> Iterator[HostOrder]:
    fleet = situation.fleet
    ends_up_stopped = change.kind is Kind.STOP if change else not replica.is_active
    must_forget = ends_up_stopped and has_other_secrets(situation, replica) and _new_secrets_serve(situation, replica)
    is_settled = change is None and replica.may_serve and not replica.is_unproven and replica.key in situation.planned
    for host in replica.identities if must_forget or is_settled else ():
        stored, member = fleet.stored(replica, host), fleet.reference(replica, host)
        if must_forget and any(generation["has_secrets"] for generation in stored):
            yield host, {"service": replica.service, "action": "forget secrets", "member": member}
        elif is_settled and len(stored) > 1:
            yield host, {"service": replica.service, "action": "tidy", "member": member}


def _new_secrets_serve(situation: Situation, replica: ObservedReplica) -> bool:
    """Whether some replica serves with today's secrets when this run has ended well."""
    others = situation.plan.services.get(replica.service, ())
    return any(own.in_service and own.role == replica.role and situation.scope.sees(own.hosts) for own in others)
