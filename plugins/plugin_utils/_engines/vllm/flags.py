"""The flags of `vllm serve` by version. tools/vllm_flags.py generates the table from the official wheels."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from pathlib import Path

from ..._inventory import values
from ..._inventory.service import Version

ABSENT, SWITCH, TOGGLE, VALUE, OPTIONAL_VALUE, LIST = "-stvol"

_TABLE = json.loads(Path(__file__).with_name("flags.json").read_text(encoding="utf-8"))
VERSIONS: list[Version] = [values.version(text) for text in _TABLE["versions"]]
_KINDS: dict[str, str] = _TABLE["flags"]
ALL = _KINDS.keys()
# What -O stands for depends on the version, so it is passed on as it is.
_ALIASES: dict[str, str] = {short: name for short, name in _TABLE["aliases"].items() if short != "O"}


def long_name(name: str) -> str:
    """vLLM takes any prefix that is unique. Those of the flags that the plan sets or judges must not slip past it."""
    meant = [] if name in _KINDS or name in _ALIASES else [flag for flag in _KINDS if flag.startswith(name)]
    if len(meant) == 1 and re.search(
        r"parallel|max-model|memory-util|served|executor|headless|node|master|api-key|hf-token", meant[0]
    ):
        return meant[0]
    return _ALIASES.get(name, name)


def has_negative(name: str) -> bool:
    return TOGGLE in _KINDS.get(name, "")


def kind(name: str, version: Version) -> str:
    """A version between two in the table has the flags of both."""
    kinds = _KINDS.get(name, ABSENT * len(VERSIONS))
    index = max(bisect_right(VERSIONS, version) - 1, 0)
    neighbours = kinds[index] if version <= VERSIONS[index] else kinds[index : index + 2]
    return neighbours.replace(ABSENT, "")[:1] or ABSENT


def names(version: Version) -> list[str]:
    return [name for name in _KINDS if kind(name, version) != ABSENT]


def lifetime(name: str) -> tuple[Version, Version]:
    present = [version for version, letter in zip(VERSIONS, _KINDS[name]) if letter != ABSENT]
    return present[0], present[-1]


def spelt(version: Version) -> str:
    return ".".join(map(str, version))
