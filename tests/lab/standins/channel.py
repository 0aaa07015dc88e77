"""Messages between stand-ins: one JSON object a line, over TCP."""

from __future__ import annotations

import json
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

Message = dict[str, Any]


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection = connection
        self._lines = connection.makefile("rb")

    @classmethod
    def dial(cls, address: str, port: int, seconds: float) -> Channel | None:
        deadline = time.monotonic() + seconds
        while True:
            with suppress(OSError):
                return cls(socket.create_connection((address, port), timeout=2))
            if time.monotonic() >= deadline:
                return None
            time.sleep(0.2)

    def send(self, **message: object) -> None:
        """A dead peer shows on the next `receive`."""
        with suppress(OSError):
            self.connection.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> Message | None:
        """None once the peer is gone, and for a stranger such as a port check."""
        try:
            message = json.loads(self._lines.readline())
        except (OSError, ValueError):
            return None
        return message if isinstance(message, dict) else None

    def receive_or_hang(self) -> Message:
        """A collective does not notice that a peer has died."""
        message = self.receive()
        return hang() if message is None else message

    def close(self) -> None:
        self._lines.close()
        self.connection.close()


def answer_in_background(listener: socket.socket, answer: Callable[[Message], Message]) -> None:
    def converse(channel: Channel) -> None:
        question = channel.receive()
        if question is not None:
            channel.send(**answer(question))
        channel.close()

    def accept() -> None:
        while True:
            threading.Thread(target=converse, args=(Channel(listener.accept()[0]),), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def hang() -> NoReturn:
    while True:
        threading.Event().wait()
