"""Lets the middleware around a uvicorn app judge each request before a stand-in's route answers it."""

from __future__ import annotations

import asyncio
import importlib
from functools import partial
from typing import Any

from ..http_server import Request, Route, Routes


def through_uvicorn(routes: Routes) -> Routes:
    config = importlib.import_module("uvicorn").Config(_send_nothing)
    config.load()
    return {name: partial(_answer, config.loaded_app, route) for name, route in routes.items()}


async def _send_nothing(scope: object, receive: object, send: object) -> None:
    """The innermost app. A request that gets this far is left to the route."""


def _answer(app: Any, route: Route, request: Request) -> None:
    sent: dict[str, Any] = {}

    async def send(message: dict[str, Any]) -> None:
        sent.update(message)

    headers = [(name.lower().encode(), value.encode()) for name, value in request.headers.items()]
    asyncio.run(app({"type": "http", "path": request.path.partition("?")[0], "headers": headers}, None, send))
    if sent:
        request.reply(sent["status"], sent["body"].decode(), "application/json")
    else:
        route(request)
