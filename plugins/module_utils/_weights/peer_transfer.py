"""Moves files from one host to another. Both ends run detached, so that no transfer waits for one of Ansible's forks.

The receiver's port admits one connection that knows the ticket, and closes then, or when none has come in time.
"""

from __future__ import annotations

import hmac
import json
import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable, cast

from .._host.commands import HostError
from .._host.files import read_text
from .copy import Busy, Copy, CopyError, as_problem
from .messages import Order, Result

_CONNECT_SECONDS = 10
_SILENCE_SECONDS = 120
_OUTCOME = "outcome"
_OUTCOME_BYTES = 1 << 16


def listen(copy: Copy, order: Order, ticket: str) -> Result:
    address, outcome = order["address"], copy.work / _OUTCOME
    with copy.lock(), socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as listener:
        copy.make_room(order["wanted"])
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((address, order["port"]))
            listener.listen(8)
        except OSError as error:
            raise CopyError("link", f"cannot listen on {address}: {error}") from error
        # Reserved now, so that a full disk can still be reported.
        outcome.write_bytes(b" " * _OUTCOME_BYTES)
        _detach(lambda: _receive(copy, listener, order, ticket))
        return {"port": listener.getsockname()[1]}


def send(order: Order, ticket: str) -> Result:
    try:
        connection = socket.create_connection((order["address"], order["port"]), _CONNECT_SECONDS)
        connection.sendall(ticket.encode())
    except OSError as error:
        raise CopyError("link", f"cannot connect to {order['address']} port {order['port']}: {error}") from error
    with connection:
        _detach(lambda: _serve(connection, Path(order["directory"]), order["wanted"]))
    return {"sending": True}


def wait(copy: Copy, order: Order) -> Result:
    """Waits for the receiver's result, or says at the timeout how much is left. `cancel` closes the port at once."""
    outcome, deadline = copy.work / _OUTCOME, time.monotonic() + order["timeout"]
    if order.get("cancel"):
        with suppress(FileNotFoundError):
            outcome.unlink()
    while time.monotonic() < deadline:
        with suppress(Busy), copy.lock() as is_locked:
            said = read_text(outcome).strip()
            if said:
                outcome.unlink()
                return cast(Result, json.loads(said))
            # Where the file system has no locks, only the outcome tells that the receiver has ended.
            if is_locked or not outcome.exists():
                raise CopyError("link", "the receiving process was ended")
        time.sleep(0.1)
    return {"busy": True, "left": copy.bytes_left(order["wanted"])}


def _receive(copy: Copy, listener: socket.socket, order: Order, ticket: str) -> None:
    outcome = copy.work / _OUTCOME
    try:
        with listener:
            connection = _admit(listener, ticket, time.monotonic() + order["timeout"], outcome)
        with connection:
            ranges = copy.ranges(order["wanted"])
            connection.settimeout(_SILENCE_SECONDS)
            connection.sendall(json.dumps(ranges).encode() + b"\n")
            copy.append(ranges, connection.recv)
        result = copy.finish(order["wanted"])
    except (socket.timeout, ConnectionError) as error:
        result = as_problem(CopyError("link", f"the connection broke: {error}"))
    except (CopyError, HostError, OSError) as error:
        result = as_problem(error)
    with outcome.open("r+b") as file:
        file.write(json.dumps(result).encode())


def _admit(listener: socket.socket, ticket: str, deadline: float, outcome: Path) -> socket.socket:
    listener.settimeout(0.2)
    while time.monotonic() < deadline and outcome.exists():
        with suppress(OSError):
            connection = listener.accept()[0]
            with suppress(OSError), connection.makefile("rb") as stream:
                connection.settimeout(3)
                if hmac.compare_digest(stream.read(len(ticket)), ticket.encode()):
                    return connection
            connection.close()
    raise CopyError("link", "the sender did not connect")


def _serve(connection: socket.socket, directory: Path, allowed: list[str]) -> None:
    connection.settimeout(_SILENCE_SECONDS)
    for name, offset, length in json.loads(connection.makefile("rb").readline(64 << 20)):
        if name not in allowed:
            return
        with (directory / name).open("rb") as file:
            if connection.sendfile(file, offset, length) != length:
                return


def _detach(work: Callable[[], None]) -> None:
    child = os.fork()
    if child:
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        os.chdir("/")
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        if not os.fork():
            work()
    finally:
        os._exit(0)
