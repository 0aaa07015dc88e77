"""The real watchdog, with the planned spec, against the stand-ins' routes. Time is simulated."""

import importlib
import json
import socket
import sys
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from ..lab.standins import openai_api
from ..lab.standins.http_server import Request
from ..lab.standins.vllm import flags, serve
from ..planning import ROOT, mindie, vllm
from .fastdeploy_cases import fastdeploy
from .hosts_in_memory import Hosts
from .launcher_cases import WHISPER
from .sglang_cases import sglang

HOUR = 3600
DEV_MODE = {"VLLM_SERVER_DEV_MODE": 1}
SERVICES = {
    "vLLM": vllm(args="--max-model-len 8192"),
    "MindIE": mindie(args="--max-seq-len 8192"),
    "SGLang": sglang(),
    "FastDeploy": fastdeploy(),
}


class Survived(Exception):
    pass


class Call(Request):
    def __init__(self, path, body, headers):
        self.path, self.body, self.headers = path, body, headers

    def reply(self, status, text="", content_type=""):
        self.answer = status, text


class Engine:
    """A server, its workers and the clock."""

    nodes = devices = 1

    def __init__(self, name, config):
        self.now = self.deadline = self.stalled_until = 0
        self.is_frozen = self.is_asleep = self.has_long_answer = self.is_in_request = False
        self.requests_while_asleep = 0
        self.api = openai_api.OpenAiApi(name, ["s"], self)
        self.api.awake = SimpleNamespace(is_set=lambda: not self.is_asleep, wait=lambda: None)
        prefix = "" if name == "MindIE" else f"{name.lower()}:"
        self.routes = {
            **self.api.routes(),
            "GET /metrics": lambda call: call.reply(200, self.api.metrics(prefix)),
            **dict.fromkeys(("GET /health", "GET /v2/health/ready"), lambda call: call.reply(200)),
        }
        if name == "vLLM":
            self.routes = serve.all_routes(flags.parse(["serve", "m"]), config, self.api)

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        if self.has_long_answer:
            self.is_in_request = False
            self.api.generate_token(1)
        if self.now > HOUR:
            raise Survived

    def step(self):
        if self.is_in_request:
            self.requests_while_asleep += self.is_asleep
            self.wait_until(2 * HOUR if self.is_asleep or self.has_long_answer else self.stalled_until)

    def wait_until(self, moment):
        self.sleep(max(min(moment, self.deadline) - self.now, 0))
        if moment > self.deadline:
            raise socket.timeout

    def send(self, method, url, data, headers, timeout, tls):
        self.deadline, self.is_in_request, call = self.now + timeout, True, Call(urlsplit(url).path, data, headers)
        if self.is_frozen:
            self.wait_until(2 * HOUR)
        self.routes.get(f"{method} {call.path}", lambda call: call.reply(404, "Not Found"))(call)
        return call.answer


@pytest.fixture
def watched(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "roles/serve/files")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(openai_api, "TOKEN_SECONDS", 0)
    probe, watchdog = map(importlib.import_module, ("probe", "watchdog"))

    def start(name, config=None, stored=lambda spec: spec, **keys):
        hosts, service = Hosts(1), {**SERVICES[name], **keys}
        if config:
            hosts.seen["npu-1"]["models"][service["model"]] = hosts.model(config)
        spec = stored(json.loads(json.dumps(hosts.run("deploy", {"s": service}).specs[0][1])))
        if "env" in keys:
            monkeypatch.setenv("VLLM_SERVER_DEV_MODE", "1")
        engine = Engine(name, config or {})
        for module in (probe, watchdog):
            monkeypatch.setattr(module, "time", engine)
        monkeypatch.setattr(probe, "_send", engine.send)
        client = probe.Client({**spec["probes"][0], "model": "s"}, ROOT, {})
        engine.ask = lambda **verify: probe.ask(client, {**spec["verify"], **verify}, 30)
        engine.watchdog = watchdog.Watchdog(client, spec)
        assert engine.watchdog.wait_for_first_answer(60)
        return engine

    return start


def restarted_at(engine):
    try:
        engine.watchdog.wait_for_hang()
    except Survived:
        return None
    return engine.now


@pytest.mark.parametrize(("name", "limit"), [("vLLM", 300), ("MindIE", 23), ("SGLang", 146), ("FastDeploy", 17)])
def test_a_hung_engine_is_restarted_although_it_counts_our_request(watched, name, limit):
    engine = watched(name)
    engine.stalled_until = 2 * HOUR
    assert limit <= (restarted_at(engine) or HOUR) <= limit + 15


@pytest.mark.parametrize("name", SERVICES)
def test_an_engine_that_is_busy_with_a_long_answer_is_left_alone(watched, name):
    engine = watched(name)
    engine.has_long_answer = True
    assert engine.ask().state == "busy"
    assert restarted_at(engine) is None


@pytest.mark.parametrize("seconds", [53, 290])
def test_vllm_may_compile_on_a_later_request(watched, seconds):
    engine = watched("vLLM")
    engine.stalled_until = seconds
    assert restarted_at(engine) is None


@pytest.mark.parametrize(("seconds", "is_restarted"), [(304, False), (2 * HOUR, True)])
def test_an_engine_whose_pool_has_just_come_back_is_asked_again(watched, seconds, is_restarted):
    engine = watched("vLLM", kv_pool=True)
    engine.stalled_until = seconds
    assert (restarted_at(engine) is not None) == is_restarted


def test_a_vllm_whose_server_says_nothing_is_not_compiling(watched):
    engine = watched("vLLM")
    engine.is_frozen = True
    assert 23 <= restarted_at(engine) <= 45


def test_a_stated_time_wins(watched):
    engine = watched("vLLM", verify={"hung_after": 10})
    engine.stalled_until = 53
    assert 10 <= restarted_at(engine) <= 25


@pytest.mark.parametrize("has_gauge", [True, False])
def test_a_sleeping_vllm_is_left_alone_and_sent_no_request(watched, has_gauge):
    engine = watched("vLLM", **({} if has_gauge else {"env": DEV_MODE}))
    if not has_gauge:  # As after /pause, or in a release that has none.
        engine.routes["GET /metrics"] = lambda call: call.reply(200, engine.api.metrics("vllm:"))
    engine.is_asleep = True
    assert engine.ask().state == "asleep"
    assert (restarted_at(engine), engine.requests_while_asleep, engine.watchdog.is_asleep) == (None, 0, True)


def test_a_vllm_that_falls_asleep_during_our_request_is_left_alone(watched):
    engine = watched("vLLM")
    engine.api.hand_over = lambda *_: setattr(engine, "is_asleep", True) or openai_api.Handover()
    assert restarted_at(engine) is None and engine.is_asleep


def test_a_spec_of_the_first_release_is_still_watched(watched):
    def as_released(spec):
        probes = [{key: value for key, value in probe.items() if key != "sleep_signs"} for probe in spec["probes"]]
        return {**{k: v for k, v in spec.items() if k != "broken_after"}, "probes": probes, "hung_after": 23}

    engine = watched("vLLM", stored=as_released)
    assert engine.ask().state == "serving"
    engine.stalled_until = 2 * HOUR
    assert 23 <= restarted_at(engine) <= 38


@pytest.mark.parametrize(
    ("expect", "state", "detail"),
    [
        (r"(?i)^i (am|was) (?=a)(\w+ )+STAND-IN", "serving", "stand-in"),
        ("巴黎|Paris", "wrong answer", "does not match '巴黎|Paris'"),
        ("^(.*.*)*X$", "wrong answer", "verify.expect takes more than 0.5 s"),
        ("(", "wrong answer", "cannot be matched by this host's Python"),
    ],
)
def test_no_pattern_hangs_the_question(watched, monkeypatch, expect, state, detail):
    monkeypatch.setattr("probe._MATCH_SECONDS", 0.5)
    verdict = watched("vLLM").ask(expect=expect)
    assert verdict.state == state and detail in verdict.detail


def test_a_speech_model_is_asked_with_a_sound(watched):
    engine = watched("vLLM", WHISPER, task="transcription")
    assert engine.ask(expect="a tone has no words").state == "serving"
    engine.stalled_until = 2 * HOUR
    assert 300 <= restarted_at(engine) <= 315


def test_a_model_without_the_route_gives_a_wrong_answer(watched):
    verdict = watched("vLLM", task="transcription").ask()
    assert verdict.state == "wrong answer" and "/v1/audio/transcriptions answers 404" in verdict.detail
