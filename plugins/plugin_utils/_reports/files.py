"""Writes the files that a run leaves on the controller."""

from __future__ import annotations

from pathlib import Path


def write_output(variable: str, location: str | Path, text: str) -> str:
    """Returns what went wrong, if anything. `variable` is the setting that chose the place."""
    try:
        path = Path(location).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except (OSError, RuntimeError, ValueError) as error:
        return f"cannot write {variable}: {error}"
    return ""
