"""Runs in the container, inside vLLM's API server or the prefill/decode proxy.

Neither asks for a key on the routes that change its adapters or its backends, and those share a port with the routes
that clients call. So this middleware lets such a request pass only with the replica's token, which only the launcher
and root on the host can read.
"""

from __future__ import annotations

import contextlib
import hmac
import importlib
import os
import re
from pathlib import Path
from typing import Any

_TOKEN_FILE = Path("/etc/ascend-serve/token")
_TOKEN_HEADER = b"x-ascend-token"
# /adapters is vLLM's second way to load an adapter, for SageMaker. A path may begin with that of --root-path.
_GUARDED = re.compile(r"/((un)?load_lora_adapter|adapters|instances)(/|$)")
_REFUSAL = b'{"error": {"message": "Only deploy.yml may call this route.", "type": "Forbidden", "code": 403}}'


class RouteGuard:
    """An ASGI middleware."""

    def __init__(self, app: Any) -> None:
        self._app = app

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        if scope["type"] == "http" and _GUARDED.search(scope["path"]) and not _has_token(dict(scope["headers"])):
            await send(
                {"type": "http.response.start", "status": 403, "headers": [(b"content-type", b"application/json")]}
            )
            await send({"type": "http.response.body", "body": _REFUSAL})
        else:
            await self._app(scope, receive, send)


def _has_token(headers: dict[bytes, bytes]) -> bool:
    """The launcher sends the token that it read at the start, and deploy.yml the token that the file has now."""
    tokens = [os.environ["ASCEND_SERVE_TOKEN"].encode()]
    with contextlib.suppress(OSError):
        tokens.append(_TOKEN_FILE.read_bytes())
    return any(token and hmac.compare_digest(headers.get(_TOKEN_HEADER, b""), token) for token in tokens)


def _guard_every_app() -> None:
    """The proxy has no flag for a middleware. Each of its workers is a new Python, which loads the app with uvicorn."""
    config: Any = importlib.import_module("uvicorn").Config
    load = config.load

    def load_and_guard(self: Any) -> None:
        load(self)
        self.loaded_app = RouteGuard(self.loaded_app)

    config.load = load_and_guard


if __name__ == "sitecustomize":
    with contextlib.suppress(ImportError):  # `setup` may run another Python, which serves nothing.
        _guard_every_app()
