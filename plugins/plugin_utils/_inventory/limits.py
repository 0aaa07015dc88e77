"""The limits of an inventory. Past them it is refused at once, so that no mistake makes a run hang."""

from __future__ import annotations

from collections.abc import Sized

from .values import BadValue

LONGEST_TEXT = 1 << 20
TOO_LONG = "is longer than 1 MiB, the limit for one piece of text"
# The limit of a flag's name.
LONGEST_NAME = 256
# The limit of a wildcard or regular expression in `hosts`.
LONGEST_PATTERN = 4096
# The limit of the flags, of the variables and of the mounts of one service.
MOST_ENTRIES = 1000
MOST_SERVICES_ON_A_HOST = 64
# The limits of one replica. No real model comes near them.
MOST_NODES = 4096
MOST_WEIGHTS_GIB = 1 << 20


def refuse_too_many(entries: Sized, noun: str) -> None:
    if len(entries) > MOST_ENTRIES:
        raise BadValue(f"holds {len(entries)} {noun}", f"give {MOST_ENTRIES} at most", "value.range")
