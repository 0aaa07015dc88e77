"""Brings one image to this host, from a registry or from an archive that the controller copies here."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import time
from pathlib import Path

from .._facts import ImageFacts, ImageQuery
from .._host.changes import Changes
from .._host.commands import HostError
from .._messages import Pull, Pulled, Secrets
from . import builds
from .image_files import describe
from .runtime import Runtime

COPY_NAME = "ascend-image.tar"
_ABANDONED_SECONDS = 6 * 3600
_GIB = 1 << 30


def pull(order: Pull, secrets: Secrets, changes: Changes) -> Pulled:
    """While the archive's copy is not there yet, this only checks that there is room for it."""
    name, copy, runtime = order["name"], order["copy"], Runtime(order["runtime"])
    try:
        before = _meant(order, runtime)
        if copy and not os.path.exists(copy):
            _make_room(Path(copy), order["archive_bytes"], runtime)
            return {"id": None, "builds": {}, "facts": None, "problem": None}
        if not changes.check_mode and not (before and order["build"]):
            _bring(order, runtime, secrets["logins"].get(order["registry"]))
    except (HostError, OSError) as error:
        return {"id": None, "builds": {}, "facts": None, "problem": str(error)}
    after = _meant(order, runtime)
    if after != before or before is None:
        awaited = "loaded from the archive" if order["archive"] else "pulled"
        changes.compare(name, f"{before or 'absent'}\n", f"{after or awaited}\n")
    ids, found = builds.find(runtime, filter(None, [name, after]))
    return {"id": ids[name], "builds": found, "facts": _describe(order, after, changes.check_mode), "problem": None}


def _describe(order: Pull, image_id: str | None, check_mode: bool) -> ImageFacts | None:
    """In check mode nothing is pulled, so the image that has the name now would not start, and is not asked."""
    dry_runs = order.get("dry_runs", [])
    query: ImageQuery = {
        "name": order["name"],
        "id": image_id,
        "runtime": order["runtime"],
        "searches": order["searches"],
    }
    facts = describe(query if check_mode else {**query, "dry_runs": dry_runs})
    if facts and check_mode:
        why = "check mode pulls nothing"
        facts["dry_runs"] = [{"key": own["key"], "outcome": "unasked", "words": why} for own in dry_runs]
    return facts


def _bring(order: Pull, runtime: Runtime, login: list[str] | None) -> None:
    name, copy, build = order["name"], order["copy"], order["build"]
    loaded = runtime.call("load", "--input", copy, timeout=None) if copy else ""
    if order["may_pull"] and not (copy and _meant(order, runtime)):
        digest = build and build["digest"]
        runtime.pull(f"{_repository(name)}@{digest.partition('@')[2]}" if digest else name, login)
    if not _meant(order, runtime):
        if build and runtime.image_id(name):
            raise HostError("that name now stands for another build than the service's version has")
        raise HostError(f"the archive does not hold it: {loaded.strip()[-300:]}")


def _meant(order: Pull, runtime: Runtime) -> str | None:
    """The id of the image that the order is about, if the host has it. An earlier build may have lost its tag."""
    if order["build"] is None:
        return runtime.image_id(order["name"])
    everything = runtime.call("images", "--quiet", "--no-trunc").split()
    for reference in dict.fromkeys([order["name"], *everything]):
        for image_id, build in builds.find(runtime, [reference])[1].items():
            if build["content"] == order["build"]["content"]:
                return image_id
    return None


def _repository(name: str) -> str:
    """The reference without its tag or digest."""
    return re.sub(r"(:[\w.-]+)?(@.*)?$", "", name)


def _make_room(copy: Path, size: int, runtime: Runtime) -> None:
    """Clears away what killed runs left. Raises HostError unless the copy and the image fit."""
    for old in copy.parent.parent.glob(f"ansible-tmp-*/{COPY_NAME}"):
        with contextlib.suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                old.unlink()
    storage = runtime.storage_directory()
    # The runtime unpacks the archive before it stores the layers.
    needs = [(str(copy.parent.parent), size), *([(storage, 2 * size)] if os.path.isdir(storage) else [])]
    for directory, __ in needs:
        needed = sum(need for other, need in needs if os.stat(other).st_dev == os.stat(directory).st_dev)
        free = shutil.disk_usage(directory).free
        if free < needed:
            raise HostError(f"{directory} has {free / _GIB:.2f} GiB free, and loading needs {needed / _GIB:.2f}")
