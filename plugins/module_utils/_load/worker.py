"""Does long work against a member in a detached process, so that no call has to wait for a slow or silent engine.

The first call starts the worker, and later calls with the same job find it:

/run/npufleet-ascend-load/JOB/     only root can enter it; the worker holds a lock on it while it lives
    starts                         a mark for each time that a worker was started
    progress.json, result.json     what the worker has to say

The worker ends with its work, with its container, at its time limit, or when nobody asks for it any more.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import resource
import shutil
import signal
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, NamedTuple

from .._containers.member import LocalMember
from .._host.commands import HostError
from .._host.detaching import detach
from .._host.files import FileState, locked, read_json, read_text, write_file
from .._messages import Container

DIRECTORY = Path("/run/npufleet-ascend-load")

_POLL_SECONDS = 0.05
# Asking the runtime takes processor time, which would show in what is measured.
_WATCH_SECONDS = 5
# What nobody has fetched for this long belongs to a killed run, and no longer describes the engine.
_STALE_SECONDS = 900
# Something on the host ends detached processes, if this many have vanished.
_MOST_STARTS = 3
_CONTAINER_STOPPED = "its container stopped"

# Takes a line of progress.
Tell = Callable[[str], None]


class WorkerJob(NamedTuple):
    # Calls that give the same JSON value here, for the same start of the same container, mean the same job.
    name: object
    # Returns a JSON value.
    work: Callable[[Tell], Any]
    most_seconds: int
    # How long it goes on after the last call for it.
    unattended_seconds: float = _STALE_SECONDS


class News(NamedTuple):
    is_over: bool
    # While the job runs, its progress. Afterwards, why it has no result.
    detail: str = ""
    result: Any = None


def follow(member: LocalMember, container: Container | None, job: WorkerJob, deadline: float) -> News:
    """Starts the job unless it runs, and waits for it until the deadline. A result is handed out once."""
    if container is None or not container["running"]:
        return News(True, _CONTAINER_STOPPED)
    _remove_stale_jobs()
    name = json.dumps([container["id"], container["started_at"], job.name], sort_keys=True)
    directory = DIRECTORY / hashlib.sha256(name.encode()).hexdigest()[:16]
    while True:
        news = _look(directory, lambda: _work(member, container, job, directory))
        if news.is_over:
            _remove(directory)
        if news.is_over or time.monotonic() >= deadline:
            return news
        time.sleep(_POLL_SECONDS)


def _look(directory: Path, work: Callable[[], None]) -> News:
    with locked(DIRECTORY.parent):
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.utime(directory)
    lock = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        ending, starts = read_json(directory / "result.json"), read_text(directory / "starts")
        if ending:
            return News(True, ending["problem"], ending["result"])
        if len(starts) >= _MOST_STARTS:
            return News(True, f"the process that asks it was killed {_MOST_STARTS} times on its host")
        (directory / "starts").write_text(starts + "x")
        detach(work, keeping=[lock])
    except BlockingIOError:
        pass  # The worker lives.
    finally:
        os.close(lock)
    return News(False, read_json(directory / "progress.json").get("line", ""))


def _work(member: LocalMember, container: Container, job: WorkerJob, directory: Path) -> None:
    """The worker's main thread, which only watches. Ending the process closes every request that is still open."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(job.most_seconds + _STALE_SECONDS)  # Even if watching itself hangs.
    # Each stream is an open file, and the usual limit is 1,024.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    endings: list[dict[str, Any]] = []
    progress = deque([""], maxlen=1)

    def run() -> None:
        try:
            endings.append({"problem": "", "result": job.work(progress.append)})
        except Exception as error:  # Nobody would see a traceback here.
            problem = str(error) if isinstance(error, HostError) else repr(error)
            endings.append({"problem": member.generation.masked(problem), "result": None})

    working, limit = threading.Thread(target=run, daemon=True), time.monotonic() + job.most_seconds
    working.start()
    working.join(_WATCH_SECONDS)
    while not endings:
        if _age(directory) > job.unattended_seconds:
            _remove(directory)
            return
        if _has_stopped(member, container):
            endings.append({"problem": _CONTAINER_STOPPED, "result": None})
        elif time.monotonic() > limit:
            endings.append({"problem": f"it had not answered everything after {job.most_seconds} s", "result": None})
        else:
            # Written in place: a new file would renew the directory's time, which says when somebody last asked.
            (directory / "progress.json").write_text(json.dumps({"line": progress[0]}))
            working.join(_WATCH_SECONDS)
    write_file(directory / "result.json", FileState(json.dumps(endings[0]), 0o600, os.geteuid()))


def _has_stopped(member: LocalMember, container: Container) -> bool:
    try:
        now = member.container()
    except HostError:
        return False  # A runtime that does not answer says nothing about the engine.
    return not (now and now["running"] and (now["id"], now["started_at"]) == (container["id"], container["started_at"]))


def _age(directory: Path) -> float:
    return time.time() - directory.stat().st_mtime


def _remove_stale_jobs() -> None:
    for directory in DIRECTORY.glob("*"):
        with suppress(OSError):
            if _age(directory) > _STALE_SECONDS:
                _remove(directory)


def _remove(directory: Path) -> None:
    """The last job takes the common directory along, so that nothing is left on the host."""
    shutil.rmtree(directory, ignore_errors=True)
    with locked(DIRECTORY.parent), suppress(OSError):
        DIRECTORY.rmdir()
