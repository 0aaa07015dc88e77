"""A run's lock on the services that it changes. It lasts only while the run renews it, and not across a boot."""

from __future__ import annotations

import contextlib
import json
import select
import threading
import time
from pathlib import Path
from typing import Collection, Iterator

from .._messages import Lock
from .files import FileState, locked, read_text, write_file

# A lock lasts this long after its last renewal.
SECONDS = 90

_DIRECTORY = Path("/run/npufleet-ascend")
_RENEWAL_SECONDS = 10


def describe(lock: Lock, service: str) -> str:
    who = "{user} on {controller} (process {pid}, since {since})".format(**lock["holder"])
    return f"{service} is being changed by another run: {who}"


def current() -> list[Lock]:
    return [lock for lock, is_current in _stored() if is_current]


def hold(lock: Lock, seconds: float) -> None:
    """Keeps the lock for a time in which no call can renew it."""
    with locked(_DIRECTORY.parent):
        _DIRECTORY.mkdir(mode=0o700, exist_ok=True)
        write_file(_path(lock), FileState(json.dumps(dict(lock, renewed=time.monotonic() + seconds)), 0o600, 0))


def release(lock: Lock) -> None:
    with locked(_DIRECTORY.parent), contextlib.suppress(OSError):
        _path(lock).unlink()
        _DIRECTORY.rmdir()


class Taken:
    """Takes the lock for one call, for each service that no other run has. Those in `keep` stay locked afterwards."""

    def __init__(self, lock: Lock, dead: Collection[str]) -> None:
        self._lock, self._dead, self._done = lock, dead, threading.Event()
        self._renewing = threading.Thread(target=self._renew, daemon=True)
        self.conflicts: dict[str, Lock] = {}
        self.keep: Collection[str] = ()

    def __enter__(self) -> Taken:
        with locked(_DIRECTORY.parent):
            for other, is_current in list(_stored()):
                is_rival = other["id"] != self._lock["id"] and other["owner"] == self._lock["owner"]
                common = set(other["services"]).intersection(self._lock["services"] if is_rival else ())
                if common and is_current and other["id"] not in self._dead:
                    self.conflicts.update(dict.fromkeys(common, other))
                elif common:
                    _path(other).unlink()
            _DIRECTORY.mkdir(mode=0o700, exist_ok=True)
            self._write(self._lock["services"])
        self._renewing.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._renewing.join()
        with locked(_DIRECTORY.parent), contextlib.suppress(OSError):
            # The file is gone if the run was killed and the next run has taken over.
            if set(self.keep) - set(self.conflicts) and _path(self._lock).exists():
                self._write(self.keep)
            else:
                _path(self._lock).unlink()
                _DIRECTORY.rmdir()

    def _renew(self) -> None:
        """A module outlives a controller that is killed, and must not renew the lock then."""
        while not self._done.wait(_RENEWAL_SECONDS) and _controller_listens():
            with locked(_DIRECTORY.parent):
                if _path(self._lock).exists():
                    self._write(self._lock["services"])

    def _write(self, services: Collection[str]) -> None:
        stored = dict(self._lock, services=sorted(set(services) - set(self.conflicts)), renewed=time.monotonic())
        write_file(_path(self._lock), FileState(json.dumps(stored), 0o600, 0))


@contextlib.contextmanager
def alone() -> Iterator[None]:
    """Waits until no other call is changing the host, such as a call that a killed run left running."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(FileNotFoundError):  # With no lock on the host, nothing is being changed.
            stack.enter_context(locked(_DIRECTORY))
        yield


def _controller_listens() -> bool:
    watch = select.poll()
    watch.register(1, 0)  # Our standard output, with no events: errors and hang-ups are always reported.
    return not watch.poll(0)


def _stored() -> Iterator[tuple[Lock, bool]]:
    """Each lock, and whether it is still in force."""
    for path in _DIRECTORY.glob("[!.]*.json"):
        with contextlib.suppress(ValueError, LookupError, TypeError):  # Released since the listing, or damaged.
            lock = json.loads(read_text(path))
            yield lock, time.monotonic() - lock["renewed"] < SECONDS


def _path(lock: Lock) -> Path:
    return _DIRECTORY / f"{int(lock['id'], 16):x}.json"
