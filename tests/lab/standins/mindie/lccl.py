"""The meeting of one host's ranks in LCCL, after lcal_sock_exchange.cpp of the ATB library."""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from ..driver import Driver
from ..failure import StartFailure

LOOPBACK, DEFAULT_PORT = "127.0.0.1", 10067


@contextmanager
def meeting(driver: Driver, backend: str, devices: int) -> Iterator[None]:
    """The real port is held only until the ranks have met. Holding it for the whole load makes the race certain."""
    if backend != "atb" or devices == 1 or driver.hardware == "310p" or os.environ.get("ATB_LLM_HCCL_ENABLE") == "1":
        yield
        return
    given = re.match(r"([^:]*):(\d+)", os.environ.get("LCAL_COMM_ID", ""))
    address, port = (given[1], int(given[2])) if given else (LOOPBACK, DEFAULT_PORT)
    if address != LOOPBACK:
        raise StartFailure("[lcal_sock_exchange.cpp] Multi-machine is not supported at the moment")
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError):
        raise StartFailure(f"[lcal_sock_exchange.cpp] Server side bind {port} failed\nListen Failed!") from None
    with listener:
        yield
