"""Slow builds, kept between labs under a hash of what they are made from."""

from __future__ import annotations

import hashlib
import shutil
from pathlib import Path
from typing import Callable

from .layout import CACHE, exclusive


def cached(name: str, sources: str, build: Callable[[Path], None]) -> Path:
    """The directory that `build` fills for these sources."""
    directory = CACHE / f"{name}-{hashlib.sha256(sources.encode()).hexdigest()[:16]}"
    with exclusive(f"cache.{name}"):
        if not directory.exists():
            draft = CACHE / f"{name}.draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            build(draft)
            draft.rename(directory)
    return directory
