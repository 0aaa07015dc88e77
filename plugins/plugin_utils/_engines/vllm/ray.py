"""Builds the Ray cluster of one replica: a head on the leader, and a worker on each other host."""

from __future__ import annotations

from ..._inventory import addresses
from ..._planner.engine import Port, Process, WaitForOutput, WaitForPort
from ..._planner.layout import Layout, Slot

_WORKER_PORTS_FOR_EACH_DEVICE = 150
# Ray asks for an object store of 10 GB or more, whatever /dev/shm holds. Unused shared memory costs nothing.
SHM_SIZE = "16g"


def cluster_address(layout: Layout) -> str:
    return addresses.endpoint(layout.leader.address, layout.internal_port(2))


def node(layout: Layout, slot: Slot, env: dict[str, str]) -> Process:
    """Returns a host's `ray start`, with every fixed port moved so that two clusters can share the host."""
    first_worker_port = 10002 + _WORKER_PORTS_FOR_EACH_DEVICE * slot.devices[0]
    common = [
        *("--node-ip-address", slot.host.address),
        *("--dashboard-agent-listen-port", str(layout.internal_port(3, slot))),
        *("--min-worker-port", str(first_worker_port)),
        *("--max-worker-port", str(first_worker_port + _WORKER_PORTS_FOR_EACH_DEVICE * len(slot.devices) - 1)),
        "--disable-usage-stats",
        "--block",
    ]
    if slot is not layout.slots[0]:
        head = WaitForPort(description="Ray's head", address=layout.leader.address, port=layout.internal_port(2))
        return Process(["ray", "start", "--address", cluster_address(layout), *common], env, head)
    own = ["--head", "--port", str(layout.internal_port(2)), "--ray-client-server-port", str(layout.internal_port(4))]
    metrics = {"AUTOSCALER_METRIC_PORT": layout.internal_port(5), "DASHBOARD_METRIC_PORT": layout.internal_port(6)}
    env = {**{name: str(port) for name, port in metrics.items()}, **env}
    return Process(["ray", "start", *own, "--include-dashboard=false", *common], env)


def server(layout: Layout, argv: list[str], env: dict[str, str]) -> Process:
    """Returns the vLLM process. It waits for all NPUs to join Ray, since vLLM counts them only once."""
    all_joined: WaitForOutput = {
        "description": f"all {layout.world} NPUs to join Ray",
        "argv": ["ray", "status", "--address", cluster_address(layout)],
        "prints": rf"/{layout.world}(\.0)? NPU\b",
    }
    return Process(argv, {**env, "RAY_ADDRESS": cluster_address(layout)}, all_joined)


def ports(layout: Layout, slot: Slot) -> list[Port]:
    numbers = (2, 3, 4, 5, 6) if slot is layout.slots[0] else (3,)
    return [Port(layout.internal_port(number, slot), "Ray", for_peers=number == 2) for number in numbers]
