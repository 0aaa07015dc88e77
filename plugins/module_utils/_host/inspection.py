"""The slower look that a host gets when something is about to start on it."""

from __future__ import annotations

import errno
import os
import platform
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .._containers import image_files
from .._containers.generations import ROOT
from .._containers.runtime import Runtime
from .._npu import hccn
from .._npu.driver import driver_prefix
from .._weights.shards import inspect_weights

_CONNECT_SECONDS = 3


def inspect(order: dict[str, Any]) -> dict[str, Any]:
    with ThreadPoolExecutor(32) as pool:
        fabric = pool.submit(_fabric, order)
        connections = [pool.submit(_connect, target) for target in order["tcp"]]
        storage = Runtime(order["runtime"]).storage_directory()
        directories = {str(ROOT.parent), storage}
        return {
            "machine": platform.machine(),
            "memory_bytes": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
            "image_storage": storage,
            "free_bytes": {path: shutil.disk_usage(path).free for path in directories if os.path.isdir(path)},
            "weights": {directory: inspect_weights(directory) for directory in order["weights"]},
            "images": {image["name"]: image_files.describe(image) for image in order["images"]},
            "tcp": [connection.result() for connection in connections],
            **fabric.result(),
        }


def _fabric(order: dict[str, Any]) -> dict[str, Any]:
    tool = hccn.Tool(driver_prefix())
    pings = []
    for ping in order["pings"]:
        result = dict(ping, **tool.ping(ping["device"], ping["address"]))
        # Where only the device with the same position answers, the servers are cabled back to back.
        if result["reached"] is False and ping["twin"]:
            result["twin_reached"] = tool.ping(ping["device"], ping["twin"])["reached"]
        pings.append(result)
    return {
        "links": {str(device): tool.link(device) for device in order["links"]},
        "tls": {str(device): tool.tls(device) for device in order["tls"]},
        "pings": pings,
    }


def _connect(target: dict[str, Any]) -> dict[str, Any]:
    """Nothing listens there yet, so a refusal proves the path as well as an answer does."""
    try:
        socket.create_connection((target["address"], target["port"]), _CONNECT_SECONDS).close()
    except OSError as error:
        if error.errno != errno.ECONNREFUSED:
            return dict(target, problem=error.strerror or f"no answer in {_CONNECT_SECONDS} s")
    return dict(target, problem=None)
