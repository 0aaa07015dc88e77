"""Runs a dry run in a container of its own, which has no NPU, no network and no secret, and can write to no mount."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Sequence

from .._facts import DryRun, DryRunResult
from .._host.commands import HostError, run
from . import limits
from .generations import CONTAINER_DIRECTORY
from .runtime import NO_SECCOMP, Runtime

# An engine imports PyTorch, twice to look at the model, and that takes about a minute on a slow host.
_SECONDS = 150
_RUNTIME_SECONDS = 60
# Each takes a core and a GiB or two from a host that may be serving.
_AT_ONCE = 4
_ANSWER = r"^ascend-dry-run: (\{.*\})$"
# The status of `timeout` when it has killed its command.
_KILLED = 137


def run_all(runtime: Runtime, image: str, dry_runs: Sequence[DryRun]) -> list[DryRunResult]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(lambda dry_run: _run(runtime, image, dry_run), dry_runs))


def _run(runtime: Runtime, image: str, dry_run: DryRun) -> DryRunResult:
    try:
        with tempfile.TemporaryDirectory(dir="/run", prefix="npufleet-dry-run-") as directory:
            mounts = _write_files(Path(directory), dry_run, runtime.uid_of(image, dry_run["user"]))
            outcome, words = _start(runtime, image, dry_run, Path(directory).name, [*dry_run["mounts"], *mounts])
    except (HostError, OSError) as error:
        outcome, words = "unasked", str(error)
    return {"key": dry_run["key"], "outcome": outcome, "words": words}


def _write_files(directory: Path, dry_run: DryRun, uid: int) -> list[tuple[str, str]]:
    """Returns their mounts. The owner and the mode are those of a real start, since an engine may check them."""
    own = directory / "own"
    own.mkdir(mode=0o750)
    os.chown(own, uid, -1)
    mounts = [(str(own), CONTAINER_DIRECTORY)]
    for number, (target, text) in enumerate(dry_run["files"].items()):
        if str(PurePosixPath(target).parent) == CONTAINER_DIRECTORY:
            path = own / PurePosixPath(target).name
        else:
            path = directory / str(number)
            mounts.append((str(path), target))
        path.write_bytes(text.encode())
        path.chmod(0o640)
        os.chown(path, uid, -1)
    return mounts


def _start(
    runtime: Runtime, image: str, dry_run: DryRun, name: str, mounts: Sequence[tuple[str, str]]
) -> tuple[str, str]:
    options = ["--rm", "--name", name, "--network", "none", "--ipc", "private", *limits.options(runtime.name, ())]
    options += [NO_SECCOMP] if runtime.old_docker() else []
    options += ["--user", dry_run["user"]] if dry_run["user"] else []
    for source, target in mounts:
        options += ["--mount", f"type=bind,source={source},target={target},readonly"]
    # The limit is inside, so that the container also ends after a run that was killed.
    command = ["timeout", "--signal=KILL", str(_SECONDS), "bash", dry_run["script"]]
    output = run([runtime.name, "run", *options, image, *command], timeout=_SECONDS + _RUNTIME_SECONDS)
    if output.status != 0:
        # An entrypoint that never runs its command has no limit.
        with contextlib.suppress(HostError):
            runtime.remove(name)
    answers = re.findall(_ANSWER, output.stdout, re.MULTILINE)
    if answers:
        answer = json.loads(answers[-1])
        return answer["outcome"], answer["words"]
    if output.status == _KILLED:
        return "unasked", f"it was killed, or gave no answer in {_SECONDS} s"
    return "unasked", "".join(output.text.splitlines()[-1:])[:300] or f"it ended with status {output.status}"
