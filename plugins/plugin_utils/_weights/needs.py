"""Which hosts are to get weights, and from which source."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._containers.runtime import plain_user
from ...module_utils._findings import Findings
from .._inventory.sources import HUBS, Source
from .._planner.plan import Member, Replica
from .._planner.planner import model_directory
from .._state.situation import Outcome, Situation
from . import origins


def stage(situation: Situation) -> Outcome:
    """The job of weights.yml: every copy is read in full, whatever it seems to be."""
    situation.refuse_unknown_names()
    outcome, chosen = Outcome(), []
    for replica in situation.planned.values():
        in_reach = [member for member in replica.members if member.host.seen and not member.host.maintenance]
        if in_reach and replica.service.has_devices and situation.scope.selects(replica.service.name, replica.name):
            chosen.append(replica)
            has_source = any(member.service.model_source for member in in_reach)
            outcome.notes[replica.key] = "bring or verify weights" if has_source else "has no model_source"
    outcome.weights = plan(situation, chosen, thorough=True)
    return outcome


def awaits_weights(member: Member) -> bool:
    return bool(member.service.model_source and _copy_of(member).get("lacks"))


def plan(situation: Situation, replicas: Iterable[Replica], thorough: bool = False) -> list[dict[str, Any]]:
    """One shipment for each source that is needed."""
    targets: dict[Source, dict[tuple[str, str], Member]] = {}
    for member in (member for replica in replicas for member in replica.members):
        source = member.service.model_source
        if not source or not _copy_of(member) or member.host.maintenance:
            continue
        findings = situation.findings.about(member.service.name, [member.host.name])
        is_of_this_source = _copy_of(member)["source"] in (None, source.name)
        if (source.host, source.location) == _place(member):
            if awaits_weights(member):
                message = f"the source {source.name} is not whole: {_copy_of(member)['lacks']}"
                findings.refuse("model.source", message, "complete it, or correct model_source")
        elif thorough or (awaits_weights(member) and is_of_this_source):
            targets.setdefault(source, {})[_place(member)] = member
        elif not is_of_this_source and (source.kind in HUBS or awaits_weights(member)):
            message = f"{_place(member)[1]} holds {_copy_of(member)['source']}, and model_source is {source.name}"
            fix = "give model a new directory to roll it out, or replace the files with weights.yml"
            if awaits_weights(member):  # Mending it from here would replace the whole model.
                findings.refuse("model.source", f"{_copy_of(member)['lacks']}, but {message}", fix)
            else:
                findings.warning("model.other_source", message, fix)
    everyone = [member for replica in situation.planned.values() for member in replica.members if _copy_of(member)]
    _refuse_rivals(everyone, {place for members in targets.values() for place in members}, situation.findings)
    return [_shipment(situation, source, members, everyone, thorough) for source, members in targets.items()]


def announce(shipments: Iterable[Mapping[str, Any]], findings: Findings) -> None:
    for shipment in shipments:
        for copy in (copy for copy in shipment["copies"] if copy["may_write"]):
            message = f"{copy['directory']} is not whole on the host yet, so the weights were not checked"
            fix = f"deploy.yml brings them from {shipment['source']} and checks them"
            findings.about(shipment["service"], [copy["host"]]).warning("model.unchecked", message, fix)


def _shipment(
    situation: Situation,
    source: Source,
    targets: dict[tuple[str, str], Member],
    everyone: list[Member],
    thorough: bool,
) -> dict[str, Any]:
    first = next(iter(targets.values()))
    holders = {
        _place(member): member
        for member in everyone
        if _copy_of(member) == {"lacks": None, "source": source.name} and _place(member) not in targets
    }
    members = [*list(holders.values())[: len(targets) + 1], *targets.values()]
    # A fleet stays on the version that it has, even if the hub's branch has moved. weights.yml rereads a directory.
    marked = [index for index, member in enumerate(members) if _copy_of(member)["source"] == source.name]
    recalls = marked[0] if marked and (source.kind in HUBS or not thorough) else None
    findings = situation.findings.about(first.service.name)
    if source.host and not any(source.host in hosts for hosts in situation.plan.inventory.snapshot.groups.values()):
        fix = "correct the name, or add the host to the inventory, in any group"
        findings.refuse("model.source", f"model_source names {source.host}, which the inventory lacks", fix)
    elif recalls is None:
        origins.check(source, findings)
    return {
        "service": first.service.name,
        "source": source.name,
        "thorough": thorough,
        "recalls": recalls,
        "copies": [
            {
                "host": member.host.name,
                "address": member.host.address if member.host.has_address else None,
                "directory": _place(member)[1],
                "may_write": _place(member) in targets,
                "reader": _reader(member),
            }
            for member in members
        ],
    }


def _refuse_rivals(members: list[Member], written: set[tuple[str, str]], findings: Findings) -> None:
    first_by_place: dict[tuple[str, str], str] = {}
    for member in members:
        source, (host, directory) = member.service.model_source, _place(member)
        if source and (host, directory) in written:
            first = first_by_place.setdefault((host, directory), source.name)
            if first != source.name:
                message = f"{directory} is to hold both {first} and {source.name}"
                fix = "give each model a directory of its own"
                findings.about(member.service.name, [host]).refuse("model.source", message, fix)


def _reader(member: Member) -> int | None:
    """The id of the container's user, unless only the image knows it."""
    image = ((member.host.seen or {}).get("inspection") or {}).get("images", {}).get(member.service.image) or {}
    user = plain_user(member.service.container.user or image.get("user"))
    return int(user) if user.isdecimal() else None


def _place(member: Member) -> tuple[str, str]:
    return member.host.name, model_directory(member.service)


def _copy_of(member: Member) -> Mapping[str, Any]:
    """Empty unless the host was asked about a directory that some service has a source for."""
    copies = (member.host.seen or {}).get("copies", {}) if member.devices else {}
    return dict(copies.get(model_directory(member.service), {}))
