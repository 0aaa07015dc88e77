"""The hand-over of a request's KV cache. One side calls the other's KV port, and each checks who it has reached."""

from __future__ import annotations

import os
import socket
import threading
import uuid
from typing import Any

from .. import cann, hccl, hccn_conf, host_network
from ..channel import Channel, Message
from ..driver import Device
from ..failure import StartFailure
from ..http_server import Request
from ..openai_api import Handover, HandoverFailure
from . import kv_config
from .http_client import engine_request_id, post
from .kv_config import DATADIST, LAYERWISE, KvConfig
from .rules import require

_CACHE_SHAPE = ("num_hidden_layers", "num_key_value_heads", "kv_lora_rank")


class KvTransfer:
    def __init__(self, config: KvConfig, model: dict[str, Any], host: str, devices: list[Device], offset: int) -> None:
        """Each device listens, from the first port plus `offset`."""
        self._config, self._port = config, config.first_port + offset
        self._address = os.environ.get("VLLM_HOST_IP", "")
        require(self._address, "The connector has no address to advertise: set VLLM_HOST_IP.")
        self._has_dropped_prompt_weights = config.side == "decode" and bool(model.get("kv_lora_rank"))
        self._card: Message = {
            **vars(config),
            "host": host,
            "devices": list(map(vars, devices)),
            "cache": [model.get(key) for key in _CACHE_SHAPE],
            "cluster_ids": kv_config.cluster_ids(config.side, self._address, devices)
            if config.connector == DATADIST
            else [],
        }
        # By id, the requests that await the other side's call; and then the host that has called.
        self._awaited: dict[str, str | None] = {}
        for port in range(self._port, self._port + len(devices)):
            try:
                listener = host_network.listen(self._address, port)
            except OSError as error:
                raise StartFailure(f"zmq.error.ZMQError: {os.strerror(error.errno or 0)} (port {port})") from None
            threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def hand_over(self, request: Request, body: dict[str, Any]) -> Handover:
        params, is_prefill = body.get("kv_transfer_params") or {}, self._config.side == "prefill"
        if not params.get("do_remote_decode" if is_prefill else "do_remote_prefill"):
            if self._has_dropped_prompt_weights:
                raise HandoverFailure("AttributeError: a KV consumer has dropped the weights that a prompt needs")
            return Handover()
        if is_prefill and body.get("max_tokens") != 1:
            return Handover()  # Only a request that ends on its length leaves blocks behind.
        if is_prefill and self._config.connector == LAYERWISE:
            self._call(params)
            return Handover()
        if is_prefill:
            return Handover(fields={"kv_transfer_params": self._invitation(uuid.uuid4().hex, "do_remote_prefill")})
        source = self._await_push(request, params) if self._config.connector == LAYERWISE else self._call(params)
        return Handover(f" Prefill ran on {source} and decode on {self._card['host']}.")

    def _invitation(self, request_id: str, wish: str) -> dict[str, Any]:
        self._awaited[request_id] = None
        place = {"remote_host": self._address, "remote_port": self._port, "remote_engine_id": self._config.engine_id}
        return {wish: True, "request_id": request_id, **place}

    def _await_push(self, request: Request, params: dict[str, Any]) -> str:
        request_id = engine_request_id(request.path, request.headers.get("X-Request-Id", ""))
        try:
            post(params["metaserver"], self._invitation(request_id, "do_remote_decode")).close()
        except (KeyError, OSError) as error:
            raise HandoverFailure(f"Failed to access the metaserver: {error!r}") from None
        source = self._awaited.pop(request_id, None)
        if source is None:
            raise HandoverFailure(f"No prefill node has sent the layers of {request_id}")
        return source

    def _call(self, params: dict[str, Any]) -> str:
        address, port = params.get("remote_host"), params.get("remote_port")
        channel = Channel.dial(address, port, seconds=0) if address and port else None
        if channel is None:
            raise HandoverFailure(f"KV transfer failed: nothing answers at {address}:{port}")
        channel.send(card=self._card, request_id=params.get("request_id"), engine_id=params.get("remote_engine_id"))
        reply = channel.receive() or {"error": "the peer hung up"}
        channel.close()
        problem = reply.get("error") or self._objection_to(reply["card"])
        if problem:
            raise HandoverFailure(f"KV transfer with {address}:{port} failed: {problem}")
        return str(reply["card"]["host"])

    def _accept(self, listener: socket.socket) -> None:
        while True:
            threading.Thread(target=self._answer, args=(Channel(listener.accept()[0]),), daemon=True).start()

    def _answer(self, channel: Channel) -> None:
        call = channel.receive()
        if call and "card" in call:
            is_expected = call["engine_id"] == self._config.engine_id and call["request_id"] in self._awaited
            problem = self._objection_to(call["card"]) if is_expected else "this engine does not know the request"
            if not problem:
                self._awaited[call["request_id"]] = call["card"]["host"]
            channel.send(error=problem, card=self._card)
        channel.close()

    def _objection_to(self, peer: Message) -> str | None:
        own = self._card
        expected = {"connector": own["connector"], "cache": own["cache"], "own_sizes": own["peer_sizes"]}
        for key, value in expected.items():
            if value is not None and peer[key] != value:
                return f"{own['side']} expects {value}, and its peer has {peer[key]}"
        if peer["side"] == own["side"] or set(peer["cluster_ids"]) & set(own["cluster_ids"]):
            return "both ends have the same role or cluster id"
        try:
            ends = {card["host"]: list(map(Device.from_fields, card["devices"])) for card in (own, peer)}
            hccl.check_links(ends, from_rank_table=True)
        except StartFailure as failure:
            return str(failure)
        return None


def require_transport(connector: str) -> None:
    require(os.path.exists(hccn_conf.PATH), f"The KV transport cannot read {hccn_conf.PATH}")
    if connector != DATADIST:
        cann.require_library("ascend_transport.so", "/usr/local/lib")
