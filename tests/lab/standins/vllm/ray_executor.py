"""vLLM on Ray: the driver places workers on the cluster's nodes, and each worker opens devices and loads."""

from __future__ import annotations

import os
import socket
from argparse import Namespace
from dataclasses import asdict

from .. import cann, hccl, host_network, model
from ..channel import Channel, Message
from ..driver import Driver
from ..failure import StartFailure
from ..group import Leader, Member
from . import ray_cluster
from .rules import require
from .topology import devices_per_rank

KEEP_VISIBLE_DEVICES = "RAY_EXPERIMENTAL_NOSET_ASCEND_RT_VISIBLE_DEVICES"


class RayLeader(Leader):
    def __init__(self, host: str, head: Channel | None) -> None:
        super().__init__(Member(host, [], [], {}))
        # The reservation ends with this connection.
        self._head = head


def start_workers(flags: Namespace, directory: str, driver: Driver) -> Leader:
    require(flags.nnodes == 1, "nnodes > 1 can only be set when distributed executor backend is mp.")
    require(not flags.headless, "With Ray, only the driver's node runs vllm serve.")
    needed = devices_per_rank(flags) * flags.data_parallel_size
    head = _connect_to_head()
    if head is None:
        return _use_local_cluster(flags, directory, driver, needed)
    placement = _place(head, needed)
    leader = RayLeader(driver.host, head)
    for node, count in placement:
        channel = Channel.dial(node["address"], node["port"], seconds=5)
        if channel is None:
            raise StartFailure(f"ray.exceptions.ActorDiedError: the raylet on {node['address']} does not answer")
        task = {"devices": count, "fraction": flags.gpu_memory_utilization, "nodes": len(placement), "model": directory}
        channel.send(**task)
        report = channel.receive() or {"error": f"ray.exceptions.ActorDiedError: a worker on {node['address']} died"}
        if "error" in report:
            raise StartFailure(report["error"])
        leader.followers.append(channel)
        leader.members.append(Member(**report["member"]))
    leader.connect_devices(from_rank_table=False)
    return leader


def run_worker() -> int:
    """Its standard input is the connection from the driver. It ends when the driver does."""
    channel = Channel(socket.socket(fileno=0))
    task = channel.receive()
    if not task:
        return 0
    try:
        _work(channel, task)
    except StartFailure as failure:
        message = f"(RayWorkerWrapper pid={os.getpid()}, ip={channel.connection.getsockname()[0]}) {failure}"
        print(message, flush=True)
        channel.send(error=message)
        return 1
    return 0


def _work(channel: Channel, task: Message) -> None:
    driver = cann.load_driver()
    hccl.check_environment()
    if os.environ.get(KEEP_VISIBLE_DEVICES) != "1" and task["devices"] > 1:
        # Ray would leave each worker one device, while vLLM asks for the device of the worker's local rank.
        raise StartFailure(f"EE1001: Set device failed, valid device range is [0, 1) ({KEEP_VISIBLE_DEVICES} is unset)")
    devices = cann.pick(cann.visible_devices(driver), list(range(task["devices"])))
    cann.open_devices(driver, devices, task["fraction"])
    if task["nodes"] > 1:
        hccl.require_gloo_interface()
        hccl.check_ports(driver, devices)
    channel.send(member=asdict(Member(driver.host, [], list(map(vars, devices)), {})))
    if "nodes" not in (channel.receive() or {}):
        return
    model.load_weights(task["model"], driver)
    channel.send(loaded=True)
    channel.receive()
    while channel.receive():
        channel.send(done=True)


def _connect_to_head() -> Channel | None:
    try:
        endpoint = ray_cluster.find_head(None)
    except ValueError as error:
        raise StartFailure(f"ValueError: {error}") from None
    if endpoint is None and "RAY_ADDRESS" not in os.environ:
        return None
    head = Channel.dial(*endpoint, seconds=10) if endpoint else None
    if head is None:
        raise StartFailure(f"ConnectionError: Could not find any running Ray instance at {endpoint or 'auto'}.")
    return head


def _use_local_cluster(flags: Namespace, directory: str, driver: Driver, needed: int) -> Leader:
    """With no cluster to join, Ray starts one of its own on this node."""
    visible = cann.visible_devices(driver)
    _require_capacity(needed, len(visible))
    cann.open_devices(driver, visible[:needed], flags.gpu_memory_utilization)
    model.load_weights(directory, driver)
    return Leader(Member(driver.host, [], list(map(vars, visible[:needed])), {}))


def _place(head: Channel, needed: int) -> list[tuple[Message, int]]:
    head.send(status=True)
    cluster = head.receive_or_hang()
    _require_capacity(needed, sum(node["npus"] for node in cluster["nodes"]) - cluster["reserved"])
    own = os.environ.get("VLLM_HOST_IP") or host_network.default_address()
    nodes = sorted((node for node in cluster["nodes"] if node["npus"]), key=lambda node: node["address"] != own)
    require(nodes[0]["address"] == own, f"Current node has no NPU available: no Ray node has the address {own}.")
    head.send(reserve=needed)
    placement = []
    for node in nodes:
        if needed > 0:
            placement.append((node, min(needed, node["npus"])))
        needed -= node["npus"]
    return placement


def _require_capacity(needed: int, available: int) -> None:
    require(
        needed <= available,
        f"The number of required NPUs ({needed}) exceeds the total number of available NPUs ({available}) "
        "in the placement group.",
    )
