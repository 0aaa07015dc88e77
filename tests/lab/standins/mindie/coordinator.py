"""The stand-in for ms_coordinator: the clients' entry, which pairs a prefill with a decode for each request."""

from __future__ import annotations

import itertools
import json
import os
import sys
import uuid
from contextlib import suppress
from http.client import HTTPResponse
from typing import Any

from ..channel import hang
from ..failure import StartFailure
from ..http_server import Request, Routes, serve_in_background
from . import motor, motor_config, process

Instance = dict[str, Any]


def main(layout_name: str | None = None) -> int:
    return motor.run(layout_name, _serve)


def _serve() -> None:
    config = motor_config.read(os.environ.get("MINDIE_MS_COORDINATOR_CONFIG_FILE_PATH", "../conf/ms_coordinator.json"))
    motor_config.check_coordinator(config)
    http = config["http_config"]
    if len(sys.argv) > 3 or any(motor_config.address_problems(argument, http) for argument in sys.argv[1:]):
        raise StartFailure("Incorrect usage. The expected format is: ms_coordinator <predict_ip> <manage_ip>")
    http.update(zip(("predict_ip", "manage_ip"), sys.argv[1:]))
    for plane, routes in Coordinator().routes().items():
        address = http["predict_ip" if plane == "predict" else "manage_ip"]
        serve_in_background(process.listen(address, int(http[f"{plane}_port"])), routes)
    hang()


class Coordinator:
    def __init__(self) -> None:
        self._instances: list[Instance] = []
        self._turns = itertools.count()

    def routes(self) -> dict[str, Routes]:
        """Clients get neither a list of models nor a health route."""
        alive: Routes = dict.fromkeys(
            ("GET /v1/startup", "GET /v1/health", "GET /v2/health/live"), lambda request: request.reply(200)
        )
        ready: Routes = dict.fromkeys(
            ("GET /v1/readiness", "GET /v2/health/ready"), lambda request: request.reply(200 if self._pairs() else 503)
        )
        return {
            "predict": dict.fromkeys(("POST /v1/completions", "POST /v1/chat/completions"), self._complete),
            "manage": {"POST /v1/instances/refresh": self._refresh},
            "external": {"GET /metrics": self._metrics},
            "status": {**alive, **ready},
        }

    def _pairs(self) -> list[tuple[Instance, Instance]]:
        return [
            (prefill, decode)
            for prefill, decode in itertools.permutations(self._instances, 2)
            if prefill["role"] == "prefill" and prefill["id"] in decode["peers"] and decode["id"] in prefill["peers"]
        ]

    def _refresh(self, request: Request) -> None:
        was_ready = bool(self._pairs())
        self._instances = json.loads(request.body)["instances"]
        if was_ready != bool(self._pairs()):
            print(f"MindIE-MS coordinator is {'not ready...' if was_ready else 'ready!!!'}", flush=True)
        request.reply_json(200, {})

    def _complete(self, request: Request) -> None:
        pairs, turn = self._pairs(), next(self._turns)
        status, complaint = 503, "MindIE-MS Coordinator is not ready"
        for attempt in range(len(pairs)):
            prefill, decode = pairs[(turn + attempt) % len(pairs)]
            target = ";".join(filter(None, (decode["ip"], decode["ports"][3])))
            headers = {"req-type": "prefill", "req-id": uuid.uuid4().hex, "d-target": target}
            try:
                with motor.call(prefill["ip"], prefill["ports"][0], request.path, request.body, headers, None) as first:
                    if first.status != 200:
                        _relay(first, request)
                        return
                    first.read()
                with motor.call(decode["ip"], decode["ports"][0], "/dresult", None, headers, None) as rest:
                    # Once a part has gone out, no other pair can take over.
                    with suppress(*motor.CALL_FAILURES):
                        _relay(rest, request)
                        return
                    request.close_connection = True
                    return
            except motor.CALL_FAILURES as error:
                status, complaint = 500, f"Connect to instance {prefill['id']} or {decode['id']} failed: {error}"
                process.error(complaint)
        request.reply(status, complaint)

    def _metrics(self, request: Request) -> None:
        totals: dict[str, float] = {}
        for instance in self._instances:
            with (
                suppress(*motor.CALL_FAILURES),
                motor.call(instance["ip"], instance["ports"][2], "/metrics", None, {}, 2) as page,
            ):
                for line in page.read().decode().splitlines() if page.status == 200 else ():
                    series, _, value = line.rpartition(" ")
                    if not line.startswith("#"):
                        totals[series] = totals.get(series, 0) + float(value)
        request.reply(200, "".join(f"{series} {value:g}\n" for series, value in totals.items()))


def _relay(response: HTTPResponse, request: Request) -> None:
    kind = response.getheader("Content-Type", "text/plain")
    if kind == "text/event-stream":
        request.reply_events(json.loads(line[len("data: ") :]) for line in response if line.startswith(b"data: {"))
    else:
        request.reply(response.status, response.read().decode(), kind)
