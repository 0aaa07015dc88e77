"""Keeps a little room on the disk, so that an engine that has loaded can be recorded even if the disk has filled.

/var/lib/npufleet-ascend/CONTAINER/.reserve/N are files with no meaning. Staging writes them while the old member still
serves. A write that finds the disk full deletes them, one at a time, until it fits.
"""

from __future__ import annotations

import contextlib
import errno
import os
import warnings
from typing import Callable

from .generations import ROOT

_DIRECTORY = ".reserve"
# After a load come the mark, the boot files, the shelf and the history. Whatever fills the disk may take the rest of
# a piece before the next of these is written, so there is a piece for each, and a second one.
_PIECES = 8
_PIECE_BYTES = 32 << 10


class NotWritten(UserWarning):
    """The work goes on, and the run fails at its end."""


def set_aside(container: str) -> None:
    """Raises OSError if the disk is full already."""
    directory = ROOT / container / _DIRECTORY
    directory.mkdir(exist_ok=True)
    for piece in (directory / str(number) for number in range(_PIECES)):
        if not piece.exists() or piece.stat().st_size < _PIECE_BYTES:
            piece.write_bytes(os.urandom(_PIECE_BYTES))  # A file system that compresses would give zeros no room.


def write_or_warn(what: str, write: Callable[[], object]) -> None:
    """For a record whose loss is no reason to stop an engine. `write` must be safe to repeat."""
    pieces = list(ROOT.glob(f"*/{_DIRECTORY}/*"))
    while True:
        try:
            write()
            return
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) or not pieces:
                warnings.warn(f"cannot write {what}: {error.strerror or error}", NotWritten, stacklevel=2)
                return
        with contextlib.suppress(FileNotFoundError):  # Another member's thread has used it.
            pieces.pop().unlink()
