"""The command of every container: prepares the environment, runs `setup`, starts the engine, passes signals on.

It runs on the image's own Python, so it uses only the standard library of Python 3.7 and imports nothing of the
collection. What it starts is described by spec.json in its own directory.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

# An engine's `prepare` script exports these when the image's layout decides them.
PROGRAM_VARIABLE = "ASCEND_SERVE_PROGRAM"
DIRECTORY_VARIABLE = "ASCEND_SERVE_DIRECTORY"

# Just under the 30 s after which the runtime kills the container.
STOP_SECONDS = 27
LONGEST_BACK_OFF_SECONDS = 60


class Failure(Exception):
    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status or 1


class Stop(Exception):
    """The runtime asked the container to stop."""


class Children:
    """The processes that we started. As the container's first process we also reap those that others left."""

    def __init__(self) -> None:
        self._running: dict[int, subprocess.Popen[bytes]] = {}
        self._names: dict[int, str] = {}

    def start(self, name: str, argv: list[str], env: dict[str, str], **options: Any) -> int:
        try:
            # A group of its own but no session: MindIE calls setpgrp(), which Linux refuses a session leader.
            child = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, preexec_fn=os.setpgrp, **options)
        except OSError as error:
            raise Failure(f"cannot start {argv[0]}: {error.strerror}", 127) from error
        self._running[child.pid], self._names[child.pid] = child, name
        return child.pid

    def wait(self, expected: int | None = None) -> int:
        """Returns the status of the expected child. The end of any other child of ours is a failure."""
        while True:
            pid, raw = os.wait()
            status = 128 + os.WTERMSIG(raw) if os.WIFSIGNALED(raw) else os.WEXITSTATUS(raw)
            if pid in self._running:
                self._running.pop(pid).returncode = status
                if pid == expected:
                    return status
                raise Failure(f"{self._names[pid]} exited with status {status}", status)

    def stop(self) -> None:
        """Asks each engine to end its own workers, and kills what is left when the time is up."""
        deadline = time.monotonic() + STOP_SECONDS
        for child in self._running.values():
            child.terminate()
        for child in self._running.values():
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(max(0, deadline - time.monotonic()))
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def say(message: str) -> None:
    print(f"[launcher] {message}", flush=True)


def count_start(generation: str) -> int:
    """The container's file system outlives a restart, so a file in it can count them."""
    counter = Path(tempfile.gettempdir()) / f"ascend-serve-{generation}.starts"
    with counter.open("ab") as file:
        file.write(b".")
    return counter.stat().st_size


def announce(address: str, port: int, state: dict[str, Any]) -> None:
    """Tells whoever connects that this member lives. It reads nothing, so a caller can change nothing."""
    listener = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((address, port))
    except OSError as error:
        listener.close()
        raise Failure(f"cannot listen on {address} port {port}: {error.strerror}") from error
    listener.listen(64)

    def answer() -> None:
        while True:
            with contextlib.suppress(OSError), listener.accept()[0] as connection:
                connection.sendall(json.dumps(state).encode() + b"\n")

    threading.Thread(target=answer, daemon=True).start()


def exports_of(children: Children, name: str, script: str, env: dict[str, str], *flags: str) -> dict[str, str]:
    """Runs a bash script and returns the environment that it leaves."""
    with tempfile.TemporaryDirectory() as directory:
        source, dump = Path(directory, name), Path(directory, "environment")
        save = f"{shlex.quote(shutil.which('env') or '/usr/bin/env')} -0 > {shlex.quote(str(dump))}"
        # The trap covers an early `exit 0`; the last line covers a script that sets a trap of its own.
        source.write_bytes(f"trap {shlex.quote(save)} EXIT; {script}\n\n{save}\n".encode())
        status = children.wait(children.start(name, ["bash", *flags, str(source)], env))
        if status != 0 or not dump.exists():
            raise Failure(f"{name} exited with status {status}", status)
        entries = (os.fsdecode(entry).partition("=") for entry in dump.read_bytes().split(b"\0") if entry)
        return {key: value for key, _, value in entries}


def is_met(children: Children, condition: dict[str, Any], env: dict[str, str]) -> bool:
    if "port" in condition:
        with contextlib.suppress(OSError), socket.create_connection((condition["address"], condition["port"]), 5):
            return True
        return False
    with tempfile.TemporaryFile() as output:
        children.wait(children.start("a check", condition["argv"], env, stdout=output, stderr=subprocess.DEVNULL))
        output.seek(0)
        return bool(re.search(condition["prints"], output.read().decode(errors="replace")))


def start_process(children: Children, process: dict[str, Any], env: dict[str, str]) -> None:
    if process.get("after"):
        say(f"waiting for {process['after']['description']}")
        while not is_met(children, process["after"], env):
            time.sleep(1)
    argv = [env.pop(PROGRAM_VARIABLE, process["argv"][0]), *process["argv"][1:]]
    directory = env.pop(DIRECTORY_VARIABLE, ".")
    say(f"starting {' '.join(map(shlex.quote, argv))}")
    # Engines write kernel caches into their working directory.
    children.start(argv[0], argv, env, cwd=directory if os.access(directory, os.W_OK) else tempfile.mkdtemp())


def serve(children: Children, spec: dict[str, Any], secrets: dict[str, str]) -> None:
    generation = spec["identity"]["generation"]
    starts = count_start(generation)
    if spec["launcher_port"]:
        announce(spec["address"], spec["launcher_port"], {"generation": generation, "starts": starts})
    # The runtime restarts a container at once, before the driver has freed the devices.
    time.sleep(min(2 * (starts - 1), LONGEST_BACK_OFF_SECONDS))
    env = exports_of(children, "prepare", spec["prepare"], dict(os.environ))
    if spec["setup"]:
        say("running setup")
        env = exports_of(children, "setup", spec["setup"], {**env, **spec["processes"][0]["env"], **secrets}, "-e")
    env = {key: value for key, value in env.items() if key not in spec["unset"]}
    for process in spec["processes"]:
        # Ours come last: the vendor's set_env.sh overwrites some of them.
        start_process(children, process, {**env, **process["env"], **secrets})
    children.wait()


def on_stop_signals(handler: Any) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, handler)


def raise_stop(*_: object) -> None:
    on_stop_signals(signal.SIG_IGN)
    raise Stop


def main(directory: Path) -> int:
    spec = json.loads((directory / "spec.json").read_bytes())
    secrets = json.loads((directory / "secrets.json").read_bytes()) if spec["secret_names"] else {}
    children = Children()
    on_stop_signals(raise_stop)
    try:
        serve(children, spec, secrets)
    except Failure as failure:
        say(f"failed: {failure}")
        return failure.status
    except Stop:
        say("stopping")
    finally:
        on_stop_signals(signal.SIG_IGN)
        children.stop()
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(__file__).parent))
