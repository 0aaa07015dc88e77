"""The jobs that collect logs and bring weights."""

from __future__ import annotations

from .._state.situation import Situation
from .._weights import needs
from .work import Work


def logs(situation: Situation) -> Work:
    """What can be reached is collected, even of a replica that is not whole."""
    situation.refuse_unknown_names()
    work = Work()
    for replica in situation.fleet.replicas.values():
        for host in replica.containers if situation.scope.selects(replica.service, replica.name) else ():
            work.logs.setdefault(host, []).append(situation.fleet.reference(replica, host))
    return work


def weights(situation: Situation) -> Work:
    """Unlike a deploy, this verifies every byte of each selected copy."""
    situation.refuse_unknown_names()
    work, chosen = Work(), []
    for replica in situation.planned.values():
        in_reach = [member for member in replica.members if member.host.seen and not member.host.maintenance]
        if in_reach and replica.service.has_devices and situation.scope.selects(replica.service.name, replica.name):
            chosen.append(replica)
            has_source = any(member.service.model_source for member in in_reach)
            work.remarks.notes[replica.key] = "bring or verify weights" if has_source else "has no model_source"
    work.weights = needs.plan(situation, chosen, verify_all=True)
    return work
