"""How an engine's start fails."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path


class StartFailure(Exception):
    """Its text is what the real engine would log."""


class CannFailure(StartFailure):
    """A failure below the engine, which CANN also writes to a log of its own."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        log = Path(os.path.expanduser("~/ascend/log/debug/plog/"), f"plog-{os.getpid()}_{int(time.time())}.log")
        with suppress(OSError):
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_text(f"[ERROR] RUNTIME({os.getpid()},python3):{time.strftime('%F-%T')} {message}\n")
