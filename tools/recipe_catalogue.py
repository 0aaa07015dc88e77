"""Prints docs/catalogue.md. Run it with PYTHONPATH=playbooks/collections."""

from __future__ import annotations

from collections.abc import Iterable

from ansible_collections.npufleet.ascend.plugins.module_utils._findings import Findings
from ansible_collections.npufleet.ascend.plugins.plugin_utils._engines import ENGINES
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.recipes.catalogue import Catalogue
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.recipes.files import recipe_files
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.recipes.recipe import Recipe
from ansible_collections.npufleet.ascend.plugins.plugin_utils._reports.recipes import rows

_PAGE = """\
# The catalogue

These are the {recipes} shipped [recipes](recipes.md), with {variants} variants. **We have not run them.** Each link
leads to the source of a variant's values. `tools/recipe_catalogue.py` writes this page.

Each recipe is shown in its newest revision, as a service names it. A name without `@` always means revision 1.
`recipes.yml` lists the earlier revisions too.

## Variants

Hosts and devices are those of the smallest deployment. The context is in tokens, and `default` leaves it to the engine.
A published figure is the source's own, for the whole deployment, with the tokens in and out of each request.

{variant_table}

## Weights

The sizes are computed from each model's shape, without draft layers, vision towers and quantisation scales. The files
are somewhat larger. A few sizes are the source's own. Where there is none, only a run on the hosts checks the memory.

{weights_table}
"""


def shipped() -> list[Recipe]:
    return list(Catalogue(recipe_files([]), ENGINES).recipes(Findings()))


def page() -> str:
    # Revisions come in their order, so the last of a name is its newest.
    recipes = list({recipe.name: recipe for recipe in shipped()}.values())
    header, *cells = rows(recipes)
    sources = [variant.source for recipe in recipes for variant in recipe.variants]
    variants = ([f"`{row[0]}`", *row[1:3], f"[{row[3]}]({url})", *row[4:]] for row, url in zip(cells, sources))
    return _PAGE.format(
        recipes=len(recipes),
        variants=len(cells),
        variant_table=_table([title.capitalize() for title in header], variants),
        weights_table=_table(["Recipe", "GiB", "Hub ids"], map(_weights, recipes)),
    )


def _weights(recipe: Recipe) -> list[str]:
    model = recipe.model
    size = f"{model.weights_gib:g}" if model.weights_gib else ""
    return [f"`{recipe.title}`", size, ", ".join(model.ids) or f"Quantise {model.quantised_from}"]


def _table(header: list[str], body: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


if __name__ == "__main__":
    print(page(), end="")
