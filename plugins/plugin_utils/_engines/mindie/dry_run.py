"""Runs in the image, for _checks/ask_parser.py: starts MindIE's daemon, and reads what it says of its config.json.

The daemon has no way to check a file and stop. But it checks the whole file first, and opens no device before that.
"""

from __future__ import annotations

import re
import subprocess
import tempfile
import time
from pathlib import Path

_LOADING = "ConfigManager: Load Config from"
_READ = "Successfully init config manager"
_REFUSED = r"(Checking Config Failed|ConfigManager [Ii]nit exception|JSON error in ConfigManager).*"
# The daemon also names every key that is left out, and that is no complaint.
_HARMLESS = rf"{_READ}|us(e|ing) default value"
# The checks between keys follow the reading at once. When they pass, the daemon says nothing.
_SECONDS_AFTER_READING = 2
# Before it reads its config, the daemon only loads its libraries. If it has not reported the reading after this long,
# its release words that report differently.
_SECONDS_BEFORE_READING = 30
_POLL_SECONDS = 0.1


def ask(argv: list[str]) -> tuple[str, str]:
    said = _first_words(argv)
    about_the_file = re.split(rf"{_LOADING}.*", said)[-1]
    refusal = re.search(_REFUSED, about_the_file)
    if refusal:
        lines = about_the_file[: refusal.end()].splitlines()
        return "refuses", " ".join(line for line in lines if not re.search(_HARMLESS, line))
    if _READ in said:
        return "accepts", ""
    return "unasked", f"the daemon did not say what it made of config.json: {' '.join(said.splitlines()[-2:])}"


def _first_words(argv: list[str]) -> str:
    """The daemon's output until it ends or has passed its checks. Its workers would keep a pipe open."""
    with tempfile.NamedTemporaryFile() as log:
        daemon = subprocess.Popen(argv, stdout=log, stderr=log)
        deadline = time.monotonic() + _SECONDS_BEFORE_READING
        while daemon.poll() is None and time.monotonic() < deadline:
            if _READ in Path(log.name).read_text(errors="replace"):
                break
            time.sleep(_POLL_SECONDS)
        try:
            daemon.wait(_SECONDS_AFTER_READING)
        except subprocess.TimeoutExpired:
            daemon.kill()
        return Path(log.name).read_text(errors="replace")
