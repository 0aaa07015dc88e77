"""Decides where the weights are read into the page cache before a replica is drained."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._messages import MemberRef
from .._planner.plan import Member, Replica
from .._planner.planner import model_directory
from .change import HostOrder


def orders(replica: Replica, references: Mapping[str, MemberRef]) -> list[HostOrder]:
    """`references` has the new generation's members by host. Each host reads all the files, as its engine will."""
    return [
        (
            member.host.name,
            {
                "service": replica.service.name,
                "action": "read ahead",
                "member": references[member.host.name],
                "weights": model_directory(member.service),
            },
        )
        for member in replica.members
        if member.devices and _may_fit(member)
    ]


def _may_fit(member: Member) -> bool:
    """Saves the call where the answer is known. The host decides by the memory that is available then."""
    inspection = member.host.facts["inspection"]
    if inspection is None:
        return True
    return inspection["weights"].get(model_directory(member.service), {}).get("bytes", 0) < inspection["memory_bytes"]
