"""The steps that a host takes towards a copy of the weights. What goes wrong is returned, to become a finding."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable

from .._host.commands import HostError
from . import peer_transfer
from .copy import Busy, Copy, CopyError, as_problem
from .manifest import list_source, read_marker, state_of


def take_step(order: dict[str, Any], ticket: str, check_mode: bool) -> dict[str, Any]:
    copy = Copy(order)
    steps: dict[str, Callable[[], dict[str, Any]]] = {
        "list": lambda: {"manifest": list_source(order["directory"], order["exclude"]), "commit": None},
        "recall": lambda: _recall(copy.directory),
        "examine": lambda: _examine(copy, order, check_mode),
        "listen": lambda: peer_transfer.listen(copy, order, ticket),
        "send": lambda: peer_transfer.send(order, ticket),
        "wait": lambda: peer_transfer.wait(copy, order),
        "take": lambda: _take(copy, order),
        "close": lambda: _close(copy, order),
    }
    if check_mode and order["step"] not in ("list", "recall", "examine"):
        return {}
    try:
        return steps[order["step"]]()
    except Busy:
        time.sleep(2)
        return {"busy": True}
    except (CopyError, HostError, OSError) as error:
        return as_problem(error)


def _recall(directory: Path) -> dict[str, Any]:
    marker = read_marker(directory)
    files = marker.get("files", {})
    return {"manifest": {name: [f["size"], f["sha256"]] for name, f in files.items()}, "commit": marker.get("commit")}


def _examine(copy: Copy, order: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    if check_mode or not order["may_write"]:
        return {"wanted": copy.wanted(order["thorough"])}
    try:
        writer = copy.claim()
    except OSError:
        # A copy that is right needs no writing.
        if copy.wanted(order["thorough"]):
            raise
        return {"wanted": []}
    if writer != order["claimant"]:
        return {"writer": writer}
    with copy.alone():
        wanted = copy.wanted(order["thorough"])
        if not wanted:
            return {**copy.finish([]), "wanted": []}
        copy.refuse_foreign(wanted)
        copy.note_damage(wanted)
        copy.make_room(wanted)
        left = sum(length for _, _, length in copy.ranges(wanted))
        return {"wanted": wanted, "left": left, "differing": [n for n in wanted if (copy.directory / n).exists()]}


def _take(copy: Copy, order: dict[str, Any]) -> dict[str, Any]:
    """Takes in a `parcel` that the controller has put on the host, and says what is still to come."""
    with copy.alone():
        if order.get("parcel"):
            with open(order["parcel"], "rb") as parcel:
                copy.append(order["ranges"], parcel.read)
            with suppress(OSError):
                os.unlink(order["parcel"])
        copy.make_room(order["wanted"])
        ranges = copy.ranges(order["wanted"])
        return {"ranges": ranges} if ranges else copy.finish(order["wanted"])


def _close(copy: Copy, order: dict[str, Any]) -> dict[str, Any]:
    """NFS may take a minute to show what another host has written."""
    copy.tidy()
    deadline = time.monotonic() + order["patience"]
    while state_of(order["directory"])["lacks"] and time.monotonic() < deadline:
        time.sleep(1)
    return state_of(order["directory"])
