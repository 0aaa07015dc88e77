"""The shipped recipes."""

import hashlib
import json
import re
from pathlib import Path

import pytest
import yaml
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.recipes.merging import smallest_of
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.recipes.recipe import ChosenVariant
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.recipes import ListingRecipes

from tools.recipe_catalogue import page, shipped

from ..planning import ROOT, fleet, inventory_of, plan_one, vllm
from .fastdeploy_cases import fastdeploy
from .stages import context_of

FILES = sorted(ROOT.glob("recipes/*"))
RECIPES = shipped()
CHOICES = [ChosenVariant(recipe, variant) for recipe in RECIPES for variant in recipe.variants]


def hosts(count, hardware):
    return fleet(count, 16 if hardware == "a3" else 8, ascend_hardware=hardware)


def title(choice):
    variant = choice.variant
    return f"{choice.recipe.title} {variant.hardware} {variant.engine.name} {variant.profile}"


@pytest.mark.parametrize("choice", CHOICES, ids=title)
def test_every_variant_plans_on_its_smallest_hardware_against_its_model(choice):
    variant, size = choice.variant, smallest_of(choice)
    service = {"recipe": choice.recipe.title, "engine": variant.engine.name, "profile": variant.profile}
    planned = plan_one({**service, "model": "/data/m"}, hosts(size.nodes, variant.hardware))
    assert planned.errors == [] and not [code for code in planned.warnings if code.startswith(("args.", "key."))]
    first = {replica["role"]: replica for replica in reversed(planned.replicas()) if replica["members"][0]["devices"]}
    members = [member for replica in first.values() for member in replica["members"]]
    assert (len(members), sum(len(member["devices"]) for member in members)) == size
    assert all(replica["memory"] for replica in first.values()) or not choice.recipe.model.config
    assert planned.data["services"]["s"]["recipe"]["source"] == variant.source


def test_a_released_revision_never_changes_but_may_gain_variants_at_its_end():
    """To change one, add NAME@2.yml. released_recipes.txt has each one's first variants, and the hash with those."""
    rows = map(str.split, Path(__file__).with_name("released_recipes.txt").read_text().splitlines())
    released = {(name, int(count)): digest for name, count, digest in rows}
    recipes = {path.stem: yaml.safe_load(path.read_text()) for path in FILES}

    def digest_of(name, count):
        text = json.dumps({**recipes[name], "variants": recipes[name]["variants"][:count]})
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    whole = [(name, len(recipe["variants"])) for name, recipe in recipes.items()]
    assert {key: digest_of(*key) for key in {*released, *whole}} == released


def test_a_newer_revision_has_every_variant_of_the_one_before():
    for earlier, later in zip(RECIPES, RECIPES[1:]):
        if earlier.name == later.name:
            kinds = [[(v.hardware, v.engine.name, v.profile) for v in recipe.variants] for recipe in (earlier, later)]
            assert kinds[0] == kinds[1], later.title


def test_no_newest_revision_has_an_image_that_the_vendor_has_mended_or_withdrawn():
    images = {v.service["image"] for recipe in {r.name: r for r in RECIPES}.values() for v in recipe.variants}
    assert [image for image in images if re.search(r"vllm-ascend:v0\.(23\.0|30\.0|30\.0\.post1)(-|$)", image)] == []


@pytest.mark.parametrize(("engine", "chosen"), [(None, "mindie"), ("vllm", "vllm")])
def test_qwen3_32b_on_a2_stays_with_mindie_and_takes_vllm(engine, chosen):
    planned = plan_one({"recipe": "qwen3-32b", "model": "/data/m", **({"engine": engine} if engine else {})})
    assert not planned.errors and planned.data["services"]["s"]["engine"] == chosen


@pytest.mark.parametrize(("engine", "suggested"), [(vllm, ["qwen3-32b@2"]), (fastdeploy, [])])
def test_only_a_recipe_that_the_service_can_take_is_suggested(engine, suggested):
    report = plan_one(engine(model="/data/Qwen3-32B")).decision.report
    assert re.findall(r"`recipe: (\S+)`", report) == suggested


def test_each_file_is_a_whole_recipe_with_a_fixed_source():
    assert sorted(f"{recipe.title}.yml" for recipe in RECIPES) == sorted(path.name for path in FILES)
    for recipe in RECIPES:
        model = recipe.model
        assert model.ids or model.quantised_from
        assert not model.config or (model.weights_gib and model.quantisation)
    assert [c.variant.source for c in CHOICES if not re.search(r"/blob/(v\d|[0-9a-f]{7})", c.variant.source)] == []


def test_each_variant_can_be_asked_for_and_more_hosts_never_select_another():
    assert len(set(map(title, CHOICES))) == len(CHOICES)
    for recipe in RECIPES:
        for number, later in enumerate(recipe.variants):
            # A service that names neither engine nor profile, or only one of them, gets the first that matches.
            for key in ("hardware", "engine", "profile"):
                wanted = later.hardware, getattr(later, key)
                first = next(v for v in recipe.variants[: number + 1] if (v.hardware, getattr(v, key)) == wanted)
                sizes = [smallest_of(ChosenVariant(recipe, variant)).nodes for variant in (first, later)]
                assert sizes[0] <= sizes[1], title(ChosenVariant(recipe, later))


def test_the_catalogue_covers_every_hardware_and_three_engines():
    assert len(RECIPES) >= 45 and len(CHOICES) >= 90
    assert {choice.variant.hardware for choice in CHOICES} == {"a2", "a3", "310p", "950"}
    split = {choice.variant.engine.name for choice in CHOICES if choice.variant.profile == "prefill-decode"}
    assert split == {"vllm", "mindie", "sglang"}


def test_the_page_is_current():
    assert (ROOT / "docs/catalogue.md").read_text() == page()


@pytest.mark.parametrize(("word", "column"), [("a2", 1), ("A3", 1), ("vllm", 2), ("latency", 3)])
def test_the_list_shows_only_the_variants_that_were_asked_for(word, column):
    context = context_of(lambda: inventory_of(None, 0, ascend_only=word), [], False)
    lines = ListingRecipes().advance([], context).summary.splitlines()
    titles = {recipe.title for recipe in RECIPES}
    shown = [row[column] for row in map(str.split, lines) if row and row[0] in titles]
    assert shown == [word.lower() for choice in CHOICES if word.lower() in title(choice).split()[1:]]
