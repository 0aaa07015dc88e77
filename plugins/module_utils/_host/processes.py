"""Reads the processes of a container from the host's /proc. Nothing is run inside the container."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path, PurePosixPath
from typing import Iterable, Iterator, NamedTuple

from . import sockets
from .files import read_text

# Linux follows no more links in one path.
_MOST_LINKS = 40
# Positions in /proc/PID/stat, counted from the field after the program's name.
_PARENT, _SESSION, _START_TIME = 1, 3, 19


class HostProcess(NamedTuple):
    pid: int
    parent: int
    session: int
    # In clock ticks since the boot.
    started: int
    argv: list[str]

    @property
    def env(self) -> dict[str, str]:
        entries = (entry.partition("=") for entry in read_text(f"/proc/{self.pid}/environ").split("\0"))
        return {name: value for name, equals, value in entries if equals}

    @property
    def directory(self) -> str:
        return _link(f"/proc/{self.pid}/cwd") or "/"

    @property
    def devices(self) -> list[int]:
        """The N of each /dev/davinciN that it can see."""
        names = (path.name for path in Path(f"/proc/{self.pid}/root/dev").glob("davinci*"))
        return sorted(int(name[len("davinci") :]) for name in names if re.fullmatch(r"davinci\d+", name))

    def real_path(self, path: str) -> str | None:
        """Follows links as the process would. The kernel would take an absolute link to the host's own root."""
        root, done, links = f"/proc/{self.pid}/root", PurePosixPath("/"), 0
        ahead = list(PurePosixPath(self.directory, path).parts)
        while ahead and links < _MOST_LINKS:
            part = ahead.pop(0)
            done = done.parent if part == ".." else done / part
            target = _link(f"{root}{done}") if done.name else None
            if target:
                done, ahead, links = done.parent, [*PurePosixPath(target).parts, *ahead], links + 1
        return str(done) if not ahead and os.path.lexists(f"{root}{done}") else None


def in_container(main_pid: int) -> dict[int, HostProcess]:
    """By id, the processes that share their mounts with the container's first process, as those of `docker exec` do."""
    namespace = _link(f"/proc/{main_pid}/ns/mnt")
    pids = (int(name) for name in os.listdir("/proc") if namespace and name.isdecimal())
    found = {}
    for pid in sorted(pid for pid in pids if _link(f"/proc/{pid}/ns/mnt") == namespace):
        fields = read_text(f"/proc/{pid}/stat").rpartition(") ")[2].split()
        if fields:  # A process that has just ended has none.
            argv = re.sub("\0$", "", read_text(f"/proc/{pid}/cmdline")).split("\0")
            found[pid] = HostProcess(pid, int(fields[_PARENT]), int(fields[_SESSION]), int(fields[_START_TIME]), argv)
    return found


def ancestors(process: HostProcess, processes: dict[int, HostProcess]) -> Iterator[HostProcess]:
    while process.parent in processes:
        process = processes[process.parent]
        yield process


def listeners(processes: Iterable[HostProcess]) -> dict[int, HostProcess]:
    """By port in the container's own network, a process that listens on it."""
    found: dict[int, HostProcess] = {}
    ports: dict[str, int] | None = None
    for process in processes:
        ports = sockets.listening_sockets(process.pid) if ports is None else ports
        with contextlib.suppress(OSError):
            targets = (_link(f"/proc/{process.pid}/fd/{name}") for name in os.listdir(f"/proc/{process.pid}/fd"))
            found.update({ports[target]: process for target in targets if target in ports})
    return found


def _link(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None
