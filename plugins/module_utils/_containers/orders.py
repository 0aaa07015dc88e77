"""Carries out the orders that one step of a wave has for the members on a host."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .._host.commands import HostError
from . import log_files, lora
from .member import Member

_ACTIONS = {
    "started": Member.start,
    "stopped": Member.stop,
    "discarded": Member.discard,
    "absent": Member.remove,
    "verified": Member.mark_verified,
    "failed": Member.stop,
}


def _act(member: Member, state: str, order: dict[str, Any]) -> bool:
    if state == "drained":
        return member.drain(order["timeout"])
    if state == "adapted":
        return lora.bring_in_line(member, order["adapters"], order["verify"])
    return _ACTIONS[state](member)


def carry_out(orders: list[dict[str, Any]], check_mode: bool) -> dict[str, Any]:
    result: dict[str, Any] = {"diff": [], "problems": {}, "logs": {}}

    def one(order: dict[str, Any]) -> None:
        member, state = Member(order, check_mode), order.get("state", "started")
        try:
            if state in ("failed", "logged"):
                result["logs"][member.replica] = log_files.collect(member)
            if state != "logged" and _act(member, state, order):
                result["diff"].append({"prepared": f"{member.name}: {state} (generation {member.generation_id})"})
        except (HostError, OSError) as error:
            result["problems"][member.replica] = str(error)

    with ThreadPoolExecutor(len(orders) or 1) as pool:
        list(pool.map(one, orders))
    return dict(result, changed=bool(result["diff"]))
