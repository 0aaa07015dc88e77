"""Chooses FastDeploy's internal ports. Its defaults, 8001 to 8003, are the API ports of other replicas."""

from __future__ import annotations

from ....module_utils._findings import Findings
from ..._planner.layout import Layout, Slot
from ..._words import counted
from . import flags, splitwise

# The variable from which Paddle numbers the ports of a host's workers.
WORKERS = "PADDLE_START_PORT"
_KINDS = ("metrics-port", "engine-worker-queue-port", "cache-queue-port", "pd-comm-port", "rdma-comm-ports", WORKERS)
_IN_A_SHARED_BLOCK = 9


def planned(layout: Layout, findings: Findings) -> dict[str, list[int]]:
    """Returns the ports by flag or variable. Those that the operator gave shift for each replica, as `port` does."""
    service = layout.leader_service
    given = dict(service.options)
    if service.env.get(WORKERS, "").isdecimal() and len(service.env[WORKERS]) < 6:
        given[WORKERS] = [int(service.env[WORKERS]) - layout.distance + rank for rank in range(layout.per_node)]
    result = {"controller-port": [port + layout.distance for port in given.get("controller-port", ())]}
    taken = 0
    for kind, count in _counts(layout).items():
        if kind in given:
            result[kind] = _given(layout, kind, given[kind], count, findings)
        elif service.share_devices:
            result[kind] = [layout.internal_port(taken + rank) for rank in range(count)]
            taken += count
        else:
            result[kind] = _by_device(layout, kind, count)
    if taken > _IN_A_SHARED_BLOCK:
        message = f"a replica that shares devices has {_IN_A_SHARED_BLOCK} ports of its own, and this one needs {taken}"
        findings.refuse("fastdeploy.ports", message, f"give --rdma-comm-ports, the queue ports or env.{WORKERS}")
    return result


def _counts(layout: Layout) -> dict[str, int]:
    service = layout.leader_service
    ranks = max(layout.sizes["dp"] // layout.nodes, 1)
    uses_rdma = layout.split and "rdma" in splitwise.protocols(service, Findings())
    counts = {
        "metrics-port": 1,
        "engine-worker-queue-port": ranks if service.version >= flags.NEXT_VERSION else 1,
        "cache-queue-port": ranks if service.version >= (2, 3, 0) else 1,
        "pd-comm-port": ranks if layout.split else 0,
        "rdma-comm-ports": layout.per_node if uses_rdma else 0,
        WORKERS: layout.per_node if layout.nodes > 1 else 0,
    }
    return {kind: count for kind, count in counts.items() if count}


def _given(layout: Layout, flag: str, ports: list[int], count: int, findings: Findings) -> list[int]:
    if flag == "pd-comm-port" and len(ports) == 1:  # The guides give one, from which the dp ranks count on.
        ports = [ports[0] + rank for rank in range(count)]
    if len(ports) != count:
        message = f"--{flag} has {counted(len(ports), 'port')}, and each host of the replica needs {count}"
        findings.error("fastdeploy.ports", message, "remove it, and the plan picks them")
    return [port + layout.distance for port in ports]


def _by_device(layout: Layout, kind: str, count: int) -> list[int]:
    devices = range(layout.first_device, layout.first_device + count) if kind == WORKERS else layout.slots[0].devices
    return [layout.internal_port(_KINDS.index(kind), Slot(layout.leader, (device,))) for device in devices[:count]]
