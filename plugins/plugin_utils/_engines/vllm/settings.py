"""Reads option values as vLLM does: counts with a suffix, and JSON with its dotted forms."""

from __future__ import annotations

import contextlib
import json
import re
from typing import Any

from ..._inventory import values
from ..._inventory.command_line import Options
from ..._inventory.values import RawMapping
from ..._plain import merged


def tokens(value: Any) -> int | None:
    """Reads a count as vLLM does, where 32k is 32000 and 32K is 32768. Anything else, such as auto, gives None."""
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,6})?)([kmgKMG]?)", str(value).strip())
    if not match:
        return None
    power = " kmg".index(match[2].lower() or " ")
    return int(float(match[1]) * (1024 if match[2].isupper() else 1000) ** power)


def as_mapping(options: Options, name: str) -> RawMapping:
    """Returns the JSON that an option holds, merged with its dotted forms such as --name.key."""
    whole = values.or_none(values.mapping, options.get(name)) or {}
    for key, value in options.items():
        if key.startswith(f"{name}."):
            with contextlib.suppress(ValueError, TypeError, RecursionError):
                value = json.loads(value)
            for part in reversed(key.split(".")[1:]):
                value = {part: value}
            whole = merged(whole, value)
    return whole


def drafts(options: Options) -> int:
    """Returns the number of tokens that are speculated in each step."""
    return tokens(as_mapping(options, "speculative-config").get("num_speculative_tokens")) or 0


def uses_graphs(options: Options) -> bool:
    """Whether vLLM runs in graph mode, which it does unless it is told to be eager or to compile nothing."""
    config = as_mapping(options, "compilation-config")
    levels = (options.get("O"), options.get("optimization-level"), config.get("mode"), config.get("level"))
    compiles = "O0" not in options and not any(
        str(level).upper() in ("0", "NONE") for level in levels if level is not None
    )
    mode = str(config.get("cudagraph_mode", compiles or "NONE")).upper()
    return mode != "NONE" and not options.get("enforce-eager")


def is_on(text: str) -> bool:
    return text.strip().lower() in ("1", "true")
