"""The job of recipes.yml: list the recipes, and check those of ascend_recipe_paths. It asks no host."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...module_utils._findings import Findings
from ...module_utils._npu.hardware import FAMILIES
from .._engines import ENGINES
from .._inventory.patterns import FLEET_GROUP, Patterns
from .._inventory.recipes.catalogue import Catalogue
from .._inventory.recipes.choosing import check_variant
from .._inventory.recipes.files import recipe_files
from .._inventory.recipes.recipe import PROFILES, ChosenVariant, Recipe, Variant
from .._inventory.services import ServiceContext
from .._printing import report_of
from .._reports import recipes as report
from .._reports.files import write_output
from .._words import counted, listed, nearest
from .stage import Answers, End, Stage, StageContext

# These words choose variants, and are not looked for in names: a2 is also part of qwen3-235b-a22b.
_WORDS_OF_VARIANTS = (*FAMILIES, *(engine.name for engine in ENGINES), *PROFILES)


@dataclass
class ListingRecipes(Stage):
    def advance(self, answers: Answers, context: StageContext) -> Stage:
        inventory, findings = context.read_inventory(), Findings()
        settings = inventory.settings
        for error in inventory.findings.errors():
            if not (error.service or error.hosts or error.code.startswith("inventory.")):  # So it is about a setting.
                findings.refuse(error.code, error.message, error.fix)
        every = list(Catalogue(recipe_files(inventory.snapshot.recipe_directories), ENGINES).recipes(findings))
        chosen = _narrowed(every, [text.lower() for text in settings.only]) if settings.only else every
        note = "The values and figures are those of each recipe's source. We have not run them."
        if not chosen:
            close = nearest(settings.only[0], (recipe.name for recipe in every))
            note = f"No recipe matches {listed(settings.only, 'or')}." + (f" Did you mean {close}?" if close else "")
        any_host = ServiceContext(Patterns({FLEET_GROUP: ["host"], "all": ["host"]}), {}, ENGINES)
        for recipe in (recipe for recipe in chosen if not recipe.is_shipped):
            for variant in recipe.variants:
                check_variant(ChosenVariant(recipe, variant), any_host, findings)
        context.publish({}, list(findings))
        totals = f"{counted(len(chosen), 'recipe')}, {counted(sum(len(r.variants) for r in chosen), 'variant')}"
        path = settings.recipes_file
        problem = write_output("ascend_recipes_file", path, report.recipes_file(chosen)) if path else ""
        return End(report_of([report.table(chosen), [note]], findings, totals), findings.errors(), problem=problem)


def _narrowed(recipes: Sequence[Recipe], texts: Sequence[str]) -> list[Recipe]:
    """Returns the recipes with only those variants that one of the texts matches."""
    narrowed = []
    for recipe in recipes:
        variants = [variant for variant in recipe.variants if any(_has(recipe, variant, text) for text in texts)]
        if variants:
            narrowed.append(replace(recipe, variants=variants))
    return narrowed


def _has(recipe: Recipe, variant: Variant, text: str) -> bool:
    """Whether the text is the variant's hardware, engine or profile, or part of the recipe's name or of a hub id."""
    if text in _WORDS_OF_VARIANTS:
        return text in (variant.hardware, variant.engine.name, variant.profile)
    return any(text in name.lower() for name in (f"{recipe.name}@{recipe.revision}", *recipe.model.ids))
