"""Tells the builds of an image apart. A tag may stand for one build today, and for another tomorrow."""

from __future__ import annotations

import hashlib
import json
from typing import Any, Iterable, Mapping, Sequence

from .._formats import Build
from .runtime import Runtime


def find(
    runtime: Runtime, references: Iterable[str], inspected: Mapping[str, dict[str, Any]] | None = None
) -> tuple[dict[str, str | None], dict[str, Build]]:
    """By reference the id of its image, if the host has that; and by id the build. `inspected` saves commands."""
    ids: dict[str, str | None] = {}
    builds: dict[str, Build] = {}
    for reference in references:
        image = None if reference in builds else (inspected or {}).get(reference) or runtime.inspect_image(reference)
        ids[reference] = str(image["Id"]).rpartition(":")[2] if image else reference if reference in builds else None
        if image:
            builds.setdefault(str(ids[reference]), build_of(image, reference))
    return ids, builds


def build_of(image: Mapping[str, Any], reference: str) -> Build:
    """An image that is in several repositories has a digest in each. That of the reference's own is taken."""
    digests = sorted(image.get("RepoDigests") or (), key=lambda digest: not reference.startswith(digest.split("@")[0]))
    return {
        "content": content_of((image.get("RootFS") or {}).get("Layers") or [], image.get("Config") or {}),
        "digest": next(iter(digests), None),
        "created": str(image.get("Created") or ""),
    }


def content_of(layers: Sequence[str], config: Mapping[str, Any]) -> str:
    """A hash of an image's files and settings. It is the same under every runtime, and in an archive."""
    settings = [config.get(key) or None for key in ("Env", "Entrypoint", "Cmd", "User", "WorkingDir", "Labels")]
    return hashlib.sha256(json.dumps([layers, settings], sort_keys=True).encode()).hexdigest()
