"""The job of plan.yml: with no host to ask, it says what it assumed."""

from __future__ import annotations

from .._checks import image_needs
from .._inventory.hosts import INTERFACE_PLACEHOLDER
from .._planner.plan import Member
from .._state.situation import Situation
from .._words import id_ranges
from .work import Work


def report(situation: Situation) -> Work:
    situation.refuse_unknown_names()
    image_needs.check_archives(situation.plan.inventory)
    work = Work()
    for replica in situation.plan.replicas():
        if not replica.service.has_devices:
            continue
        if not replica.layout.model.config:
            work.remarks.assume("a model that suits the sizes (model_config)", replica.service.name)
        for member in replica.members:
            for assumption in _about_host(member):
                work.remarks.assume(assumption, member.host.name)
    return work


def _about_host(member: Member) -> list[str]:
    host, assumed = member.host, []
    if "ascend_hardware" not in host.stated:
        assumed.append(f"hardware {host.hardware} (ascend_hardware)")
    if "ascend_devices" not in host.stated:
        assumed.append(f"devices {id_ranges(host.devices)} (ascend_devices)")
    if not host.has_address:
        assumed.append("a placeholder for the address (ascend_address)")
    if any(INTERFACE_PLACEHOLDER in process.env.values() for process in member.launch.processes):
        assumed.append(f"the placeholder {INTERFACE_PLACEHOLDER} (ascend_interface)")
    return assumed
