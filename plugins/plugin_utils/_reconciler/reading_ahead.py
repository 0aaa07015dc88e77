"""Decides where the weights are read into the page cache before a replica is drained."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._orders import ReadAhead
from .._planner.plan import Member, Replica
from .._planner.planner import model_directory
from .._rollout.change import Change


def with_reading(change: Change, replica: Replica | None) -> Change:
    """`replica` is what the change starts. Each of its hosts reads all the files, as the engine there will."""
    serves_meanwhile = change.old is not None and change.old.was_in_rotation and not change.old.is_unhealthy
    if replica is None or change.new is None or not serves_meanwhile:
        return change
    references, orders = change.new.generation.members, []
    for member in filter(_may_fit, (member for member in replica.members if member.devices)):
        host, weights = member.host.name, model_directory(member.service)
        order = ReadAhead(service=change.service, action="read ahead", member=references[host], weights=weights)
        orders.append((host, order))
    return replace(change, reads_ahead=orders)


def _may_fit(member: Member) -> bool:
    """Saves the call where the answer is known. The host decides by the memory that is available then."""
    inspection = member.host.facts["inspection"]
    if inspection is None:
        return True
    return inspection["weights"].get(model_directory(member.service), {}).get("bytes", 0) < inspection["memory_bytes"]
