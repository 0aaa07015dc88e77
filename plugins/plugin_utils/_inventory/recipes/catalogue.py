"""Picks the recipe files that an inventory needs, and looks recipes up among them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ....module_utils._findings import Findings
from ..._words import listed, natural_order, nearest, shown
from .. import sources, values
from ..engine import EngineInfo
from ..fields import key_name
from ..service import SIDES
from .files import RecipeFile, recipe_files
from .recipe import NAME, Recipe, read_recipe


def reference(value: Any) -> tuple[str, int | None]:
    """Parses NAME or NAME@2."""
    match = re.fullmatch(rf"({NAME})(?: ?@ ?([1-9][0-9]{{0,3}}))?", values.tidy(values.label(value)), re.ASCII)
    if not match:
        raise values.BadValue(f"is {shown(value)}", "give a recipe's name, with @2 after it for its second revision")
    return match[1].lower(), int(match[2]) if match[2] else None


def model_word(location: str) -> str:
    """The part of a directory or a hub id that names the model."""
    return location.strip().rstrip("/").rpartition("/")[2].lower()


def needed_files(definitions: Sequence[Any], directories: Sequence[str]) -> list[RecipeFile]:
    """Returns the recipe files that these services name, and the files of the recipes for their models."""
    names, models = set[str](), set[str]()
    for keys in map(_keys, definitions):
        if keys.get("recipe") is None:
            models.update(map(model_word, _model_names(keys)))
        elif named := values.or_none(reference, keys["recipe"]):
            names.add(named[0])
    files = recipe_files(directories, names | models) if names or models else []
    # To suggest the nearest name, all of them are needed.
    return files if names <= {file["name"] for file in files} else recipe_files(directories)


def _keys(definition: Any) -> values.RawMapping:
    return {key_name(key): value for key, value in (values.or_none(values.mapping, definition) or {}).items()}


def _model_names(keys: values.RawMapping) -> Iterator[str]:
    for level in (keys, _keys(keys.get(SIDES[0]))):
        if isinstance(level.get("model"), str):
            yield level["model"]
        if level.get("model_source") and (source := values.or_none(sources.parse, level["model_source"])):
            yield source.location


class Catalogue:
    def __init__(self, files: Sequence[RecipeFile] = (), engines: Sequence[EngineInfo] = ()) -> None:
        self._engines = engines
        self._files = defaultdict[str, list[RecipeFile]](list)
        for file in files:
            self._files[file["name"]].append(file)
        self._read: dict[str, tuple[dict[int, Recipe], Findings]] = {}

    def find(self, named: tuple[str, int | None], findings: Findings) -> Recipe | None:
        name, revision = named
        if name not in self._files:
            self._refuse_unknown(name, findings)
            return None
        revisions, mistakes = self._revisions(name)
        _repeat(mistakes, findings)
        if mistakes.errors():  # The faulty file may be the revision that is meant.
            return None
        recipe = revisions.get(revision or 1)
        # A shipped revision does not follow on a team's own recipe of the same name.
        is_own = recipe is not None and not recipe.is_shipped
        newest = max(number for number, other in revisions.items() if not (is_own and other.is_shipped))
        if recipe is None:
            fix = f"use {listed((f'{name}@{number}' for number in sorted(revisions)), 'or')}"
            findings.refuse("recipe.unknown", f"the recipe {name} has no revision {revision or 1}", fix)
        elif revision is None and newest > 1:
            fix = f"write {name}@{newest} to move to it, which may restart the service, or {name}@1 to stay"
            findings.warning("recipe.newer", f"{name} means revision 1, and there is a revision {newest}", fix)
        return recipe

    def recipes(self, findings: Findings) -> Iterator[Recipe]:
        """Every revision of every recipe that can be read."""
        for name in sorted(self._files, key=natural_order):
            revisions, mistakes = self._revisions(name)
            _repeat(mistakes, findings)
            yield from (revisions[number] for number in sorted(revisions))

    def _revisions(self, name: str) -> tuple[dict[int, Recipe], Findings]:
        """Among equal revisions the first directory wins, so a newly shipped recipe cannot replace a team's own."""
        if name not in self._read:
            revisions, mistakes, files = dict[int, Recipe](), Findings(), self._files[name]
            for file in files:
                recipe = read_recipe(file, self._engines, mistakes)
                first = recipe and revisions.setdefault(recipe.revision, recipe)
                if first and first is not recipe and Path(first.path).parent == Path(file["path"]).parent:
                    message = f"both {first.path} and {file['path']} are revision {first.revision} of {name}"
                    mistakes.refuse("recipe.invalid", message, "give one of them another name or revision")
            self._read[name] = revisions, mistakes
        return self._read[name]

    def _refuse_unknown(self, name: str, findings: Findings) -> None:
        longer = [known for known in sorted(self._files) if known.startswith(f"{name}-")]
        close = listed(longer, "or", most=4) or nearest(name, self._files)
        fix = f"did you mean {close}?" if close else "recipes.yml lists them; ascend_recipe_paths adds your own"
        findings.refuse("recipe.unknown", f"there is no recipe {name}", fix)
        # The recipe may be in a file that has a mistake in its name.
        for other in self._files:
            _repeat(self._revisions(other)[1], findings)


def _repeat(mistakes: Findings, findings: Findings) -> None:
    """A file is read once, and its mistakes are reported for each service that needs the file."""
    for mistake in mistakes:
        findings.refuse(mistake.code, mistake.message, mistake.fix)
