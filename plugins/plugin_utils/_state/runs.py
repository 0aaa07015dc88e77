"""Who this run is, and whether a run that holds a service is still alive. Only the controller can tell."""

from __future__ import annotations

import os
import secrets
import socket
from collections.abc import Callable, Mapping
from datetime import datetime, timezone
from typing import Any

from ...module_utils._host.files import read_text


def this_run(pid: int) -> dict[str, Any]:
    holder = {
        "user": os.environ.get("USER") or f"uid {os.getuid()}",
        "controller": socket.gethostname(),
        "machine": _machine(),
        "pid": pid,
        "since": datetime.now(timezone.utc).strftime("%Y-%m-%d %H:%M:%S UTC"),
    }
    return {"id": secrets.token_hex(8), "holder": holder}


def has_ended(hold: Mapping[str, Any]) -> bool:
    """Known only of a run on this machine. Any other's hold has to run out."""
    holder = hold["holder"]
    if not holder["machine"] or holder["machine"] != _machine():
        return False
    try:
        os.kill(holder["pid"], 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return read_text(f"/proc/{holder['pid']}/stat").rpartition(") ")[2].startswith("Z")


def past_dead_holders(call: Callable[[list[str]], Mapping[str, Any]]) -> dict[str, Any]:
    """Calls a module that takes a hold, again and again while what stops it is a run that has ended."""
    dead: list[str] = []
    while True:
        result = dict(call(dead))
        other = result.get("held_by")
        if not other or other["id"] in dead or not has_ended(other):
            return result
        dead.append(other["id"])


def _machine() -> str:
    """Process ids mean the same only within one boot and one namespace."""
    boot = read_text("/proc/sys/kernel/random/boot_id").strip()
    return boot and f"{boot} {os.readlink('/proc/self/ns/pid')}"
