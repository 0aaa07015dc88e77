"""MindIE's checks on the owner and mode of the files that it reads."""

from __future__ import annotations

import json
import os
import stat
from typing import Any

from ..failure import StartFailure

MAX_BYTES = 10 * 2**20


def read_guarded(path: str, major_version: int) -> str:
    """For the configuration and the rank table, whose owner must be the process even if that is root."""
    if os.path.islink(path):
        raise StartFailure(f"Check path: {path} is a link")
    if not os.path.isfile(path) or not 0 < os.path.getsize(path) <= MAX_BYTES:
        raise StartFailure(f"Check path: {path} failed, by: it is not a regular file of 1 B to 10 MiB")
    problem = _permission_problem(path, 0o640)
    if problem and (major_version >= 3 or not _has_opted_out()):
        raise StartFailure(problem)
    if problem:
        print(f"[WARN] {problem}", flush=True)
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError as error:
        raise StartFailure(f"Check path: {path} failed, by: {error.strerror}") from None


def read_json(path: str, major_version: int) -> Any:
    try:
        return json.loads(read_guarded(path, major_version))
    except ValueError as error:
        raise StartFailure(f"{path} is not JSON: {error}\nChecking Config Failed") from None


def check_model_directory(directory: str, config_name: str = "config.json") -> None:
    config = os.path.join(directory, config_name)
    if not os.path.isfile(config):
        raise StartFailure(f"Check path: {config} failed, by: the directory holds no such file")
    if _has_opted_out():
        return
    if os.stat(config).st_mode & stat.S_IWOTH:
        raise StartFailure(f"Check_path: config.json failed: {config} is writable by others")
    problem = _permission_problem(directory, 0o750) or _permission_problem(config, 0o640)
    if problem and os.geteuid() != 0:
        raise StartFailure(f"Check_path: config.json failed. {problem}")


def _has_opted_out() -> bool:
    return os.environ.get("MINDIE_CHECK_INPUTFILES_PERMISSION") == "0"


def _permission_problem(path: str, widest: int) -> str | None:
    status = os.stat(path)
    mode = stat.S_IMODE(status.st_mode)
    if status.st_uid != os.geteuid():
        return f"Check path: {path} failed, by: owner id diff, process {os.geteuid()}, file {status.st_uid}"
    if mode & ~widest:
        return f"Check path: {path} failed, by: its permission is {mode:o}, required no greater than {widest:o}"
    return None
