"""The directories in which a member's engine keeps what it has compiled. The launcher decides what stays in them.

    /var/lib/npufleet-ascend/CONTAINER/.caches/IMAGE-USER/

Members share no cache, since engines that write to one directory damage it. Each image has its own, so that the
version to which a failed update goes back still finds its cache.
"""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from .._formats import Spec
from .generations import GenerationDirectory

CONTAINER_DIRECTORY = "/var/cache/ascend-serve"
_CACHES = ".caches"
_ID_DIGITS = 16


def mounts(generation: GenerationDirectory, spec: Spec) -> list[str]:
    """Makes the directory if the engine has caches, and returns its mount."""
    if not spec.get("caches"):
        return []
    directory = _directory(generation, spec)
    directory.parent.mkdir(mode=0o700, exist_ok=True)
    directory.mkdir(mode=0o700, exist_ok=True)
    os.chown(directory, generation.owner(), -1)
    return [f"{directory}:{CONTAINER_DIRECTORY}"]


def remove_others(generation: GenerationDirectory) -> None:
    """Call it once this generation serves. Another image's cache may hold a secret that is no longer in use."""
    spec = generation.spec()
    own = _directory(generation, spec) if spec and spec.get("caches") else None
    for other in generation.directory.with_name(_CACHES).glob("*"):
        if other != own:
            shutil.rmtree(other)


def remove_all(generation: GenerationDirectory) -> None:
    """For a member whose secrets are deleted."""
    for directory in generation.directory.with_name(_CACHES).glob("*"):
        shutil.rmtree(directory)


def discard(generation: GenerationDirectory) -> None:
    """For a start that answered, but was then found wrong. Its launcher takes it for a good one."""
    spec = generation.spec()
    if spec:
        shutil.rmtree(_directory(generation, spec), ignore_errors=True)
        mounts(generation, spec)  # The stopped container cannot start again without its directory.


def _directory(generation: GenerationDirectory, spec: Spec) -> Path:
    return generation.directory.with_name(_CACHES) / f"{(spec['image_id'] or '')[:_ID_DIGITS]}-{generation.owner()}"
