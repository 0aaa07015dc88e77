"""The routes of a server in dmi mode.

A request goes from the coordinator to a prefill, which tells a decode over interCommPort. The coordinator then
fetches the answer from that decode's /dresult.
"""

from __future__ import annotations

import json
from functools import partial
from typing import Any

from ..channel import Message, answer_in_background
from ..http_server import Request, Route, Routes
from ..openai_api import Handover, HandoverFailure
from . import links, process, role_call
from .config import Config
from .roles import Role

HEADERS = ("req-type", "req-id", "d-target")


class DmiServer:
    def __init__(self, config: Config, role: Role) -> None:
        self._config = config
        self._role = role
        self.api = role.api
        self.api.hand_over = self._hand_over
        # On a decode, by request id: what a prefill has announced.
        self._announced: dict[str, Message] = {}
        answer_in_background(process.listen(config.address, config.inter_comm_port), self._hear_prefill)

    def business_routes(self) -> Routes:
        routes = self.api.routes()
        guarded: Routes = {name: partial(self._prefill, route) for name, route in routes.items() if "POST" in name}
        return {**routes, **guarded, "GET /dresult": self._decode}

    def management_routes(self) -> Routes:
        config = self._config
        settings = {
            "modelName": config.model["modelName"],
            "maxSeqLen": config.deploy["maxSeqLen"],
            "maxOutputLen": config.schedule["maxIterTimes"],
            "cacheBlockSize": config.schedule["cacheBlockSize"],
        }
        routes: Routes = {"GET /v1/config": lambda request: request.reply_json(200, settings)}
        for version in (1, 2):
            routes[f"GET /v{version}/status"] = partial(self._status, version)
            for name in ("prefill", "decode"):
                routes[f"POST /v{version}/role/{name}"] = partial(self._assign, version, name)
        return routes

    def _status(self, version: int, request: Request) -> None:
        role = self._role
        states = role.links if version == 1 else role.instance_links()
        free_slots = self._config.schedule["maxBatchSize"] - len(self.api.running)
        status = {
            "service": {"roleStatus": role.status, "currentRole": role.name},
            "resource": {"availSlotsNum": free_slots},
            "linkStatus": {"peers": [{"target": peer, "link": link} for peer, link in sorted(states.items())]},
        }
        request.reply_json(200, status)

    def _assign(self, version: int, name: str, request: Request) -> None:
        try:
            call = role_call.parse(json.loads(request.body), version)
        except ValueError as problem:
            _refuse(request, 422, f"Req body converts to json fail. Reset to previous node status. ({problem})")
            return
        if version == 1 and self._role.name == "none" and not call.peers:
            _refuse(request, 503, "Update pd info failed. Reset to previous node status.")
            return
        self._role.assign(name, call)
        request.reply_json(200, {"result": "ok"})

    def _prefill(self, complete: Route, request: Request) -> None:
        if self._role.name == "none":
            _refuse(request, 503, "The server cannot process the inference request due to an unknown status.")
        elif self._role.name != "prefill":
            _refuse(request, 400, "DMI inference requests can be sent only to the prefill node")
        elif not all(name in request.headers for name in HEADERS):
            _refuse(request, 400, f"DMI request must have {', '.join(HEADERS)} headers")
        else:
            complete(request)

    def _hand_over(self, request: Request, body: dict[str, Any]) -> Handover:
        request_id = request.headers["req-id"]
        if self._role.name == "decode":
            return Handover(f" Prefill on {self._announced.pop(request_id)['host']}, decode on {self._role.host}.")
        address, _, port = request.headers["d-target"].partition(";")
        news = {"id": request_id, "host": self._role.host, "ends": self._role.own_ends, "path": request.path}
        try:
            outcome = links.ask(address, int(port or self._config.inter_comm_port), {**news, "body": body})
        except links.LinkFailure as failure:
            outcome = {"error": f"Failed to reach the decode's interCommPort: {failure}"}
        if "error" in outcome:
            raise HandoverFailure(outcome["error"])
        # A prefill makes only the first token.
        body.update(stream=False, max_completion_tokens=1)
        return Handover()

    def _hear_prefill(self, news: Message) -> Message:
        if self._role.name != "decode":
            return {"error": f"The d-target's role is {self._role.name}, not decode"}
        try:
            self._role.pull_kv(news["ends"])
        except links.LinkFailure as failure:
            return {"error": f"Pull kv failed: {failure}"}
        self._announced[news["id"]] = news
        return {}

    def _decode(self, request: Request) -> None:
        news = self._announced.get(request.headers.get("req-id", ""))
        if news is None:
            _refuse(request, 400, "No prefill has announced this req-id to this server")
            return
        request.body = json.dumps(news["body"]).encode()
        self.api.routes()[f"POST {news['path']}"](request)


def _refuse(request: Request, status: int, text: str) -> None:
    request.reply_json(status, {"error": text, "error_type": request.responses[status][0]})
