"""What the engines share in writing a command line."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from .._inventory.command_line import Options
from .._inventory.values import Version

# The words of one option, from its name and value and the engine's version.
Speller = Callable[[str, Any, Version], list[str]]


def arguments(planned: Options, own: Options, words: Speller, version: Version) -> list[str]:
    """The plan's options, then the operator's, sorted so that reordering `args` restarts nothing."""
    options = [*((name, value) for name, value in planned.items() if value is not None), *sorted(own.items())]
    return [word for name, value in options for word in words(name, value, version)]


def with_value(flag: str, text: str) -> list[str]:
    """argparse would take a value such as -x for a flag."""
    return [f"{flag}={text}"] if re.match(r"-\D", text) else [flag, text]


def as_word(value: Any, compact: bool = False) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, sort_keys=True, separators=(",", ":") if compact else None)


def spelt(version: Version) -> str:
    return ".".join(map(str, version))
