"""Opens a local page in headless Chromium."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

_QUIET = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
)


def open_page(page: Path, *flags: str) -> str:
    """What the browser prints. CHROMIUM names the program, if it is not `chromium` on the PATH."""
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not program:
        raise SystemExit("install Chromium, or name it in the variable CHROMIUM")
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory() as profile:
        command = [program, *_QUIET, *as_root, f"--user-data-dir={profile}", *flags, page.resolve().as_uri()]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
