import json
import re

import pytest
import yaml
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.hosts import VARIABLES
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.service_keys import KEYS
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.settings import SETTINGS
from ansible_collections.npufleet.ascend.plugins.plugin_utils._planner.engine import Engine

from tools.mindie_options import table

from ..certificates import Authority
from ..driving import execute
from ..guide import CHAPTERS, FENCED
from ..planning import QWEN3_32B, ROOT, fleet, mindie, plan, plan_one, vllm

PAGES = sorted(
    str(path.relative_to(ROOT)) for where in (".", "docs/**", "roles/*") for path in ROOT.glob(f"{where}/*.md")
)


def page(name):
    return (ROOT / name).read_text()


def test_the_table_of_mindie_options_is_current():
    assert table() in page("docs/mindie.md")


def test_every_key_and_variable_is_described():
    text = page("docs/inventory.md") + page("docs/playbooks.md")
    assert [name for name in (*KEYS, *VARIABLES, *SETTINGS) if f"`{name}`" not in text] == []


@pytest.mark.parametrize(("engine", "name"), [(mindie, "docs/mindie.md"), (vllm, "docs/vllm.md")])
def test_every_default_variable_is_listed(engine, name):
    variables = plan_one(engine(nodes=2), 2).members()[0]["processes"][0]["env"]
    assert [variable for variable in variables if variable not in page(name)] == []


def blocks(*languages):
    """Each block of code with its page, and the console session right after it, if there is one."""
    for name in PAGES:
        found = FENCED.findall(page(name))
        for (language, text), after in zip(found, [*found[1:], ("", "")]):
            if language in languages:
                yield name, text, after[1] if after[0] == "console" and "plan.yml" in after[1] else ""


VAULT_VALUE = re.compile(r"\{\{ vault_(\w+) \}\}")
EXAMPLES = [
    (name, yaml.safe_load(VAULT_VALUE.sub(r"s3cr3t-\1", text)), session) for name, text, session in blocks("yaml")
]


def write_certificates(directory):
    authority = Authority()
    pair = authority.issue()
    directory.mkdir()
    (directory / "ca.pem").write_text(authority.pem)
    for name in ("server", "client"):
        (directory / f"{name}.pem").write_text(pair["cert"])
        (directory / f"{name}.key").write_text(pair["key"])


def plan_of(name, example):
    """An example has groups, or variables, or some keys of a service of its page's engine."""
    if not any(key.startswith("ascend") for key in example):
        engine = next((engine for engine in ("mindie", "sglang", "fastdeploy") if engine in name), "vllm")
        example = {"ascend_services": {"s": vllm(engine=engine, image="example.com/engine") | example}}
    groups = {key: value for key, value in example.items() if "hosts" in value}
    variables = {key: value for key, value in example.items() if key not in groups}
    groups.setdefault("ascend", {"hosts": {f"npu-0{n}": host for n, host in enumerate(fleet(4).values(), 1)}})
    if "ascend_endpoint" in variables:
        groups.setdefault("ascend_gateway", {"hosts": {"gw-01": {"ansible_host": "192.0.2.10"}}})
    for group in groups.values():
        variables.update(group.get("vars", {}))
    hosts = {host: own for group in groups.values() for host, own in group["hosts"].items()}
    members = {key: list(group["hosts"]) for key, group in groups.items()}
    usual = {} if "ascend_services_imported" in variables else {"s": vllm()}
    return plan(variables.pop("ascend_services", usual), hosts, members, **variables)


@pytest.mark.parametrize(
    ("name", "example", "session"),
    [found for found in EXAMPLES if isinstance(found[1], dict)],
    ids=lambda value: value if value in PAGES else "",
)
def test_an_example_plans_and_prints_what_the_page_shows(name, example, session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if "certs/" in str(example):
        write_certificates(tmp_path / "certs")
    planned = plan_of(name, example)
    assert planned.errors == [] and planned.data["services"], planned.decision.report
    assert "key.misspelt" not in planned.warnings
    shown = [line for line in session.splitlines() if not line.startswith("$")]
    assert [line for line in shown if line not in planned.decision.report.splitlines()] == [], planned.decision.report


def test_the_examples_of_plays_and_tasks_name_what_exists(tmp_path):
    lists = [example for _, example, _ in EXAMPLES if isinstance(example, list)]
    plays = [play for found in lists for play in (found if "hosts" in found[0] else [{"hosts": "all", "tasks": found}])]
    (tmp_path / "site.yml").write_text(json.dumps(plays))
    collections = str(ROOT / "playbooks/collections")
    execute(
        "ansible-playbook", "--syntax-check", tmp_path / "site.yml", ANSIBLE_COLLECTIONS_PATH=collections
    ).succeeded()
    assert len(plays) >= 2


def test_the_table_of_sizes_is_what_the_planner_does():
    rows = re.findall(r"^\| `(\{.*\})` \| (\d+) \| (\d+) x (\d+) devices", page("docs/inventory.md"), re.M)
    assert len(rows) >= 3
    for keys, *figures in rows:
        planned = plan_one(vllm(**yaml.safe_load(keys)), 4)
        members = planned.members()
        assert [len(planned.replicas()), len(members), len(members[0]["devices"])] == list(map(int, figures)), keys


def test_the_plan_file_has_the_keys_that_are_shown():
    def keys(value):
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return {*(value if isinstance(value, dict) else ()), *(key for entry in inner for key in keys(entry))}

    ((_, text, _),) = blocks("jsonc")
    services = {"qwen": vllm(model_config=QWEN3_32B, parallel={"tp": 2}, devices="0-2")}
    real = plan(services, fleet(1), {"ascend_gateway": ["gw-1"]}, ascend_endpoint={}).data
    variables = {key for key in keys(real) if key.isupper()}
    shown = json.loads(re.sub(r"\s// .*", "", text))
    # These keys are the operator's own names, and no part of the format.
    own = {*variables, "/path/in/container", *shown["free"], *real["free"]}
    assert keys(shown) - own == keys(real) - own


@pytest.mark.parametrize("name", PAGES)
def test_commands_and_paths_name_what_exists(name):
    text, targets = page(name), re.findall(r"^([\w-]+):", page("Makefile"), re.M)
    paths = re.findall(r"(?<![\w./-])((?:playbooks|inventories|tests|tools|roles|plugins)/[\w./*-]*[\w*])", text)
    assert [path for path in paths if "NAME" not in path and not any(ROOT.glob(path))] == []
    assert [
        target for target in re.findall(r"(?:^|`)make ([\w-]+)(?=`| +#|$)", text, re.M) if target not in targets
    ] == []
    known = (*SETTINGS, *VARIABLES, *re.findall(r"ascend_awx_\w+", page("playbooks/awx.yml")))
    assert [variable for variable in re.findall(r"-e (ascend_\w+)=", text) if variable not in known] == []


def anchors(path):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", path.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(name):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCED.sub("", page(name))):
        file, _, anchor = link.partition("#")
        yield ((ROOT / name).parent / file if file else ROOT / name).resolve(), anchor


@pytest.mark.parametrize("name", PAGES)
def test_links_and_anchors_lead_somewhere(name):
    assert [
        (to, anchor) for to, anchor in links(name) if not to.exists() or (anchor and anchor not in anchors(to))
    ] == []


@pytest.mark.parametrize("name", ["README", *(f"docs/guide/{chapter.stem}" for chapter in CHAPTERS)])
def test_the_chinese_page_has_the_examples_of_the_english_one(name):
    english, chinese = (FENCED.findall(page(f"{name}{language}.md")) for language in ("", ".zh-CN"))
    assert english and chinese == english


def test_every_page_example_and_playbook_is_listed():
    listings = {"docs/*.md": "README.md", "docs/guide/*[!N].md": "README.md", "inventories/*.yml": "docs/inventory.md"}
    for pattern, name in listings.items():
        assert {path.resolve() for path in ROOT.glob(pattern)} - {to for to, _ in links(name)} == set()
    assert [
        path for path in ROOT.glob("playbooks/*.yml") if f"| `{path.stem}` |" not in page("docs/playbooks.md")
    ] == []


def test_the_guide_to_a_new_engine_names_every_method_that_it_must_have():
    assert [method for method in Engine.__abstractmethods__ if f"`{method}`" not in page("docs/architecture.md")] == []
