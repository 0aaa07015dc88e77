"""Carries out one host's assignment in a round of copying weights, as a series of module calls."""

from __future__ import annotations

import hashlib
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, Protocol, cast

from ...module_utils._host.commands import HostError
from ...module_utils._weights.copy import CopyError, as_problem, size_text
from ...module_utils._weights.manifest import BLOCK_BYTES
from ...module_utils._weights.messages import Order, Range, Result
from .._registered import reason
from .fetching import Say
from .state import Progress

_SMALLEST_CHUNK, _LARGEST_CHUNK = 32 << 20, 512 << 20
_PROGRESS_SECONDS = 10


class Transport(Protocol):
    """The connection to one host."""

    # Where the controller may keep a chunk while it uploads it.
    local_tmp: str

    def call(self, order: Order, ticket: str) -> Result:
        """Runs the module weights_step on the host."""

    def upload(self, path: str) -> str:
        """Copies a file to the host and returns its path there, or raises HostError."""


class HostSteps:
    """A host's share of a round: `listen`, `on_peer` and `on_host`, in this order, where the assignment has them."""

    def __init__(self, progress: Progress, host: str, run: str, seed: str, transport: Transport, say: Say) -> None:
        self._assignment, self._transport, self._say = progress.assignments[host], transport, say
        manifest = progress.distributions[self._assignment.distribution].manifest
        wanted = self._assignment.copy.wanted or list(manifest)
        self._order: Order = {**self._assignment.order, "run": run, "manifest": manifest, "wanted": wanted}
        # Both ends derive the ticket from the secret seed, so it is stored nowhere.
        self._ticket = hashlib.sha256(f"{seed} {progress.round}".encode()).hexdigest()
        self._said_at = 0.0

    def listen(self) -> Result:
        """Opens the port on which the host receives from its peer."""
        return self._call({})

    def on_peer(self, listening: Result) -> Result:
        """Has the peer list its files, or start sending them. The transport must lead to the peer."""
        if self._order["step"] == "list":
            return self._call({})
        if "port" not in listening:
            return listening
        return self._call({"step": "send", "directory": self._assignment.source_directory, "port": listening["port"]})

    def on_host(self, listening: Result, sent: Result) -> Result:
        """Takes the host's own step, or waits until it has received the files from its peer."""
        if self._order["step"] != "receive":
            return self._push() if self._order["step"] == "push" else self._call({})
        if "port" not in listening:
            return listening
        result = self._call({"step": "wait", "timeout": _PROGRESS_SECONDS, "cancel": "sending" not in sent})
        return result if "sending" in sent or "done" in result else {**sent, "kind": "link"}

    def _push(self) -> Result:
        """Uploads the files from the controller in chunks, since Ansible cannot resume the upload of a file."""
        result, room = self._call({}), min(max(self._total() // 16, _SMALLEST_CHUNK), _LARGEST_CHUNK)
        while result.get("ranges"):
            self._show_progress(sum(length for _, _, length in result["ranges"]))
            try:
                with tempfile.NamedTemporaryFile(dir=self._transport.local_tmp) as chunk:
                    ranges = _write_chunk(Path(self._assignment.source_directory), result["ranges"], room, chunk)
                    remote = self._transport.upload(chunk.name)
            except (CopyError, OSError) as error:
                return {**as_problem(error), "problem": f"on the controller: {error}"}
            except HostError as error:
                return {"problem": str(error), "kind": "link"}
            result = self._call({"chunk": remote, "ranges": ranges})
        return result

    def _call(self, changes: Order) -> Result:
        """Sends the assignment's order with these changes, and repeats it while the host is busy."""
        while True:
            result = self._transport.call({**self._order, **changes}, self._ticket)
            if not result.get("busy"):
                return result
            self._show_progress(result.get("left"))

    def _total(self) -> int:
        return sum(self._order["manifest"][name][0] for name in self._order["wanted"])

    def _show_progress(self, left: int | None) -> None:
        if time.monotonic() - self._said_at >= _PROGRESS_SECONDS:
            self._said_at = time.monotonic()
            done = "waiting for another run's copy to end"
            if left is not None:
                total = self._total()
                done = f"{size_text(total - left)} of {size_text(total)}" + ("" if left else ", verifying")
            self._say(f"[{self._assignment.copy.host}] {self._order['directory']}: {done}")


def result_of(task: Mapping[str, Any]) -> Result:
    """Takes the step's result out of a task's. A task that failed or did not reach its host gives a problem."""
    return cast(Result, task["outcome"]) if "outcome" in task else {"problem": reason(task), "kind": "host"}


def _write_chunk(directory: Path, ranges: list[Range], room: int, chunk: IO[bytes]) -> list[Range]:
    """Writes the first `room` bytes of `ranges` to the chunk, and returns the ranges that it holds."""
    written = []
    for name, offset, length in ranges:
        taken = min(length, room)
        if not taken:
            break
        with (directory / name).open("rb") as file:
            file.seek(offset)
            while file.tell() < offset + taken:
                if not chunk.write(file.read(min(offset + taken - file.tell(), BLOCK_BYTES))):
                    raise CopyError("host", f"{directory / name} on the controller became shorter")
        written.append((name, offset, taken))
        room -= taken
    chunk.flush()
    return written
