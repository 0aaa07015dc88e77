"""Recipes beside spares, and recipe files whose YAML cannot be turned into values."""

import pytest

from ..planning import plan_one
from .recipe_cases import plan_with, recipe
from .test_recipes import SPLIT, places


@pytest.mark.parametrize(
    "keys",
    [{"spares": "npu-1"}, {"Spares": ["npu-1"]}, {"prefill": {"spares": "npu-1"}}, {"decode": {"spares": "npu-1"}}],
)
def test_spares_are_not_dealt_to_the_sides(keys):
    planned = plan_with(recipe(SPLIT), 4, **keys)
    assert planned.findings == []
    assert (places(planned, "prefill"), places(planned, "decode")) == ([["npu-2"]], [["npu-3", "npu-4"]])


def test_spares_do_not_count_as_hosts_for_a_recipe():
    assert "the service has 2" in plan_with(recipe(SPLIT), 3, spares="npu-3").said("placement.no_replica")


@pytest.mark.parametrize(("spares", "code"), [("npu-*", "spare.busy"), ("rack9", "hosts.no_match")])
def test_spares_that_cannot_be_are_refused(spares, code):
    assert plan_with(recipe(SPLIT), 3, spares=spares).errors == [code]


@pytest.mark.parametrize(
    "value",
    [
        *("!!bool maybe", "!!int ''", "!!int x", "!!float ''", "!!timestamp soon", "2027-13-45", "!!binary é", "0x_"),
        *("!!set [a]", "!!omap {a: 1}", "!!bool [a]", "!vault x", "*absent", "{<<: 1}", "{[a]: 1}", "&a [*a]", "="),
    ],
)
def test_a_value_that_yaml_cannot_make_is_a_finding_with_the_file(value, tmp_path):
    (tmp_path / "team.yml").write_text(f"name: team\nsource: {value}\n", encoding="utf-8")
    planned = plan_one({"recipe": "team", "model": "/data/m"}, ascend_recipe_paths=str(tmp_path))
    assert str(tmp_path / "team.yml") in planned.said("recipe.invalid")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name: team\nmodel:\n\tids: [a/b]\n", "line 3 is indented with a tab"),
        ("```yaml\nname: team\n```\n", "line 1 is the fence"),
        ("name:\u00a0team\nsource: x\n", "line 1 has a no-break"),
        ("", "it is empty"),
    ],
)
def test_a_mistake_that_an_editor_hides_is_named(text, cause, tmp_path):
    (tmp_path / "team.yml").write_text(text, encoding="utf-8")
    planned = plan_one({"recipe": "team", "model": "/data/m"}, ascend_recipe_paths=str(tmp_path))
    assert cause in planned.said("recipe.invalid")
