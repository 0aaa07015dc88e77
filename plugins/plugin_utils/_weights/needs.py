"""Works out which hosts need weights, and from which source."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ...module_utils._containers.runtime import plain_user
from ...module_utils._facts import CopyState
from ...module_utils._findings import Findings
from .._inventory.sources import HUBS, Source
from .._planner.plan import Member, Replica
from .._planner.planner import model_directory
from .._state.situation import Situation
from .._words import listed
from . import fetching
from .state import Distribution, HostCopy


def awaits_weights(member: Member) -> bool:
    copy = _copy_of(member)
    return bool(member.service.model_source and copy and copy["lacks"])


def plan(situation: Situation, replicas: Iterable[Replica], verify_all: bool = False) -> list[Distribution]:
    """Returns one distribution for each source that the replicas need, and reports sources that cannot be used."""
    targets: dict[Source, dict[tuple[str, str], Member]] = {}
    for member in (member for replica in replicas for member in replica.members):
        source, copy = member.service.model_source, _copy_of(member)
        if not source or not copy or member.host.maintenance:
            continue
        findings = situation.findings.about(member.service.name, [member.host.name])
        is_of_this_source = copy["source"] in (None, source.name)
        if (source.host, source.location) == _place(member):
            if awaits_weights(member):
                message = f"the source {source.name} is not whole: {copy['lacks']}"
                findings.refuse("model.source", message, "complete it, or correct model_source")
        elif verify_all or (awaits_weights(member) and is_of_this_source):
            targets.setdefault(source, {})[_place(member)] = member
        elif not is_of_this_source and (source.kind in HUBS or awaits_weights(member)):
            message = f"{_place(member)[1]} holds {copy['source']}, and model_source is {source.name}"
            fix = "give model a new directory to roll it out, or run stop.yml and replace the files with weights.yml"
            if awaits_weights(member):  # Repairing it from this source would replace the whole model.
                findings.refuse("model.source", f"{copy['lacks']}, but {message}", fix)
            else:
                findings.warning("model.other_source", message, fix)
    everyone = [member for replica in situation.planned.values() for member in replica.members if _copy_of(member)]
    _refuse_conflicts(everyone, {place for members in targets.values() for place in members}, situation.findings)
    return [_distribution(situation, source, members, everyone, verify_all) for source, members in targets.items()]


def announce(distributions: Iterable[Distribution], findings: Findings) -> None:
    """Warns that the weights which are still to be transferred have not been checked."""
    for distribution in distributions:
        for copy in (copy for copy in distribution.copies if copy.may_write):
            message = f"{copy.directory} is not whole on the host yet, so the weights were not checked"
            fix = f"deploy.yml brings them from {distribution.source} and checks them"
            findings.about(distribution.service, [copy.host]).warning("model.unchecked", message, fix)


def _distribution(
    situation: Situation,
    source: Source,
    targets: dict[tuple[str, str], Member],
    everyone: list[Member],
    verify_all: bool,
) -> Distribution:
    first = next(iter(targets.values()))
    holders = {
        _place(member): member
        for member in everyone
        if _copy_of(member) == {"lacks": None, "source": source.name} and _place(member) not in targets
    }
    members = [*list(holders.values())[: len(targets) + 1], *targets.values()]
    # A fleet stays on the version that it has, even if the hub's branch has moved. weights.yml rereads a directory.
    states = enumerate(map(_copy_of, members))
    marked = [index for index, copy in states if copy and copy["source"] == source.name]
    manifest_from = marked[0] if marked and (source.kind in HUBS or not verify_all) else None
    findings = situation.findings.about(first.service.name)
    if source.host and not any(source.host in hosts for hosts in situation.plan.inventory.snapshot.groups.values()):
        fix = "correct the name, or add the host to the inventory, in any group"
        findings.refuse("model.source", f"model_source names {source.host}, which the inventory lacks", fix)
    elif manifest_from is None:
        fetching.check(source, findings)
    users = {directory: _users_of(situation, directory) for directory in {_place(member)[1] for member in members}}
    copies = [
        HostCopy(
            *_place(member),
            address=member.host.address if member.host.has_address else None,
            uid=_container_uid(member),
            may_write=_place(member) in targets,
            verify_all=verify_all and _place(member) in targets,
            users=users[_place(member)[1]].words,
            hosts_of_users=users[_place(member)[1]].hosts,
        )
        for member in members
    ]
    return Distribution(first.service.name, source.name, verify_all, manifest_from, copies)


class _Users(NamedTuple):
    words: str
    hosts: frozenset[str]


def _users_of(situation: Situation, directory: str) -> _Users:
    """Says which replicas may be running from a directory. Every host counts, since hosts may share their storage."""
    running = [
        (replica.name, host)
        for replica in situation.fleet.replicas.values()
        for host, member in replica.containers.items()
        if member["active"] and directory in member["mounted"]
    ]
    unseen = {
        member.host.name: None
        for replica in situation.planned.values()
        for member in replica.members
        if member.devices and _place(member)[1] == directory and not (member.host.seen or member.host.maintenance)
    }
    if running:
        words = f"{directory} is in use by {listed(dict.fromkeys(name for name, __ in running), most=3)}"
    else:
        words = f"{directory} may be in use on {listed(unseen, most=3)}, which this run does not see" if unseen else ""
    return _Users(words, frozenset([*unseen, *(host for __, host in running)]))


def _refuse_conflicts(members: list[Member], written: set[tuple[str, str]], findings: Findings) -> None:
    first_by_place: dict[tuple[str, str], str] = {}
    for member in members:
        source, (host, directory) = member.service.model_source, _place(member)
        if source and (host, directory) in written:
            first = first_by_place.setdefault((host, directory), source.name)
            if first != source.name:
                message = f"{directory} is to hold both {first} and {source.name}"
                fix = "give each model a directory of its own"
                findings.about(member.service.name, [host]).refuse("model.source", message, fix)


def _container_uid(member: Member) -> int | None:
    """Returns the uid of the container's user, or None if that is a name, which only the image can resolve."""
    inspection = member.host.facts["inspection"]
    image = inspection["images"].get(member.service.image) if inspection else None
    user = plain_user(member.service.container.user or (image["user"] if image else None))
    return int(user) if user.isdecimal() else None


def _place(member: Member) -> tuple[str, str]:
    return member.host.name, model_directory(member.service)


def _copy_of(member: Member) -> CopyState | None:
    """Returns the state of the member's model directory. Hosts report it only where some service has a source."""
    return member.host.facts["copies"].get(model_directory(member.service)) if member.devices else None
