"""Formats values for findings and tables."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from itertools import groupby
from typing import Any

# A finding quotes no more of a value than this.
_LONGEST_SHOWN = 80
# The search for a near name takes quadratic time, so it compares only the start of a very long name.
_LONGEST_COMPARED = 100
_MOST_CHOICES_LISTED = 30


def natural_order(name: str) -> tuple[list[Any], str]:
    """A sort key that puts npu-2 before npu-10."""
    # The split gives text and numbers in turn.
    parts = re.split(r"([0-9]{1,18})", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def id_ranges(ids: Iterable[int]) -> str:
    """Formats ids as ranges, such as 0-3,6."""
    # Within a run of neighbours, each id is equally far from its position in the list.
    grouped = groupby(enumerate(sorted(ids)), key=lambda pair: pair[1] - pair[0])
    runs = ([number for __, number in run] for __, run in grouped)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def device_set(ids: Iterable[int]) -> str:
    """Formats device ids as they can be typed into an inventory, where a single id needs brackets."""
    text = id_ranges(ids)
    return f"[{text}]" if text.isdecimal() else text


def listed(items: Iterable[object], last: str = "and", most: int = 12) -> str:
    """Joins items as in "a, b and c". Past `most` items, the rest are counted."""
    texts = [str(item) for item in items]
    if len(texts) > most:
        texts = [*texts[:most], f"{len(texts) - most} more"]
    return f"{', '.join(texts[:-1])} {last} {texts[-1]}" if len(texts) > 1 else "".join(texts)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def shown(value: object) -> str:
    """Returns a short form of a user's value. A list or mapping is only named, since it may hold secrets."""
    if isinstance(value, (dict, list)):
        return "a mapping" if isinstance(value, dict) else "a list"
    text = "empty" if value is None else repr(value)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[: _LONGEST_SHOWN - len('...')]}..."


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Returns the known name that is most like this name. `cutoff` is the least likeness, where 1 means equal."""
    by_lower_case = {candidate.lower(): candidate for candidate in sorted(known)}
    matches = difflib.get_close_matches(name.lower()[:_LONGEST_COMPARED], by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    known = list(known)
    match = nearest(name, known)
    if match:
        return f"did you mean {match}?"
    return f"use {listed(known, 'or', most=_MOST_CHOICES_LISTED)}" if known else "there is none to choose from"
