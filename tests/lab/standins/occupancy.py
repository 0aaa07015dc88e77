"""Who holds a device, told by byte-range locks on its file in the driver directory.

Read locks work through a read-only mount, end with their process, and name it to whoever asks.
Bytes 0 to 99 stand for the device's memory in percent; a byte further on stands for a mount namespace.
"""

from __future__ import annotations

import fcntl
import os
import struct

from .driver import is_administrator, occupancy_file

MEMORY_BYTES = 100
FLOCK = struct.Struct("hhqqi4x")


class HeldElsewhere(Exception):
    """Another container has claimed the device."""


class OutOfMemory(Exception):
    def __init__(self, free_percent: int) -> None:
        super().__init__(free_percent)
        self.free_percent = free_percent


class Occupancy:
    """Closing the file would drop this process's locks, so it stays open."""

    def __init__(self, physical_id: int) -> None:
        self._file = os.open(occupancy_file(physical_id), os.O_RDONLY)
        self._own_byte = MEMORY_BYTES + 1 + os.stat("/proc/self/ns/mnt").st_ino

    def is_closed_to_this_container(self) -> bool:
        others = self._lock_in(MEMORY_BYTES, self._own_byte - MEMORY_BYTES) or self._lock_in(self._own_byte + 1, 0)
        return bool(others) and not is_administrator()

    def users(self) -> list[tuple[int, int]]:
        """Process id and percent of memory. The id is 0 for a process in another container."""
        found = []
        position = 0
        while position < MEMORY_BYTES:
            lock = self._lock_in(position, 1)
            if lock:
                found.append(lock)
            position += lock[1] if lock else 1
        return found

    def claim(self, percent: int) -> None:
        fcntl.flock(self._file, fcntl.LOCK_EX)
        try:
            if self.is_closed_to_this_container():
                raise HeldElsewhere
            starts = (start for start in range(MEMORY_BYTES - percent + 1) if not self._lock_in(start, percent))
            start = next(starts, None)
            if start is None:
                raise OutOfMemory(MEMORY_BYTES - sum(share for _, share in self.users()))
            fcntl.lockf(self._file, fcntl.LOCK_SH, percent, start)
            if not is_administrator():
                fcntl.lockf(self._file, fcntl.LOCK_SH, 1, self._own_byte)
        finally:
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def _lock_in(self, start: int, length: int) -> tuple[int, int] | None:
        answer = fcntl.fcntl(self._file, fcntl.F_GETLK, FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, start, length, 0))
        kind, _, _, held_length, pid = FLOCK.unpack(answer)
        return None if kind == fcntl.F_UNLCK else (pid, held_length)
