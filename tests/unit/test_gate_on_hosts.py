"""The gate's questions and verdicts, against stand-ins on loopback."""

import itertools
import json
import random
import threading
import time
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._load import gate, gate_speed, samples, worker
from ansible_collections.npufleet.ascend.plugins.module_utils._load.checks import PASSED, WRONG, Outcome, ServedModel

from ..garbled_answers import GARBLED
from .answering import KEY, PARSERS, replica, until_over

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
ANSWERS = {"max_slowdown": None, "checks": [], "routing": None}
DEFAULT = {"max_slowdown": 100, "checks": [], "routing": None}


@pytest.fixture(autouse=True)
def jobs(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "DIRECTORY", tmp_path / "jobs")
    monkeypatch.setattr(gate, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(worker, "_WATCH_SECONDS", 0.1)
    return tmp_path / "jobs"


@pytest.fixture(scope="module")
def with_parsers(tmp_path_factory):
    with patch.object(worker, "DIRECTORY", tmp_path_factory.mktemp("jobs")):
        return baseline_of(argv=PARSERS)


def baseline_of(spec=ANSWERS, **old):
    with replica(**old) as member:
        result = until_over(lambda deadline: gate.measure(member, spec, deadline))
    assert result["state"] == "done"
    return json.loads(json.dumps(result["baseline"]))


def rejection(baseline, spec=ANSWERS, **new):
    with replica(**new) as member:
        result = until_over(lambda deadline: gate.judge(member, spec, baseline, deadline))
    assert member.is_verified == (result["state"] == "done")
    return None if member.is_verified else result["detail"]


def status(code, text="no"):
    return lambda request: request.reply(code, text)


def without_chat(request):
    return "chat" in request.path and request.reply(500, "no chat template")


def short_context(request):
    return len(request.body) > 400 and request.reply(400, "too long")


def four_at_a_time(request, slots=threading.Semaphore(4)):  # noqa: B008
    if not slots.acquire(blocking=False):
        return request.reply(429, "too many")
    time.sleep(0.01)
    slots.release()
    return False


@pytest.mark.parametrize(
    "version",
    [
        {"faults": "wrong=1"},
        {"reasons": "always", "argv": PARSERS[2:], "chunk_tokens": 3},
        {"route": without_chat},
        {"route": short_context},
        {"route": four_at_a_time, "task": "embed"},
        *({"task": task} for task in ("embed", "rerank", "transcription", "health")),
    ],
    ids=["weak", "reasons", "base model", "short context", "limited", "embed", "rerank", "transcription", "health"],
)
def test_an_equal_version_passes_with_and_without_a_baseline(version, jobs):
    assert rejection(baseline_of(DEFAULT, **version), DEFAULT, **version) is None
    assert rejection(None, DEFAULT, **version) is None
    assert not jobs.exists()


@pytest.mark.parametrize(
    ("version", "why"),
    [
        ({"bad_answer": "!!!!"}, "garbled"),
        ({"bad_answer": GARBLED["token"]}, "garbled"),
        ({"bad_answer": "!!!!", "bad_when": "repeated"}, "when asked again"),
        ({"route": status(503)}, "answers 503"),
        ({"route": status(200, "<html>")}, "not in OpenAI's form"),
        ({"route": status(500, f"bad key {KEY}")}, "bad key ********"),
        ({"task": "embed", "route": status(200, '{"data": [{"embedding": [NaN]}]}')}, "not finite"),
        ({"task": "transcription", "route": status(503)}, "answers 503"),
    ],
)
def test_what_is_plainly_broken_needs_no_baseline(version, why):
    assert why in rejection(None, **version)


def test_wrong_answers_count_only_against_an_old_version_that_was_right(with_parsers):
    assert "16 of 16 answers fail, against 0 of 8" in rejection(with_parsers, faults="wrong=1")


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_side_that_is_asked_through_the_router_is_judged_although_four_replicas_share_the_questions(is_broken):
    @contextmanager
    def through_a_router(**version):
        with replica(task="health") as side, replica(**version) as router:
            routing = {"shared": router.spec()["probes"][0], "replicas": 4, "private": None}
            yield side, {**DEFAULT, "routing": routing}

    with through_a_router() as (side, spec):
        baseline = until_over(partial(gate.measure, side, spec))["baseline"]
    turns = itertools.count()

    def every_fourth(request):
        return is_broken and next(turns) % 4 == 3 and request.reply(500, "no KV cache arrived")

    with through_a_router(route=every_fourth) as (side, spec):
        result = until_over(partial(gate.judge, side, spec, baseline))
    assert result["state"] == ("failed" if is_broken else "done"), result["detail"]


def test_a_version_that_breaks_a_third_of_its_tool_calls_is_stopped():
    weak = {"argv": PARSERS, "faults": "wrong=0.1", "seed": 1}
    baseline = baseline_of(**weak)
    assert "in tool calls" in rejection(baseline, **{**weak, "faults": "wrong=0.1,cut_arguments=0.33"})


@pytest.mark.parametrize(
    ("fault", "why"),
    [("stale_turn", "second turn"), ("broken_json", "JSON schema"), ("leaked_reasoning", "while it reasons")],
)
def test_the_gate_asks_the_checks_of_evaluate(with_parsers, fault, why):
    assert why in rejection(with_parsers, argv=PARSERS, faults=f"{fault}=1")


def test_tool_calls_may_go_with_their_parser_and_not_otherwise(with_parsers):
    baseline = with_parsers
    assert rejection(baseline) is None
    assert "in tool calls" in rejection(
        baseline, argv=PARSERS, route=lambda request: b'"tools"' in request.body and request.reply(400)
    )


def test_a_version_that_has_lost_its_chat_route_is_stopped(with_parsers):
    assert "no chat template" in rejection(with_parsers, DEFAULT, route=without_chat)


def test_an_operators_check_always_counts():
    spec = {**ANSWERS, "checks": [{"prompt": "What is 17 + 25?", "expect": "42"}]}
    assert "does not match '42'" in rejection(None, spec, answer="It is 41.")


def test_a_version_that_is_ten_times_slower_is_stopped():
    baseline = {
        **baseline_of(route=without_chat),
        "speed": {"a token": 1.5, "the first token": 5, "a token in 8 streams": 2},
    }
    assert "a token takes" in rejection(
        baseline, DEFAULT, token_seconds=0.02, route=without_chat, bad_answer="Lantern."
    )


@pytest.mark.parametrize(("token", "lateness", "is_fast_enough"), [(30, 19, True), (30, 9, False), (40, 19, False)])
def test_only_a_host_that_has_become_more_crowded_excuses_a_slow_round(monkeypatch, token, lateness, is_fast_enough):
    monkeypatch.setattr(gate_speed, "_JUDGING_SECONDS", 0)
    monkeypatch.setattr(
        gate_speed, "_time_round", lambda _: gate_speed._Timing({"a token": token, "lateness": lateness})
    )
    assert (
        gate_speed.compare(ServedModel(None), {"a token": 16, "lateness": 6}, 20, lambda line: None)[0]
        == is_fast_enough
    )


def test_an_old_replica_that_fails_gives_a_baseline_that_says_so():
    baseline = baseline_of(route=status(500, KEY))
    assert "answers 500" in baseline["problem"] and KEY not in json.dumps(baseline)
    assert rejection(baseline) is None and "garbled" in rejection(baseline, bad_answer="!!!!")


def test_calls_return_while_the_engine_is_silent_and_a_late_answer_passes(jobs):
    may_answer, arrivals = threading.Event(), []
    with replica(route=lambda request: arrivals.append(1) or not may_answer.wait(60)) as member:
        for _ in range(3):
            assert gate.judge(member, ANSWERS, None, time.monotonic() + 0.2)["state"] == "waiting"
        assert len(arrivals) <= 1 and [path.stat().st_mode & 0o777 for path in jobs.iterdir()] == [0o700]
        may_answer.set()
        assert until_over(lambda deadline: gate.judge(member, ANSWERS, None, deadline))["state"] == "done"


@pytest.mark.parametrize(("most_seconds", "why"), [(0, "had not answered"), (60, "its container stopped")])
def test_a_worker_ends_at_its_limit_and_with_its_container(most_seconds, why):
    with replica() as member:
        container = dict(member.state)
        member.state["running"] = not most_seconds
        job = worker.WorkerJob("hang", lambda tell: time.sleep(60), most_seconds)
        news = worker.follow(member, container, job, time.monotonic() + 30)
    assert news.is_over and why in news.detail


@pytest.mark.parametrize(
    ("old_rate", "new_rate", "fewest", "most"), [(0.1, 0.1, 0, 0), (0.1, 1 / 3, 195, 200), (0, 0.22, 195, 200)]
)
def test_how_many_of_200_updates_are_stopped_for_their_tool_calls(old_rate, new_rate, fewest, most):
    chance = random.Random(0)

    def examiner(rate):
        found = gate._Examiner(None, lambda line: None)
        found._batch = lambda _: [Outcome(WRONG if chance.random() < rate else PASSED) for _ in range(32)]
        return found

    (sample,) = (sample for sample in gate._samples_for(ServedModel(None), DEFAULT) if sample.name == "in tool calls")
    stopped = 0
    for _ in range(200):
        old = samples.count(examiner(old_rate).draw(sample, gate._is_clear_cut))
        try:
            gate._compare_answers(examiner(new_rate), sample, old, may_lack=False)
        except gate._Rejected:
            stopped += 1
    assert fewest <= stopped <= most


def test_the_chance_of_luck_is_that_of_fishers_tea_tasting():
    assert samples.chance_of_luck(0, 4, 4, 4) == pytest.approx(1 / 70)
    assert samples.chance_of_luck(1, 4, 3, 4) == pytest.approx(17 / 70)
