"""Helpers that the engines share for writing a command line."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ...module_utils._findings import Findings
from .._inventory.command_line import Options, shell_variable
from .._inventory.values import Version

# Returns the words of one option, from its name, its value and the engine's version.
Speller = Callable[[str, Any, Version], list[str]]


class Computed(NamedTuple):
    """A flag or variable that follows from the plan. The operator may repeat it, but not contradict it."""

    value: object
    # The key or host variable that decides it.
    source: str
    # False if it is only checked, and not passed to the engine.
    is_set: bool = True

    def check(self, name: str, given: object, findings: Findings) -> None:
        unknown = str(self.value).lstrip("=").startswith("<")  # A placeholder, in a plan made without the host.
        if not unknown and _comparable(given) != _comparable(self.value):
            planned = "leaves it out" if self.value is None or self.value is False else f"has {self.value}"
            message = f"{name} is given as {given}, but the plan {planned} for this member"
            findings.refuse("args.computed", message, f"remove it: it follows from {self.source}")


def _comparable(value: object) -> str:
    return str(value).replace(" ", "").lstrip("=")


def resolve_flags(computed: Mapping[str, Computed], given: Options, findings: Findings) -> Options:
    """Checks given flags against computed ones, and returns the values to pass: None for a flag left out.

    A value such as $NAME, pasted from a guide, agrees with anything.
    """
    for name, planned in computed.items():
        if given.get(name) is not None and not shell_variable(given[name]):
            planned.check(f"--{name}", given[name], findings)
    return {name: planned.value if planned.is_set else None for name, planned in computed.items()}


def arguments(planned: Options, own: Options, words: Speller, version: Version) -> list[str]:
    """Returns the planned options and then the operator's as words. Sorting lets `args` be reordered safely."""
    options = [*((name, value) for name, value in planned.items() if value is not None), *sorted(own.items())]
    return [word for name, value in options for word in words(name, value, version)]


def with_value(flag: str, text: str) -> list[str]:
    """Returns a flag and its value, joined with = if argparse would take the value for a flag."""
    return [f"{flag}={text}"] if re.match(r"-\D", text) else [flag, text]


def as_word(value: Any, compact: bool = False) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, sort_keys=True, separators=(",", ":") if compact else None)
