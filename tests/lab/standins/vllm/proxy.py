"""The stand-in for the two proxies in vllm-ascend's examples: prefill first, or decode first for the layerwise one."""

from __future__ import annotations

import argparse
import json
import os
import signal
import threading
import time
import uuid
from collections.abc import Iterator
from http.client import HTTPException, HTTPResponse
from typing import Any

from .. import host_network
from ..channel import hang
from ..http_server import Request, Routes, serve_in_background
from .asgi import through_uvicorn
from .http_client import engine_request_id, get, post
from .proxy_pool import Pools

_WORD_OF_SIDE = {"prefill": "prefiller", "decode": "decoder"}


def main(layerwise: bool = False) -> int:
    flags = parse(None, layerwise)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    proxy = Proxy(flags, layerwise)
    serve_in_background(host_network.listen(flags.host, flags.port), through_uvicorn(proxy.routes()))
    print(f"INFO:     Uvicorn running on http://{flags.host}:{flags.port}", flush=True)
    if not layerwise:
        threading.Thread(target=proxy.tend_pools, daemon=True).start()
    hang()


def parse(argv: list[str] | None, layerwise: bool) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    defaults: dict[str, Any] = {"host": "localhost", "port": 8000, "max-retries": 3, "retry-delay": 0.001}
    if not layerwise:
        defaults.update({"max-waiting-retries": 3, "waiting-retry-interval": 10.0, "workers": 1, "log-level": "INFO"})
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    for port, word in enumerate(_WORD_OF_SIDE.values(), start=8001):
        parser.add_argument(f"--{word}-hosts", nargs="+", default=["localhost"])
        parser.add_argument(f"--{word}-ports", nargs="+", type=int, default=[port])
    flags = parser.parse_args(argv)
    if layerwise and flags.host in ("0.0.0.0", "::"):
        raise SystemExit(f"ValueError: the Wildcard Address {flags.host} is not allowed for proxy")
    flags.servers = {}
    for side, word in _WORD_OF_SIDE.items():
        hosts, ports = getattr(flags, f"{word}_hosts"), getattr(flags, f"{word}_ports")
        if len(hosts) != len(ports):
            raise SystemExit(f"ValueError: Number of {word} hosts must match number of {word} ports")
        flags.servers[side] = list(map(host_network.endpoint, hosts, ports))
    return flags


class Proxy:
    def __init__(self, flags: argparse.Namespace, layerwise: bool) -> None:
        self._flags, self._layerwise, self._pools = flags, layerwise, Pools(flags.servers)
        # By id, the path and body of each request for which decode has yet to call back.
        self._pending: dict[str, tuple[str, dict[str, Any]]] = {}

    def routes(self) -> Routes:
        pulling: Routes = {"POST /instances/add": self._adjust, "POST /instances/remove": self._adjust}
        return {
            "GET /healthcheck": self._report_health,
            "GET /v1/models": lambda request: request.reply_json(404, {"detail": "Not Found"}),
            "POST /v1/completions": self._complete,
            "POST /v1/chat/completions": self._complete,
            **({"POST /v1/metaserver": self._call_back} if self._layerwise else pulling),
        }

    def tend_pools(self) -> None:
        while True:
            self._pools.tend(_lists_models, self._flags.max_waiting_retries)
            time.sleep(self._flags.waiting_retry_interval)

    def _report_health(self, request: Request) -> None:
        counts = {f"{side}_instances": len(servers) for side, servers in self._pools.loads.items()}
        running = {} if self._layerwise else {"request_num": self._pools.requests}
        request.reply_json(200, {"status": "ok", **counts, **running})

    def _adjust(self, request: Request) -> None:
        body = json.loads(request.body)
        side, servers = body.get("type"), body.get("instances", [])
        servers = [servers] if isinstance(servers, str) else servers
        if any(server.count(":") != 1 for server in servers):
            request.reply(500, "Internal Server Error")
        elif side not in _WORD_OF_SIDE:
            request.reply_json(200, {"error": f"Instance type {side!r} is not supported."})
        else:
            for server in servers:
                (self._pools.add if request.path.endswith("add") else self._pools.remove)(side, server)
            request.reply_json(200, {f"current_{name}_instances": [*pool] for name, pool in self._pools.loads.items()})

    def _complete(self, request: Request) -> None:
        request_id = str(uuid.uuid4())
        with self._pools.request():
            try:
                body = json.loads(request.body)
                params = self._first_step(request.path, body, request_id)
                with self._pools.least_loaded("decode") as server:
                    _relay(request, f"http://{server}", {**body, "kv_transfer_params": params}, request_id)
            except (OSError, ValueError, HTTPException) as error:
                print(f"Error occurred in disagg prefill proxy server: {error!r}", flush=True)
                request.reply(500, "Internal Server Error")
            finally:
                self._pending.pop(engine_request_id(request.path, request_id), None)

    def _first_step(self, path: str, body: dict[str, Any], request_id: str) -> object:
        """Returns what decode is told about the KV cache."""
        if self._layerwise:
            self._pending[engine_request_id(path, request_id)] = path, body
            own_url = f"http://{self._flags.host}:{self._flags.port}"
            return {"do_remote_prefill": True, "metaserver": f"{own_url}/v1/metaserver"}
        return self._prefill(path, body, {"do_remote_decode": True}, request_id).get("kv_transfer_params")

    def _call_back(self, request: Request) -> None:
        params = json.loads(request.body)
        try:
            self._prefill(*self._pending[params["request_id"]], params, params["request_id"])
        except (KeyError, OSError, HTTPException) as error:
            print(f"Post metaserver failed with: {error!r}", flush=True)
        request.reply_json(200, None)

    def _prefill(self, path: str, body: dict[str, Any], params: object, request_id: str) -> Any:
        kept = {key: value for key, value in body.items() if key not in ("stream_options", "max_completion_tokens")}
        short = {**kept, "stream": False, "max_tokens": 1, "kv_transfer_params": params}
        with (
            self._pools.least_loaded("prefill") as server,
            post(f"http://{server}{path}", short, _headers(request_id)) as reply,
        ):
            return json.load(reply)


def _relay(request: Request, url: str, body: dict[str, Any], request_id: str) -> None:
    """The real proxy has sent its 200 before it calls decode, so a failure there is an empty answer."""
    try:
        with post(url + request.path, body, _headers(request_id)) as reply:
            if body.get("stream"):
                request.reply_events(_events(reply))
            else:
                request.reply(200, reply.read().decode(), "application/json")
    except (OSError, HTTPException) as error:
        print(f"Error during streaming from decoder {url}: {error!r}", flush=True)
        request.close_connection = True
        request.reply(200, "", "application/json")


def _events(reply: HTTPResponse) -> Iterator[object]:
    for line in reply:
        if line.startswith(b"data: [DONE]"):
            return
        if line.startswith(b"data: "):
            yield json.loads(line[6:])
    raise ConnectionError("the stream broke off")


def _headers(request_id: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY')}", "X-Request-Id": request_id}


def _lists_models(server: str) -> bool:
    try:
        get(f"http://{server}/v1/models", _headers("")).close()
    except (OSError, HTTPException):
        return False
    return True
