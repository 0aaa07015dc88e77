"""MindIE's three HTTP listeners."""

from __future__ import annotations

import os
import signal
import time

from .. import host_network
from ..failure import StartFailure
from ..group import Leader
from ..http_server import Request, Routes, serve_in_background
from ..openai_api import OpenAiApi
from .config import Config

DRAIN_SECONDS = 30


def open_endpoint(config: Config, group: Leader) -> None:
    loras = [lora["name"] for lora in config.deploy.get("LoraModules", [])]
    api = OpenAiApi("MindIE", [config.model["modelName"], *loras], group)
    planes: tuple[tuple[str, int, Routes], ...] = (
        (config.address, config.port, api.routes()),
        (config.management_address, config.management_port, _management_routes(config, api, group)),
        (config.management_address, config.metrics_port, {"GET /metrics": lambda request: _metrics(request, api)}),
    )
    listeners: dict[tuple[str, int], Routes] = {}
    for address, port, routes in planes:
        listeners.setdefault((address, port), {}).update(routes)
    try:
        # The real daemon tries each port on all addresses first.
        for _, port in listeners:
            host_network.listen("0.0.0.0", port).close()
        for (address, port), routes in listeners.items():
            serve_in_background(host_network.listen(address, port), routes)
    except OSError as error:
        raise StartFailure(f"Socket bind failed: listen port is occupied or not local ({error.strerror})") from None


def _management_routes(config: Config, api: OpenAiApi, group: Leader) -> Routes:
    def infer_one_token(request: Request) -> None:
        group.step()
        request.reply_json(200, {"status": "healthy"})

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


def _metrics(request: Request, api: OpenAiApi) -> None:
    if os.environ.get("MIES_SERVICE_MONITOR_MODE") == "1":
        request.reply(200, api.metrics(prefix=""))
    else:
        request.reply_json(500, {"error": "Environment variable MIES_SERVICE_MONITOR_MODE is not set."})
