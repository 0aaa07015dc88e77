"""Turns the assignments of a round of copying weights into calls to the hosts."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ...module_utils._host.commands import HostError
from ...module_utils._messages import Lock
from ...module_utils._weights.copy import CopyError, as_problem, size_text
from ...module_utils._weights.manifest import BLOCK_BYTES
from ...module_utils._weights.messages import Order, Range, WeightsResult
from .._state import runs
from .._state.calls import Call, CallContext, NoAnswer, Reply
from .state import Assignment, DistributionProgress

# A broken upload loses its whole chunk, but each chunk costs a call, and room in Ansible's temporary directories.
_USUAL_CHUNKS = 16
_SMALLEST_CHUNK, _LARGEST_CHUNK = 32 << 20, 512 << 20
_PROGRESS_SECONDS = 10
_LABELS = {
    "list": "list the files of",
    "read_marker": "read the list of files of",
    "receive": "await the sender of",
    "wait": "receive",
    "push": "upload",
    "clean_up": "tidy up",
}


@dataclass(frozen=True)
class WeightsCall(Call):
    """Repeats its order while the host is busy, and uploads the chunks of a push."""

    # The host whose assignment it is part of.
    assignee: str
    source_directory: str
    lock: Lock

    def run(self, connection: CallContext) -> Reply:
        room = min(max(self._total() // _USUAL_CHUNKS, _SMALLEST_CHUNK), _LARGEST_CHUNK)
        result = self._ask({}, connection)
        # Only a push is answered with ranges. It goes in chunks, since Ansible cannot resume the upload of a file.
        while result.get("ranges"):
            self._show_progress(sum(length for *__, length in result["ranges"]), connection)
            try:
                with tempfile.NamedTemporaryFile(dir=connection.local_tmp) as chunk:
                    ranges = _write_chunk(Path(self.source_directory), result["ranges"], room, chunk)
                    remote = connection.upload(chunk.name, "chunk")
            except (CopyError, OSError) as error:
                return {"weights": {**as_problem(error), "problem": f"on the controller: {error}"}}
            except HostError as error:
                return {"weights": {"problem": str(error), "kind": "link"}}
            result = self._ask({"chunk": remote, "ranges": ranges}, connection)
        return {"weights": result}

    def _ask(self, more: Order, connection: CallContext) -> WeightsResult:
        # Ansible's workers outlive a controller that was killed.
        while not runs.has_ended(self.lock):
            result = result_of(connection.request({"weights": {**self.request["weights"], **more}}))
            if not result.get("busy"):
                return result
            self._show_progress(result.get("left"), connection)
        return {"problem": "the run was ended", "kind": "host"}

    def _total(self) -> int:
        order = self.request["weights"]
        return sum(order["manifest"][name][0] for name in order["wanted"])

    def _show_progress(self, left: int | None, connection: CallContext) -> None:
        subject, total = f"[{self.assignee}] {self.request['weights']['directory']}", self._total()
        if connection.is_due(subject, _PROGRESS_SECONDS):
            done = "waiting for another run's copy to end"
            if left is not None:
                done = f"{size_text(total - left)} of {size_text(total)}" + ("" if left else ", verifying")
            connection.say(f"{subject}: {done}")


def next_calls(progress: DistributionProgress, lock: Lock) -> list[WeightsCall]:
    """Returns the calls to make now, or none when the round is over.

    First all receivers listen, then all senders start, and then the rest is done. So no call waits for a later one.
    """
    calls = []
    for host, assignment in progress.assignments.items():
        if order := _next_order(assignment):
            manifest, step = progress.distributions[assignment.distribution].manifest, order["step"]
            order = {**order, "manifest": manifest, "wanted": assignment.copy.wanted or list(manifest)}
            order.update({"run": lock["id"], "transfer": f"{progress.round} {host}"})
            called = assignment.peer if assignment.peer and step in ("list", "send") else host
            label = f"{_LABELS.get(step, step)} {order['directory']}" + (f" to {host}" if step == "send" else "")
            calls.append(WeightsCall(called, {"weights": order}, label, host, assignment.source_directory, lock))
    listening, sending = ([c for c in calls if c.request["weights"]["step"] == step] for step in ("receive", "send"))
    return listening or sending or calls


def result_of(reply: Reply) -> WeightsResult:
    return {"problem": reply.reason, "kind": "host"} if isinstance(reply, NoAnswer) else reply["weights"]


def _next_order(assignment: Assignment) -> Order | None:
    order, results = assignment.order, assignment.results
    step = next(iter(assignment.steps_left), None)
    if step == "send":
        return {**order, "step": "send", "directory": assignment.source_directory, "port": results["receive"]["port"]}
    if step == "wait":
        return {**order, "step": "wait", "timeout": _PROGRESS_SECONDS, "cancel": "sending" not in results["send"]}
    return order if step else None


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
