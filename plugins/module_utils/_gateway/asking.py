"""Sends real requests for a service through a gateway on this host."""

from __future__ import annotations

import contextlib
import http.client
import json
import ssl
import time
from pathlib import Path

from .._containers import probing
from .._containers.generations import MASK
from .._formats import ENDPOINT
from .._messages import Answer, Container
from .formats import GatewayState
from .messages import GatewayProbe

_ANSWER_SECONDS = 30


class _LocalClient(probing.Client):
    def tls(self) -> ssl.SSLContext:
        """The gateway is asked on loopback, which its certificate does not name."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context


def answer_of(state: GatewayState, container: Container | None, service: str, asked: GatewayProbe) -> Answer:
    """The first answer that is not good, or else the last."""
    if not container or not container["running"]:
        return {"state": probing.NOT_READY, "detail": "its container does not run", "seconds": 0}
    engine_keys = (variant["key"] for variant in state["services"][service]["variants"])
    keys = [key for key in (state["status_key"], *engine_keys) if key]
    url = f"{'https' if 'tls.pem' in state['files'] else 'http'}://127.0.0.1:{state['settings']['port']}"
    probe = {"url": url, "task": asked["task"], "key_variable": "key", "metrics_url": None}
    probe.update(health_url=f"{url}/health")
    client = _LocalClient({**probe, "healthy_statuses": [200]}, Path(), dict(zip(["key"], keys)))
    for name in _names(client, state, service, asked):
        client.probe, began = {**client.probe, "model": name}, time.monotonic()
        word, detail = probing.ask(client, asked["verify"], _ANSWER_SECONDS)
        # The endpoint's /health is about all services, so only this tells that one of them has no replica.
        word = probing.NOT_READY if word == probing.BUSY and " answers 503: " in detail else word
        if word not in (probing.SERVING, probing.BUSY):
            detail = f"for the model {name}, {detail}" if state["service"] == ENDPOINT else detail
            break
    for key in keys:
        detail = detail.replace(key, MASK)
    return {"state": word, "detail": detail[:400], "seconds": time.monotonic() - began}


def _names(client: probing.Client, state: GatewayState, service: str, asked: GatewayProbe) -> list[str]:
    """The inventory may have new names that are not deployed yet."""
    is_endpoint = state["service"] == ENDPOINT
    names = asked["models"] if is_endpoint else asked["models"][:1]
    with contextlib.suppress(OSError, http.client.HTTPException, ValueError, LookupError, TypeError):
        reply = client.request(f"{client.probe['url']}/v1/models", None, 5)[1]
        served = [model["id"] for model in json.loads(reply)["data"]]
        deployed = [own["model"] for own in state["services"][service]["variants"]] if is_endpoint else served
        return [name for name in names if name in served] or [name for name in deployed if name in served][:1] or names
    return names
