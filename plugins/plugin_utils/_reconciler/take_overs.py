"""Adds the containers of `replaces` to the changes of the replicas that take their place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...module_utils._messages import Replaced
from .._planner.layout import ReplicaKey
from .._planner.plan import Member, Replica
from .._rollout.change import Change, Kind
from .._state.situation import Situation
from .._words import listed

_Place = tuple[Replica, Member]


class _InTheWay(NamedTuple):
    host: str
    container: Replaced
    # The replicas that need its devices or ports.
    successors: Sequence[Replica]


def add_to(situation: Situation, changes: dict[ReplicaKey, Change]) -> list[tuple[ReplicaKey, list[ReplicaKey]]]:
    """Returns, for each change that shares an old container with others, those others.

    The container can only come back if all of them give their devices up, so they stand or fall together.
    """
    replaced: dict[ReplicaKey, list[tuple[str, Replaced]]] = defaultdict(list)
    together = []
    for found in _in_the_way(situation) if situation.intent.deploys else ():
        arriving = [own.key for own in found.successors if own.key in changes and changes[own.key].arrives]
        for key in arriving:
            _check(situation, found, changes[key].service, arriving)
            replaced[key].append((found.host, found.container))
            together.append((key, arriving))
    changes.update({key: _replacing(situation, changes[key], own) for key, own in replaced.items()})
    return together


def _replacing(situation: Situation, change: Change, replaced: Sequence[tuple[str, Replaced]]) -> Change:
    restores = bool(situation.rollout_of(change.service, change.role).rollback)
    change = replace(change, replaced=tuple(replaced), restores=restores)
    names = [old["name"] for __, old in replaced if old["was_active"]]
    if not names or (change.old and change.old.was_in_rotation):
        return change
    # What served until now is what to go back to. An earlier generation of ours would need the same devices.
    fallback = None if change.replaces_an_engine else change.fallback
    return replace(change, kind=Kind.REPLACE, reason=listed(dict.fromkeys(names)), fallback=fallback)


def _check(situation: Situation, found: _InTheWay, service: str, arriving: Sequence[ReplicaKey]) -> None:
    findings, old = situation.findings.about(service, [found.host]), found.container
    left_out = [successor.name for successor in found.successors if successor.key not in arriving]
    if left_out and old["active"]:
        message = f"the container {old['name']} also does the work of {listed(left_out)}, which this run leaves out"
        findings.refuse("replica.in_the_way", message, "deploy them in one run")
    if old["active"] and old["is_deleted_on_stop"]:
        message = f"if ours fails, nothing brings the container {old['name']} back: {old['no_way_back']}"
        fix = "save its files and the command that started it, then add this code to ascend_ignore_findings"
        findings.error("container.no_way_back", message, fix)
    elif old["active"] and old["no_way_back"]:
        message = f"if ours fails, starting the container {old['name']} brings no engine back: {old['no_way_back']}"
        findings.warning("container.no_way_back", message, "have the commands at hand that started it")
    if old["unit"]:
        message = f"systemd's unit {old['unit']} starts the container {old['name']} again, now or at boot"
        findings.warning("container.has_unit", message, f"run `systemctl disable {old['unit']}` on the host")


def _in_the_way(situation: Situation) -> Iterator[_InTheWay]:
    places: dict[str, list[_Place]] = defaultdict(list)
    for replica in (r for r in situation.planned.values() if r.service.replaces and r.in_service):
        for member in replica.members:
            places[member.host.name].append((replica, member))
    for host, seen in situation.observations.hosts.items():
        for old in seen["replaced"] if host in places else ():
            naming = [(replica, member) for replica, member in places[host] if old["name"] in replica.service.replaces]
            if successors := _successors(situation, old, naming):
                yield _InTheWay(host, old, successors)
            elif naming and old["active"]:
                message = f"the container {old['name']} uses no device or port of the service, so it keeps running"
                findings = situation.findings.about(naming[0][0].service.name, [host])
                findings.warning("container.not_replaced", message, "stop it yourself, or take it out of replaces")


def _successors(situation: Situation, old: Replaced, places: Sequence[_Place]) -> list[Replica]:
    def is_settled(replica: Replica) -> bool:
        observed = situation.observed(replica)
        return observed is not None and observed.may_serve

    successors = [
        replica
        for replica, member in places
        if set(old["devices"]).intersection(member.devices) or any(p.number in old["ports"] for p in member.ports)
    ]
    if old["active"] and successors:
        return successors
    # It is idle, loading or stopped, or the driver lists no processes. What it was given is then all that is known.
    if not successors and not old["devices"] and (old["was_active"] or old["restart_policy"] != "no"):
        successors = [replica for replica, member in places if set(old["given_devices"]).intersection(member.devices)]
    # Once one of ours serves in its place, there is no going back to it.
    return [] if any(map(is_settled, successors)) else successors
