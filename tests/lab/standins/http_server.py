"""A small HTTP server with routes, JSON and server-sent events."""

from __future__ import annotations

import json
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any, Callable


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, connection: socket.socket, peer: Any, routes: Routes) -> None:
        self._routes = routes
        self.body = b""
        no_server: Any = None
        super().__init__(connection, peer, no_server)

    def do_GET(self) -> None:
        self.body = self._read_body()
        path = self.path.partition("?")[0]
        route = self._routes.get(f"{self.command} {path}")
        if route:
            route(self)
        elif any(name.endswith(f" {path}") for name in self._routes):
            self.reply_json(405, {"detail": "Method Not Allowed"})
        else:
            self.reply_json(404, {"detail": "Not Found"})

    do_POST = do_DELETE = do_GET

    def reply(self, status: int, text: str = "", content_type: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def reply_json(self, status: int, content: object) -> None:
        self.reply(status, json.dumps(content), "application/json")

    def reply_events(self, events: Iterable[object]) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            self._write_chunk(f"data: {json.dumps(event)}\n\n")
        self._write_chunk("data: [DONE]\n\n")
        self._write_chunk("")

    def log_message(self, format: str, *args: object) -> None:
        """Health checks would bury the engine's own lines."""

    def _write_chunk(self, text: str) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body


Route = Callable[[Request], None]
# Keyed like "GET /health".
Routes = dict[str, Route]


def serve_in_background(listener: socket.socket, routes: Routes) -> None:
    def converse(connection: socket.socket, peer: object) -> None:
        with connection, suppress(ConnectionError):
            Request(connection, peer, routes)

    def accept() -> None:
        while True:
            threading.Thread(target=converse, args=listener.accept(), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
