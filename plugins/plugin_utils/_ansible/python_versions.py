"""The oldest Python that a host may have, which depends on the controller's ansible-core."""

from __future__ import annotations

import re
import shlex

# From which ansible-core on, which Python. The collection's own floor is 3.7.
_FLOORS = (((2, 20), (3, 9)), ((2, 18), (3, 8)), ((0, 0), (3, 7)))


def command(interpreter: str) -> str:
    return f"{shlex.join(shlex.split(interpreter))} -V 2>&1 || python -V 2>&1"


def shortfall(python_said: str, core_version: str) -> tuple[str, str] | None:
    """If the output of `command` shows a version that is too old: that version, and the needed version."""
    found = re.search(r"^Python ((\d+)\.(\d+)\S*)", python_said, re.MULTILINE)
    core = tuple(map(int, re.findall(r"\d+", core_version)[:2]))
    needed = next(python for since, python in _FLOORS if core >= since)
    if not found or (int(found[2]), int(found[3])) >= needed:
        return None
    return found[1], ".".join(map(str, needed))
