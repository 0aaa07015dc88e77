"""Runs MindIE's controller, and starts it again when a server has come back without its role.

With a daemon for each dp rank, the controller gives out roles only as it starts. This runs on the image's own Python,
with the standard library of 3.7. Its arguments: a JSON file with each replica's status URLs, and the controller.
"""

from __future__ import annotations

import http.client
import json
import signal
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_ROUND_SECONDS = 3
_STOP_SECONDS = 10
_NO_ROLE = "RoleUnknown"
_WITH_ROLE = {"RoleSwitching", "RoleReady"}


class Roles:
    """At a first start no replica has a role, and that needs nothing from us."""

    def __init__(self) -> None:
        self._expected: set[str] = set()

    def lost(self, states: dict[str, set[str | None]]) -> list[str]:
        """Lists the replicas that should have a role by now, but have none. A silent daemon's state is None."""
        waiting = sorted(name for name in self._expected if states[name] == {_NO_ROLE})
        self._expected.difference_update(waiting)
        with_role = {name for name, own in states.items() if own & _WITH_ROLE}
        if with_role:
            self._expected.update(with_role, (name for name, own in states.items() if None in own))
        return waiting


def role_status(url: str) -> str | None:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=_ROUND_SECONDS) as reply:
            return str(json.load(reply)["service"]["roleStatus"])
    except (OSError, ValueError, LookupError, TypeError, http.client.HTTPException):
        return None


def _status_within(controller: subprocess.Popen[bytes], seconds: float) -> int | None:
    try:
        return controller.wait(seconds)
    except subprocess.TimeoutExpired:
        return None


def _run_until_needed_again(argv: list[str], urls: dict[str, list[str]], roles: Roles) -> None:
    controller = subprocess.Popen(argv)
    try:
        with ThreadPoolExecutor(32) as pool:
            lost: list[str] = []
            while not lost:
                status = _status_within(controller, _ROUND_SECONDS)
                if status is not None:
                    sys.exit(status if status >= 0 else 128 - status)
                replies = {name: pool.map(role_status, own) for name, own in urls.items()}
                lost = roles.lost({name: set(own) for name, own in replies.items()})
        print(f"starting the controller again, to give a role to {', '.join(lost)}", flush=True)
    finally:
        controller.terminate()
        if _status_within(controller, _STOP_SECONDS) is None:
            controller.kill()
            controller.wait()


def main(urls_path: str, *argv: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    urls, roles = json.loads(Path(urls_path).read_bytes()), Roles()
    while True:
        _run_until_needed_again(list(argv), urls, roles)


if __name__ == "__main__":
    main(*sys.argv[1:])
