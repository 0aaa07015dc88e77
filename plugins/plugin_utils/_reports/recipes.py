"""Recipes as people read them: the catalogue, its file, and the plan's line about each service."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Sequence

from ...module_utils._findings import Findings
from .._inventory.recipes.catalogue import model_word
from .._inventory.recipes.merging import definition, smallest_of
from .._inventory.recipes.recipe import ChosenVariant, Recipe, Variant
from .._inventory.service import SIDES
from .._inventory.values import integer, or_none
from .._planner.plan import Replica
from .._planner.recipe_checks import shape_differences
from .._printing import columns
from .._state.situation import Situation

FORMAT = 1


def plan_lines(situation: Situation, services: Collection[str]) -> Iterator[str]:
    known = list(situation.plan.inventory.catalogue.recipes(Findings())) if services else []
    for name, replicas in situation.plan.services.items():
        if not replicas or name not in services or not situation.scope.includes(name):
            continue
        if choice := replicas[0].service.recipe:
            recipe, variant = choice.recipe, choice.variant
            what = f"{variant.engine.name} on {variant.hardware}, {variant.profile}"
            yield f"  {name}: {recipe.name}@{recipe.revision} ({what}), from {variant.source}"
        elif matching := [recipe for recipe in known if _is_for(recipe, replicas[0])]:
            yield f"  {name}: has none; `recipe: {matching[-1].title}` has published settings for this model"


def _is_for(recipe: Recipe, replica: Replica) -> bool:
    """A service keeps its engine when it takes the suggestion, so the recipe must have a variant for that too."""
    source, place = replica.service.model_source, (replica.layout.leader.hardware, replica.engine.name)
    words = {model_word(replica.service.model), model_word(source.location if source else "")}
    return (
        not words.isdisjoint({recipe.name, *map(model_word, recipe.model.ids)})
        and any((variant.hardware, variant.engine.name) == place for variant in recipe.variants)
        and not shape_differences(recipe.model, replica.layout.model)
    )


def rows(recipes: Sequence[Recipe]) -> list[list[str]]:
    """The header, and a row for each variant."""
    header = ["RECIPE", "HARDWARE", "ENGINE", "PROFILE", "HOSTS", "DEVICES", "CONTEXT", "PUBLISHED"]
    return [header, *(_row(ChosenVariant(recipe, variant)) for recipe in recipes for variant in recipe.variants)]


def _row(choice: ChosenVariant) -> list[str]:
    variant, service = choice.variant, definition(choice, {}, Findings())
    flag = variant.engine.dialect.meanings["context"].removeprefix("--")
    # A request passes both sides, so the shorter context counts.
    levels = [service[side] for side in SIDES if side in service] or [service]
    contexts = [or_none(integer(), level.get("args", {}).get(flag)) for level in levels]
    context = str(min(filter(None, contexts), default="default"))
    what = choice.recipe.title, variant.hardware, variant.engine.name, variant.profile
    return [*what, *map(str, smallest_of(choice)), context, _figures(variant)]


def table(recipes: Sequence[Recipe]) -> list[str]:
    """The published figures are too long for a column, so they stand below the row of their variant."""
    header, *variants = rows(recipes)
    title, *lines = columns([row[:-1] for row in (header, *variants)])
    figures = {line: row[-1] for line, row in zip(lines, variants) if row[-1]}
    shown = (f"{line}\n  published: {figures[line]}" if line in figures else line for line in lines)
    return [title, *shown] if recipes else []


def _figures(variant: Variant) -> str:
    units = {
        "output_tokens_per_second": "output tokens/s",
        "tpot_ms": "ms a token",
        "input_tokens": "in",
        "output_tokens": "out",
        "concurrency": "at once",
    }
    return ", ".join(f"{variant.published[key]:.6g} {unit}" for key, unit in units.items() if key in variant.published)


def recipes_file(recipes: Sequence[Recipe]) -> str:
    entries = [
        {
            "name": recipe.name,
            "revision": recipe.revision,
            "source": recipe.source,
            "model_ids": list(recipe.model.ids),
            "variants": [_variant(ChosenVariant(recipe, variant)) for variant in recipe.variants],
        }
        for recipe in recipes
    ]
    return json.dumps({"format": FORMAT, "recipes": entries}, indent=1) + "\n"


def _variant(choice: ChosenVariant) -> dict[str, object]:
    variant = choice.variant
    return {
        "hardware": variant.hardware,
        "engine": variant.engine.name,
        "profile": variant.profile,
        **smallest_of(choice)._asdict(),
        "source": variant.source,
        "published": dict(variant.published) or None,
    }
