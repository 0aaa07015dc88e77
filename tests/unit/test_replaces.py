"""`replaces`, case by case. test_simulation.py puts faults into it."""

from itertools import count

import pytest

from ..planning import vllm
from .replaces_cases import deploy
from .simulated_fleet import LOCK_SECONDS, SimulatedFleet

SERVICES = {"s": vllm(replaces=["old"], nodes=1)}


def by_hand(**more):
    fleet = SimulatedFleet(2)
    for host in fleet.variables:
        fleet.start_by_hand("old", [host], range(8), [8000], **more)
    return fleet


def old_ones(fleet):
    return [(fleet.foreign_serves(old), old.restart_policy, old.record) for old in fleet.foreign.values()]


def test_without_replaces_the_finding_shows_the_way():
    run = deploy({"replaces": []})
    assert {"device.busy", "port.busy"} <= set(run.errors)
    assert "import_services.yml" in run.said("device.busy") and "replaces: [old]" in run.said("device.busy")


@pytest.mark.parametrize("job", ["deploy", "preflight"])
def test_what_the_replaced_container_holds_is_not_busy(job):
    run = deploy(job=job)
    assert run.errors == [] and "device.busy" not in run.warnings and "replace old" in run.decision.report


def test_a_single_replica_is_warned_of_its_downtime_and_two_are_not():
    assert "rollout.downtime" in deploy().warnings
    assert "rollout.downtime" not in by_hand().start_run("deploy", SERVICES).decision.report


def test_only_the_replica_on_its_devices_stops_a_container_that_sees_them_all():
    changes = deploy({"devices": "0-3", "parallel": {"tp": 2}}).work.agenda.changes
    assert [len(change.replaced) for change in changes] == [1, 0]


def test_where_the_driver_lists_no_processes_the_given_devices_count():
    assert deploy(devices=[], ports=[]).work.agenda.changes[0].replaced


def test_a_container_with_two_engines_cannot_be_replaced_by_half():
    both = {"devices": "0-1", "parallel": {"tp": 1}}
    assert deploy(both).waves == [["start s-npu-1-0", "start s-npu-1-1"]]
    assert deploy(both, settings={"ascend_only": "s-npu-1-0"}).blocking == ["replica.in_the_way"]


def test_they_go_one_at_a_time_and_stay_down():
    fleet = by_hand()
    run = fleet.start_run("deploy", SERVICES)
    while not run.has_ended:
        run.step()
        assert sum(fleet.serves(c.identity) for c in fleet.leaders()) + sum(old[0] for old in old_ones(fleet)) >= 1
    assert run.errors == [] and old_ones(fleet) == [(False, "no", None)] * 2
    assert not fleet.start_run("deploy", SERVICES).decision.work.agenda


def test_a_bad_image_brings_the_old_one_back_wherever_a_run_was_killed():
    for steps in count():
        fleet = by_hand()
        fleet.crashes = lambda spec: True
        killed = fleet.start_run("deploy", SERVICES)
        while len(killed.steps) < steps and not killed.has_ended:
            killed.step()
        fleet.now += LOCK_SECONDS
        run = fleet.play("deploy", SERVICES)
        assert run.errors == ["replica.failed"] and "rolled back, and old runs again" in run.stage.summary
        assert old_ones(fleet) == [(True, "always", None)] * 2
        if killed.has_ended:
            break
    assert steps > 3


def test_with_no_way_back_the_replica_is_called_down_and_the_other_is_spared():
    fleet = by_hand(no_way_back="its engine was started by hand")
    fleet.crashes = lambda spec: True
    for _ in range(2):
        assert "failed, and is down" in fleet.play("deploy", SERVICES).stage.summary
        assert [serves for serves, *_ in old_ones(fleet)] == [False, True]


def test_a_later_update_goes_back_to_ours_and_not_to_the_old_one():
    fleet = by_hand()
    fleet.play("deploy", SERVICES)
    fleet.crashes = lambda spec: spec["revision"] == "2"
    run = fleet.play("deploy", {"s": {**SERVICES["s"], "revision": "2"}})
    assert "last verified generation" in run.stage.summary and old_ones(fleet) == [(False, "no", None)] * 2


def test_check_mode_names_the_container_and_touches_nothing():
    fleet = by_hand()
    assert "would replace old" in fleet.play("deploy", SERVICES, check_mode=True).stage.summary
    assert old_ones(fleet) == [(True, "always", None)] * 2


def test_services_that_serve_one_name_take_turns():
    services = {name: vllm(hosts=host, served_name="m", replaces="old") for name, host in zip("ab", ("npu-1", "npu-2"))}
    assert len(by_hand().start_run("deploy", services).decision.work.waves) == 2
    services["b"]["served_name"] = "other"
    assert len(by_hand().start_run("deploy", services).decision.work.waves) == 1


def test_an_idle_container_is_started_again_but_is_not_called_a_rollback():
    fleet = SimulatedFleet(1)
    fleet.start_by_hand("old", ["npu-1"], [], [], sees=list(range(8)))
    fleet.crashes = lambda spec: True
    assert "failed, and is down" in fleet.play("deploy", SERVICES).stage.summary
    assert [(old.running, old.restart_policy) for old in fleet.foreign.values()] == [(True, "always")]
