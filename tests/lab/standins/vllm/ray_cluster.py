"""The stand-in for Ray's daemons: the head's table of nodes, and the raylet that starts workers."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

from ..channel import Channel, Message

# Where `ray start` leaves the head's address for later commands in the same container.
CURRENT_CLUSTER = Path("/tmp/ray/ray_current_cluster")
WORKER_COMMAND = "standin-worker"


def split_endpoint(endpoint: str) -> tuple[str, int]:
    address, _, port = endpoint.rpartition(":")
    if not address or not port.isdigit():
        raise ValueError(f"Invalid address format: {endpoint}")
    return address.strip("[]"), int(port)


def find_head(endpoint: str | None) -> tuple[str, int] | None:
    endpoint = endpoint or os.environ.get("RAY_ADDRESS") or "auto"
    if endpoint != "auto":
        return split_endpoint(endpoint)
    return split_endpoint(CURRENT_CLUSTER.read_text()) if CURRENT_CLUSTER.exists() else None


class Head:
    """Nodes and reservations last as long as the connection that announced them."""

    def __init__(self) -> None:
        self._nodes: dict[Channel, Message] = {}
        self._reserved: dict[Channel, int] = {}

    def serve(self, listener: socket.socket) -> None:
        while True:
            threading.Thread(target=self._converse, args=(Channel(listener.accept()[0]),), daemon=True).start()

    def _converse(self, channel: Channel) -> None:
        while message := channel.receive():
            if "node" in message:
                self._nodes[channel] = message["node"]
            if "reserve" in message:
                self._reserved[channel] = message["reserve"]
            channel.send(nodes=list(self._nodes.values()), reserved=sum(self._reserved.values()))
        self._nodes.pop(channel, None)
        self._reserved.pop(channel, None)
        channel.close()


def serve_raylet(listener: socket.socket) -> None:
    """Workers inherit the environment of `ray start`, not that of `vllm serve`."""
    while True:
        with listener.accept()[0] as connection:
            worker = subprocess.Popen([sys.argv[0], WORKER_COMMAND], stdin=connection.fileno())
        threading.Thread(target=worker.wait, daemon=True).start()
