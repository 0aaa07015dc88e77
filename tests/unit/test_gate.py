import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._load.garbled import shape_of

from ..garbled_answers import GARBLED, SOUND
from ..planning import plan, vllm
from .simulated_fleet import LOCK_SECONDS
from .update_cases import S, revised, serving


@pytest.mark.parametrize("text", GARBLED.values(), ids=GARBLED)
def test_each_shape_of_a_garbled_answer(text):
    assert shape_of(text)


@pytest.mark.parametrize("text", SOUND, ids=range(len(SOUND)))
def test_a_sound_answer_is_not_garbled(text):
    assert shape_of(text) is None


@pytest.mark.parametrize(
    ("given", "percent"), [("20%", 20), ("12.5 %", 12.5), (30, 30), (0.2, None), (1, None), ("x", None)]
)
def test_a_slowdown_is_a_percentage(given, percent):
    planned = plan({"s": vllm(rollout={"gate": {"max_slowdown": given}})}, 2)
    assert planned.errors == ([] if percent else ["value.invalid"])
    assert planned.decision.plan.inventory.services["s"].rollout.gate.max_slowdown == (percent or 20)


def test_only_the_first_is_judged_and_all_others_wait_for_it():
    fleet = serving({"s": vllm(gateway={}, replicas=3)}, hosts=4)
    run = fleet.play("deploy", revised(S, rollout={"gate": True, "max_unavailable": 3}))
    labels = [label for step in run.steps for label in step.values()]
    assert run.errors == [] and [len(wave) for wave in run.decision.work.waves] == [1, 3]
    assert [label for label in labels if "judge" in label] == ["judge s-npu-4-0"]
    before = " ".join(labels[: labels.index("judge s-npu-4-0")])
    assert "measure" in before and "stop" not in before


def test_a_run_that_is_killed_before_the_verdict_lets_nothing_through():
    fleet, services = serving(S), revised(S, rollout={"gate": True})
    fleet.is_rejected, run = lambda spec: spec["revision"] == "2", fleet.start_run("deploy", services)
    while not any("judge" in call.label for call in run.stage.calls):
        run.step()
    fleet.now += LOCK_SECONDS
    assert fleet.play("deploy", services).errors == ["gate.failed"]
    assert [leader.spec["revision"] for leader in fleet.leaders()] == ["", ""] and len(fleet.routes("gw-1", "s")) == 2
