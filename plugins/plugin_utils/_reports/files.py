"""Writes the files that a run leaves on the controller."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from ...module_utils._host.files import FileState, write_file


def write_output(variable: str, location: str | Path, text: str, in_one_step: bool = False) -> str:
    """Returns what went wrong, if anything. `variable` is the setting that chose the place.

    `in_one_step` is for a file that people edit: a full disk or a killed run must not cost them the old one.
    """
    try:
        path = Path(location).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        if in_one_step and path.exists():
            status = path.stat()
            write_file(path, FileState(text, stat.S_IMODE(status.st_mode), status.st_uid if os.geteuid() == 0 else -1))
        else:
            path.write_text(text, encoding="utf-8")
    except (OSError, RuntimeError, ValueError) as error:
        return f"cannot write {variable}: {error}"
    return ""
