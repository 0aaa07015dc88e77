import json
import re

import jsonschema
import pytest
import yaml

from tools.schemas import pages, schemas

from ..planning import ROOT, plan, vllm
from .test_manual import EXAMPLES


def faults(name, value):
    schema = json.loads((ROOT / f"schemas/{name}.json").read_text())
    return [error.json_path for error in jsonschema.Draft7Validator(schema).iter_errors(value)]


def test_the_files_are_current_and_sound():
    for name, text in schemas().items():
        jsonschema.Draft7Validator.check_schema(json.loads(text))
        assert (ROOT / "schemas" / name).read_text() == text, "run tools/schemas.py"


def test_the_tables_of_keys_and_settings_in_the_manual_are_current():
    assert [page.name for page, text in pages().items() if page.read_text() != text] == [], "run tools/schemas.py"


def test_the_table_of_settings_gives_the_defaults():
    text = pages()[ROOT / "docs/playbooks.md"]
    defaults = dict(re.findall(r"^\| `ascend_(\w+)` \|.*\| `(.*)` \|$", text, re.M))
    assert (defaults["prune"], defaults["read_ahead"], defaults["reboot_timeout"]) == ("false", "true", "1800")
    assert defaults["owner"] == "default" and "plan_file" not in defaults


def test_every_example_and_recipe_fits():
    class Loader(yaml.SafeLoader):
        pass

    Loader.add_constructor("!unsafe", yaml.SafeLoader.construct_scalar)
    inventories = [yaml.load(path.read_text(), Loader) for path in ROOT.glob("inventories/*.yml")]
    inventories += [example for _, example, _ in EXAMPLES if "ascend" in example]
    assert len(inventories) > 12 and [fault for one in inventories for fault in faults("inventory", one)] == []
    assert [fault for _, one, _ in EXAMPLES if "ascend_services" in one for fault in faults("variables", one)] == []
    recipes = (yaml.safe_load(path.read_text()) for path in ROOT.glob("recipes/*.yml"))
    services = {f"{one['name']} {at}": own["service"] for one in recipes for at, own in enumerate(one["variants"])}
    assert faults("variables", {"ascend_services": services}) == []


@pytest.mark.parametrize(
    ("keys", "fits"),
    [
        ({"Served-Name": 7, "replicas": " 1", "pull": "Never", "share_devices": "no", "port": None}, True),
        ({"parallel": '{"tp": 2}', "devices": "0-3", "verify": False, "engine": "vLLM-Ascend"}, True),
        ({"weights_gib": "8", "nodes": "\uff11", "args": ["--seed", 1]}, True),
        ({"rollout": {"max_unavailable": "50%", "gate": {"checks": {"prompt": "a"}}}, "kv_pool": True}, True),
        ({"host_overrides": {"npu-*": {"env": {"A": 1}}}, "container": {"mounts": "/a:/b"}}, True),
        ({"rollout": {"max_surge": 0}}, True),
        ({"rollout": {"max_surge": -1}}, False),
        ({"paralel": {}}, False),
        ({"parallel": {"tp": "two"}}, False),
        ({"parallel": {"ttp": 2}}, False),
        ({"engine": "vlm"}, False),
        ({"port": 70000}, False),
        ({"image": ["a"]}, False),
        ({"rollout": {"gate": {"checks": [{"promt": "a"}]}}}, False),
        ({"host_overrides": {"npu-1": {"port": 1}}}, False),
        ({"prefill": {"host": "npu-1"}, "decode": {}}, False),
    ],
)
def test_the_schema_agrees_with_the_plan(keys, fits):
    services = {"s": vllm(**keys)}
    assert (not faults("variables", {"ascend_services": services}), not plan(services).errors) == (fits, fits)


def test_templates_and_other_variables_are_left_alone():
    variables = {"ascend_services_a": {"s": {"port": "{{ port }}", "gateway": "{{ g }}"}}, "ansible_user": "root"}
    assert faults("inventory", {"all": {"children": {"ascend": {"hosts": {"a": None, "b": variables}}}}}) == []
