"""Adds the containers of `replaces` to the changes of the replicas that take their place."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...module_utils._messages import Replaced
from .._planner.plan import Member, Replica, ReplicaKey
from .._state.situation import Situation
from .._words import listed
from .change import Change

_Place = tuple[Replica, Member]


class _InTheWay(NamedTuple):
    host: str
    container: Replaced
    # The replicas that need its devices or ports.
    heirs: Sequence[Replica]


def add_to(situation: Situation, changes: Mapping[ReplicaKey, Change]) -> None:
    starts = {key: change for key, change in changes.items() if change.new and change.new.check["is_new"]}
    for found in _in_the_way(situation):
        if any(heir.key in starts for heir in found.heirs):
            _replace(situation, found, starts)
    services = (service for service in situation.plan.inventory.services.values() if service and service.replaces)
    by_served_name = Counter(service.served_name for service in services)
    for change in (change for change in starts.values() if change.replaced):
        if not change.was_in_rotation and (names := [old["name"] for __, old in change.replaced if old["was_active"]]):
            change.action = f"replace {listed(dict.fromkeys(names))}"
            # What served until now is what to go back to. An earlier generation of ours would need the same devices.
            change.fallback = None if change.replaces_an_engine else change.fallback
        # Replicas whose ports fit into no one service are imported as several, and must still not all be away.
        name = situation.planned[change.key].service.served_name
        if by_served_name[name] > 1:
            change.shared |= {name}


def _replace(situation: Situation, found: _InTheWay, starts: Mapping[ReplicaKey, Change]) -> None:
    host, old, heirs = found
    left_out = [heir.name for heir in heirs if heir.key not in starts]
    for change in (starts[heir.key] for heir in heirs if heir.key in starts):
        findings = situation.findings.about(change.service, [host])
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
        change.replaced.append((host, old))
        change.disrupts |= old["active"] and bool(old["devices"] or old["ports"])
        change.restores = bool(situation.rollout_of(change.service, change.role).rollback)
        # It can only come back if all of them give their devices up, so they stand or fall together.
        change.needs += [heir.key for heir in heirs if heir.key != change.key and heir.key not in change.needs]


def _in_the_way(situation: Situation) -> Iterator[_InTheWay]:
    places: dict[str, list[_Place]] = defaultdict(list)
    for replica in (r for r in situation.planned.values() if r.service.replaces and r.in_service):
        for member in replica.members:
            places[member.host.name].append((replica, member))
    for host, seen in situation.observations.hosts.items():
        for old in seen["replaced"] if host in places else ():
            naming = [(replica, member) for replica, member in places[host] if old["name"] in replica.service.replaces]
            if heirs := _heirs(situation, old, naming):
                yield _InTheWay(host, old, heirs)
            elif naming and old["active"]:
                message = f"the container {old['name']} uses no device or port of the service, so it keeps running"
                findings = situation.findings.about(naming[0][0].service.name, [host])
                findings.warning("container.not_replaced", message, "stop it yourself, or take it out of replaces")


def _heirs(situation: Situation, old: Replaced, places: Sequence[_Place]) -> list[Replica]:
    def is_settled(replica: Replica) -> bool:
        observed = situation.observed(replica)
        return observed is not None and observed.may_serve

    heirs = [
        replica
        for replica, member in places
        if set(old["devices"]).intersection(member.devices) or any(p.number in old["ports"] for p in member.ports)
    ]
    if old["active"] and heirs:
        return heirs
    # It is idle, loading or stopped, or the driver lists no processes. What it was given is then all that is known.
    if not heirs and not old["devices"] and (old["was_active"] or old["restart_policy"] != "no"):
        heirs = [replica for replica, member in places if set(old["given_devices"]).intersection(member.devices)]
    # Once one of ours serves in its place, there is no going back to it.
    return [] if any(map(is_settled, heirs)) else heirs
