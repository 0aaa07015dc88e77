"""Writes files that hold no secret, for a program that runs as another user."""

from __future__ import annotations

import os
import stat
import tempfile
from pathlib import Path
from typing import Callable, Mapping

from .changes import Changes
from .files import read_text

_MODE = 0o644


def install(directory: Path, files: Mapping[str, str], changes: Changes, move: Callable[[str, str], object]) -> None:
    """`move` replaces a file in one step, and keeps the file's owner and SELinux label."""
    os.umask(0o022)
    for name, text in files.items():
        path = directory / name
        before = read_text(path)
        if before != text:
            changes.compare(str(path), before, text)
        elif stat.S_IMODE(path.stat().st_mode) != _MODE:
            changes.note(f"{path} gets the mode {_MODE:04o}")
        else:
            continue
        if changes.check_mode:
            continue
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=str(directory), prefix=".") as scratch:
            written = Path(scratch, name)
            written.write_text(text, encoding="utf-8")
            move(str(written), str(path))
        path.chmod(_MODE)
