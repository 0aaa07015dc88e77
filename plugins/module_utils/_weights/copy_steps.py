"""Carries out one order of a weights transfer on a host. A failure is returned, so that it can become a finding."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Callable

from .._host.changes import Changes
from .._host.commands import HostError
from . import peer_transfer
from .copy import Busy, Copy, CopyError, as_problem
from .manifest import list_source, read_marker, state_of
from .messages import Order, WeightsResult

if TYPE_CHECKING:
    from .messages import Step


def answer_order(order: Order, transfer_key: str, changes: Changes) -> WeightsResult:
    result = take_step(order, transfer_key, changes.check_mode)
    if result.get("changed"):
        changes.note(f"update the weights in {order['directory']}")
    return result


def take_step(order: Order, key: str, check_mode: bool) -> WeightsResult:
    copy = Copy(order)
    steps: dict[Step, Callable[[], WeightsResult]] = {
        "list": lambda: {"manifest": list_source(order["directory"], order["exclude"]), "commit": None},
        "read_marker": lambda: _recorded_manifest(copy),
        "examine": lambda: {**_examine(copy, order, check_mode), "edited": copy.edited()},
        "receive": lambda: peer_transfer.listen(copy, order, key),
        "send": lambda: peer_transfer.send(order, key),
        "wait": lambda: peer_transfer.wait(copy, order),
        "push": lambda: _store_chunk(copy, order),
        "clean_up": lambda: _clean_up(copy, order),
    }
    if check_mode and order["step"] not in ("list", "read_marker", "examine"):
        return {}
    try:
        read_marker(copy.directory)  # Raises for a newer format, before the step writes even a lock.
        return steps[order["step"]]()
    except Busy:
        time.sleep(2)
        return {"busy": True}
    except (CopyError, HostError, OSError) as error:
        return as_problem(error)


def _recorded_manifest(copy: Copy) -> WeightsResult:
    marker = read_marker(copy.directory)
    files = marker.get("files", {})
    return {"manifest": {name: (f["size"], f["sha256"]) for name, f in files.items()}, "commit": marker.get("commit")}


def _examine(copy: Copy, order: Order, check_mode: bool) -> WeightsResult:
    if check_mode or not order["may_write"]:
        wanted = copy.wanted(order["verify_all"])
        copy.refuse_another_version(wanted)
        return {"wanted": wanted}
    try:
        writer = copy.claim()
    except OSError:
        # A copy that is right needs no writing.
        if copy.wanted(order["verify_all"]):
            raise
        return {"wanted": []}
    if writer != order["claimant"]:
        return {"writer": writer}
    with copy.lock():
        wanted = copy.wanted(order["verify_all"])
        copy.refuse_another_version(wanted)
        if not wanted:
            return {**copy.finish([]), "wanted": []}
        copy.refuse_foreign(wanted)
        copy.note_damage(wanted)
        copy.make_room(wanted)
        left = copy.bytes_left(wanted)
        return {"wanted": wanted, "left": left, "differing": [n for n in wanted if (copy.directory / n).exists()]}


def _store_chunk(copy: Copy, order: Order) -> WeightsResult:
    """Stores the chunk that the controller has uploaded, if any, and returns the ranges that are still missing."""
    with copy.lock():
        if order.get("chunk"):
            with open(order["chunk"], "rb") as chunk:
                copy.append(order["ranges"], chunk.read)
            with suppress(OSError):
                os.unlink(order["chunk"])
        copy.make_room(order["wanted"])
        ranges = copy.ranges(order["wanted"])
        return {"ranges": ranges} if ranges else copy.finish(order["wanted"])


def _clean_up(copy: Copy, order: Order) -> WeightsResult:
    """Removes the claim files, and returns the state of the copy."""
    copy.remove_claims()
    # NFS may take a minute to show what another host has written.
    deadline = time.monotonic() + order["timeout"]
    while state_of(order["directory"])["lacks"] and time.monotonic() < deadline:
        time.sleep(1)
    state = state_of(order["directory"])
    return {"lacks": state["lacks"], "source": state["source"]}
