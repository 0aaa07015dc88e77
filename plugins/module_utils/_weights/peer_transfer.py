"""Moves files from one host to another over HTTPS. Both ends run detached, so that no transfer waits for a fork.

Each end proves that it has the key that the controller made for this run. The sender asks what is missing, and puts
that. The receiver's port closes when the sender has come, or when none has come in time.
"""

from __future__ import annotations

import http.client
import json
import socket
import socketserver
import ssl
import sys
import tempfile
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Iterator, cast
from urllib.parse import quote

from .._host.commands import HostError
from .._host.detaching import detach
from .._host.files import read_text
from .copy import Busy, Copy, CopyError, as_problem
from .manifest import BLOCK_BYTES
from .messages import Order, Range, WeightsResult

# A stranger who connects and says nothing keeps the real sender waiting for no longer than this.
_GREETING_SECONDS = 3
_CONNECT_SECONDS = 10
# A transfer counts as broken when no byte has moved for this long.
_SILENCE_SECONDS = 120
# The file in the work directory where the detached receiver leaves its result.
_OUTCOME = "outcome"
_OUTCOME_BYTES = 1 << 16


def listen(copy: Copy, order: Order, key: str) -> WeightsResult:
    with copy.lock() as lock:
        copy.make_room(order["wanted"])
        try:
            receiver = _Receiver(copy, order, key)
        except OSError as error:
            raise CopyError("link", f"cannot listen on {order['address']}: {error}") from error
        with receiver:
            # Reserved now, so that a full disk can still be reported.
            (copy.work / _OUTCOME).write_bytes(b" " * _OUTCOME_BYTES)
            detach(receiver.receive, keeping=[receiver.fileno(), lock.descriptor])
            return {"port": receiver.socket.getsockname()[1]}


def send(order: Order, key: str) -> WeightsResult:
    address, port, tls = order["address"], order["port"], _tls(key, ssl.PROTOCOL_TLS_CLIENT)
    with closing(http.client.HTTPSConnection(address, port, timeout=_CONNECT_SECONDS, context=tls)) as connection:
        try:
            connection.request("GET", _path(order))
            ranges = [own for own in json.load(connection.getresponse()) if own[0] in order["wanted"]]
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise CopyError("link", f"cannot connect to {address} port {port}: {error}") from error

        def put() -> None:
            connection.sock.settimeout(_SILENCE_SECONDS)
            size = {"Content-Length": str(sum(length for __, __, length in ranges))}
            connection.request("PUT", _path(order), _blocks(Path(order["directory"]), ranges), size)
            connection.getresponse()

        detach(put, keeping=[connection.sock.fileno()])
    return {"sending": True}


def wait(copy: Copy, order: Order) -> WeightsResult:
    """Waits for the receiver's result, or says at the timeout how much is left. `cancel` closes the port at once."""
    outcome, deadline = copy.work / _OUTCOME, time.monotonic() + order["timeout"]
    if order.get("cancel"):
        with suppress(FileNotFoundError):
            outcome.unlink()
    while time.monotonic() < deadline:
        with suppress(Busy), copy.lock() as lock:
            said = read_text(outcome).strip()
            if said:
                outcome.unlink()
                return cast(WeightsResult, json.loads(said))
            # Where the file system has no locks, only the outcome tells that the receiver has ended.
            if lock.is_held or not outcome.exists():
                raise CopyError("link", "the receiving process was ended")
        time.sleep(0.1)
    return {"busy": True, "left": copy.bytes_left(order["wanted"])}


class _Receiver(socketserver.TCPServer):
    allow_reuse_address, timeout = True, 0.2

    def __init__(self, copy: Copy, order: Order, key: str) -> None:
        self.copy, self.order, self._tls = copy, order, _tls(key, ssl.PROTOCOL_TLS_SERVER)
        self.address_family = socket.AF_INET6 if ":" in order["address"] else socket.AF_INET
        # What was asked for, once the sender has come; and why it is not all here.
        self.ranges: list[Range] | None = None
        self.error: BaseException | None = CopyError("link", "the sender did not connect")
        super().__init__((order["address"], order["port"]), _Handler)

    def receive(self) -> None:
        outcome, deadline = self.copy.work / _OUTCOME, time.monotonic() + self.order["timeout"]
        while self.ranges is None and time.monotonic() < deadline and outcome.exists():
            self.handle_request()
        self.server_close()
        try:
            if self.error:
                raise self.error
            result = self.copy.finish(self.order["wanted"])
        except (ssl.SSLError, ConnectionError) as error:
            result = as_problem(CopyError("link", f"the connection broke: {error}"))
        except (CopyError, HostError, OSError) as error:
            result = as_problem(error)
        with outcome.open("r+b") as file:
            file.write(json.dumps(result).encode())

    def get_request(self) -> tuple[socket.socket, object]:
        connection, peer = self.socket.accept()
        connection.settimeout(_GREETING_SECONDS)
        return self._tls.wrap_socket(connection, server_side=True), peer

    def handle_error(self, *__: object) -> None:
        self.error = sys.exc_info()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version, timeout = "HTTP/1.1", _SILENCE_SECONDS
    server: _Receiver

    def do_GET(self) -> None:
        receiver = self.server
        if self.path == _path(receiver.order):
            receiver.server_close()
            receiver.ranges = receiver.copy.ranges(receiver.order["wanted"])
            receiver.error = CopyError("link", "the connection broke")
            self._reply(json.dumps(receiver.ranges).encode())
        else:
            self.send_error(404)

    def do_PUT(self) -> None:
        if self.server.ranges is not None:
            self.server.copy.append(self.server.ranges, self.rfile.read)
            self.server.error = None
        self.close_connection = True

    def _reply(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _path(order: Order) -> str:
    return f"/{quote(order['transfer'])}"


def _tls(key: str, side: int) -> ssl.SSLContext:
    """`key` has the run's certificate too, and neither end trusts any other certificate."""
    context = ssl.SSLContext(side)
    context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
    with tempfile.NamedTemporaryFile("w") as file:  # Python takes a key only from a file.
        file.write(key)
        file.flush()
        context.load_cert_chain(file.name)
        context.load_verify_locations(file.name)
    return context


def _blocks(directory: Path, ranges: list[Range]) -> Iterator[bytes]:
    for name, offset, length in ranges:
        with (directory / name).open("rb") as file:
            file.seek(offset)
            while file.tell() < offset + length:
                block = file.read(min(offset + length - file.tell(), BLOCK_BYTES))
                if not block:
                    raise CopyError("host", f"{directory / name} became shorter")
                yield block
