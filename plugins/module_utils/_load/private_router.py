"""Has a member's launcher run a router that only the gate knows. The launcher has a file of the same name."""

from __future__ import annotations

import http.client
import json
import os
import threading
import time
from contextlib import contextmanager, suppress
from typing import Iterator

from .._containers.member import LocalMember
from .._host.files import FileState, locked
from .messages import PrivateRouter

_FILE = "private-router.json"
_RENEWAL_SECONDS = 5
# A router imports its engine's package, and then asks each replica before it listens.
START_SECONDS = 180
_LOOK_SECONDS = 0.5


@contextmanager
def running(member: LocalMember, router: PrivateRouter) -> Iterator[bool]:
    """Gives whether the router has come up."""
    path, is_over = member.generation.directory / _FILE, threading.Event()

    def renew() -> None:
        while not is_over.wait(_RENEWAL_SECONDS):
            os.utime(path)

    # The worker of a run that was killed may still be asking through its own router.
    with locked(member.generation.directory):
        member.generation.write({_FILE: FileState(json.dumps(router["command"]), 0o600, member.generation.owner())})
        renewing = threading.Thread(target=renew, daemon=True)
        renewing.start()
        try:
            yield _comes_up(member, router)
        finally:
            is_over.set()
            renewing.join()
            path.unlink()


def _comes_up(member: LocalMember, router: PrivateRouter) -> bool:
    client, deadline = member.client(router["probe"]), time.monotonic() + START_SECONDS
    greeting = {"model": router["probe"]["model"], "prompt": "Hello", "max_tokens": 1}
    while time.monotonic() < deadline:
        with suppress(OSError, http.client.HTTPException):
            # A router may listen before it has found its replicas, and says so with 503.
            if client.request(f"{router['probe']['url']}/v1/completions", greeting, START_SECONDS)[0] != 503:
                return True
        time.sleep(_LOOK_SECONDS)
    return False
