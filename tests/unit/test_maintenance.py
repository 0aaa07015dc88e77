"""maintain.yml and driver.yml through their stages, with the real reconciler and a simulated fleet."""

import pytest

from ..planning import vllm
from .hosts_in_memory import UNREACHABLE
from .maintenance_cases import Workshop

PAIRS = {"s": vllm(gateway={}, nodes=2, parallel={"tp": 8, "dp": 2})}
SINGLE = {"s": vllm(gateway={}, replicas=1, parallel={"tp": 8})}


def assert_settled(workshop):
    run = workshop.fleet.play("deploy", workshop.services)
    assert (run.errors, list(run.decision.work.agenda.changes), workshop.notes) == ([], [], {})


@pytest.mark.parametrize(
    ("services", "job", "turns", "fewest"),
    [
        ({"s": vllm(gateway={})}, "maintain", "1 2 3 4", 3),
        ({"s": vllm(gateway={}, rollout={"max_unavailable": "50%"})}, "maintain", "1,2 3,4", 2),
        ({"s": vllm(gateway={}, rollout={"max_unavailable": "50%"})}, "driver", "1 2,3 4", 2),
        ({"s": vllm()}, "maintain", "1 2 3 4", 3),
        (PAIRS, "maintain", "1,2 3,4", 1),
        (PAIRS, "driver", "1 2 3,4", 1),
        (SINGLE, "maintain", "2,3,4 1", 1),
        ({"s": vllm(gateway={}, hosts="npu-1", spares="npu-2")}, "maintain", "2,3,4 1", 1),
    ],
)
def test_every_host_has_its_turn_within_the_budget(services, job, turns, fewest):
    workshop = Workshop(services, hosts=4)
    assert workshop.maintain(job=job).errors == []
    assert (" ".join(workshop.turns), workshop.fewest) == (turns, fewest)
    assert_settled(workshop)


def test_a_replica_comes_home_from_its_spare():
    workshop = Workshop({"s": vllm(gateway={}, hosts="npu-1", spares="npu-2")})
    assert workshop.maintain(limit=["npu-1"]).errors == []
    assert (workshop.engines_on("npu-2"), workshop.fewest) == ([], 1)


def test_services_with_one_served_name_share_their_budget():
    workshop = Workshop({"s": vllm(hosts="npu-1,npu-2"), "t": vllm(hosts="npu-3,npu-4", served_name="s")}, hosts=4)
    assert (workshop.maintain().errors, workshop.turns) == ([], ["1", "2", "3", "4"])


@pytest.mark.parametrize("services", [PAIRS, SINGLE], ids=["pairs", "moving"])
def test_a_run_killed_on_its_way_is_finished_by_the_same_command(services):
    for step in range(1, 200, 5):
        workshop = Workshop(services, hosts=4)
        if workshop.maintain(killed_at=step):
            break
        assert (step, workshop.maintain().errors, workshop.fewest) == (step, [], 1)
        assert set(",".join(workshop.turns).split(",")) == set("1234") and len(workshop.turns) <= 4
        assert_settled(workshop)
    assert step > 20


def test_a_failure_leaves_only_its_host_empty_and_the_same_command_goes_on():
    workshop = Workshop({"s": vllm(gateway={}, rollout={"max_unavailable": 2})}, hosts=5)
    workshop.failing = {"npu-3"}
    assert workshop.maintain().errors == ["maintain.failed"]
    assert (workshop.turns, workshop.serving(), workshop.engines_on("npu-3")) == (["1,2", "3,4"], 4, [])
    workshop.failing = set()
    assert (workshop.maintain().errors, workshop.turns[2:], workshop.fewest) == ([], ["3", "5"], 3)
    assert_settled(workshop)


def test_another_command_does_not_put_a_failed_host_to_use():
    workshop = Workshop({"s": vllm(gateway={}, rollout={"max_unavailable": 2})})
    workshop.failing = {"npu-1"}
    workshop.maintain(limit=["npu-1"])
    assert (workshop.maintain(limit=["npu-2"]).errors, workshop.engines_on("npu-1")) == ([], [])


def test_a_dead_host_stops_the_run_until_it_is_in_maintenance():
    workshop = Workshop()
    workshop.fleet.silent["npu-2"] = UNREACHABLE
    assert (workshop.maintain().errors, workshop.turns) == (["host.unreachable"], [])
    assert workshop.maintain(limit=["npu-1"]).errors == ["maintain.passed_over"]
    workshop.fleet.variables["npu-2"]["ascend_maintenance"] = True
    assert (workshop.maintain().errors, workshop.turns) == ([], ["1", "3"])


def test_a_dead_host_of_another_service_delays_nothing():
    workshop = Workshop({"s": vllm(gateway={}, hosts="npu-1,npu-2"), "t": vllm(hosts="npu-3")})
    workshop.fleet.silent["npu-3"] = UNREACHABLE
    assert (workshop.maintain(limit=["npu-1", "npu-2"]).errors, workshop.turns) == ([], ["1", "2"])


def test_a_last_replica_is_passed_over_unless_downtime_is_allowed():
    workshop = Workshop({"s": vllm(hosts="npu-1")})
    assert (workshop.maintain().errors, workshop.turns, workshop.fewest) == (["maintain.passed_over"], ["2,3"], 1)
    assert (workshop.maintain(ascend_allow_downtime=True).errors, workshop.turns[1:]) == ([], ["2,3", "1"])
    assert_settled(workshop)


def test_a_last_replica_stays_if_its_new_place_fails_a_check():
    workshop = Workshop(SINGLE, hosts=2)
    workshop.fleet.inspected["npu-2"]["free_bytes"] = 0
    assert (workshop.maintain().errors, workshop.turns, workshop.fewest) == (["maintain.passed_over"], ["2"], 1)
    assert_settled(workshop)


def test_a_device_that_is_faulty_afterwards_stops_the_run():
    workshop = Workshop()
    workshop.fleet.device("npu-1", 2)["health"] = "Alarm"
    assert (workshop.maintain().errors, workshop.turns, workshop.serving()) == (["device.health"], ["1"], 2)


def test_what_is_stopped_stays_stopped():
    workshop = Workshop({"s": vllm(gateway={}, devices="0-3"), "t": vllm(devices="4-7", port=8100)})
    workshop.fleet.play("stop", workshop.services, ascend_only="t")
    assert (workshop.maintain().errors, workshop.serving(), workshop.serving("t")) == ([], 3, 0)


def test_prefill_and_decode_each_keep_a_replica():
    sides = {"prefill": {"hosts": "npu-1,npu-2"}, "decode": {"hosts": "npu-3,npu-4"}, "router": {"hosts": "npu-5"}}
    workshop = Workshop({"s": vllm(**sides)}, hosts=5)
    run = workshop.maintain()
    assert (run.errors, workshop.turns) == (["maintain.passed_over"], ["1,3", "2,4"])
    assert_settled(workshop)


def test_a_new_rack_needs_no_services_and_check_mode_runs_no_task():
    workshop = Workshop(None)
    assert "Would take npu-2 and npu-3" in workshop.maintain(job="driver", check_mode=True).said
    assert (workshop.turns, workshop.notes) == ([], {})
    assert (workshop.maintain(job="driver").errors, workshop.turns) == ([], ["1", "2,3"])


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({"ascend_reboot": False}, "key.missing"),
        ({"ascend_reboot": "perhaps"}, "value.invalid"),
        ({"ascend_tasks": "no-such-file.yml"}, "value.invalid"),
        ({"ascend_only": "s"}, "value.invalid"),
    ],
)
def test_a_wrong_command_touches_nothing(settings, code):
    workshop = Workshop()
    assert (workshop.maintain(**settings).errors, workshop.turns, workshop.notes) == ([code], [], {})
