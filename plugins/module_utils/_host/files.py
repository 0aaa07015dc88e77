"""Reads and writes small files on a host."""

from __future__ import annotations

import fcntl
import json
import os
import stat
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, NamedTuple


class FileState(NamedTuple):
    text: str
    mode: int
    uid: int


def read_text(path: str | Path) -> str:
    """The file's text, or nothing if it cannot be read."""
    try:
        return Path(path).read_bytes().decode(errors="replace")
    except OSError:
        return ""


def read_json(path: Path) -> dict[str, Any]:
    """The JSON object in the file, or an empty object if the file is missing or damaged."""
    try:
        found = json.loads(read_text(path))
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


def read_settings(path: str | Path) -> dict[str, str]:
    """A file of key=value lines, as the Ascend driver writes them."""
    pairs = (line.partition("=") for line in read_text(path).splitlines())
    return {key.strip(): value.strip() for key, equals, value in pairs if equals}


def file_state(path: Path) -> FileState | None:
    """None unless the path is a regular file: MindIE refuses links."""
    if path.is_symlink() or not path.is_file():
        return None
    status = path.stat()
    return FileState(read_text(path), stat.S_IMODE(status.st_mode), status.st_uid)


def write_file(path: Path, wanted: FileState) -> None:
    """Replaces the file in one step, so that a killed run or a power cut leaves the old file or the new file."""
    descriptor, temporary = tempfile.mkstemp(dir=str(path.parent), prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(wanted.text.encode("utf-8"))
            file.flush()
            os.fchown(descriptor, wanted.uid, -1)
            os.fchmod(descriptor, wanted.mode)
            os.fsync(descriptor)
        os.replace(temporary, path)
    except OSError:
        os.unlink(temporary)
        raise


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Keeps other threads and modules out. The lock is on the directory itself, so it leaves no file behind."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
