"""Running other programs, and reporting what went wrong."""

from __future__ import annotations

import subprocess
import sys
import time
from pathlib import Path
from typing import Callable

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
CLEAN_ENVIRONMENT = {"PATH": SYSTEM_PATH, "HOME": "/root", "USER": "root", "LANG": "C.UTF-8"}


class LabError(Exception):
    """A failure that the user can act on, shown without a traceback."""


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def run(*argv: str | Path, stdin: str = "", check: bool = True) -> str:
    result = subprocess.run(argv, input=stdin, capture_output=True, text=True, env=CLEAN_ENVIRONMENT, check=False)
    if check and result.returncode:
        raise LabError(f"`{' '.join(map(str, argv))}` failed: {(result.stderr or result.stdout).strip()}")
    return result.stdout


def spawn(argv: list[str], log: Path) -> subprocess.Popen[bytes]:
    """Start a daemon that holds neither the caller's pipes nor its terminal."""
    with log.open("ab") as output:
        return subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            env=CLEAN_ENVIRONMENT,
            start_new_session=True,
        )


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def tail(log: Path) -> str:
    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
    return "\n".join(lines[-12:])
