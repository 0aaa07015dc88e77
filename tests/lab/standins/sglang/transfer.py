"""KV transfer: MemFabric's store, prefill's bootstrap server, and what decode demands of the prefill that it meets."""

from __future__ import annotations

import os
import threading
from argparse import Namespace
from contextlib import suppress
from typing import Any

from .. import hccl, host_network
from ..channel import Channel, Message, answer_in_background
from ..driver import Device, Driver
from ..failure import StartFailure
from ..http_server import Request
from ..openai_api import Handover, HandoverFailure
from . import sockets
from .flags import attention_tp

MEETING_SECONDS = 10
_NO_ENGINE = "RuntimeError: Ascend Transfer Engine initialization failed."


def _ask(address: str, port: int, seconds: float, **question: object) -> Message | None:
    channel = Channel.dial(address, port, seconds)
    if channel is None:
        return None
    channel.send(**question)
    answer = channel.receive()
    channel.close()
    return answer


def _store_address() -> tuple[str, int]:
    url = os.environ.get("ASCEND_MF_STORE_URL", "")
    if not url.startswith("tcp://"):
        raise StartFailure(f"RuntimeError: Failed create mf store, invalid ascend_url {url!r}")
    return sockets.split(url.removeprefix("tcp://"))


def offer_store() -> None:
    """Every prefill leader tries, and the one that can bind the address has it."""
    with suppress(OSError):
        answer_in_background(host_network.listen(*_store_address()), lambda _: {"is_store": True})


def join_store(flags: Namespace, driver: Driver) -> None:
    if flags.disaggregation_transfer_backend != "ascend":
        raise StartFailure(f"ModuleNotFoundError: No module named '{flags.disaggregation_transfer_backend}'")
    if driver.hardware != "a3" and os.environ.get("ASCEND_MF_TRANSFER_PROTOCOL") != "device_rdma":
        raise StartFailure(f"{_NO_ENGINE} This device has no SDMA between servers.")
    if _ask(*_store_address(), MEETING_SECONDS, join=True) != {"is_store": True}:
        raise StartFailure(f"{_NO_ENGINE} There is no store at {os.environ['ASCEND_MF_STORE_URL']}.")


def describe(flags: Namespace, driver: Driver, devices: list[Device]) -> Message:
    shared = {
        "Page size": flags.page_size,
        "KV cache dtype": flags.kv_cache_dtype,
        "Store": os.environ["ASCEND_MF_STORE_URL"],
        "Protocol": os.environ.get("ASCEND_MF_TRANSFER_PROTOCOL", "sdma"),
    }
    sizes = {"tp": attention_tp(flags), "pp": flags.pp_size}
    return {"host": driver.host, "devices": list(map(vars, devices)), "shared": shared, **sizes}


def check_pair(prefill: Message, decode: Message) -> None:
    for name, ours in decode["shared"].items():
        if prefill["shared"][name] != ours:
            raise HandoverFailure(f"{name} mismatch: prefill server has {prefill['shared'][name]}, but decode {ours}")
    if decode["pp"] not in (1, prefill["pp"]):
        raise HandoverFailure(f"Decode pp size ({decode['pp']}) should be equal to prefill pp size or 1")
    if max(prefill["tp"], decode["tp"]) % min(prefill["tp"], decode["tp"]):
        raise HandoverFailure(f"Prefill tp {prefill['tp']} cannot be mapped to decode tp {decode['tp']}")
    ends = {side["host"]: list(map(Device.from_fields, side["devices"])) for side in (prefill, decode)}
    try:
        hccl.check_links(ends, from_rank_table=False)
    except StartFailure as failure:
        raise HandoverFailure(str(failure)) from None


def _room(body: dict[str, Any]) -> int:
    if body.get("bootstrap_room") is None:
        raise HandoverFailure("Invalid request: Disaggregated request received without bootstrap room id")
    return int(body["bootstrap_room"])


class Prefill:
    """A request ends only when decode has come for the same room."""

    def __init__(self, flags: Namespace, description: Message) -> None:
        self._description = description
        self._rooms: dict[int, threading.Barrier] = {}
        listener = sockets.listen(flags.host, flags.disaggregation_bootstrap_port, "bootstrap_port")
        answer_in_background(listener, lambda question: self._description if self._meet(question["room"]) else {})

    def hand_over(self, request: Request, body: dict[str, Any]) -> Handover:
        if not self._meet(_room(body)):
            raise HandoverFailure("Prefill bootstrap failed: no decode server came for the KV cache")
        return Handover()

    def _meet(self, room: int) -> bool:
        try:
            self._rooms.setdefault(room, threading.Barrier(2)).wait(MEETING_SECONDS)
        except threading.BrokenBarrierError:
            return False
        finally:
            self._rooms.pop(room, None)
        return True


class Decode:
    def __init__(self, description: Message) -> None:
        self._description = description

    def hand_over(self, request: Request, body: dict[str, Any]) -> Handover:
        room = _room(body)
        address, port = body["bootstrap_host"].strip("[]"), body.get("bootstrap_port") or 8998
        prefill = _ask(address, port, 0, room=room)
        if not prefill or "shared" not in prefill:
            raise HandoverFailure(f"Could not fetch prefill parallel info from bootstrap_addr: {address}:{port}")
        check_pair(prefill, self._description)
        return Handover(f" Prefill ran on {prefill['host']} and decode on {self._description['host']}.")
