"""An adapter's name that gets another directory."""

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._rollout.change import Kind

from ..planning import mindie, vllm
from .access_cases import GATEWAY
from .hosts_in_memory import Hosts

OLD, NEW = "/data/loras/sql-1", "/data/loras/sql-2"


def changes(service, loras, count=2, edit=lambda hosts: None):
    hosts = Hosts(count)
    for seen in hosts.seen.values():
        seen["adapters"] = {path: {"config": {"r": 8}, "width": 5120, "problem": None} for path in (OLD, NEW)}
    hosts.deployed({"s": {**service, "loras": {"sql": OLD}}}, **GATEWAY)
    edit(hosts)
    run = hosts.run("deploy", {"s": {**service, "loras": loras}}, **GATEWAY)
    assert run.errors == []
    return run.work.agenda.changes, run.waves


@pytest.mark.parametrize(
    ("service", "count", "kind"),
    [
        (vllm(engine_version="0.23.0"), 1, Kind.RESTART),
        (vllm(engine_version="0.23.0", args="--no-enable-prefix-caching"), 1, Kind.ADAPT),
        (vllm(engine_version="0.35.0"), 2, Kind.ADAPT),
        (mindie(engine_version="3.0.0", gateway={}), 2, Kind.RESTART),
        (mindie(engine_version="3.0.0", gateway={}), 1, Kind.ADAPT),
    ],
)
def test_a_replica_restarts_if_its_cache_would_be_stale_or_another_takes_its_requests(service, count, kind):
    assert [change.kind for change in changes(service, {"sql": NEW}, count)[0]] == [kind] * count
    assert {change.kind for change in changes(service, {"sql": OLD, "new": NEW}, count)[0]} == {Kind.ADAPT}


def test_the_new_directory_is_tried_beside_the_old_and_the_replicas_restart_in_turn():
    (first, _), waves = changes(vllm(gateway={}), {"sql": NEW})
    (_, trial), (_, stage) = first.prepare
    assert trial["adapters"]["sql"] == OLD and NEW in trial["adapters"].values()
    assert stage["spec"]["adapters"] == {"sql": NEW} and first.disrupts and len(waves) == 2


def test_a_run_that_was_killed_before_the_restart_is_finished():
    def as_staged(hosts):
        hosts.container("npu-1")["adapters"] = [{"sql": NEW}, {"sql": OLD, "trial-0": NEW}]

    assert [change.kind for change in changes(vllm(), {"sql": NEW}, 1, as_staged)[0]] == [Kind.RESTART]
