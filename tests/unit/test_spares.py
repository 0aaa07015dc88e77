from itertools import count

import pytest

from ..planning import flags, vllm
from .hosts_in_memory import UNREACHABLE
from .simulated_fleet import LOCK_SECONDS, key_of
from .update_cases import revised, serving

PAIRS = {"s": vllm(gateway={}, nodes=2, spares="npu-5,npu-6")}
SINGLES = {"s": vllm(gateway={}, parallel={"tp": 4}, hosts="npu-1,npu-2", spares="npu-5,npu-6")}


def running(fleet):
    return sorted(key_of(c.identity) for c in fleet.leaders() if fleet.serves(c.identity))


def kill(fleet, host):
    """Returns what brings it back, with its containers started at boot."""
    fleet.silent[host], own = UNREACHABLE, [c for (at, _), c in fleet.containers.items() if at == host]
    for container in own:
        container.running = False

    def revive():
        del fleet.silent[host]
        for container in own:
            container.running = True

    return revive


def in_rotation(fleet):
    return sorted(fleet.routes("gw-1", "s"))


@pytest.mark.parametrize(
    ("dead", "moved"),
    [("npu-2", "s-npu-1-0 npu-1 npu-5"), ("npu-1", "s-npu-1-0 npu-5 npu-2")],
    ids=["follower", "leader"],
)
def test_a_replica_moves_stays_and_goes_home(dead, moved):
    fleet = serving(PAIRS, hosts=6)
    home, other = running(fleet), fleet.containers["npu-3", "s-npu-3-0"].id
    revive = kill(fleet, dead)
    assert fleet.play("deploy", PAIRS).decision.work.agenda.changes == []
    assert fleet.play("deploy", PAIRS, ascend_failover=True).errors == ["host.unreachable"]
    assert running(fleet) == in_rotation(fleet) == [moved, home[1]]
    assert f"npu-5 for {dead}" in fleet.play("status", PAIRS).decision.report
    revive()
    assert fleet.play("status", PAIRS).errors == fleet.play("deploy", PAIRS).errors == []
    assert running(fleet) == in_rotation(fleet) == [moved, home[1]] and (dead, "s-npu-1-0") not in fleet.containers
    assert fleet.play("deploy", PAIRS, ascend_failover=True).steps == []
    assert fleet.play("deploy", PAIRS, ascend_failback=True).errors == []
    assert running(fleet) == in_rotation(fleet) == home and fleet.containers["npu-3", "s-npu-3-0"].id == other
    assert not any(host == "npu-5" for host, _ in fleet.containers)


@pytest.mark.parametrize("services", [PAIRS, SINGLES], ids=["two hosts", "one host"])
@pytest.mark.parametrize("dead", ["npu-1", "npu-2"])
@pytest.mark.parametrize("event", ["killed", "returns", "killed and returns", "killed on the way home"])
def test_whatever_happens_at_each_step_the_next_run_leaves_each_replica_once(services, dead, event):
    start = serving(services, hosts=6)
    names = [key.split()[0] for key in running(start)]
    for steps in count():
        fleet = start.copy()
        revive, run = kill(fleet, dead), fleet.start_run("deploy", services, ascend_failover=True)
        if event == "killed on the way home":
            run.finish()
            revive()
            run = fleet.start_run("deploy", services, ascend_failback=True)
        while len(run.steps) < steps and not run.has_ended:
            run.step()
        if run.has_ended:
            break
        if "returns" in event:
            revive()
        if event == "returns":
            run.finish()
        fleet.now += LOCK_SECONDS
        assert set(fleet.play("deploy", services, ascend_failover=event == "killed").errors) <= {"host.unreachable"}
        assert running(fleet) == in_rotation(fleet) and [key.split()[0] for key in running(fleet)] == names
    assert steps > 1


def test_a_returned_host_gets_no_traffic_from_any_job():
    fleet = serving(SINGLES, hosts=6)
    revive = kill(fleet, "npu-1")
    fleet.play("deploy", SINGLES, ascend_failover=True)
    moved = in_rotation(fleet)
    assert moved[:2] == ["s-npu-1-0 npu-5", "s-npu-1-4 npu-5"]
    revive()
    for job, options in (("restart", {}), ("deploy", {"limit": ["npu-1"]}), ("stop", {"ascend_only": "s-npu-2-0"})):
        assert fleet.play(job, SINGLES, **options).errors == [] and in_rotation(fleet)[:2] == moved[:2]


def test_two_services_want_one_spare():
    services = {name: vllm(hosts=host, spares="npu-5") for name, host in (("a", "npu-1"), ("b", "npu-2"))}
    fleet = serving(services, hosts=5)
    kill(fleet, "npu-2")
    fleet.play("deploy", services, ascend_failover=True)
    kill(fleet, "npu-1")
    run = fleet.play("deploy", services, ascend_failover=True)
    assert running(fleet) == ["b-npu-2-0 npu-5"] and [
        e.service for e in run.stage.errors if e.code == "spare.none"
    ] == ["a"]


def test_a_spares_busy_device_is_passed_over_and_a_dead_spare_is_replaced():
    fleet = serving(SINGLES, hosts=6)
    kill(fleet, "npu-1")
    fleet.device("npu-5", 6)["pids"] = [7]
    fleet.play("deploy", SINGLES, ascend_failover=True)
    assert running(fleet)[:2] == ["s-npu-1-0 npu-5", "s-npu-1-4 npu-6"]
    kill(fleet, "npu-6")
    fleet.device("npu-5", 6)["pids"] = []
    fleet.play("deploy", SINGLES, ascend_failover=True)
    assert running(fleet)[:2] == in_rotation(fleet)[:2] == ["s-npu-1-0 npu-5", "s-npu-1-4 npu-5"]


def test_a_run_that_reaches_too_few_moves_nothing():
    fleet = serving(PAIRS, hosts=6)
    fleet.silent.update(dict.fromkeys(("npu-1", "npu-3", "npu-4", "npu-6"), UNREACHABLE))
    run = fleet.play("deploy", PAIRS, ascend_failover=True)
    assert "spare.none" in run.errors and run.decision.work.agenda.changes == []


def test_a_stand_in_takes_the_overrides_of_its_host_and_is_updated_where_it_is():
    services = {"s": vllm(spares="npu-3", host_overrides={"npu-1": {"args": "--max-num-seqs 7"}})}
    fleet = serving(services, hosts=3)
    fleet.variables["npu-1"]["ascend_maintenance"] = True
    assert (
        fleet.play("deploy", services, ascend_failover=True).errors
        == fleet.play("deploy", revised(services)).errors
        == []
    )
    spec = fleet.containers["npu-3", "s-npu-1-0"].spec
    assert (flags(spec["processes"][0])["max-num-seqs"], spec["revision"], len(fleet.containers)) == ("7", "2", 2)


def test_prefill_and_its_router_move_together():
    services = {"s": vllm(prefill={"hosts": "npu-1"}, decode={"hosts": "npu-2"}, spares="npu-3", gateway={})}
    fleet = serving(services, hosts=3)
    kill(fleet, "npu-1")
    assert fleet.play("deploy", services, ascend_failover=True).errors == ["host.unreachable"]
    assert running(fleet) == ["s-npu-1-0 npu-3", "s-npu-1-router npu-3", "s-npu-2-0 npu-2"]
