"""What can be told of the guide and the starter project with no host. tests/features/test_guide.py runs all of it."""

import configparser
import json
import re
import shutil

import pytest

from ..driving import execute
from ..guide import CHAPTERS, FENCED, Commands, examples
from ..planning import ROOT

MOST_WORDS = 10_000
PLAN = "ansible-playbook npufleet.ascend.plan"


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(ROOT / "starter", tmp_path / "fleet")


def plan(project):
    run = execute("ansible-playbook", ROOT / "playbooks/plan.yml", "-e", "ascend_plan_file=plan.json", cwd=project)
    return run.succeeded().text, json.loads((project / "plan.json").read_text())


def test_the_starter_project_plans_as_it_is_copied_and_as_the_guide_shows(project):
    printed, planned = plan(project)
    assert planned["findings"] == [] and planned["endpoint"]["urls"] == ["http://192.0.2.10:8080"]
    commands = (example for chapter in CHAPTERS for example in examples(chapter) if isinstance(example, Commands))
    (shown,) = (example for example in commands if example.script == PLAN)
    assert shown.shown and shown.not_printed_in(printed) == []


def test_the_project_still_plans_after_every_edit_of_the_guide(project):
    for chapter in CHAPTERS:
        for example in examples(chapter):
            if not isinstance(example, Commands):
                example.apply(project)
    _, planned = plan(project)
    assert planned["findings"] == [] and "chat" in planned["endpoint"]["models"]


def test_the_guide_runs_only_playbooks_that_exist():
    named = {name for chapter in CHAPTERS for name in re.findall(r"npufleet\.ascend\.(\w+)", chapter.read_text())}
    assert named and named <= {path.stem for path in ROOT.glob("playbooks/*.yml")}


def test_the_starter_project_has_the_settings_that_the_manual_advises():
    advised, starter = configparser.ConfigParser(), configparser.ConfigParser()
    advised.read_string(dict(FENCED.findall((ROOT / "docs/speed.md").read_text()))["ini"])
    starter.read(ROOT / "starter/ansible.cfg")
    assert advised.sections()
    for section in advised.sections():
        assert dict(advised[section]).items() <= dict(starter[section]).items()


def test_the_guide_is_short():
    assert sum(len(chapter.read_text().split()) for chapter in CHAPTERS) < MOST_WORDS
