"""As much of Redis's protocol as the scheduler needs."""

from __future__ import annotations

import socket
from argparse import Namespace
from typing import Any, BinaryIO

from ..failure import StartFailure


def call(flags: Namespace, *command: str) -> Any:
    commands = [("AUTH", flags.scheduler_password), command] if flags.scheduler_password else [command]
    try:
        with socket.create_connection((flags.scheduler_host, flags.scheduler_port), 5) as connection:
            for words in commands:
                encoded = (b"$%d\r\n%s\r\n" % (len(word.encode()), word.encode()) for word in words)
                connection.sendall(b"*%d\r\n%s" % (len(words), b"".join(encoded)))
            with connection.makefile("rb") as replies:
                return [_reply(replies) for _ in commands][-1]
    except OSError as error:
        raise StartFailure(f"redis.exceptions.ConnectionError: {error}, connecting to {flags.scheduler_host}") from None


def _reply(replies: BinaryIO) -> Any:
    line = replies.readline().decode().strip()
    kind, rest = line[:1], line[1:]
    if kind in ("-", ""):
        error = "AuthenticationError" if rest.startswith(("NOAUTH", "WRONGPASS", "ERR AUTH")) else "ConnectionError"
        raise StartFailure(f"redis.exceptions.{error}: {rest}")
    if kind == "*":
        return [_reply(replies) for _ in range(int(rest))]
    return replies.read(int(rest) + 2)[:-2].decode() if kind == "$" else rest
