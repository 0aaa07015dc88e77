"""The flags of an engine by what they mean, so that one engine's flag can be answered with another's."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple


class Dialect(NamedTuple):
    title: str
    flags: Collection[str]
    # By meaning: the flag, perhaps with a value, or else the key of a service that says it.
    meanings: Mapping[str, str]

    def has(self, name: str) -> bool:
        return name.partition(".")[0] in self.flags

    def equivalent(self, name: str, other: Dialect) -> str:
        """What to use here in place of the other dialect's flag."""
        meanings = (
            meaning for meaning, spelt in other.meanings.items() if spelt.split()[0] in (f"--{name}", f"--no-{name}")
        )
        own = next((self.meanings[meaning] for meaning in meanings if meaning in self.meanings), None)
        return f"use {own}" if own else f"remove it: {self.title} has no equivalent"
