import re

import pytest
import yaml
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.hosts import VARIABLES
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.service_keys import KEYS
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.snapshot import SETTINGS

from tools.mindie_options import table

from ..planning import ROOT, mindie, plan, plan_one, vllm


def page(name):
    return (ROOT / name).read_text()


def test_the_readme_shows_the_plan_of_its_inventory():
    group = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page("README.md"), re.S)[1])["ascend"]
    table_lines = plan(group["vars"]["ascend_services"], group["hosts"]).decision.report.split("\n\n")[0]
    assert table_lines in page("README.md")


def test_the_table_of_mindie_options_is_current():
    assert table() in page("docs/mindie.md")


def test_every_key_and_variable_is_described():
    text = page("docs/inventory.md") + page("docs/playbooks.md")
    assert [name for name in (*KEYS, *VARIABLES, *SETTINGS) if f"`{name}`" not in text] == []


@pytest.mark.parametrize(("engine", "name"), [(mindie, "docs/mindie.md"), (vllm, "docs/vllm.md")])
def test_every_default_variable_is_listed(engine, name):
    variables = plan_one(engine(nodes=2), 2).members()[0]["processes"][0]["env"]
    assert [variable for variable in variables if variable not in page(name)] == []
