"""Copies Ansible's lazy and tagged values into plain data, and merges plain data."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

# The limits of one variable. YAML anchors can make a few lines endless, or expand to gigabytes.
_DEEPEST = 32
_MOST_VALUES = 200_000
_MOST_CHARACTERS = 16 << 20


class TooComplexError(ValueError):
    pass


def to_plain(value: Any, on_text: Callable[[Any, tuple[str, ...]], Any] | None = None) -> Any:
    """Copies a value into JSON's types. `on_text` replaces each piece of text, given the keys that lead to it."""
    values_left, characters_left = _MOST_VALUES, _MOST_CHARACTERS

    def within_limit(text: Any) -> Any:
        nonlocal characters_left
        characters_left -= len(text) if isinstance(text, str) else 0
        if characters_left < 0:
            raise TooComplexError(f"it holds more than {_MOST_CHARACTERS >> 20} MiB of text")
        return text

    def copy(item: Any, path: tuple[str, ...]) -> Any:
        nonlocal values_left
        values_left -= 1
        if len(path) > _DEEPEST or values_left < 0:
            raise TooComplexError(f"it is nested more than {_DEEPEST} deep, or holds more than {_MOST_VALUES} values")
        if item is None or isinstance(item, bool):
            return item
        if isinstance(item, (int, float)):
            return int(item) if isinstance(item, int) else float(item)
        if isinstance(item, Mapping):
            entries = ((within_limit(_exact_text(key)), entry) for key, entry in item.items())
            return {key: copy(entry, (*path, key)) for key, entry in entries}
        # Vault values behave as sequences of characters, without being str.
        if isinstance(item, (Sequence, Set)) and not isinstance(item, bytes) and not hasattr(item, "casefold"):
            return [copy(entry, (*path, str(index))) for index, entry in enumerate(item)]
        return on_text(within_limit(item), path) if on_text else within_limit(_exact_text(item))

    return copy(value, ())


def _exact_text(value: Any) -> str:
    # str() hands Ansible's subclasses back unchanged.
    return str.__str__(str(value))


def merged(base: Any, over: Any) -> Any:
    """Merges `over` into a copy of `base`: mappings deeply, and lists of mappings by index."""
    if isinstance(base, dict) and isinstance(over, dict):
        return {**base, **{key: merged(base.get(key), value) for key, value in over.items()}}
    are_lists = isinstance(base, list) and isinstance(over, list)
    if are_lists and over and all(isinstance(entry, dict) for entry in base + over):
        return [*map(merged, base, over), *base[len(over) :], *over[len(base) :]]
    return over
