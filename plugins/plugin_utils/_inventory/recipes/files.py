"""Finds recipe files on the controller, and parses those that an inventory needs. Their text is never templated."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypedDict

import yaml  # type: ignore[import-untyped, unused-ignore]

from ..._plain import to_plain
from .. import values
from ..fields import key_name

# In a clone the collection's plugins are a link, which this follows.
SHIPPED = Path(__file__).resolve().parents[4] / "recipes"

_LARGEST_FILE = 64 << 10
_DEEPEST = 32
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# By how a line starts: mistakes that an editor does not show, and that YAML's own message does not name.
_PASTING_MISTAKES = {
    r" *\t": "is indented with a tab, and YAML takes only spaces",
    r" *```": "is the fence of a Markdown code block",
    r"[ -]*([\w.-]+:)?[\u00a0\u3000]": "has a no-break or full-width space, and YAML takes only plain spaces",
}


class RecipeFile(TypedDict):
    path: str
    name: str
    data: Any
    problem: str | None


def directories(value: Any) -> list[str]:
    """Parses a list of directories, or one text with commas between them. A name may hold spaces."""
    parts = value if isinstance(value, list) else values.text(value).strip("[]").split(",")
    return [values.text(part).strip("'\"") for part in parts]


def recipe_files(own: Sequence[str], words: Iterable[str] | None = None) -> list[RecipeFile]:
    """Returns the files of the `own` directories, and then the shipped files.

    With `words`, a file is parsed only if it holds one of the words. Searching text is many times faster than parsing.
    """
    wanted = None if words is None else {word.lower() for word in words}
    found: list[RecipeFile] = []
    for directory in dict.fromkeys((*map(Path, own), SHIPPED)):
        for path in sorted(directory.glob("[!.]*.[yY]*[mM][lL]")):
            content, data, problem = b"", None, None
            try:
                content = _content(path)
                if wanted is not None and wanted.isdisjoint(_words_in(path, content)):
                    continue
                data = to_plain(_parsed(content))
                problem = "it is empty" if data is None else None
            except (OSError, ValueError, yaml.YAMLError) as error:
                problem = _described(error, content)
            found.append({"path": str(path), "name": _name(path, content, data), "data": data, "problem": problem})
    return found


def _name(path: Path, content: bytes, data: Any) -> str:
    """Returns a recipe's name. A faulty file gets its likely name, or a shipped recipe would take its place."""
    keys = {key_name(key): value for key, value in data.items()} if isinstance(data, dict) else {}
    written = re.search(rb"""name["']?:[^\w\n]*([\w.-]+)""", content) if not keys else None
    likely = written[1].decode() if written else path.stem.partition("@")[0]
    return (values.or_none(values.label, keys.get("name")) or likely).lower()


def _content(path: Path) -> bytes:
    if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
        raise ValueError(f"it is not a regular file within the limit of {_LARGEST_FILE >> 10} KiB")
    return path.read_bytes()


def _parsed(content: bytes) -> Any:
    """The loader has no limit of depth, and would keep the last of two equal keys in silence. So both are checked."""
    # For each open list or mapping: whether it is a mapping, and its entries so far. Keys and values take turns.
    levels: list[tuple[bool, list[str | None]]] = [(False, [])]
    for event in yaml.parse(content, _LOADER):
        is_mapping, entries = levels[-1]
        if isinstance(event, yaml.NodeEvent):
            text = getattr(event, "value", None)
            if is_mapping and len(entries) % 2 == 0 and text and text in entries[::2]:
                raise yaml.MarkedYAMLError(problem=f"{text} is given twice", problem_mark=event.start_mark)
            entries.append(text)
        if isinstance(event, yaml.CollectionStartEvent):
            levels.append((isinstance(event, yaml.MappingStartEvent), []))
        elif isinstance(event, yaml.CollectionEndEvent):
            levels.pop()
        if len(levels) > _DEEPEST:
            raise ValueError(f"it is nested more than {_DEEPEST} deep")
    try:
        return yaml.load(content, _LOADER)
    except (LookupError, AttributeError, TypeError, ArithmeticError) as error:  # PyYAML lets these through.
        raise ValueError(f"a value does not fit its YAML tag, such as !!bool or !!int: {error}") from None


def _words_in(path: Path, content: bytes) -> set[str]:
    """The file's name, what follows `name:`, and the last part of each hub id."""
    words = re.findall(rb"""(?:/|name["']?\s*:[^\w/]*)([\w.-]+)""", content.lower())
    return {path.stem.partition("@")[0].lower(), *(word.decode() for word in words)}


def _described(error: Exception, content: bytes) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        lines = content.decode(errors="replace").splitlines()[: error.problem_mark.line + 1]
        # YAML may notice such a mistake only on the next line.
        for number, line in list(enumerate(lines, 1))[-2:]:
            for pattern, cause in _PASTING_MISTAKES.items():
                if re.match(pattern, line):
                    return f"line {number} {cause}"
        return f"line {error.problem_mark.line + 1}: {error.problem}"
    return getattr(error, "strerror", None) or str(error).partition("\n")[0]
