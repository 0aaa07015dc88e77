"""What MindIE's programs have in common: their log, their listeners, and how they die."""

from __future__ import annotations

import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .. import host_network
from ..failure import StartFailure


def info(message: str) -> None:
    line = f"[{time.strftime('%F %T')}] [{os.getpid()}] [INFO] {message}"
    if os.environ.get("MINDIE_LOG_TO_STDOUT", "0").lower() in ("1", "true"):
        print(line, flush=True)
    directory = os.path.expanduser("~/mindie/log/debug")
    if os.environ.get("MINDIE_LOG_TO_FILE", "1").lower() in ("1", "true") and os.access(
        os.path.expanduser("~"), os.W_OK
    ):
        os.makedirs(directory, exist_ok=True)
        with open(f"{directory}/mindie-server_{os.getpid()}.log", "a") as log:
            print(line, file=log)


def error(message: str) -> None:
    for line in message.splitlines():
        print(f"[{time.strftime('%F %T')}] [{os.getpid()}] [ERROR] {line}", file=sys.stderr, flush=True)


@contextmanager
def killed_by_failure(last_words: str) -> Iterator[None]:
    try:
        yield
    except StartFailure as failure:
        error(f"{failure}\n{last_words}")
        os.kill(os.getpid(), signal.SIGKILL)


def listen(address: str, port: int) -> socket.socket:
    try:
        return host_network.listen(address, port)
    except OSError as problem:
        place = host_network.endpoint(address, port)
        raise StartFailure(f"Socket bind failed: {place} is occupied or not local ({problem.strerror})") from None
