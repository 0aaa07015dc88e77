"""Runs the slower checks of a host (disk, weights, images, network), before a replica starts on it."""

from __future__ import annotations

import os
import platform
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

from .._containers import image_files
from .._containers.generations import ROOT
from .._containers.runtime import Runtime
from .._facts import ConnectionResult, Inspection, InspectionOrder, Link, PeerConnection, Ping, PingResult, TlsSwitch
from .._npu import hccn
from .._npu.driver import driver_prefix
from .._weights.shards import inspect_weights
from . import firewall

_CONNECT_SECONDS = 3
# Most threads only wait for a peer that a firewall hides, so there can be many.
_THREADS = 32


def inspect(order: InspectionOrder) -> Inspection:
    with ThreadPoolExecutor(_THREADS) as pool:
        fabric = pool.submit(_fabric, order["pings"], order["links"], order["tls"])
        connections = [pool.submit(_connect, target) for target in order["tcp"]]
        runtime = Runtime(order["runtime"])
        rules, old_docker = pool.submit(firewall.read), pool.submit(runtime.old_docker)
        storage = runtime.storage_directory()
        directories = {str(ROOT.parent), storage}
        weights = {directory: inspect_weights(directory) for directory in order["weights"]}
        images = {image["name"]: image_files.describe(image) for image in order["images"]}
        pings, links, tls = fabric.result()
        return {
            "machine": platform.machine(),
            "memory_bytes": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
            "image_storage": storage,
            "free_bytes": {path: shutil.disk_usage(path).free for path in directories if os.path.isdir(path)},
            "weights": weights,
            "images": images,
            "tcp": [connection.result() for connection in connections],
            "pings": pings,
            "links": links,
            "tls": tls,
            "firewall": rules.result(),
            "old_docker": old_docker.result(),
        }


def _fabric(
    pings: list[Ping], links: list[int], tls: list[int]
) -> tuple[list[PingResult], dict[str, Link], dict[str, TlsSwitch]]:
    tool = hccn.Tool(driver_prefix())
    results: list[PingResult] = []
    for ping in pings:
        reached, said = tool.ping(ping["device"], ping["address"])
        # Where only the device with the same position answers, the servers are cabled back to back.
        twin_reached = tool.ping(ping["device"], ping["twin"])[0] if reached is False and ping["twin"] else None
        results.append({**ping, "reached": reached, "twin_reached": twin_reached, "said": said})
    # A device that got an answer has a link, and every query of the tool takes time.
    answered = {result["device"] for result in results if result["reached"]}
    up: Link = {"link": "UP", "unread": {}}
    link_states = {str(device): up if device in answered else tool.link(device) for device in links}
    return results, link_states, {str(device): tool.tls(device) for device in tls}


def _connect(target: PeerConnection) -> ConnectionResult:
    """Tests the route to a peer's port. Mostly nothing listens there yet."""
    try:
        socket.create_connection((target["address"], target["port"]), _CONNECT_SECONDS).close()
    except ConnectionRefusedError:
        return {**target, "problem": None, "is_listening": False}
    except OSError as error:
        return {**target, "problem": error.strerror or f"no answer in {_CONNECT_SECONDS} s", "is_listening": False}
    return {**target, "problem": None, "is_listening": True}
