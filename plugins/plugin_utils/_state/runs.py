"""Says who this run is, and whether the run that has a lock is still alive. Only a controller can tell."""

from __future__ import annotations

import os
import secrets
import socket
from datetime import datetime, timezone

from ...module_utils._host.files import read_text
from ...module_utils._host.locks import SECONDS
from ...module_utils._messages import Lock

LOCKED_FIX = f"run again when it has ended; if it was killed, its lock expires within {SECONDS} s"


def new_lock(owner: str, pid: int) -> Lock:
    """The lock of the run whose main process is `pid`, as yet on no service."""
    return {
        "id": secrets.token_hex(8),
        "owner": owner,
        "services": [],
        "holder": {
            "user": os.environ.get("USER") or f"uid {os.getuid()}",
            "controller": socket.gethostname(),
            "machine": _machine(),
            "pid": pid,
            "since": datetime.now(timezone.utc).strftime("%Y-%m-%d %H:%M:%S UTC"),
        },
    }


def has_ended(lock: Lock) -> bool:
    """This is known only of a run on this machine. The lock of any other has to expire."""
    holder = lock["holder"]
    if not holder["machine"] or holder["machine"] != _machine():
        return False
    try:
        os.kill(holder["pid"], 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return read_text(f"/proc/{holder['pid']}/stat").rpartition(") ")[2].startswith("Z")


def _machine() -> str:
    """Process ids mean the same only within one boot and one namespace."""
    boot = read_text("/proc/sys/kernel/random/boot_id").strip()
    return boot and f"{boot} {os.readlink('/proc/self/ns/pid')}"
