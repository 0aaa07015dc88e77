"""Prefill and decode: each reports to Redis, and prefill hands a request to a decode that it finds there."""

from __future__ import annotations

import json
import socket
import threading
import time
import uuid
from argparse import Namespace
from contextlib import suppress
from typing import Any

from ..channel import Channel
from ..failure import StartFailure
from ..openai_api import Handover, HandoverFailure
from . import redis_client


class Scheduler:
    def __init__(self, flags: Namespace, host_ip: str) -> None:
        self._flags, self._id, self._key = flags, str(uuid.uuid4()), f"{flags.scheduler_topic}.cluster"
        self._node = {
            "role": flags.splitwise_role,
            "host": host_ip,
            "port": int(flags.pd_comm_port[0]) if flags.pd_comm_port else None,
            "protocols": flags.cache_transfer_protocol.split(","),
            "cache": {"tp": flags.tensor_parallel_size, "block_size": flags.block_size},
        }

    def start(self, listener: socket.socket | None) -> None:
        self._report()
        threading.Thread(target=self._keep_reporting, daemon=True).start()
        if listener:
            threading.Thread(target=self._receive, args=(listener,), daemon=True).start()

    def hand_over(self, *_: object) -> Handover:
        if self._node["role"] == "mixed":
            return Handover()
        prefill, decode = self._newest("prefill"), self._newest("decode")
        channel = Channel.dial(decode["host"], decode["port"], seconds=0)
        if channel is None:
            raise HandoverFailure(f"Connection to {decode['host']}:{decode['port']} failed")
        channel.send(**prefill)
        refusal = (channel.receive() or {"refusal": "decode has gone"})["refusal"]
        channel.close()
        if refusal:
            raise HandoverFailure(refusal)
        return Handover(f" Prefill ran on {prefill['host']} and decode on {decode['host']}.")

    def refusal_of(self, prefill: dict[str, Any]) -> str | None:
        common = set(prefill["protocols"]) & set(self._flags.cache_transfer_protocol.split(","))
        if "rdma" not in common and not (common and prefill["host"] == self._node["host"]):
            return f"no transfer protocol reaches from {prefill['host']} to {self._node['host']}"
        return None if prefill["cache"] == self._node["cache"] else f"a cache of {prefill['cache']} does not fit"

    def _newest(self, role: str) -> dict[str, Any]:
        if self._node["role"] == role:
            return self._node
        try:
            nodes = map(json.loads, redis_client.call(self._flags, "HVALS", self._key))
        except StartFailure as failure:
            raise HandoverFailure(str(failure)) from None
        oldest = time.time() - self._flags.scheduler_expire_period / 1000
        alive: list[dict[str, Any]] = [node for node in nodes if node["role"] == role and node["ts"] > oldest]
        if not alive:
            raise HandoverFailure(f"No Schedule Nodes: {role}")
        return max(alive, key=lambda node: node["ts"])

    def _report(self) -> None:
        redis_client.call(self._flags, "HSET", self._key, self._id, json.dumps({**self._node, "ts": time.time()}))

    def _keep_reporting(self) -> None:
        while True:
            time.sleep(0.5)
            with suppress(StartFailure):
                self._report()

    def _receive(self, listener: socket.socket) -> None:
        while True:
            channel = Channel(listener.accept()[0])
            prefill = channel.receive()
            if prefill:
                channel.send(refusal=self.refusal_of(prefill))
            channel.close()
