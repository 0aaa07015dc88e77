"""MindIE's three HTTP listeners."""

from __future__ import annotations

import os
import signal
import time

from ..http_server import Request, Routes, serve_in_background
from . import process
from .api import Api
from .config import Config
from .tls import Plane

DRAIN_SECONDS = 30


def open_endpoint(config: Config, planes: list[Plane], business: Routes, management: Routes, api: Api) -> None:
    """`planes` is empty, or secures the listeners in the order business, management, metrics."""
    wanted: tuple[tuple[str, int, Routes], ...] = (
        (config.address, config.port, business),
        (config.management_address, config.management_port, {**_management_routes(config, api), **management}),
        (config.management_address, config.metrics_port, {"GET /metrics": lambda request: _metrics(request, api)}),
    )
    listeners: dict[tuple[str, int], tuple[int, Routes]] = {}
    for index, (address, port, routes) in enumerate(wanted):
        listeners.setdefault((address, port), (index, {}))[1].update(routes)
    # The real daemon tries each port on all addresses first.
    for _, port in listeners:
        process.listen("0.0.0.0", port).close()
    for place, (index, routes) in listeners.items():
        listener = process.listen(*place)
        serve_in_background(planes[index].guard(listener) if planes else listener, routes)


def _management_routes(config: Config, api: Api) -> Routes:
    def infer_one_token(request: Request) -> None:
        if api.step():
            request.reply_json(200, {"status": "healthy"})
        else:
            request.reply_json(500, {"error": "No model is loaded."})

    def stop(request: Request) -> None:
        request.reply(200)
        is_forced = request.path.endswith("mode=Force")
        deadline = time.monotonic() + DRAIN_SECONDS
        while api.running and not is_forced and time.monotonic() < deadline:
            time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGKILL if is_forced else signal.SIGTERM)

    info = {"models": [{"model_id": config.model["modelName"], "max_total_tokens": config.deploy["maxSeqLen"]}]}
    routes: Routes = {"GET /stopService": stop, "GET /info": lambda request: request.reply_json(200, info)}
    for path in ("/health", "/v2/health/live", "/v2/health/ready"):
        routes[f"GET {path}"] = lambda request: request.reply(200)
    for suffix in ("", *(f"-{seconds}" for seconds in range(1, 601))):
        routes[f"GET /health/timed{suffix}"] = infer_one_token
    return routes


def _metrics(request: Request, api: Api) -> None:
    if os.environ.get("MIES_SERVICE_MONITOR_MODE") == "1":
        request.reply(200, api.metrics(prefix=""))
    else:
        request.reply_json(500, {"error": "Environment variable MIES_SERVICE_MONITOR_MODE is not set."})
