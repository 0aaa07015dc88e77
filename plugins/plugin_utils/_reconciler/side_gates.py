"""Says how the gate asks a prefill or decode replica that answers only together with the other side.

The best way is a private router, which runs in the new replica's container while the gate asks. No client knows it.
Where the service's router cannot be told to leave a replica out, clients meet the new replica anyway. The gate then
asks through that router, so that a bad version stops at its first replica.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._findings import Findings
from ...module_utils._load.messages import PATHS_OF_TASKS, PrivateRouter, Routing
from .._inventory.service import SIDES
from .._planner.layout import Slot, Split
from .._planner.plan import Replica
from .._state.situation import Situation
from . import pairing

# Below the ephemeral ports, and above those that the plan gives out by itself. A replica's first device is added, since
# several replicas of one host may be at the gate together.
_PRIVATE_PORTS = range(30000, 30320, 16)


def routing_for(situation: Situation, side: Replica) -> Routing | None:
    """None for a replica that takes questions itself, or that no router can reach."""
    probes = side.members[0].launch.probes
    if side.role not in SIDES or not probes or probes[0].task in PATHS_OF_TASKS:
        return None
    replicas = pairing.planned_of(situation, side.service.name)
    routers = [replica for replica in replicas if replica.role == "router"]
    other_side = [replica for replica in replicas if replica.role in SIDES and replica.role != side.role]
    partners, shared = pairing.serving_among(situation, other_side), pairing.router_of(situation, side.service.name)
    private = _private_router(situation, side, partners, routers[0]) if routers and partners else None
    if private is None and not pairing.router_that_leaves_out(situation, side):
        return None
    return {
        "shared": pairing.probe_from_afar(shared) if shared else None,
        "replicas": sum(replica.role == side.role for replica in replicas),
        "private": private,
    }


def _private_router(
    situation: Situation, side: Replica, partners: Sequence[Replica], router: Replica
) -> PrivateRouter | None:
    leader = side.members[0]
    is_in_its_image = router.service.image == leader.service.image and not router.service.setup
    if not is_in_its_image or not router.members[0].launch.backends:
        return None
    own, others = [side.layout], [partner.layout for partner in partners]
    split = Split(prefill=own, decode=others) if side.role == "prefill" else Split(prefill=others, decode=own)
    taken = _ports_in_use(situation, leader.host.name)
    for port in _PRIVATE_PORTS:
        service = router.service.changed(listen="127.0.0.1", port=port + side.layout.first_device)
        layout = replace(router.layout, service=service, slots=(Slot(leader.host, ()),), split=split)
        (launch,) = router.engine.launch(layout, Findings())
        if taken.isdisjoint(own.number for own in launch.ports):
            (process,) = launch.processes
            return {"command": {"argv": process.argv, "env": process.env}, "probe": launch.probes[0].as_data()}
    return None


def _ports_in_use(situation: Situation, host: str) -> set[int]:
    planned = {port.number for member in situation.members_by_host[host] for port in member.ports}
    return planned.union(situation.fleet.observations[host]["listening_ports"])
