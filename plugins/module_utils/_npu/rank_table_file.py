"""Installs a rank table as a file that HCCL and MindIE accept."""

from __future__ import annotations

import json
import os
import pwd
import re
from pathlib import Path
from typing import Any

from .._findings import Findings
from .._host.commands import HostError
from .._host.files import FileState, file_state, write_file
from . import rank_table


def install(
    path: str, table: Any, owner: str | None, mode: Any, findings: Findings, check_mode: bool
) -> dict[str, str] | None:
    """Returns the difference, or None if nothing is to be done or there are errors."""
    rank_table.check(table, findings)
    if not path.endswith(".json") or path.count(".json") > 1:
        findings.error("rank_table.path", f"HCCL refuses the path {path}", "end it in .json, and use .json only there")
    bits = int(mode, 8) if isinstance(mode, str) and re.fullmatch("[0-7]{3,4}", mode) else mode
    if not isinstance(bits, int) or bits & ~0o640:
        findings.error("rank_table.mode", f"MindIE refuses the mode {mode}", 'use "0640" or less, in quotes')
    if findings.errors():
        return None
    data = json.loads(table) if isinstance(table, str) else table
    # Ansible does not keep the order of keys on every version, and a new order is no change.
    before, text = file_state(Path(path)), rank_table.render(data)
    wanted = FileState(before.text if before and _parsed(before.text) == data else text, bits, _uid(owner))
    if before == wanted:
        return None
    if not check_mode:
        if not Path(path).parent.is_dir():
            raise HostError(f"the directory {Path(path).parent} does not exist")
        write_file(Path(path), wanted)
    return {"before_header": path, "after_header": path, "before": _shown(before), "after": _shown(wanted)}


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def _uid(owner: str | None) -> int:
    if owner is None:
        return os.geteuid()
    try:
        return int(owner) if owner.isdecimal() else pwd.getpwnam(owner).pw_uid
    except KeyError:
        raise HostError(f"the host has no user {owner}; for a user of the container, give its uid") from None


def _shown(state: FileState | None) -> str:
    return f"owner {state.uid}, mode {state.mode:04o}\n{state.text}" if state else ""
