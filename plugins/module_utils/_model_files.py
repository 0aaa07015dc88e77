"""Reads the small JSON files that describe a model."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"

_LARGEST_FILE = 32 << 20


def read_model_files(location: str) -> dict[str, Any]:
    """From a directory or the path of its config: `files` as text by name, and a `problem` if there is one.

    The texts stay unparsed so that nothing on the way reorders their keys or rewrites their numbers.
    """
    path = Path(location)
    try:
        config = path if path.is_file() else path / CONFIG
        files = {CONFIG: _read_object(config)}
        if (config.parent / GENERATION_CONFIG).is_file():
            files[GENERATION_CONFIG] = _read_object(config.parent / GENERATION_CONFIG)
    except OSError as error:
        return {"files": {}, "problem": f"cannot read {error.filename}: {error.strerror}"}
    except ValueError as error:
        return {"files": {}, "problem": str(error)}
    return {"files": files, "problem": None}


def _read_object(path: Path) -> str:
    if path.stat().st_size > _LARGEST_FILE:
        raise ValueError(f"{path} is larger than the limit of {_LARGEST_FILE >> 20} MiB")
    try:
        text = path.read_text(encoding="utf-8-sig")
        parsed = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from error
    if not isinstance(parsed, dict):
        raise ValueError(f"{path} does not hold a JSON object")
    return text
