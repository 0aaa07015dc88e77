"""System calls that Python 3.9 does not wrap."""

from __future__ import annotations

import ctypes
import os
from pathlib import Path

CLONE_NEWNS = 0x00020000
CLONE_NEWNET = 0x40000000
MS_RDONLY = 1
MS_REMOUNT = 1 << 5
MS_BIND = 1 << 12
MS_REC = 1 << 14
MS_SLAVE = 1 << 19
MS_SHARED = 1 << 20
MNT_DETACH = 2

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, action: str) -> None:
    if result:
        number = ctypes.get_errno()
        raise OSError(number, f"{action}: {os.strerror(number)}")


def _mount(source: str | Path, target: Path, kind: str, flags: int, options: str = "") -> None:
    result = _libc.mount(os.fsencode(source), bytes(target), kind.encode(), ctypes.c_ulong(flags), options.encode())
    _check(result, f"mount {source} on {target}")


def mount(kind: str, target: Path, options: str = "") -> None:
    target.mkdir(parents=True, exist_ok=True)
    _mount(kind, target, kind, 0, options)


def bind(source: Path, target: Path, read_only: bool = False) -> None:
    if source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
    _mount(source, target, "", MS_BIND | MS_REC)
    if read_only:
        _mount("", target, "", MS_BIND | MS_REMOUNT | MS_RDONLY)


def switch_root(root: Path) -> None:
    os.chdir(root)
    _check(_libc.pivot_root(b".", b"."), "pivot_root")
    _check(_libc.umount2(b".", MNT_DETACH), "detach the old root")
    os.chdir("/")
    # As under systemd, which container runtimes expect.
    _mount("", Path("/"), "", MS_SHARED | MS_REC)


def keep_mounts_to_this_process() -> None:
    _check(_libc.unshare(CLONE_NEWNS), "unshare mounts")
    _mount("", Path("/"), "", MS_SLAVE | MS_REC)


def join_network(namespace: Path) -> None:
    """Moves the calling thread, and the threads and processes that it starts later."""
    with namespace.open() as handle:
        _check(_libc.setns(handle.fileno(), CLONE_NEWNET), f"join {namespace}")
