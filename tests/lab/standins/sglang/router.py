"""The stand-in for `python3 -m sglang_router.launch_router --pd-disaggregation`."""

from __future__ import annotations

import json
import random
import sys
import threading
import time
import uuid
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request as Outgoing
from urllib.request import urlopen

from ..channel import hang
from ..failure import StartFailure
from ..http_server import Request, Routes, serve_in_background
from . import sockets

Worker = dict[str, Any]


def _parse(words: list[str]) -> Namespace:
    parser = ArgumentParser(prog="launch_router.py")
    parser.add_argument("--pd-disaggregation", action="store_true", required=True)
    parser.add_argument("--prefill", nargs="+", action="append", default=[])
    parser.add_argument("--decode", action="append", default=[])
    for prefix, port in (("", 30000), ("prometheus-", 29000)):
        parser.add_argument(f"--{prefix}host", default="0.0.0.0")
        parser.add_argument(f"--{prefix}port", type=int, default=port)
    for prefix in ("", "prefill-", "decode-"):
        parser.add_argument(f"--{prefix}policy", choices=("random", "round_robin", "cache_aware", "power_of_two"))
    for name in ("worker-startup-check-interval", "health-check-interval-secs", "request-timeout-secs"):
        parser.add_argument(f"--{name}", type=int, default=30)
    parser.add_argument("--control-plane-api-keys", nargs="*", default=[])
    return parser.parse_args(words)


def _open(url: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    try:
        return urlopen(Outgoing(url, data), timeout=600)
    except HTTPError as refusal:
        return refusal


def _events(reply: Any) -> Iterator[object]:
    return (json.loads(line[6:]) for line in reply if line.startswith(b"data: {"))


class Router:
    def __init__(self, check_seconds: float, admin_keys: list[str]) -> None:
        self._check_seconds, self._admin_keys = check_seconds, admin_keys
        self._workers: dict[str, Worker] = {}
        self.routes: Routes = {
            "GET /health": lambda request: request.reply(200, "OK"),
            "GET /workers": partial(self._as_admin, self._list_workers),
            "POST /workers": partial(self._as_admin, self._post_worker),
            "GET /v1/models": self._list_models,
            "POST /v1/chat/completions": self._complete,
            "POST /v1/completions": self._complete,
        }

    def add(self, url: str, worker_type: str, bootstrap_port: int | None = None) -> None:
        """A worker is listed once it is healthy."""
        worker = {"id": str(uuid.uuid5(uuid.NAMESPACE_URL, url)), "url": url, "worker_type": worker_type}
        threading.Thread(target=self._admit, args=({**worker, "bootstrap_port": bootstrap_port},), daemon=True).start()

    def _admit(self, worker: Worker) -> None:
        while True:
            with suppress(OSError), _open(f"{worker['url']}/v1/models") as models:
                if models.status == 200:
                    self._workers[worker["id"]] = {**worker, "model_id": json.load(models)["data"][0]["id"]}
                    delete = partial(self._delete_worker, worker["id"])
                    self.routes[f"DELETE /workers/{worker['id']}"] = partial(self._as_admin, delete)
                    return
            time.sleep(self._check_seconds)

    def _as_admin(self, route: Callable[[Request], None], request: Request) -> None:
        if self._admin_keys and request.headers.get("Authorization") not in [f"Bearer {k}" for k in self._admin_keys]:
            request.reply(401)
        else:
            route(request)

    def _list_workers(self, request: Request) -> None:
        request.reply_json(200, {"workers": list(self._workers.values())})

    def _post_worker(self, request: Request) -> None:
        body = json.loads(request.body)
        self.add(body["url"], body.get("worker_type", "regular"), body.get("bootstrap_port"))
        request.reply_json(202, {"status": "accepted"})

    def _delete_worker(self, worker_id: str, request: Request) -> None:
        request.reply_json(202 if self._workers.pop(worker_id, None) else 404, {})

    def _list_models(self, request: Request) -> None:
        names = sorted({worker["model_id"] for worker in list(self._workers.values())})
        request.reply_json(200, {"object": "list", "data": [{"id": name, "object": "model"} for name in names]})

    def _complete(self, request: Request) -> None:
        workers = list(self._workers.values())
        sides = [[worker for worker in workers if worker["worker_type"] == side] for side in ("prefill", "decode")]
        if not all(sides):
            request.reply_json(503, {"error": {"code": "server_selection_failed", "message": "No available servers"}})
            return
        prefill, decode = map(random.choice, sides)
        body = json.loads(request.body)
        body.update(bootstrap_host=urlsplit(prefill["url"]).hostname, bootstrap_port=prefill["bootstrap_port"])
        body.update(bootstrap_room=random.getrandbits(63))
        with ThreadPoolExecutor() as pool:
            pool.submit(lambda: _open(prefill["url"] + request.path, body).read())
            try:
                reply = _open(decode["url"] + request.path, body)
            except OSError as error:
                request.reply_json(502, {"error": {"message": f"Decode server error: {error}"}})
                return
            with reply:
                if reply.status == 200 and body.get("stream"):
                    request.reply_events(_events(reply))
                else:
                    request.reply(reply.status, reply.read().decode(), "application/json")


def main() -> int:
    flags = _parse(sys.argv[1:])
    entries = (entry.split(":", 3) for entry in flags.control_plane_api_keys)
    router = Router(flags.worker_startup_check_interval, [key for _, _, role, key in entries if role == "admin"])
    for url, *port in flags.prefill:
        router.add(url, "prefill", int(port[0]) if port else None)
    for url in flags.decode:
        router.add(url, "decode")
    try:
        metrics: Routes = {"GET /metrics": lambda request: request.reply(200)}
        serve_in_background(sockets.listen(flags.prometheus_host, flags.prometheus_port, "prometheus_port"), metrics)
        serve_in_background(sockets.listen(flags.host.strip("[]"), flags.port, "port"), router.routes)
        hang()
    except StartFailure as failure:
        print(f"Error starting router: {failure}", file=sys.stderr)
    return 1
