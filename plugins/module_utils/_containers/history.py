"""A service's past deployments, with their versions. Every later release must read them.

/var/lib/npufleet-ascend/.history/OWNER.SERVICE/
    deployments.json        the last deployments, on some of the service's hosts. It has no secret
    CONTAINER/GENERATION/   the shelf: the specs of generations that were started before versions were recorded
"""

from __future__ import annotations

import contextlib
import json
import shutil
from pathlib import Path
from typing import Any, Iterable, Iterator, cast

from .._formats import Deployment, newer_format
from .._host.files import FileState, read_json, write_file
from .._messages import HistoryUpdate
from .generations import ROOT, SPEC, VERIFIED, GenerationDirectory, remove_root_if_empty

FORMAT = 2
# So many deployments are kept, and besides them the last deployment of so many verified versions.
KEPT = 10
# The id of the deployment that ran before there was a history.
FOUND = "found"
# How a deployment has ended.
PASSED, ROLLED_BACK, FAILED, INTERRUPTED = "verified", "rolled back", "failed", "interrupted"

DIRECTORY = ROOT / ".history"
_FILE = "deployments.json"
_ON_THE_SHELF = (SPEC, VERIFIED)


def merged(copies: Iterable[Iterable[Deployment]]) -> list[Deployment]:
    """Joins the hosts' copies, of which some may have missed a run."""
    found = [deployment for copy in copies for deployment in copy]
    latest = {deployment["id"]: deployment for deployment in sorted(found, key=lambda own: own["edits"])}
    result: list[Deployment] = []
    for deployment in sorted(latest.values(), key=lambda own: (own["number"], own["time"], own["id"])):
        result.append({**deployment, "number": max(deployment["number"], result[-1]["number"] + 1 if result else 1)})
    return _worth_keeping(result)


def _worth_keeping(deployments: list[Deployment]) -> list[Deployment]:
    by_version: dict[str, list[str]] = {}
    for deployment in reversed(deployments):
        version = deployment["version"]["id"] if deployment["version"] else deployment["id"]
        if deployment["outcome"] == PASSED and (version in by_version or len(by_version) < KEPT):
            # A rollback's entry does not say where the version stands among the others. The entry before it does.
            kept = by_version.setdefault(version, [])
            if not kept or (len(kept) == 1 and not deployment["back_to"] and _is_rollback(deployments, kept[0])):
                kept.append(deployment["id"])
    wanted = {identifier for kept in by_version.values() for identifier in kept}
    return [own for own in deployments[:-KEPT] if own["id"] in wanted] + deployments[-KEPT:]


def _is_rollback(deployments: list[Deployment], identifier: str) -> bool:
    return any(own["back_to"] for own in deployments if own["id"] == identifier)


def updated(stored: list[Deployment], update: HistoryUpdate) -> list[Deployment]:
    """The host numbers a run's deployment, since a run may not have seen the earlier ones."""
    is_known = any(own["id"] == FOUND for own in stored) or not stored
    whole = merged([stored, (own for own in update["earlier"] if is_known or own["id"] != FOUND)])
    current = update["current"]
    if current is None:
        return whole
    numbers = {own["id"]: own["number"] for own in whole}
    return merged([whole, [{**current, "number": numbers.get(current["id"], max(numbers.values(), default=0) + 1)}]])


def of_owner(owner: str) -> dict[str, list[Deployment]]:
    """By service. The list is empty where the host has only a shelf."""
    return {path.name.partition(".")[2]: _read(path) for path in DIRECTORY.glob(f"{owner}.*")}


def newer_formats(owner: str) -> Iterator[str | None]:
    return (newer_format(path, read_json(path).get("format"), FORMAT) for path in DIRECTORY.glob(f"{owner}.*/{_FILE}"))


def write(owner: str, service: str, update: HistoryUpdate | None) -> None:
    """None removes all that is kept of the service."""
    directory = DIRECTORY / f"{owner}.{service}"
    if update is None:
        _remove(directory)
        return
    _make(directory)
    text = json.dumps({"format": FORMAT, "deployments": updated(_read(directory), update)})
    write_file(directory / _FILE, FileState(text, 0o600, 0))


def clear_generations(container: str, but: str | None = None) -> bool:
    """Deletes a container's generations. A generation without a recorded version leaves its spec on the shelf."""
    paths = [path for path in (ROOT / container).glob("[!.]*") if path.name != but]
    for path in paths:
        spec = GenerationDirectory(container, path.name).spec()
        if spec and not spec["identity"]["version"] and (path / VERIFIED).exists():
            shelf = DIRECTORY / "{owner}.{service}".format(**spec["identity"]) / container / path.name
            _make(shelf)
            for name in _ON_THE_SHELF:
                (path / name).rename(shelf / name)
        shutil.rmtree(path)
    return bool(paths)


def surplus_files(owner: str) -> list[Path]:
    """The files on the shelf that do not belong there. Format 1 kept secrets and certificates among them."""
    return [path for path in DIRECTORY.glob(f"{owner}.*/*/*/*") if path.name not in _ON_THE_SHELF]


def from_stored(stored: dict[str, Any]) -> list[Deployment]:
    """The deployments of a file of any format. A damaged file has none, and is written again from another host's."""
    try:
        found = [_from_format_1(own) if stored["format"] == 1 else own for own in stored["deployments"]]
        found = [{"served_name": None, **own} for own in found]
        is_whole = all(own.keys() >= Deployment.__annotations__.keys() for own in found)
    except (LookupError, TypeError, AttributeError):
        return []
    return cast("list[Deployment]", found) if is_whole else []


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    # That format wrote an entry at the start of a run, again at the end, and once more when its hold ended.
    edits = (stored["outcome"] != INTERRUPTED) + (not stored["holds"])
    added: dict[str, Any] = {"edits": edits, "version": None, "places": {}, "pin": None, "rejected": []}
    return {**stored, **added}


def _read(directory: Path) -> list[Deployment]:
    return from_stored(read_json(directory / _FILE))


def _make(directory: Path) -> None:
    ROOT.mkdir(mode=0o700, exist_ok=True)
    directory.mkdir(parents=True, exist_ok=True)


def _remove(directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    with contextlib.suppress(OSError):
        DIRECTORY.rmdir()
    remove_root_if_empty()
