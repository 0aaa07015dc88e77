"""The gate's questions and verdicts, against stand-ins on loopback."""

import json
import threading
import time

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._load import gate, samples, worker

from ..garbled_answers import GARBLED
from .answering import KEY, replica, until_over

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
ANSWERS = {"max_slowdown": None, "checks": []}
DEFAULT = {"max_slowdown": 100, "checks": []}
GOOD = "The number is 42, and the code word is lantern."


@pytest.fixture(autouse=True)
def jobs(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "DIRECTORY", tmp_path)
    monkeypatch.setattr(worker, "_WATCH_SECONDS", 0.1)
    return tmp_path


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
    return "chat" in request.path and request.reply(400, "no chat template")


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
        {"answer": GOOD},
        {"answer": "I am weak."},
        {"route": without_chat},
        {"route": short_context},
        {"route": four_at_a_time},
        *({"task": task} for task in ("embed", "rerank", "transcription", "health")),
    ],
    ids=lambda version: getattr(*version.values(), "__name__", *version.values()),
)
def test_an_equal_version_passes_with_and_without_a_baseline(version, jobs):
    assert rejection(baseline_of(DEFAULT, **version), DEFAULT, **version) is None
    assert rejection(None, DEFAULT, **version) is None
    assert list(jobs.iterdir()) == []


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


def test_wrong_answers_count_only_against_an_old_version_that_was_right():
    assert "8 of 8 answers fail, against 0 of 8" in rejection(baseline_of(answer=GOOD), answer="Cabbage.")


def test_an_operators_check_always_counts():
    spec = {**ANSWERS, "checks": [{"prompt": "What is 17 + 25?", "expect": "42"}]}
    assert "does not match '42'" in rejection(None, spec, answer="It is 41.")


def test_a_version_that_is_ten_times_slower_is_stopped():
    baseline = {**baseline_of(DEFAULT), "speed": {"a token": 1.5, "the first token": 5, "a token in 8 streams": 2}}
    assert "a token takes" in rejection(baseline, DEFAULT, token_seconds=0.02, answer="Fine.")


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
        job = worker.Job("hang", lambda tell: time.sleep(60), most_seconds)
        news = worker.follow(member, container, job, time.monotonic() + 30)
    assert news.is_over and why in news.detail


def test_the_chance_of_luck_is_that_of_fishers_tea_tasting():
    assert samples.chance_of_luck(0, 4, 4, 4) == pytest.approx(1 / 70)
    assert samples.chance_of_luck(1, 4, 3, 4) == pytest.approx(17 / 70)
