"""Runs in the container, inside vLLM's API server or the prefill/decode proxy.

Neither asks for a key on the routes that change its adapters or its backends, and those share a port with the routes
that clients call. So this middleware lets such a request pass only with the replica's token, which only the launcher
and root on the host can read. The proxy also asks its clients for no key, so here they need the engines' key.
"""

from __future__ import annotations

import contextlib
import hmac
import importlib
import json
import os
import re
from pathlib import Path
from typing import Any

_TOKEN_FILE = Path("/etc/ascend-serve/token")
_TOKEN_HEADER = b"x-ascend-token"
# /adapters is vLLM's second way to load an adapter, for SageMaker. A path may begin with that of --root-path.
_GUARDED = re.compile(r"/((un)?load_lora_adapter|adapters|instances)(/|$)")
# Health checks and decode's call back to the layerwise proxy come without a key.
_OPEN = ("/healthcheck", "/v1/metaserver")


class RouteGuard:
    """An ASGI middleware."""

    def __init__(self, app: Any, key: str = "") -> None:
        self._app, self._key = app, key

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        refusal = self._refusal(scope["path"], dict(scope["headers"])) if scope["type"] == "http" else None
        if refusal:
            headers = [(b"content-type", b"application/json")]
            await send({"type": "http.response.start", "status": refusal["code"], "headers": headers})
            await send({"type": "http.response.body", "body": json.dumps({"error": refusal}).encode()})
        else:
            await self._app(scope, receive, send)

    def _refusal(self, path: str, headers: dict[bytes, bytes]) -> dict[str, object] | None:
        if _GUARDED.search(path):
            if not _has_token(headers):
                return {"message": "Only deploy.yml may call this route.", "type": "Forbidden", "code": 403}
        elif self._key and path not in _OPEN and not _has_key(headers, self._key):
            return {"message": "This service needs its API key.", "type": "Unauthorized", "code": 401}
        return None


def _has_key(headers: dict[bytes, bytes], key: str) -> bool:
    scheme, __, given = headers.get(b"authorization", b"").partition(b" ")
    return scheme.lower() == b"bearer" and hmac.compare_digest(given, key.encode())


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
        self.loaded_app = RouteGuard(self.loaded_app, os.environ.get("VLLM_API_KEY", ""))

    config.load = load_and_guard


if __name__ == "sitecustomize":
    with contextlib.suppress(ImportError):  # `setup` may run another Python, which serves nothing.
        _guard_every_app()
