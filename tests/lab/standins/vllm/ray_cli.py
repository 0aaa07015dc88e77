"""The stand-in for `ray start` and `ray status`."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import signal
import sys
import threading
import time

from .. import cann, host_network
from ..channel import Channel, Message
from ..driver import Driver
from ..failure import StartFailure
from . import ray_cluster, ray_executor

VERSION = "2.48.0"
HEAD_PATIENCE_SECONDS = 60
PORT_FLAGS = """
port node-manager-port object-manager-port dashboard-port dashboard-agent-listen-port dashboard-agent-grpc-port
runtime-env-agent-port metrics-export-port ray-client-server-port
"""
OTHER_FLAGS = """
address node-ip-address node-name num-cpus num-gpus memory object-store-memory dashboard-host temp-dir labels
plasma-directory worker-port-list log-style log-color
"""


def main() -> int:
    if sys.argv[1:] == [ray_cluster.WORKER_COMMAND]:
        return ray_executor.run_worker()
    options = _parser().parse_args()
    try:
        return _start(options) if options.command == "start" else _status(options.address)
    except (StartFailure, ValueError, OSError) as error:
        print(error if isinstance(error, StartFailure) else f"{type(error).__name__}: {error}", file=sys.stderr)
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ray")
    parser.add_argument("--version", action="version", version=f"ray, version {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("status").add_argument("--address")
    start = commands.add_parser("start", allow_abbrev=False, usage="ray start [OPTIONS]")
    for name in ("head", "block", "disable-usage-stats", "no-redirect-output", "verbose"):
        start.add_argument(f"--{name}", action="store_true")
    for name in PORT_FLAGS.split():
        start.add_argument(f"--{name}", type=int)
    for name in OTHER_FLAGS.split():
        start.add_argument(f"--{name}")
    start.add_argument("--min-worker-port", type=int, default=10002)
    start.add_argument("--max-worker-port", type=int, default=19999)
    start.add_argument("--include-dashboard", type=str.lower, choices=["true", "false", "1", "0"])
    start.add_argument("--resources", type=json.loads, default={})
    return parser


def _start(options: argparse.Namespace) -> int:
    if options.head == bool(options.address) or (options.port is not None and not options.head):
        raise ValueError("Give either --head, with an optional --port, or --address.")
    if options.head and options.port is None:
        options.port = 6379
    _check_ports(options)
    address = options.node_ip_address or host_network.default_address()
    head = (address, options.port) if options.head else ray_cluster.split_endpoint(options.address)
    npus = int(options.resources["NPU"]) if "NPU" in options.resources else _count_npus()
    if options.block:
        return _run_node(options, address, head, npus, started=None)
    reader, writer = os.pipe()
    if os.fork() == 0:
        os.setsid()
        return _run_node(options, address, head, npus, started=writer)
    os.close(writer)
    return 0 if os.read(reader, 1) else 1


def _check_ports(options: argparse.Namespace) -> None:
    users: dict[int, str] = {}
    for name in PORT_FLAGS.split():
        port = getattr(options, name.replace("-", "_"))
        if not port:
            continue
        other = "worker_ports" if options.min_worker_port <= port <= options.max_worker_port else users.get(port)
        if other:
            raise ValueError(f"Ray component {other} is trying to use a port number {port} that is used by {name}.")
        users[port] = name


def _count_npus() -> int:
    try:
        return len(cann.visible_devices(Driver.load()))
    except FileNotFoundError:
        return 0


def _run_node(options: argparse.Namespace, address: str, head: tuple[str, int], npus: int, started: int | None) -> int:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    if options.head:
        threading.Thread(target=ray_cluster.Head().serve, args=(host_network.listen(*head),), daemon=True).start()
    raylet = host_network.listen(address, options.node_manager_port or 0)
    threading.Thread(target=ray_cluster.serve_raylet, args=(raylet,), daemon=True).start()
    with host_network.listen(address, options.object_manager_port or 0):
        channel = _register(head, {"address": address, "port": raylet.getsockname()[1], "npus": npus})
        print(f"Local node IP: {address}\nRay runtime started.", flush=True)
        if started is not None:
            _detach(started)
        channel.receive()
        time.sleep(HEAD_PATIENCE_SECONDS)
    raise StartFailure("Some Ray subprocesses exited unexpectedly: raylet lost its connection to the GCS")


def _register(head: tuple[str, int], node: Message) -> Channel:
    endpoint = host_network.endpoint(*head)
    channel = Channel.dial(*head, HEAD_PATIENCE_SECONDS)
    if channel is None:
        raise ConnectionError(f"Failed to connect to GCS at address {endpoint} within {HEAD_PATIENCE_SECONDS} seconds.")
    channel.send(node=node)
    channel.receive()
    ray_cluster.CURRENT_CLUSTER.parent.mkdir(exist_ok=True)
    ray_cluster.CURRENT_CLUSTER.write_text(endpoint)
    return channel


def _detach(started: int) -> None:
    """Lets go of the caller's pipes, and tells the waiting parent that the node is up."""
    log = os.open(ray_cluster.CURRENT_CLUSTER.with_name("raylet.out"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.write(started, b".")


def _status(endpoint: str | None) -> int:
    head = ray_cluster.find_head(endpoint)
    channel = Channel.dial(*head, seconds=0) if head else None
    if channel is None:
        raise ConnectionError("Could not find any running Ray instance. Please specify the one to connect to.")
    channel.send(status=True)
    cluster = channel.receive_or_hang()
    nodes = cluster["nodes"]
    npus = sum(node["npus"] for node in nodes)
    rule = "-" * 63
    lines = [
        f"======== Autoscaler status: {time.strftime('%F %T')}.000000 ========",
        *("Node status", rule, "Active:"),
        *(f" 1 node_{hashlib.sha224(json.dumps(node).encode()).hexdigest()}" for node in nodes),
        *("Pending:", " (no pending nodes)", "Recent failures:", " (no failures)", ""),
        *("Resources", rule, "Total Usage:", f" 0.0/{192.0 * len(nodes)} CPU"),
        *([_npu_usage(float(cluster["reserved"]), float(npus))] if npus else []),
        *(f" 0B/{1024 * len(nodes)}.00GiB memory", "", "Total Demands:", " (no resource demands)"),
    ]
    print("\n".join(lines))
    return 0


def _npu_usage(used: float, total: float) -> str:
    return f" {used}/{total} NPU" + (f" ({used} used of {used} reserved in placement groups)" if used else "")
