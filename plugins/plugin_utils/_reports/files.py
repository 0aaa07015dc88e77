"""Writes the files that a run leaves on the controller."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from ...module_utils._host.files import FileState, write_file

_OWNER_ONLY = 0o600


def write_output(
    variable: str, location: str | Path, text: str, in_one_step: bool = False, private: bool = False
) -> str:
    """Returns what went wrong, if anything. `variable` is the setting that chose the place.

    `in_one_step` is for a file that people edit: a full disk or a killed run must not cost them the old file.
    `private` is for a file with an engine's log, which may hold prompts: other users of the controller cannot read it.
    """
    try:
        path = Path(location).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        if private:
            path.touch(_OWNER_ONLY)
            path.chmod(_OWNER_ONLY)  # An earlier run may have left the file open to all.
        if in_one_step and path.exists():
            status = path.stat()
            write_file(path, FileState(text, stat.S_IMODE(status.st_mode), status.st_uid if os.geteuid() == 0 else -1))
        else:
            path.write_text(text, encoding="utf-8")
    except (OSError, RuntimeError, ValueError) as error:
        return f"cannot write {variable}: {error}"
    return ""
