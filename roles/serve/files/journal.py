"""What a member remembers across restarts, in its container's file system: its failures, and the log of the first."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
import threading
from collections import deque
from pathlib import Path
from typing import Any, Iterable

FIRST_FAILURE = "ascend-serve-first-failure.log"

_LONGEST_BACK_OFF_SECONDS = 120
# The output that is kept of a first failure: at most 8 MB.
_KEPT_CHUNKS = 2000
_CHUNK_BYTES = 4096
_LAST_WORDS = b"[launcher] exiting\n"
_MASK = b"********"
# A shorter value, such as 1 or yes, would be found all over the log.
_SHORTEST_SECRET = 4


def say(message: str) -> None:
    os.write(1, f"[launcher] {message}\n".encode(errors="replace"))


class SecretFilter:
    """Masks secrets in a stream of output. Some engines print all their options at start, and so their API key."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for own in secrets for form in (repr(own)[1:-1], json.dumps(own)[1:-1], *own.splitlines())}
        long_enough = (form.encode(errors="replace") for form in forms if len(form.strip()) >= _SHORTEST_SECRET)
        self._forms = sorted(long_enough, key=len, reverse=True)
        self._held = b""

    def passed(self, chunk: bytes) -> bytes:
        """Returns what may be shown now. An end that may be the beginning of a secret waits for the next chunk."""
        text = self._held + chunk
        for form in self._forms:
            text = text.replace(form, _MASK)
        beginnings = (size for form in self._forms for size in range(len(form)) if text.endswith(form[:size]))
        cut = len(text) - max(beginnings, default=0)
        self._held = text[cut:]
        return text[:cut]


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

    def keep_output(self, secrets: Iterable[str]) -> None:
        """From here on our output and our children's passes through us. The runtime's own log is capped."""
        (source, sink), original = os.pipe(), os.dup(1)
        masking = SecretFilter(secrets)
        for descriptor in (1, 2):
            os.dup2(sink, descriptor)

        def copy() -> None:
            with open(original, "wb", buffering=0) as output:
                while True:
                    chunk = masking.passed(os.read(source, _CHUNK_BYTES))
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
