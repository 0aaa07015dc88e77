"""Brings one image to this host, from a registry or from an archive that the controller copies here."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from pathlib import Path

from .._facts import ImageFacts
from .._host.changes import Changes
from .._host.commands import HostError
from .._messages import Pull, Pulled, Secrets
from .image_files import describe
from .runtime import Runtime

COPY_NAME = "ascend-image.tar"
_ABANDONED_SECONDS = 6 * 3600
_GIB = 1 << 30


def pull(order: Pull, secrets: Secrets, changes: Changes) -> Pulled:
    """While the archive's copy is not there yet, this only checks that there is room for it."""
    name, copy, runtime = order["name"], order["copy"], Runtime(order["runtime"])
    try:
        before = runtime.image_id(name)
        if copy and not os.path.exists(copy):
            _make_room(Path(copy), order["archive_bytes"], runtime)
            return {"id": before, "facts": None, "problem": None}
        if not changes.check_mode:
            loaded = runtime.call("load", "--input", copy, timeout=None) if copy else ""
            if order["may_pull"] and not (copy and runtime.image_id(name)):
                runtime.pull(name, secrets["logins"].get(name))
            if not runtime.image_id(name):
                raise HostError(f"the archive does not hold it: {loaded.strip()[-300:]}")
    except (HostError, OSError) as error:
        return {"id": None, "facts": None, "problem": str(error)}
    after = runtime.image_id(name)
    if after != before or before is None:
        awaited = "loaded from the archive" if order["archive"] else "pulled"
        changes.compare(name, f"{before or 'absent'}\n", f"{after or awaited}\n")
    return {"id": after, "facts": _describe_unpulled(order) if changes.check_mode else describe(order), "problem": None}


def _describe_unpulled(order: Pull) -> ImageFacts | None:
    """The image that has the name now is not the one that would start, so it is not asked."""
    facts = describe({"name": order["name"], "runtime": order["runtime"], "searches": order["searches"]})
    if facts:
        why = "check mode pulls nothing"
        facts["dry_runs"] = [
            {"key": own["key"], "outcome": "unasked", "words": why} for own in order.get("dry_runs", ())
        ]
    return facts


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
