"""The variables that MindIE needs to start beside other replicas, and with each backend."""

import pytest

from ..planning import mindie, plan, plan_one
from .hosts_in_memory import Hosts

TORCH = {"BackendConfig": {"ModelDeployConfig": {"ModelConfig": [{"backendType": "torch"}]}}}


def variable(planned, name, service="s"):
    assert not planned.errors, planned.findings
    return [replica["members"][0]["processes"][0]["env"].get(name) for replica in planned.replicas(service)]


def test_the_two_replicas_of_the_shortest_recipe_meet_on_their_own_lccl_ports():
    run = Hosts(1).run("deploy", {"s": {"recipe": "qwen3-32b", "model": "/data/m"}})
    assert variable(run, "LCAL_COMM_ID") == ["127.0.0.1:15040", "127.0.0.1:15296"]
    assert [15040 in spec["identity"]["ports"] for _, spec in run.specs] == [True, False]


def test_services_that_share_devices_have_their_own_lccl_ports():
    shared = {"share_devices": True, "args": "--npu-memory-fraction 0.4"}
    planned = plan({"a": mindie(port=8000, **shared), "b": mindie(port=8100, **shared)})
    first, second = (int(variable(planned, "LCAL_COMM_ID", name)[0].split(":")[1]) for name in "ab")
    assert abs(first - second) >= 32


def test_a_given_lccl_port_moves_with_the_replica():
    planned = plan_one(mindie(parallel={"tp": 4}, env={"LCAL_COMM_ID": "127.0.0.1:10067"}))
    assert variable(planned, "LCAL_COMM_ID") == ["127.0.0.1:10067", "127.0.0.1:10323"]


def test_the_lccl_port_is_checked_against_other_ports():
    assert "LCCL" in plan_one(mindie(port=15040)).said("port.conflict")


@pytest.mark.parametrize(("hardware", "tp"), [("310p", 2), ("a2", 1)])
def test_no_lccl_port_is_taken_where_lccl_is_not_used(hardware, tp):
    planned = plan_one(mindie(parallel={"tp": tp}), ascend_hardware=hardware)
    assert set(variable(planned, "LCAL_COMM_ID")) == {None}


@pytest.mark.parametrize(
    ("keys", "mode", "forced"),
    [
        ({}, "0", None),
        ({"mindie_config": TORCH}, None, None),
        ({"mindie_config": TORCH, "env": {"INF_NAN_MODE_ENABLE": 0}}, "0", "1"),
    ],
)
def test_the_torch_backend_never_gets_an_overflow_mode_that_torch_npu_refuses(keys, mode, forced):
    planned = plan_one(mindie(engine_version="3.0.0", **keys))
    assert variable(planned, "INF_NAN_MODE_ENABLE") == [mode]
    assert variable(planned, "INF_NAN_MODE_FORCE_DISABLE") == [forced]


@pytest.mark.parametrize("keys", [{"parallel": {"tp": 4}}, {"mindie_config": TORCH, "engine_version": "3.0.0"}])
def test_a_replica_with_earlier_defaults_keeps_its_variables(keys):
    (_, spec), *_ = Hosts(1).run("deploy", {"s": mindie(**keys)}, defaults=2).specs
    env = spec["processes"][0]["env"]
    assert "LCAL_COMM_ID" not in env and env["INF_NAN_MODE_ENABLE"] == "0"
