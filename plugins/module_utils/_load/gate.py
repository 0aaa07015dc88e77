"""The gate: `measure` asks a replica of the old version, and `judge` holds a new replica against what was found.

Both ask in a detached worker, and return `waiting` at the deadline. The caller sends the same order again.

A model may be weak, and answers differ from run to run. So no single answer to a question of ours decides: the two
versions' rates of failure are compared, and a doubt is settled by asking more. An operator's check must always hold.
"""

from __future__ import annotations

import time
import uuid
from typing import Callable, Iterator, NamedTuple, Sequence

from .._containers import probing
from .._containers.member import LocalMember, has_died
from .._formats import ProbeSpec
from .._host.commands import HostError
from .._messages import OrderResult, order_result
from . import checks, gate_speed, json_checks, private_router, samples, worker
from .checks import Check, Outcome, ServedModel
from .client import Server
from .messages import CHAT, COMPLETIONS, PATHS_OF_TASKS, REASONING_PARSER, Baseline, Counts, GateCheck, GateSpec
from .worker import Tell

# An old replica that hangs must not hold up the update that may mend it. A new replica may still compile graphs.
_OLD_REPLY_SECONDS, _NEW_REPLY_SECONDS = 60, 300
_MEASURE_SECONDS, _JUDGE_SECONDS = 300, 1800
_FIRST_TRIES, _PAUSE_SECONDS = 3, 0.3
_FEW, _MANY = samples.TRIAL, 32
# With fewer, a fault that breaks a third of the streamed calls would often pass for luck.
_FEWEST_TOOL_CALLS = 96
_REASONING_TOKENS, _LONG_PROMPT_TOKENS = 192, 2000
# After this long, a slow engine is asked about no further feature, unless there are figures to compare with.
_FEATURES_SECONDS = 45
# A slow engine gets fewer than _MANY questions at once, so that a batch takes about this long at most.
_BATCH_SECONDS = 20
# A sample grows only while there is a doubt, and no further than this.
_MOST_ANSWERS, _SAMPLE_SECONDS = 384, 20
# Beyond this, the doubt that is left lies in the old version's sample, and more answers do not help.
_MOST_TIMES_THE_OLD = 4
# A version is stopped if an equal one would do as badly less often than the first, and cleared above the second.
_CERTAIN, _NO_DOUBT = 0.00001, 0.2
# What stands in for an old version that could not be asked. Wrong answers are not compared with it.
_TOLERABLE: Counts = {"passed": 0, "wrong": 55, "degenerate": 40, "errors": 5}
# Samples grow with the replicas that share the questions, up to this many times.
_MOST_DILUTION = 8
# Text is cut only after it is masked, so that no part of a key is left.
_DETAIL_CHARACTERS = 400


class _Sample(NamedTuple):
    name: str
    checks: Sequence[Check]
    is_under_load: bool = False
    # Whether each question is asked twice, and the second answer counts. Its prompt then comes from the prefix cache.
    is_repeated: bool = False
    # Whether a sound server may lack what it asks for.
    is_optional: bool = False
    # How many answers it has at least, if the engine is fast enough and some are right.
    fewest: int = 0


class _Rejected(Exception):
    """Says why the new version does not pass."""


def measure(old: LocalMember, gate: GateSpec, deadline: float) -> OrderResult:
    """Never fails: an old replica that cannot be asked is no reason to keep it, and its baseline says so."""
    job = worker.WorkerJob(["measure", gate], lambda tell: _take_baseline(old, gate, tell), _MEASURE_SECONDS)
    try:
        news = worker.follow(old, old.container(), job, deadline)
    except (HostError, OSError) as error:
        news = worker.News(True, str(error))
    if not news.is_over:
        return order_result("waiting", news.detail)
    baseline: Baseline = news.result or _no_baseline(news.detail)
    result = order_result("done", baseline["problem"])
    result["baseline"] = baseline
    return result


def judge(new: LocalMember, gate: GateSpec, baseline: Baseline | None, deadline: float) -> OrderResult:
    """Marks the member as verified if it passes."""
    container = new.container()
    if container is None or has_died(container):
        return order_result("failed", "its container stopped")
    job = worker.WorkerJob(["judge", gate, baseline], lambda tell: _verdict(new, gate, baseline, tell), _JUDGE_SECONDS)
    news = worker.follow(new, container, job, deadline)
    if not news.is_over:
        return order_result("waiting", news.detail)
    has_passed, detail = news.result or (False, news.detail)
    if has_passed and new.is_dead():
        return order_result("failed", "its container stopped")
    if has_passed:
        new.mark_verified(container)
    return order_result("done" if has_passed else "failed", detail)


def _no_baseline(problem: str) -> Baseline:
    return {"problem": problem, "path": "", "parsers": [], "counts": {}, "speed": {}}


def _usual_probe(member: LocalMember, gate: GateSpec) -> ProbeSpec | None:
    """None for a member that takes no questions of ours, and that no router can ask for us."""
    if gate["routing"]:
        return gate["routing"]["shared"]
    return next((probe for probe in member.spec()["probes"][:1] if probe["task"] in PATHS_OF_TASKS), None)


def _dilution(gate: GateSpec) -> int:
    """One in so many of the questions reaches the new replica."""
    routing = gate["routing"]
    return min(routing["replicas"], _MOST_DILUTION) if routing and not routing["private"] else 1


def _find_model(member: LocalMember, server: Server) -> tuple[ServedModel, str]:
    """Also returns why it does not answer. One failure must not decide, but a request that hung is not sent again."""
    usual_path = PATHS_OF_TASKS[server.client.probe["task"]][0]
    for __ in range(_FIRST_TRIES):
        began = time.monotonic()
        model, reply = checks.find_model(server, member.spec(), _REASONING_TOKENS)
        if (model.path == usual_path and not reply.problem) or time.monotonic() - began >= server.seconds:
            break
        time.sleep(_PAUSE_SECONDS if reply.problem else 0)
    if reply.problem:
        return model, reply.problem_in_full
    return checks.with_long_prompts(model, _LONG_PROMPT_TOKENS), ""


def _samples_for(model: ServedModel, gate: GateSpec) -> Iterator[_Sample]:
    """Some faults show only with a prompt from the cache, or under load."""
    plain = [checks.plain_answer if model.generates else checks.ranking]
    yield _Sample("when first asked", plain)
    yield _Sample("when asked again", plain, is_repeated=True)
    yield _Sample("under load", plain, is_under_load=True, fewest=_MANY * (_dilution(gate) - 1))
    if model.path == CHAT:
        calls = [json_checks.tool_call, json_checks.tool_call_streamed, json_checks.tool_calls_at_once]
        yield _Sample("in tool calls", calls, is_under_load=True, is_optional=True, fewest=_FEWEST_TOOL_CALLS)
        yield _Sample("with a JSON schema", [json_checks.json_schema], is_under_load=True, is_optional=True)
        yield _Sample("in a second turn", [checks.turns], is_under_load=True, is_optional=True)
    if model.input_tokens:
        yield _Sample(f"with a prompt of {model.input_tokens} tokens", [checks.long_prompt], is_optional=True)
    if model.path == CHAT and REASONING_PARSER in model.parsers:
        yield _Sample("while it reasons", [checks.reasoning], is_optional=True)


class _Examiner:
    """Asks one replica, batch by batch."""

    def __init__(self, model: ServedModel, tell: Tell) -> None:
        self.model, self._tell = model, tell
        self._many, self._began = _MANY, time.monotonic()
        # The last questions that were asked for the first time, and not under load.
        self._asked_once: list[tuple[Check, str]] = []

    @property
    def is_late(self) -> bool:
        return time.monotonic() - self._began > _FEATURES_SECONDS

    def draw(self, sample: _Sample, is_settled: Callable[[Counts], bool], most: int = _MOST_ANSWERS) -> list[Outcome]:
        outcomes: list[Outcome] = []
        end = time.monotonic() + _SAMPLE_SECONDS
        while True:
            self._tell(f"{sample.name}, {len(outcomes)} answers so far")
            outcomes += self._batch(sample)
            counts = samples.count(outcomes)
            is_enough = len(outcomes) >= sample.fewest or not counts["passed"]
            if (is_enough and is_settled(counts)) or len(outcomes) >= most or time.monotonic() > end:
                return outcomes

    def ask_operators_checks(self, given: Sequence[GateCheck], sample: _Sample) -> None:
        at_once = self._many if sample.is_under_load else _FEW
        asked = list(given) * (max(at_once // len(given), 1) if sample.is_under_load else 1)
        self._tell(f"your checks, {sample.name}")
        outcomes = samples.ask_all(self.model, [(checks.operators_check(check), "") for check in asked], at_once)
        for check, outcome in zip(asked, outcomes):
            if outcome.kind != checks.PASSED:
                raise _Rejected(f"{sample.name}, the answer to {check['prompt'][:80]!r} {outcome.described()}")

    def _batch(self, sample: _Sample) -> list[Outcome]:
        size = self._many if sample.is_under_load else _FEW
        questions = [(sample.checks[number % len(sample.checks)], uuid.uuid4().hex) for number in range(size)]
        if sample.is_repeated:
            if not self._asked_once:
                samples.ask_all(self.model, questions, size)
            questions, self._asked_once = self._asked_once or questions, []
        began = time.monotonic()
        outcomes = samples.ask_all(self.model, questions, size)
        if not (sample.is_repeated or sample.is_under_load or sample.is_optional):
            self._asked_once = questions
            self._many = max(_FEW, min(_MANY, int(_FEW * _BATCH_SECONDS / (time.monotonic() - began))))
        return outcomes


def _take_baseline(old: LocalMember, gate: GateSpec, tell: Tell) -> Baseline:
    probe = _usual_probe(old, gate)
    if probe is None:
        return _no_baseline("it takes no questions")
    server = Server(old.client(probe), probe["url"], _OLD_REPLY_SECONDS)
    if probing.is_asleep(server.client):
        return _no_baseline("it has been put to sleep")
    model, problem = _find_model(old, server)
    if problem:
        return _no_baseline(old.generation.masked(problem)[:_DETAIL_CHARACTERS])
    examiner, counts = _Examiner(model, tell), {}
    for sample in _samples_for(model, gate):
        if sample.is_optional and examiner.is_late:
            break
        # The rate of a model that sometimes fails has to be known well, since this replica will soon be gone.
        outcomes = examiner.draw(sample, _is_clear_cut if sample.is_under_load else lambda __: True)
        if not (sample.is_optional and samples.shows_no_feature(model, outcomes)):
            counts[sample.name] = samples.count(outcomes)
    speed = {} if gate["max_slowdown"] is None else gate_speed.usual_speed(model, tell)
    if gate["routing"]:
        speed = gate_speed.of_one_stream(speed)
    return {"problem": "", "path": model.path, "parsers": list(model.parsers), "counts": counts, "speed": speed}


def _is_clear_cut(counts: Counts) -> bool:
    """A model that is never right has nothing to lose."""
    return not counts["passed"] or not samples.failed(counts)


def _verdict(new: LocalMember, gate: GateSpec, baseline: Baseline | None, tell: Tell) -> tuple[bool, str]:
    baseline, router = baseline or _no_baseline(""), gate["routing"] and gate["routing"]["private"]
    try:
        if not router:
            return True, _examine(new, _usual_probe(new, gate), gate, baseline, tell)
        tell("starting a router")
        with private_router.running(new, router) as has_come_up:
            if not has_come_up:
                raise _Rejected(f"a router from its image did not answer within {private_router.START_SECONDS} s")
            return True, _examine(new, router["probe"], gate, baseline, tell)
    except _Rejected as rejection:
        return False, new.generation.masked(str(rejection))[:_DETAIL_CHARACTERS]


def _examine(new: LocalMember, probe: ProbeSpec | None, gate: GateSpec, baseline: Baseline, tell: Tell) -> str:
    """Returns what the replica passed with."""
    verify = new.spec()["verify"]
    # With `verify: false`, the operator says that the model may not take the usual requests.
    if probe is None or not (verify["request"] or gate["checks"] or baseline["counts"]):
        verdict = new.ask(verify, _NEW_REPLY_SECONDS)
        if verdict.state != probing.SERVING:
            raise _Rejected(f"it does not answer: {verdict.detail}")
        return "its usual check only, since it takes no other questions"
    model, problem = _find_model(new, Server(new.client(probe), probe["url"], _NEW_REPLY_SECONDS))
    if problem:
        raise _Rejected(f"it does not answer: {problem}")
    # Where speed is compared, the model is meant to be the same. Other weights may well be those of a base model.
    if (baseline["path"], model.path) == (CHAT, COMPLETIONS) and gate["max_slowdown"] is not None:
        reply = model._replace(path=CHAT).ask("Hello.", 1)
        raise _Rejected(f"it takes no chat requests, and the old version did: {reply.problem_in_full}")
    if model.path != baseline["path"]:
        baseline = _no_baseline("")
    examiner = _Examiner(model, tell)
    # An operator who takes a parser away means to lose what it did.
    has_lost_parser = not set(baseline["parsers"]) <= set(model.parsers)
    for sample in _samples_for(model, gate):
        old = baseline["counts"].get(sample.name)
        if gate["checks"] and model.generates and not sample.is_optional:
            examiner.ask_operators_checks(gate["checks"], sample)
        if not sample.is_optional or old or not examiner.is_late:
            _compare_answers(examiner, sample, old, may_lack=sample.is_optional and (has_lost_parser or not old))
    if gate["max_slowdown"] is None:
        return "its answers only"
    if not baseline["speed"]:
        return "its answers only, since there are no figures from before"
    is_fast_enough, figures = gate_speed.compare(model, baseline["speed"], gate["max_slowdown"], tell)
    if not is_fast_enough:
        raise _Rejected(figures)
    return figures


def _compare_answers(examiner: _Examiner, sample: _Sample, old: Counts | None, may_lack: bool) -> None:
    most = min(_MOST_ANSWERS, _MOST_TIMES_THE_OLD * samples.total(old or _TOLERABLE))
    outcomes = examiner.draw(sample, lambda counts: not _CERTAIN <= _chance_of_luck(old, counts) <= _NO_DOUBT, most)
    new, example = samples.count(outcomes), samples.worst(outcomes)
    if example is None or (may_lack and samples.shows_no_feature(examiner.model, outcomes)):
        return
    # However badly the old version did, a replica that leaves most plain questions unanswered does not pass.
    silent = 0 if sample.is_optional else sum(outcome.kind in checks.NO_ANSWER for outcome in outcomes)
    if _chance_of_luck(old, new) >= _CERTAIN and silent <= len(outcomes) / 2:
        return
    # Of a model that was never right, wrong answers say nothing.
    count, verb = (samples.failed, "fail") if old and old["passed"] else (_unusable, "are of no use")
    before = f", against {count(old)} of {samples.total(old)} before" if old else ""
    raise _Rejected(f"{sample.name}, {count(new)} of {len(outcomes)} answers {verb}{before}; one {example.described()}")


def _unusable(counts: Counts) -> int:
    return counts["errors"] + counts["degenerate"]


def _chance_of_luck(old: Counts | None, new: Counts) -> float:
    """Of the errors, the answers of no use or all failures, whichever have risen most surely."""
    before = old or _TOLERABLE
    measures: list[Callable[[Counts], int]] = [lambda counts: counts["errors"], _unusable, samples.failed]
    return min(
        samples.chance_of_luck(count(before), samples.total(before), count(new), samples.total(new))
        for count in measures
    )
