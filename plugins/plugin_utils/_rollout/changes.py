"""The kinds of change that a replica can undergo."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any

from .._gateway import routing
from .._inventory.service import SIDES
from .._planner.plan import Replica
from .._state.fleet import Found
from .._state.situation import Situation
from . import pairing
from .schedule import Change, Order


def departure(situation: Situation, found: Found, action: str, state: str, heirs: Collection[str] = ()) -> Change:
    """On the hosts of `heirs` another replica takes over the name, and with it the directory."""
    leave = [
        (host, dict(order, state="discarded") if host in heirs else order)
        for host, order in situation.leave(found, state)
    ]
    # With a member out of sight it looks broken, but it may well be serving.
    disrupts = found.may_serve or (found.is_active and not situation.scope.sees_all_of(found.hosts))
    drain = routing.drain(situation, found)
    change = Change(found.service, found.key, action, found.role, disrupts, found.is_ailing, leave=leave)
    if found.is_front:
        change.drain = drain
    elif found.role in SIDES and pairing.routers_drain(situation, found.service):
        serving = (host for host, member in found.containers.items() if member["running"] and member["verify"])
        orders = ((host, situation.fleet.reference(found, host)) for host in serving)
        change.quiesce = [(host, dict(order, state="drained", timeout=drain["timeout"])) for host, order in orders]
    return change


def start(situation: Situation, replica: Replica, action: str, specs: Mapping[str, Mapping[str, Any]]) -> Change:
    """From the specs, by host, in place of whatever the hosts have of this replica."""
    found = situation.found(replica)
    change = (
        departure(situation, found, action, "discarded")
        if found
        else Change(replica.service.name, replica.key, action, replica.role)
    )
    _arrive(situation, change, specs)
    generation = specs[replica.hosts[0]]["identity"]["generation"]
    last_good = situation.fleet.last_verified(replica.key)
    if (
        replica.service.rollout.rollback
        and last_good
        and last_good[replica.hosts[0]]["identity"]["generation"] != generation
    ):
        leave = [(host, dict(order, state="discarded")) for host, order in change.start]
        change.fallback = Change(change.service, change.key, "roll back", change.role, disrupts=True, leave=leave)
        _arrive(situation, change.fallback, last_good)
    return change


def verification(situation: Situation, replica: Replica, specs: Mapping[str, Mapping[str, Any]]) -> Change:
    """Sees through a start that an earlier run began."""
    change = start(situation, replica, "verify", specs)
    change.disrupts, change.quiesce, change.leave, change.start, change.drain = False, [], [], [], None
    return change


def adaptation(situation: Situation, replica: Replica, found: Found) -> Change:
    wanted = {"state": "adapted", "adapters": dict(replica.service.loras), "verify": asdict(replica.service.verify)}
    orders = [(host, dict(situation.fleet.reference(found, host), **wanted)) for host in found.hosts]
    return Change(found.service, found.key, "change adapters", found.role, adapt=orders)


def restart(situation: Situation, found: Found, members: Mapping[str, Mapping[str, Any]]) -> Change:
    change = departure(situation, found, "restart", "discarded")
    _arrive(situation, change, members)
    return change


def _arrive(situation: Situation, change: Change, members: Mapping[str, Mapping[str, Any]]) -> None:
    """Each member has an `identity`, a `runtime` and the `verify` settings to watch it with."""
    orders: list[Order] = []
    relies = pairing.reliance(situation, change)
    for host, member in members.items():
        reference = {key: member["identity"][key] for key in ("owner", "replica", "generation")}
        orders.append((host, dict(reference, runtime=member["runtime"], verify=member["verify"], **relies)))
        if member["identity"]["shared"]:
            change.shared |= {(host, device) for device in member["identity"]["devices"]}
    change.start = change.watch = orders
    identities = [member["identity"] for member in members.values()]
    if identities[0].get("front", True):
        change.admit = routing.entry(change.service, change.key, identities)
