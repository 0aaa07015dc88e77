"""The processes that the launcher starts."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any


class MemberFailure(Exception):
    """This member cannot go on."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status or 1


class Children:
    """As the container's first process we also reap the orphans that others leave."""

    def __init__(self) -> None:
        self._running: dict[int, subprocess.Popen[bytes]] = {}
        self._names: dict[int, str] = {}

    def start(self, name: str, argv: list[str], env: dict[str, str], **options: Any) -> int:
        try:
            # The child gets a process group of its own, but no session.
            # MindIE calls setpgrp(), which Linux refuses a session leader.
            child = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, preexec_fn=os.setpgrp, **options)
        except OSError as error:
            raise MemberFailure(f"cannot start {argv[0]}: {error.strerror}", 127) from error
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
                raise MemberFailure(f"{self._names[pid]} exited with status {status}", status)

    def stop(self, seconds: float) -> None:
        """Asks each engine to end its own workers, and kills what is left when the time is up."""
        deadline = time.monotonic() + seconds
        for child in self._running.values():
            child.terminate()
        for child in self._running.values():
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(max(0, deadline - time.monotonic()))
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)

    def exports_of(self, name: str, script: str, env: dict[str, str], *flags: str) -> dict[str, str]:
        """Runs a bash script and returns the environment that it leaves."""
        with tempfile.TemporaryDirectory() as directory:
            source, dump = Path(directory, name), Path(directory, "environment")
            save = f"{shlex.quote(shutil.which('env') or '/usr/bin/env')} -0 > {shlex.quote(str(dump))}"
            # The trap covers an early `exit 0`; the last line covers a script that sets a trap of its own.
            source.write_bytes(f"trap {shlex.quote(save)} EXIT; {script}\n\n{save}\n".encode())
            status = self.wait(self.start(name, ["bash", *flags, str(source)], env))
            if status != 0 or not dump.exists():
                raise MemberFailure(f"{name} exited with status {status}", status)
            entries = (os.fsdecode(entry).partition("=") for entry in dump.read_bytes().split(b"\0") if entry)
            return {key: value for key, __, value in entries}

    def is_met(self, condition: dict[str, Any], env: dict[str, str]) -> bool:
        if "port" in condition:
            with contextlib.suppress(OSError), socket.create_connection((condition["address"], condition["port"]), 5):
                return True
            return False
        with tempfile.TemporaryFile() as output:
            self.wait(self.start("a check", condition["argv"], env, stdout=output, stderr=subprocess.DEVNULL))
            output.seek(0)
            return bool(re.search(condition["prints"], output.read().decode(errors="replace")))
