"""Queues in status.yml: how the engines' metrics are read, and what is said of a replica that has a queue."""

import json
from types import SimpleNamespace

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._containers import probing, queues
from ansible_collections.npufleet.ascend.plugins.plugin_utils._engines import ENGINES

from ..lab.standins import openai_api
from ..planning import ROOT, vllm
from .hosts_in_memory import Hosts
from .launcher_cases import GATEWAYS, ROUTED, queued
from .test_watchdog import SERVICES

METRICS = [engine.queue_metrics for engine in ENGINES]


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ('vllm:num_requests_waiting{engine="0",model_name="a} 9"} 2.0\nvllm:num_requests_waiting{engine="1"} 3.0', 5),
        ('vllm:num_requests_waiting 1e+01 1700000000\nvllm:num_requests_waiting_by_reason{reason="capacity"} 99', 10),
        ('sglang:num_queue_reqs{priority=""} 7\nsglang:num_queue_reqs{priority="0"} 5', 7),
        ('sglang:num_queue_reqs{dp_rank="0",tp_rank="0"} 1\nsglang:num_queue_reqs{dp_rank="1",tp_rank="4"} 2', 3),
        (
            "sglang:num_queue_reqs 1\nsglang:num_decode_prealloc_queue_reqs 6\nsglang:num_decode_transfer_queue_reqs 9",
            7,
        ),
        ("sglang:num_queue_reqs 0\nsglang:num_prefill_bootstrap_queue_reqs 6", 0),
        ("fastdeploy:num_requests_waiting -2.0\nfastdeploy:num_requests_enqueued 9.0", 9),
        ('num_requests_waiting{model_name="m"} 2\nnum_requests_swapped{model_name="m"} 1', 3),
        ("vllm:num_requests_waiting NaN\nvllm:num_requests_waiting +Inf\nvllm:num_requests_waiting many", None),
        ("# HELP num_requests_waiting 3 requests\n<html>", None),
    ],
)
def test_each_waiting_request_is_counted_once(page, expected):
    assert queues.queue_in(page, METRICS) == (None if expected is None else {"waiting": expected, "running": 0})


@pytest.fixture(params=SERVICES)
def engine(request, monkeypatch):
    """A stand-in with room for 2 of its 7 requests, and the member that was planned for it."""
    name = request.param
    api = openai_api.OpenAiApi(name, ["s"], SimpleNamespace(step=lambda: None), {"STANDIN_MOST_RUNNING": "2"})
    api.running.update(range(7))
    prefix = "" if name == "MindIE" else f"{name.lower()}:"
    monkeypatch.setattr(probing, "_send", lambda *_: (200, api.metrics(prefix)))
    spec = json.loads(json.dumps(Hosts(1).run("deploy", {"s": SERVICES[name]}).specs[0][1]))
    member = SimpleNamespace(spec=lambda: spec, client=lambda probe: probing.Client(probe, ROOT, {}))
    return SimpleNamespace(api=api, spec=spec, read=lambda: queues.QueueReading(member, METRICS))


def test_the_queue_of_each_engine_is_read_and_that_of_a_router_is_not(engine):
    engine.spec["probes"] *= 2
    assert engine.read().queue == {"waiting": 5, "running": 2}
    engine.spec["identity"]["devices"] = []
    assert engine.read().queue is None


def test_a_queue_excuses_a_late_answer_only_if_the_engine_works(engine):
    reading = engine.read()
    engine.api.running.add("one more request")
    assert reading.excuse(probing.Verdict("silent")).state == "silent"
    engine.api.generate_token(1)
    excused = [reading.excuse(probing.Verdict(state)).state for state in ("silent", "not ready", "failing")]
    assert excused == ["busy", "busy", "failing"]


@pytest.mark.parametrize(
    ("waiting", "running", "verdict", "state", "codes"),
    [
        (0, 0, "serving", "serving", []),
        (49, 200, "serving", "serving", []),
        (50, 200, "serving", "serving, overloaded", ["replica.overloaded"]),
        (1, 200, "busy", "serving, overloaded", ["replica.overloaded"]),
        (0, 200, "busy", "serving, busy", []),
        (50, 8, "silent", "not answering", ["replica.not_serving"]),
        (50, 8, "asleep", "asleep", ["replica.asleep"]),
    ],
)
def test_the_table_has_the_queue_and_the_state(waiting, running, verdict, state, codes):
    run = queued(waiting, running, verdict).run("status", ROUTED, groups=GATEWAYS)
    lines = run.decision.report.splitlines()
    assert run.errors + run.warnings == codes
    assert lines[0].split()[:4] == ["REPLICA", "STATE", "QUEUE", "RUNNING"]
    assert state in lines[1] and f" {waiting} {running} npu-1 " in " ".join(lines[1].split())
    assert (" none" in run.decision.report) == (verdict in ("busy", "silent"))
    assert all(len(line) <= 120 for line in lines if not line.startswith(("ERROR", "WARNING")))


def test_a_deploy_leaves_an_overloaded_replica_alone():
    run = queued(50, verdict="busy").run("deploy", ROUTED, groups=GATEWAYS)
    assert (run.work.agenda.changes, run.errors) == ([], [])


@pytest.mark.parametrize(
    ("waiting", "verdict", "errors"),
    [(50, "silent", []), (0, "silent", ["gateway.not_serving"]), (50, "failing", ["gateway.not_serving"])],
)
def test_a_gateway_may_be_late_behind_a_long_queue(waiting, verdict, errors):
    hosts = queued(waiting)
    hosts.gateways["gw"]["s"]["verdict"]["state"] = verdict
    assert hosts.run("status", ROUTED, groups=GATEWAYS).errors == errors


@pytest.mark.parametrize(("waiting", "errors"), [(50, []), (0, ["replica.not_serving"])])
def test_a_router_may_be_late_and_the_overloaded_side_is_named(waiting, errors):
    services = {"s": vllm(prefill={"hosts": "npu-1"}, decode={"hosts": "npu-2"})}
    hosts = Hosts(2).deployed(services)
    by_role = {member["identity"]["role"]: member for seen in hosts.seen.values() for member in seen["members"]}
    by_role["router"]["verdict"]["state"] = "silent"
    by_role["decode"]["queue"] = {"waiting": waiting, "running": 8}
    run = hosts.run("status", services)
    assert run.errors == errors
    assert ("add decode replicas" in run.decision.report) == (not errors)
