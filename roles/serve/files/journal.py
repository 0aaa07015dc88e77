"""What a member remembers across restarts, in its container's file system: its failures, and the log of the first."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
import threading
from collections import deque
from pathlib import Path
from typing import Any

FIRST_FAILURE = "ascend-serve-first-failure.log"

_LONGEST_BACK_OFF_SECONDS = 120
# The output that is kept of a first failure: at most 8 MB.
_KEPT_CHUNKS = 2000
_CHUNK_BYTES = 4096
_LAST_WORDS = b"[launcher] exiting\n"


def say(message: str) -> None:
    os.write(1, f"[launcher] {message}\n".encode(errors="replace"))


class Journal:
    def __init__(self) -> None:
        self._path = Path(tempfile.gettempdir(), "ascend-serve.json")
        self.record: dict[str, Any] = {"starts": 0, "failures": 0, "first_failure": None}
        with contextlib.suppress(OSError, ValueError):  # The first start, or a power cut in the middle of a write.
            self.record.update(json.loads(self._path.read_bytes()))
        self._save(starts=self.record["starts"] + 1)
        self._recent: deque[bytes] = deque(maxlen=_KEPT_CHUNKS)
        self._copied_all = threading.Event()

    @property
    def back_off_seconds(self) -> int:
        """There is no pause after one failure. Then it doubles, so a crash loop does not keep reading the weights."""
        failures: int = self.record["failures"]
        return min(1 << (failures - 1), _LONGEST_BACK_OFF_SECONDS) if failures > 1 else 0

    def keep_output(self) -> None:
        """From here on our output and our children's passes through us. The runtime's own log is capped."""
        (source, sink), original = os.pipe(), os.dup(1)
        for descriptor in (1, 2):
            os.dup2(sink, descriptor)

        def copy() -> None:
            with open(original, "wb", buffering=0) as output:
                while True:
                    chunk = os.read(source, _CHUNK_BYTES)
                    self._recent.append(chunk)
                    with contextlib.suppress(OSError):
                        output.write(chunk)
                    if _LAST_WORDS in chunk:
                        self._copied_all.set()

        threading.Thread(target=copy, daemon=True).start()

    def note_stable(self) -> None:
        say("stable")
        self._save(failures=0)

    def close(self, failure: str | None) -> None:
        os.write(1, _LAST_WORDS)
        self._copied_all.wait(2)
        if failure and not self.record["failures"]:
            with contextlib.suppress(OSError):
                self._path.with_name(FIRST_FAILURE).write_bytes(b"".join(self._recent.copy()))
            self._save(first_failure=failure)
        if failure:
            self._save(failures=self.record["failures"] + 1)

    def _save(self, **changes: Any) -> None:
        self.record.update(changes)
        with contextlib.suppress(OSError):  # A full disk is no reason to stop serving.
            self._path.write_text(json.dumps(self.record))
