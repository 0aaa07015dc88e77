"""Runs work in a process that outlives the call which started it."""

from __future__ import annotations

import os
from typing import Callable, Iterable


def detach(work: Callable[[], object], keeping: Iterable[int]) -> None:
    """Returns at once. Of this process's open files, the work gets only the descriptors in `keeping`."""
    child = os.fork()
    if child:
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        os.chdir("/")
        # Ansible waits for whoever has its pipes, and other threads of this call have pipes and locks open too.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {*keeping, nowhere}:
            os.dup2(nowhere, descriptor)
        # The second fork leaves the work to init, so that nobody has to wait for its end.
        if not os.fork():
            work()
    finally:
        os._exit(0)
