"""Puts a discovered inventory in its file on the controller."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...module_utils._findings import Findings
from .._inventory.hosts import VARIABLES
from .._inventory.snapshot import Snapshot
from .._printing import report_of
from .._reports.files import write_output
from .._words import counted
from . import common
from .connection import COPIED, ConnectionVariables
from .discovery import discover
from .inventory_text import FORMAT, format_of

_HARMLESS = re.compile(rf" *({'|'.join((*COPIED, *VARIABLES))}): [\w./:,\[\]\" -]*| *([\w.-]+:)?")


@dataclass
class Discovery:
    findings: Findings
    # Empty if the file is as it should be, or was refused.
    diff: dict[str, str]
    report: str
    # Whether the file has what was found, or in check mode would have.
    is_written: bool


def write_inventory(
    snapshot: Snapshot,
    readings: common.DeviceReadings,
    connections: Mapping[str, ConnectionVariables],
    check_mode: bool,
) -> Discovery:
    inventory = common.without_services(snapshot)
    findings, path = inventory.findings, inventory.settings.inventory_file
    if not path and inventory.settings.understood:
        findings.refuse("key.missing", "ascend_inventory_file is not set", "add -e ascend_inventory_file=fleet.yml")
    readings.report_silent(snapshot, "it keeps what the inventory states of it", findings)
    diff: dict[str, str] = {}
    lines, done, problem = [], False, ""
    if path and inventory.settings.understood and readings.seen:
        text = discover(snapshot, readings, connections, findings)
        try:
            target = Path(path).expanduser().resolve()
            old = _read(target)
            change = {"before_header": path, "after_header": path, "before": _masked(old or b"", text), "after": text}
            if old and format_of(old) > FORMAT:
                message = f"{path} has format {format_of(old)}, and this release writes format {FORMAT}"
                findings.refuse("state.newer_format", message, "upgrade the collection")
            elif old == text.encode():
                lines, done = [f"{path} is up to date."], True
            elif old is None or inventory.settings.overwrite:
                problem = "" if check_mode else write_output(path, target, text, in_one_step=True)
                if not problem:
                    lines, done, diff = [f"{path} {'would be' if check_mode else 'was'} written."], True, change
            else:
                before, after = change["before"].splitlines(), text.splitlines()
                lines = list(difflib.unified_diff(before, after, path, "discovered", lineterm=""))
                fix = "replace it with -e ascend_overwrite=true, or name another file"
                findings.refuse("inventory.exists", f"{path} exists, and differs from what was found", fix)
        except (OSError, RuntimeError) as error:
            problem = f"cannot write {path}: {error}"
        if problem:
            findings.refuse("inventory.unwritable", problem, "correct ascend_inventory_file")
    elif not findings.errors():
        findings.refuse("inventory.no_hosts", "no host of the group ascend was read", "check --limit and the hosts")
    summary = f"{len(readings.seen)} of {counted(len(snapshot.hosts), 'host')} read"
    return Discovery(findings, diff, report_of([lines], findings, summary), done)


def _read(path: Path) -> bytes | None:
    if path.exists() and not path.is_file():
        raise OSError("it is not a regular file")
    return path.read_bytes() if path.exists() else None


def _masked(old: bytes, new: str) -> str:
    """Prepares the old file for a diff. It may hold passwords, so lines unlike those that we write are hidden."""
    ours, lines = set(new.splitlines()), old.decode(errors="replace").splitlines()
    return "".join(
        f"{line}\n" if line in ours or _HARMLESS.fullmatch(line) else "(a line not shown)\n" for line in lines
    )
