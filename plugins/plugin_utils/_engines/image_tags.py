"""What an image's tag says of its hardware and its engine's version."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._inventory.service import Version
from .._inventory.values import version_at_start

_HARDWARE = {"a2": "a2", "910b": "a2", "a3": "a3", "310p": "310p", "a5": "950", "950dt": "950"}


def hardware(image: str) -> str | None:
    words = re.split(r"[-_]", _tag_of(image).lower().replace("300i-duo", "310p"))
    return next((_HARDWARE[word] for word in words if word in _HARDWARE), None)


def versions(image: str, engine: str) -> Iterator[Version]:
    """The likeliest first. Rebuilt images put other versions before the engine's, as in cann8.2-910b-vllm0.10.0."""
    for pattern in (rf"{engine}[-_]?v?(\d.*)", r"^v?(\d.*)", r"[-_]v(\d.*)"):
        match = re.search(pattern, _tag_of(image), re.IGNORECASE)
        if match and (version := version_at_start(match[1])):
            yield version


def _tag_of(image: str) -> str:
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2]
