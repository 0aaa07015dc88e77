"""Describes an image: its settings, what its files hold, and what it makes of the commands that it is to run."""

from __future__ import annotations

import re
from pathlib import Path

from .._facts import ImageFacts, ImageQuery
from .._host.files import read_text
from .builds import build_of
from .runtime import Runtime


def describe(order: ImageQuery) -> ImageFacts | None:
    """Reads an image's metadata and searches its files. Returns None if the host lacks the image."""
    image = Runtime(order["runtime"]).inspect_image(order["id"] or order["name"])
    if image is None:
        return None
    variables = dict(entry.partition("=")[::2] for entry in (image.get("Config") or {}).get("Env") or [])
    # Only overlay storage shows its layers as directories. With any other, nothing is found and nothing is judged.
    storage = (image.get("GraphDriver") or {}).get("Data") or {}
    layers = [
        Path(layer) for layer in f"{storage.get('UpperDir', '')}:{storage.get('LowerDir', '')}".split(":") if layer
    ]
    found = {name: _search(layers, **search) for name, search in order["searches"].items()}
    facts: ImageFacts = {
        "content": build_of(image, order["name"])["content"],
        "architecture": image.get("Architecture"),
        "user": (image.get("Config") or {}).get("User"),
        "soc_version": variables.get("SOC_VERSION"),
        "found": {name: matches for name, matches in found.items() if matches},
    }
    image_id = str(image["Id"]).rpartition(":")[2]
    dry_runs = [dry_run for dry_run in order.get("dry_runs", ()) if dry_run["unless_image"] != image_id]
    if dry_runs:
        from .dry_run import run_all  # A host compiles what it imports, and most hosts have no dry run.

        facts["dry_runs"] = run_all(Runtime(order["runtime"]), image_id, dry_runs)
    return facts


def _search(layers: list[Path], globs: list[str], pattern: str | None) -> list[str]:
    """What the pattern matches in the newest copy of each file; without a pattern, the files' names."""
    files: dict[Path, Path] = {}
    for layer in layers:
        for path in (path for glob in globs for path in layer.glob(glob)):
            # A link in a layer would be followed on the host, not in the image.
            if path.resolve() == layer.resolve() / path.relative_to(layer):
                files.setdefault(path.relative_to(layer), path)
    if pattern is None:
        return sorted({path.name for path in files})
    texts = (read_text(path) for path in files.values() if path.is_file())
    return sorted({match for text in texts for match in re.findall(pattern, text, re.MULTILINE)})
