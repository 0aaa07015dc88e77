"""Keeps an engine's compile caches from one start to the next, as long as they can be trusted.

A cache that a failed start has left can crash every later start. So a cache counts only if the start that last used it
came to serve, and had the same driver and the same secrets. vLLM writes its API key into its cache.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import shutil
from pathlib import Path
from typing import Mapping

from journal import say

DIRECTORY = Path("/var/cache/ascend-serve")
_DRIVER = Path("/usr/local/Ascend/driver/version.info")


class Caches:
    """Caches only save time, so no failure here stops a start."""

    def __init__(
        self,
        variables: Mapping[str, str],
        secrets: Mapping[str, str],
        directory: Path = DIRECTORY,
        driver: Path = _DRIVER,
    ) -> None:
        self._paths = {name: directory / within for name, within in variables.items()} if directory.is_dir() else {}
        # The stamp is there while the caches can be trusted.
        self._stamp = directory / "stamp"
        version = driver.read_text(errors="replace") if driver.is_file() else ""
        self._wanted = hashlib.sha256(json.dumps([version, secrets], sort_keys=True).encode()).hexdigest()
        self._is_on_trial = False

    def open(self) -> dict[str, str]:
        """Returns the variables that name the caches. The stamp goes, so a start that is killed counts as failed."""
        if not self._paths:
            return {}
        try:
            if self._stamp.is_file() and self._stamp.read_text(errors="replace") == self._wanted:
                say("using the compile caches of the last start")
            else:
                self._empty()
            with contextlib.suppress(FileNotFoundError):
                self._stamp.unlink()
            for path in self._paths.values():
                path.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            say(f"keeping no compile caches: {error}")
            return {}
        self._is_on_trial = True
        return {name: str(path) for name, path in self._paths.items()}

    def note_serving(self) -> None:
        if self._is_on_trial:
            self._is_on_trial = False
            with contextlib.suppress(OSError):
                self._stamp.write_text(self._wanted)

    def close(self) -> None:
        """Call it when the engine has ended."""
        if self._is_on_trial:
            self._empty()

    def _empty(self) -> None:
        for path in self._paths.values():
            shutil.rmtree(path, ignore_errors=True)
