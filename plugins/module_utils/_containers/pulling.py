"""Brings one image to this host, from a registry or from an archive that the controller has copied here."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import shutil
import time
from pathlib import Path
from typing import Any

from .._host.commands import HostError
from .image_files import describe
from .runtime import Runtime

COPY_NAME = "ascend-image.tar"
_ABANDONED_SECONDS = 6 * 3600
_GIB = 1 << 30


def make_room(order: dict[str, Any], copy: Path) -> None:
    """Clears away what killed runs left. Raises HostError unless the copy and the image fit."""
    for old in copy.parent.parent.glob(f"ansible-tmp-*/{COPY_NAME}"):
        with contextlib.suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                old.unlink()
    size, storage = order["archive"]["bytes"], Runtime(order["runtime"]).storage_directory()
    # The runtime unpacks the archive before it stores the layers.
    needs = [(str(copy.parent.parent), size), *([(storage, 2 * size)] if os.path.isdir(storage) else [])]
    for directory, _ in needs:
        needed = sum(need for other, need in needs if os.stat(other).st_dev == os.stat(directory).st_dev)
        free = shutil.disk_usage(directory).free
        if free < needed:
            raise HostError(f"{directory} has {free / _GIB:.2f} GiB free, and loading needs {needed / _GIB:.2f}")


def deliver(order: dict[str, Any], copy: str | None, sealed_login: str | None, check_mode: bool) -> dict[str, Any]:
    name, runtime = order["name"], Runtime(order["runtime"])
    before = runtime.image_id(name)
    if not check_mode:
        loaded = runtime.call("load", "--input", copy, timeout=None) if copy else ""
        if order["may_pull"] and not (copy and runtime.image_id(name)):
            runtime.pull(name, json.loads(base64.b64decode(sealed_login)) if sealed_login else None)
        if not runtime.image_id(name):
            raise HostError(f"the archive does not hold it: {loaded.strip()[-300:]}")
    after = runtime.image_id(name)
    awaited = "loaded from the archive" if order["archive"] else "pulled"
    diff = {"before": f"{name}: {before or 'absent'}\n", "after": f"{name}: {after or awaited}\n"}
    return {"id": after, "image": describe(order), "diff": [diff] if after != before or before is None else []}
