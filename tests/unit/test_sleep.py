import pytest

from ..planning import vllm
from .launcher_cases import GATEWAYS, ROUTED, asleep


@pytest.mark.parametrize("told_by", ["launcher", "verdict"])
def test_a_sleeping_replica_is_not_replaced_and_fails_no_run(told_by):
    hosts = asleep("npu-1", told_by=told_by)
    deploy, status = (hosts.run(job, ROUTED, groups=GATEWAYS) for job in ("deploy", "status"))
    assert (deploy.work.agenda.changes, deploy.errors) == ([], [])
    assert (status.errors, status.warnings) == ([], ["replica.asleep"])


def test_a_sleeping_replica_is_updated_like_any_other():
    run = asleep("npu-1").run("deploy", {"s": vllm(gateway={}, revision="2")}, groups=GATEWAYS)
    assert [change.in_words() for change in run.work.agenda.changes] == ["update", "update"]


@pytest.mark.parametrize(("names", "errors"), [(["npu-1"], ["gateway.not_serving"]), (["npu-1", "npu-2"], [])])
def test_a_gateway_is_excused_only_if_no_replica_is_awake(names, errors):
    hosts = asleep(*names)
    hosts.gateways["gw"]["s"]["verdict"]["state"] = "not ready"
    assert hosts.run("status", ROUTED, groups=GATEWAYS).errors == errors
