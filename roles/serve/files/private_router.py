"""Runs a router for the gate, for as long as the gate keeps renewing the file that describes it."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Any, NoReturn

from journal import say

FILE = "private-router.json"
# The gate renews the file much more often. A file as old as this was left by a gate that was killed.
_STALE_SECONDS = 60
_ROUND_SECONDS = 0.5


def follow(directory: Path, env: dict[str, str], secrets: dict[str, str]) -> NoReturn:
    while True:
        command = _wanted(directory)
        if command:
            say("starting a router for the gate")
            router = subprocess.Popen(
                command["argv"],
                env={**env, **command["env"], **secrets},
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )
            while _wanted(directory) == command:
                time.sleep(_ROUND_SECONDS)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(router.pid, signal.SIGKILL)
        time.sleep(_ROUND_SECONDS)


def _wanted(directory: Path) -> dict[str, Any]:
    path = directory / FILE
    try:
        return dict(json.loads(path.read_bytes())) if time.time() - path.stat().st_mtime < _STALE_SECONDS else {}
    except FileNotFoundError:
        return {}
