"""Which dry runs a deploy orders, what it makes of their answers, and what the script in the image counts as one."""

import json
import os
import sys
import textwrap
from pathlib import Path

import pytest

from ..dry_running import answer_to, dry_runs_of, planned_dry_runs
from ..planning import mindie, vllm
from .dry_run_cases import JudgingHosts
from .hosts_in_memory import Hosts
from .sglang_cases import sglang

IMAGE = vllm()["image"]


def ordered(hosts, service, job="deploy"):
    """The hosts that are asked with their inspection, and the dry runs that go with pulls."""
    hosts.orders.clear()
    run = hosts.run(job, {"s": service})
    with_pulls = [dry_run for pull in run.work.pulls.values() for dry_run in pull.get("dry_runs", ())]
    return [host for host, _ in dry_runs_of(hosts)], with_pulls


@pytest.mark.parametrize(
    ("keys", "asked"),
    [
        ({"parallel": {"tp": 2}}, ["npu-1"]),
        ({"nodes": 2}, ["npu-1", "npu-2"]),
        ({"nodes": 2, "executor": "ray"}, ["npu-1"]),
        ({"kv_pool": True}, ["npu-1"]),
        ({"host_overrides": {"npu-3": {"args": "--max-num-seqs 8"}}}, ["npu-1", "npu-3"]),
    ],
)
def test_each_distinct_command_is_asked_once(keys, asked):
    assert ordered(Hosts(4), vllm(**keys)) == (asked, [])


def test_a_host_that_has_the_image_answers_for_those_that_have_yet_to_pull_it():
    hosts = Hosts(3)
    hosts.seen["npu-1"]["images"][IMAGE] = None
    assert ordered(hosts, vllm()) == (["npu-2"], [])


@pytest.mark.parametrize("job", ["deploy", "preflight"])
def test_a_run_with_nothing_to_start_asks_nothing(job):
    assert ordered(Hosts(2).deployed({"s": vllm()}), vllm(), job) == ([], [])


def test_an_image_that_is_still_to_come_is_asked_with_one_pull():
    hosts = Hosts(2)
    for seen in hosts.seen.values():
        seen["images"][IMAGE] = None
    inspected, (with_pull,) = ordered(hosts, vllm())
    assert inspected == [] and with_pull["unless_image"] is None


def test_with_pull_always_the_old_image_is_never_the_judge():
    service = vllm(pull="always")
    hosts = Hosts(1).deployed({"s": service})
    inspected, (unchanged,) = ordered(hosts, service)
    assert inspected == [] and unchanged["unless_image"] == "image-id"
    inspected, (changed,) = ordered(hosts, {**service, "args": "--max-num-seqs 8"})
    assert inspected == [] and changed["unless_image"] is None


def test_a_mistake_that_the_plan_knows_is_said_without_asking():
    assert ordered(Hosts(1), vllm(args="--max-model-len many")) == ([], [])


@pytest.mark.parametrize("engine", [vllm, sglang])
def test_no_secret_and_no_device_goes_into_a_dry_run(engine):
    service = engine(args="--api-key key-0123456789", secret_env={"TOKEN": "token-0123456789"})
    service["container"] = {"privileged": True, "mounts": ["/dev/shm:/dev/shm", "/srv/templates:/templates"]}
    (dry_run,) = planned_dry_runs(service)
    assert "0123456789" not in json.dumps(dry_run)
    sources = [source for source, _ in dry_run["mounts"]]
    assert {"/data/m", "/srv/templates"} <= set(sources) and "/dev/shm" not in sources


def test_a_refusal_stops_the_run_with_the_engines_words_and_can_be_overruled():
    run = JudgingHosts(2, "refuses").run("deploy", {"s": vllm()})
    assert run.blocking == ["image.refuses"] and not run.work.agenda.changes
    assert f"{IMAGE} refuses the command: argument --dtype: invalid choice: 'int3'" in run.said("image.refuses")
    overruled = JudgingHosts(2, "refuses").run("deploy", {"s": vllm()}, ascend_ignore_findings=["image.refuses"])
    assert overruled.work.agenda.changes and not overruled.errors


@pytest.mark.parametrize(
    ("service", "code"),
    [
        (vllm(setup="# Ours first.\nexport PATH=/opt/bin:$PATH\nsource /opt/custom/set_env.sh"), "image.refuses"),
        (vllm(setup="pip install a-newer-vllm"), "image.doubts"),
        (vllm(setup="export A=1; patch < /p"), "image.doubts"),
        (vllm(setup="export A=$(curl example.com)"), "image.doubts"),
        (vllm(container={"extra_args": ["--cap-add=SYS_NICE"]}), "image.refuses"),
        (vllm(container={"extra_args": ["-v", "/patched:/vllm-workspace"]}), "image.doubts"),
        (mindie(engine_version="3.0.0"), "image.refuses"),
        (mindie(engine_version="2.3.0"), "image.doubts"),
    ],
)
def test_a_refusal_is_an_error_only_where_the_start_would_meet_it_too(service, code):
    run = JudgingHosts(1, "refuses").run("deploy", {"s": service})
    assert [finding["code"] for finding in run.findings if finding["code"].startswith("image.")] == [code]


def test_a_setup_that_does_more_than_set_variables_is_not_run():
    assert "pip install" not in json.dumps(planned_dry_runs(vllm(setup="pip install a-newer-vllm")))


def test_a_host_in_maintenance_is_not_the_one_to_ask():
    hosts = Hosts(2)
    hosts.variables["npu-1"]["ascend_maintenance"] = True
    assert ordered(hosts, vllm()) == (["npu-2"], [])


PROGRAM = """
import argparse, logging, os, socket
{before}
from vllm.engine.arg_utils import EngineArgs
parser = argparse.ArgumentParser()
parser.parse_args([])
parser.add_argument("words", nargs="*")
for flag in "host port served-model-name tensor-parallel-size".split():
    parser.add_argument("--" + flag)
parser.parse_args()
socket.socket().bind(("192.0.2.1", 8000))
EngineArgs().create_engine_config()
open("started", "w")
"""
FAILED_PLUGIN = "logging.getLogger('vllm').exception('Failed to load plugin')"


def ask(directory, check="pass", before="", words=""):
    """Asks a program that is laid out as vLLM is, and whose last step runs `check`."""
    files = {
        "bin/vllm": f"#!{sys.executable}\n{PROGRAM.format(before=before)}",
        "vllm/engine/arg_utils.py": "import torch_npu.npu, vllm_ascend.platform\n"
        f"class EngineArgs:\n  def create_engine_config(self):\n{textwrap.indent(check, '    ')}\n",
        "vllm_ascend/platform.py": "def check():\n  raise ValueError('no such option on this chip')\n",
        "torch_npu/npu.py": "def device_count():\n  return 0\ndef init():\n  raise RuntimeError('no device')\n",
    }
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    (directory / "bin/vllm").chmod(0o755)
    (dry_run,) = planned_dry_runs(vllm(devices=[0]))
    script = dry_run["files"][dry_run["script"]]
    dry_run["files"][dry_run["script"]] = script[: script.rindex(" vllm serve ")] + " vllm serve /data/m --port 8000"
    path = f"{directory}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
    answer = answer_to(dry_run, directory / "run", words, PATH=path, PYTHONPATH=directory)
    assert not (directory / "run/started").exists()
    return answer


@pytest.mark.parametrize(
    ("how", "outcome", "words"),
    [
        ({}, "accepts", ""),
        ({"words": "--new 'a b'"}, "refuses", "unrecognized arguments: --new a b"),
        ({"words": "--new", "before": FAILED_PLUGIN}, "doubts", "--new"),
        ({"check": "raise ValueError('a and b clash')"}, "refuses", "ValueError: a and b clash"),
        ({"check": "assert 1 > 2, 'too small'"}, "refuses", "too small"),
        ({"check": "assert torch_npu.npu.device_count(), 'too few'"}, "doubts", "too few"),
        ({"check": "vllm_ascend.platform.check()"}, "doubts", "no such option"),
        ({"check": "torch_npu.npu.init()"}, "accepts", "no device"),
        ({"check": "1 // torch_npu.npu.device_count()"}, "accepts", "ZeroDivisionError"),
        ({"check": "try: import ray\nexcept ImportError: raise ValueError('no ray')"}, "accepts", "no ray"),
        ({"before": "import libascend_hal"}, "unasked", "libascend_hal"),
        ({"before": "raise SystemExit(2)"}, "unasked", "ended with 2"),
    ],
)
def test_only_a_check_of_the_options_counts_as_a_refusal(tmp_path, how, outcome, words):
    found, said = ask(tmp_path, **how)
    assert found == outcome and words in said and bool(said) == bool(words)
