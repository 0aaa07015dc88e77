"""A run's hold on the services that it changes. It lasts only while the run renews it, and not across a boot.

Every copy lists all of the run's services, so whichever host the run is working on speaks for the whole of it.
"""

from __future__ import annotations

import contextlib
import json
import select
import threading
import time
from pathlib import Path
from typing import Any, Collection, Iterator

from .commands import HostError
from .files import FileState, locked, read_text, write_file

SECONDS = 90

_DIRECTORY = Path("/run/npufleet-ascend")
_RENEWAL_SECONDS = 10


class HeldError(HostError):
    def __init__(self, other: dict[str, Any]) -> None:
        super().__init__(describe(other))
        self.other = other


def describe(hold: dict[str, Any]) -> str:
    who = "{user} on {controller} (process {pid}, since {since})".format(**hold["holder"])
    return f"{', '.join(hold['services'])} is being changed by another run: {who}"


def overlaps(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return bool(
        one["id"] != other["id"] and one["owner"] == other["owner"] and set(one["services"]) & set(other["services"])
    )


def current() -> list[dict[str, Any]]:
    return [hold for hold in _stored() if time.monotonic() - hold["renewed"] < SECONDS]


def take(hold: dict[str, Any], dead: list[str]) -> None:
    """`dead` names the runs that the controller knows to have ended."""
    with locked(_DIRECTORY.parent):
        for other in current():
            if overlaps(hold, other) and other["id"] not in dead:
                raise HeldError(other)
        for other in (other for other in _stored() if overlaps(hold, other)):
            _path(other).unlink()
        _DIRECTORY.mkdir(mode=0o700, exist_ok=True)
        _write(hold)


def release(hold: dict[str, Any]) -> None:
    with locked(_DIRECTORY.parent), contextlib.suppress(OSError):
        _path(hold).unlink()
        _DIRECTORY.rmdir()


@contextlib.contextmanager
def kept(hold: dict[str, Any] | None) -> Iterator[None]:
    """Renews the hold while a step runs. A module outlives a controller that is killed, and must not hold on then."""
    if hold is None:
        yield
        return
    if not _renew(hold):
        raise HostError("this run has lost its hold on the host, which was rebooted or taken over by another run")
    done = threading.Event()

    def keep_renewing() -> None:
        while not done.wait(_RENEWAL_SECONDS) and _controller_listens() and _renew(hold):
            continue

    renewing = threading.Thread(target=keep_renewing, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        done.set()
        renewing.join()


@contextlib.contextmanager
def alone() -> Iterator[None]:
    """Waits out a step that is under way, such as one that a killed run left running, and keeps others waiting."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(FileNotFoundError):  # With no hold on the host, no step can be under way.
            stack.enter_context(locked(_DIRECTORY))
        yield


def containers_of(containers: list[dict[str, Any]], owner: str, services: Collection[str]) -> list[str]:
    ours = (c for c in containers if c["identity"] and c["identity"]["owner"] == owner)
    return sorted({container["id"] for container in ours if container["identity"]["service"] in services})


def _renew(hold: dict[str, Any]) -> bool:
    with locked(_DIRECTORY.parent):
        if _path(hold).exists():
            _write(hold)
        return _path(hold).exists()


def _controller_listens() -> bool:
    watch = select.poll()
    watch.register(1, 0)  # Errors and hang-ups are always reported.
    return not watch.poll(0)


def _stored() -> Iterator[dict[str, Any]]:
    for path in _DIRECTORY.glob("[!.]*.json"):
        with contextlib.suppress(ValueError):  # Released since the listing.
            yield json.loads(read_text(path))


def _write(hold: dict[str, Any]) -> None:
    write_file(_path(hold), FileState(json.dumps(dict(hold, renewed=time.monotonic())), 0o600, 0))


def _path(hold: dict[str, Any]) -> Path:
    return _DIRECTORY / f"{int(hold['id'], 16):x}.json"
