"""Reads a model's weights into the page cache, so that the start which follows does not wait for the disk.

This happens while the old replica still serves. It only saves time, so whatever goes wrong, the update goes on.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import threading
import time
from pathlib import Path
from typing import Iterator, NamedTuple

from .._host.files import read_json, read_text

# The same numbers as in vLLM's own prefetch. Network file systems and NVMe need several streams for their full speed.
_THREADS = 8
_BLOCK_BYTES = 16 << 20
# The rest is left to the engines, and to the files that other programs use.
_SHARE_OF_MEMORY = 0.8
# Storage that is slower than this does not keep an update waiting any longer.
_LONGEST_SECONDS = 1800
# How long after its deadline a call waits for the blocks that it has begun. They would be lost with its process.
_FINISHING_SECONDS = 10
# In the order in which engines prefer them. A directory may hold the same weights in two formats.
_FORMATS = ("*.safetensors", "*.bin", "*.pt", "*.gguf")
_GIB = 1 << 30


class ReadProgress(NamedTuple):
    is_done: bool
    detail: str


class _Block(NamedTuple):
    path: Path
    offset: int
    size: int


def read_ahead(directory: Path, bookmark: Path, run: str, deadline: float) -> ReadProgress:
    """Reads until the deadline. The next call of the same run goes on from the file `bookmark`."""
    try:
        progress = _go_on(directory, bookmark, hashlib.sha256(run.encode()).hexdigest(), deadline)
    except OSError as error:
        progress = ReadProgress(True, f"the weights were not read ahead: {error}")
    if progress.is_done:
        with contextlib.suppress(OSError):
            bookmark.unlink()
    return progress


def _go_on(directory: Path, bookmark: Path, run: str, deadline: float) -> ReadProgress:
    blocks = list(_blocks(directory))
    total, available = sum(block.size for block in blocks), _available_bytes()
    mark = read_json(bookmark)
    if mark.get("run") != run:
        if total > available * _SHARE_OF_MEMORY:
            sizes = f"they have {total / _GIB:.0f} GiB, and the host has {available / _GIB:.0f} GiB available"
            return ReadProgress(True, f"the weights were not read ahead: {sizes}")
        mark = {"run": run, "blocks": 0, "began": time.monotonic()}
    mark["blocks"] += _read(blocks[mark["blocks"] :], deadline)
    if mark["blocks"] >= len(blocks):
        return ReadProgress(True, "")
    amount = f"{sum(block.size for block in blocks[: mark['blocks']]) / _GIB:.1f} of {total / _GIB:.1f} GiB"
    if time.monotonic() - mark["began"] > _LONGEST_SECONDS:
        return ReadProgress(True, f"only {amount} of the weights were read ahead in {_LONGEST_SECONDS} s")
    bookmark.write_text(json.dumps(mark))
    return ReadProgress(False, f"{amount} of the weights are read")


def _blocks(directory: Path) -> Iterator[_Block]:
    """Yields the blocks of the shards. Weights that were split for each device beforehand are in subdirectories."""
    patterns = (f"{within}{name}" for within in ("", "*/") for name in _FORMATS)
    for path in next(filter(None, (sorted(directory.glob(pattern)) for pattern in patterns)), []):
        size = path.stat().st_size if path.is_file() else 0
        for offset in range(0, size, _BLOCK_BYTES):
            yield _Block(path, offset, min(_BLOCK_BYTES, size - offset))


def _available_bytes() -> int:
    """The kernel counts the page cache that it can drop, and so also those weights that are in it already."""
    found = re.search(r"^MemAvailable: *(\d+) kB", read_text("/proc/meminfo"), re.MULTILINE)
    return int(found[1]) << 10 if found else 0


def _read(blocks: list[_Block], deadline: float) -> int:
    """Returns how many blocks were taken. The threads are daemons, so that storage which hangs cannot hold the call."""
    waiting = blocks[::-1]

    def work() -> None:
        with contextlib.suppress(IndexError):  # No block is left.
            _read_block(waiting.pop())
            while time.monotonic() < deadline:
                _read_block(waiting.pop())

    threads = [threading.Thread(target=work, daemon=True) for __ in range(_THREADS)]
    for thread in threads:
        thread.start()
    last_moment = max(deadline, time.monotonic()) + _FINISHING_SECONDS
    for thread in threads:
        thread.join(max(last_moment - time.monotonic(), 0))
    return len(blocks) - len(waiting)


def _read_block(block: _Block) -> None:
    """sendfile copies nothing, so a block that is cached already takes almost no time."""
    # A shard that cannot be read is the engine's to report.
    with contextlib.suppress(OSError), block.path.open("rb") as file, open(os.devnull, "wb") as nowhere:
        os.sendfile(nowhere.fileno(), file.fileno(), block.offset, block.size)
