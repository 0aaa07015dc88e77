import re
import subprocess
import sys
from contextlib import ExitStack
from functools import partial

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._load import gate, worker

from ..driving import vllm
from ..garbled_answers import GARBLED
from ..traffic import streaming
from ..unit.answering import PARSERS, replica, until_over

GATE = {"max_slowdown": "20%", "checks": [{"prompt": "What is 17 + 25? Answer with the number.", "expect": "42"}]}
GOOD = {"STANDIN_ANSWER": "The number is 42, and the code word is lantern."}
# By service: what its new version does, and what the gate is to say.
BROKEN = {
    "slow": ({"STANDIN_TOKEN_SECONDS": 0.02}, r"a token takes 2\d\.\d ms, against 1\d\.\d ms before"),
    "wrong": ({"STANDIN_ANSWER": "The number is 41."}, "does not match '42'"),
    **{shape: ({"STANDIN_BAD_ANSWER": GARBLED[shape]}, "garbled") for shape in ("marks", "token", "loop", "scripts")},
    "cached": ({"STANDIN_BAD_ANSWER": "Cabbage.", "STANDIN_BAD_WHEN": "repeated"}, "when asked again.*does not match"),
    "loaded": ({"STANDIN_BAD_ANSWER": GARBLED["marks"], "STANDIN_BAD_WHEN": "load"}, "under load.*garbled"),
}


def test_each_kind_of_broken_update_is_stopped(lab):
    places = [{"hosts": node, "devices": devices} for node in lab.nodes for devices in ("0-3", "4-7")]
    good = {name: vllm(**place, env=GOOD, rollout={"gate": GATE}) for name, place in zip(BROKEN, places)}
    lab.deploy(good)
    run = lab.play("deploy", {name: {**good[name], "env": {**GOOD, **BROKEN[name][0]}} for name in good}).failed_with()
    missed = [name for name, (_, why) in BROKEN.items() if not re.search(f"the gate stops {name}-.*{why}", run.text)]
    assert missed == [] and "8 failed, and was rolled back" in run.text, run.text
    assert lab.deploy(good).changed == 0


def test_no_client_meets_a_rejected_version(lab):
    service = vllm(hosts="npu-01,npu-02,npu-03", gateway={}, rollout={"gate": True, "max_unavailable": 2})
    lab.deploy({"s": service})
    before = lab.containers()
    with streaming(lab) as traffic:
        slow = {"STANDIN_TOKEN_SECONDS": 0.03, "STANDIN_ANSWER": "I am the slow version."}
        lab.play("deploy", {"s": {**service, "env": slow}}).failed_with("gate.failed")
    assert traffic.problems == [] and not any("slow" in outcome["text"] for outcome in traffic.outcomes)
    assert lab.restarted_since(before) == {"ascend-s-npu-01-0"}


def test_twenty_equal_updates_pass_on_a_busy_machine(lab):
    service = vllm(hosts="npu-01", env=GOOD, rollout={"gate": GATE, "rollback": "service"})
    bursts = "import random, time\nfor _ in range(900):\n end = time.time() + random.uniform(0, 4)\n"
    bursts += " while time.time() < end: pass\n time.sleep(random.random())"
    lab.deploy({"s": service})
    with ExitStack() as stack:
        for _ in range(2):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", bursts])).kill)
        for revision in range(20):
            assert "ms a token, against" in lab.deploy({"s": {**service, "revision": revision}}).text


def test_a_version_that_breaks_a_third_of_its_tool_calls_is_stopped(lab):
    service = vllm(hosts="npu-01,npu-02", args="--enable-auto-tool-choice --tool-call-parser hermes")
    lab.deploy({"s": {**service, "env": {"STANDIN_FAULTS": "wrong=0.1"}}})
    broken = {**service, "env": {"STANDIN_FAULTS": "wrong=0.1,cut_arguments=0.33"}, "rollout": {"gate": True}}
    lab.play("deploy", {"s": broken}).failed_with("gate.failed", "in tool calls", "arguments are not JSON")


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("fault", ["wrong", "cut_arguments"])
def test_fifty_equal_updates_of_a_model_that_fails_a_tenth_of_its_tool_calls_pass(tmp_path, monkeypatch, fault):
    """Without containers, which would only add time. Each version is held against the one before it."""
    monkeypatch.setattr(worker, "DIRECTORY", tmp_path / "jobs")
    spec, baseline = {"max_slowdown": 100, "checks": [], "routing": None}, None
    for number in range(51):
        with replica(argv=PARSERS, faults=f"{fault}=0.1", seed=number) as member:
            result = until_over(partial(gate.judge, member, spec, baseline))
            assert result["state"] == "done", (number, result["detail"])
            baseline = until_over(partial(gate.measure, member, spec))["baseline"]
