"""Requests between the stand-ins of a prefill/decode service. Any failure, a bad status too, is an OSError.

Like httpx in the real programs, they follow http_proxy and no_proxy.
"""

from __future__ import annotations

import json
import urllib.request
from http.client import HTTPResponse


def engine_request_id(path: str, header: str) -> str:
    """What vLLM makes of X-Request-Id."""
    return f"chatcmpl-{header}" if "chat" in path else f"cmpl-{header}-0"


def get(url: str, headers: dict[str, str]) -> HTTPResponse:
    response: HTTPResponse = urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=5)
    return response


def post(url: str, body: object, headers: dict[str, str] | None = None) -> HTTPResponse:
    headers = {"Content-Type": "application/json", **(headers or {})}
    response: HTTPResponse = urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
    return response
