"""Reads the specs of generations that were started before versions were recorded. A rollback makes versions of them."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Iterator

from .._formats import Spec
from .._messages import ShelvedSpec
from .._weights.shards import weight_files
from . import history
from .generations import ROOT, VERIFIED, GenerationDirectory


def shelved_specs(owner: str) -> Iterator[ShelvedSpec]:
    for path in (*history.DIRECTORY.glob(f"{owner}.*/*/*"), *ROOT.glob("[!.]*/[!.]*")):
        spec = GenerationDirectory(path.parent.name, path.name, path.parents[1]).spec()
        is_unrecorded = spec and spec["identity"]["owner"] == owner and not spec["identity"]["version"]
        if spec and is_unrecorded and (path / VERIFIED).exists():
            yield {"spec": spec, "changed": list(_changed_since(spec, (path / VERIFIED).stat().st_mtime))}


def _changed_since(spec: Spec, verified_at: float) -> Iterator[str]:
    """The mounted directories whose weights were written after the generation had loaded them."""
    for source in (mount.split(":")[0] for mount in spec["container"]["mounts"]):
        with suppress(OSError):
            if any(Path(source, name).stat().st_mtime > verified_at for name in weight_files(source)):
                yield source
