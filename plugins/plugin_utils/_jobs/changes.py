"""The kinds of change that a replica can undergo."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from .._planner.plan import Replica
from . import routing
from .fleet import Found
from .situation import Situation
from .waves import Change, Order


def departure(situation: Situation, found: Found, action: str, state: str, heirs: Collection[str] = ()) -> Change:
    """On the hosts of `heirs` another replica takes over the name, and with it the directory."""
    leave = [
        (host, dict(order, state="discarded") if host in heirs else order)
        for host, order in situation.leave(found, state)
    ]
    # With a member out of sight it looks broken, but it may well be serving.
    disrupts = found.may_serve or (found.is_active and not situation.scope.sees_all_of(found.hosts))
    drain = routing.drain(situation, found)
    return Change(found.service, found.key, action, disrupts, found.is_ailing, leave, drain=drain)


def start(situation: Situation, replica: Replica, action: str, specs: Mapping[str, Mapping[str, Any]]) -> Change:
    """From the specs, by host, in place of whatever the hosts have of this replica."""
    found = situation.found(replica)
    change = (
        departure(situation, found, action, "discarded") if found else Change(replica.service.name, replica.key, action)
    )
    _arrive(change, specs)
    generation = specs[replica.hosts[0]]["identity"]["generation"]
    last_good = situation.fleet.last_verified(replica.key)
    if (
        replica.service.rollout.rollback
        and last_good
        and last_good[replica.hosts[0]]["identity"]["generation"] != generation
    ):
        leave = [(host, dict(order, state="discarded")) for host, order in change.start]
        change.fallback = Change(change.service, change.key, "roll back", disrupts=True, leave=leave)
        _arrive(change.fallback, last_good)
    return change


def verification(situation: Situation, replica: Replica, specs: Mapping[str, Mapping[str, Any]]) -> Change:
    """Sees through a start that an earlier run began."""
    change = start(situation, replica, "verify", specs)
    change.disrupts, change.leave, change.start, change.drain = False, [], [], None
    return change


def restart(situation: Situation, found: Found, members: Mapping[str, Mapping[str, Any]]) -> Change:
    change = departure(situation, found, "restart", "discarded")
    _arrive(change, members)
    return change


def _arrive(change: Change, members: Mapping[str, Mapping[str, Any]]) -> None:
    """Each member has an `identity`, a `runtime` and the `verify` settings to watch it with."""
    orders: list[Order] = []
    for host, member in members.items():
        reference = {key: member["identity"][key] for key in ("owner", "replica", "generation")}
        orders.append((host, dict(reference, runtime=member["runtime"], verify=member["verify"])))
        if member["identity"]["shared"]:
            change.shared |= {(host, device) for device in member["identity"]["devices"]}
    change.start = change.watch = orders
    change.admit = routing.entry(change.service, change.key, (member["identity"] for member in members.values()))
