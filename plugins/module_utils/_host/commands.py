"""Runs programs on a host."""

from __future__ import annotations

import os
import shutil
import subprocess
from contextlib import contextmanager
from typing import IO, Iterator, NamedTuple, Sequence, cast

# sudo and non-interactive shells leave these off PATH.
_SYSTEM_DIRECTORIES = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")


class HostError(Exception):
    """A step on the host failed, for the reason in the message."""


class Output(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def text(self) -> str:
        return (self.stdout + self.stderr).strip()


def require_root() -> None:
    if os.geteuid() != 0:
        raise HostError("the task does not run as root")


def find_program(name: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *_SYSTEM_DIRECTORIES]))


def run(
    argv: Sequence[str],
    timeout: float | None = 60,
    merge_streams: bool = False,
    variables: dict[str, str] | None = None,
) -> Output:
    """A program that is missing or hangs is reported as a shell would: status 127 or 124."""
    program = find_program(argv[0])
    if program is None:
        return Output(127, "", f"{argv[0]} is not installed")
    try:
        done = subprocess.run(
            [program, *argv[1:]],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merge_streams else subprocess.PIPE,
            timeout=timeout,
            env=variables and {**os.environ, **variables},
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Output(124, "", f"{argv[0]} did not finish within {timeout} s")
    except OSError as error:
        return Output(126, "", f"{argv[0]}: {error}")
    return Output(done.returncode, done.stdout, done.stderr or "")


@contextmanager
def stream(argv: Sequence[str]) -> Iterator[IO[bytes]]:
    """A program's output as it comes. The program is ended when the reader has had enough."""
    command = [find_program(argv[0]) or argv[0], *argv[1:]]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        try:
            yield cast("IO[bytes]", child.stdout)
        finally:
            child.kill()
