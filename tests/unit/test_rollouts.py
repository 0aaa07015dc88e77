import pytest

from ..planning import plan, vllm
from .hosts_in_memory import UNREACHABLE, Hosts, NoAnswer
from .simulated_fleet import SimulatedFleet
from .simulated_gateways import OrderFails

GATEWAYS = {"ascend_gateway": ["gw-2", "gw-1"]}
ROUTED = {"s": vllm(gateway={})}
TWO = {"a": vllm(hosts="npu-1,npu-2", gateway={}), "b": vllm(hosts="npu-3,npu-4", gateway={"port": 9001})}


def serving(services, hosts=2, gateways=1):
    fleet = SimulatedFleet(hosts, gateways)
    assert fleet.play("deploy", services).errors == []
    return fleet


def revised(services, **keys):
    return {name: {**service, "revision": "2", **keys} for name, service in services.items()}


def revisions(fleet):
    """Of the replicas that serve."""
    return {c.identity["replica"]: c.spec["revision"] for c in fleet.leaders() if fleet.serves(c.identity)}


def in_rotation(fleet, service="s", gateway="gw-1"):
    return sorted(key.split()[0] for key in fleet.routes(gateway, service))


def failing(fleet, host, action):
    def before_order(at, order):
        if (at, order["action"]) == (host, action):
            raise OrderFails("it went wrong")

    fleet.before_order = before_order


@pytest.mark.parametrize(
    ("most", "down", "sizes"),
    [(2, 0, [2, 2, 1]), ("50%", 0, [2, 2, 1]), ("10%", 0, [1] * 5), (3, 2, [3, 2]), (1, 2, [2, 1, 1, 1])],
)
def test_waves_stay_within_max_unavailable_counting_what_is_down(most, down, sizes):
    hosts = Hosts(5).deployed({"s": vllm()})
    for number in range(down):
        hosts.stop(f"npu-{5 - number}")
    run = hosts.run("deploy", {"s": vllm(revision="2", rollout={"max_unavailable": most, "gate": False})})
    assert list(map(len, run.decision.work.waves)) == sizes


def test_an_update_without_a_gate_takes_two_steps_for_each_replica():
    assert serving(ROUTED).play("deploy", revised(ROUTED, rollout={"gate": False}), ascend_read_ahead=False).steps == [
        {"npu-1": "stage s-npu-1-0", "npu-2": "stage s-npu-2-0", "gw-1": "drain s-npu-1-0"},
        {"npu-1": "stop and start s-npu-1-0"},
        {"npu-1": "tidy up s-npu-1-0", "gw-1": "admit s-npu-1-0 and drain s-npu-2-0"},
        {"npu-2": "stop and start s-npu-2-0"},
        {"npu-2": "tidy up s-npu-2-0", "gw-1": "admit s-npu-2-0"},
        {"npu-1": "record", "npu-2": "record"},
    ]


def test_a_stop_that_fails_ends_its_own_service_and_the_other_finishes():
    fleet = serving(TWO, 4)
    failing(fleet, "npu-1", "discard")
    run = fleet.play("deploy", revised(TWO))
    assert [(error.service, error.hosts) for error in run.stage.errors] == [("a", ("npu-1",))]
    assert revisions(fleet) == {"a-npu-1-0": "", "a-npu-2-0": "", "b-npu-3-0": "2", "b-npu-4-0": "2"}
    assert in_rotation(fleet, "a") == ["a-npu-1-0", "a-npu-2-0"]


def test_a_slow_load_holds_up_no_other_service():
    fleet = serving(TWO, 4)
    fleet.load_seconds = lambda spec: 600 if spec["identity"]["service"] == "a" else 1
    run = fleet.start_run("deploy", revised(TWO))
    for _ in range(10):
        run.step()
    assert revisions(fleet) == {"a-npu-2-0": "", "b-npu-3-0": "2", "b-npu-4-0": "2"}
    assert {name for lock, _ in fleet.locks.values() for name in lock["services"]} == {"a"}
    assert run.finish().errors == []


def test_a_load_fails_at_its_timeout_and_a_broken_connection_gets_another_try():
    fleet, services = SimulatedFleet(1), {"s": vllm(verify={"timeout": 100})}
    fleet.load_seconds = lambda spec: 600
    run = fleet.start_run("deploy", services)
    for is_cut_off in (False, True, True, False):
        fleet.silent = {"npu-1": UNREACHABLE} if is_cut_off else {}
        run.step()
    assert "no answer within verify.timeout of 100 s" in run.finish().stage.summary and 100 < fleet.now - 1000 < 120


def test_a_host_that_cannot_be_read_keeps_no_other_replica_from_being_mended():
    fleet = serving(ROUTED)
    fleet.silent["npu-1"] = NoAnswer("docker ps failed")
    del fleet.containers["npu-2", "s-npu-2-0"]
    assert fleet.play("deploy", ROUTED).errors == ["host.unreadable"] and "s-npu-2-0" in revisions(fleet)


@pytest.mark.parametrize("first_has_locked", [True, False])
def test_runs_with_different_limits_meet_at_the_services_first_hosts(first_has_locked):
    fleet = serving({"s": vllm()}, 4)
    fleet.load_seconds = lambda spec: 300
    first = fleet.start_run("deploy", {"s": vllm(revision="2")}, limit=["npu-3"])
    for _ in range(60 if first_has_locked else 0):
        first.step()
    second = fleet.start_run("deploy", {"s": vllm(revision="3")}, limit=["npu-4"])
    first.step()
    assert second.finish().errors == ["run.held"] and first.finish().errors == []
    assert list(revisions(fleet).values()) == ["", "", "", "2"]


def test_the_lock_moves_on_past_hosts_that_are_dead():
    fleet = serving({"s": vllm()}, 4)
    fleet.silent = dict.fromkeys(("npu-1", "npu-2"), UNREACHABLE)
    run = fleet.play("deploy", {"s": vllm(revision="2")}, limit=["npu-4"])
    assert run.steps[1]["npu-3"] == "lock" and run.errors == [] and revisions(fleet)["s-npu-4-0"] == "2"


def test_a_run_that_another_has_overtaken_stops():
    fleet = serving(ROUTED)
    late = fleet.start_run("deploy", revised(ROUTED, revision="late"))
    fleet.play("deploy", revised(ROUTED))
    assert "run.held" in late.finish().errors and set(revisions(fleet).values()) == {"2"}


def test_a_failed_replica_goes_back_and_takes_its_devices_back():
    fleet = serving(ROUTED, 1)
    fleet.crashes = lambda spec: spec["devices"] == [0, 1, 2, 3]
    run = fleet.play("deploy", revised(ROUTED, parallel={"tp": 4}))
    assert run.errors == ["replica.failed", "replica.in_the_way"] and "s-npu-1-0 was rolled back" in run.stage.summary
    assert revisions(fleet) == {"s-npu-1-0": ""} and in_rotation(fleet) == ["s-npu-1-0"]


def test_a_replica_that_still_loads_when_another_fails_is_seen_through():
    services = {"s": vllm(rollout={"max_unavailable": 2, "rollback": False, "gate": False})}
    fleet = serving(services, 3)
    fleet.crashes, fleet.load_seconds = lambda spec: spec["host"] == "npu-1", lambda spec: 60
    run = fleet.play("deploy", revised(services))
    assert revisions(fleet) == {"s-npu-2-0": "2", "s-npu-3-0": ""}
    assert "(1 failed, and is down, 1 updated, 1 not touched)" in run.stage.summary


def test_the_gateways_get_only_replicas_that_were_verified_and_seen():
    hosts = Hosts(4).deployed({"s": vllm()}).stop("npu-2")
    hosts.container("npu-3")["verified"] = False
    hosts.silent["npu-4"] = UNREACHABLE
    (_, order), _ = hosts.run("deploy", ROUTED, groups=GATEWAYS).work.agenda.host_work[0].orders
    assert [route["hosts"] for route in order["change"]["add"]] == [["npu-1"]]


@pytest.mark.parametrize(
    ("variables", "services", "prune", "is_dead", "stays"),
    [
        ({}, ROUTED, False, True, True),
        ({}, ROUTED, True, True, False),
        ({}, ROUTED, True, False, True),
        ({"ascend_maintenance": True}, ROUTED, False, True, False),
        ({"ascend_maintenance": True}, ROUTED, True, True, False),
        ({}, {"s": vllm(gateway={}, hosts="npu-1")}, False, True, True),
        ({}, {"s": vllm(gateway={}, hosts="npu-1")}, True, False, False),
    ],
)
def test_when_the_backend_of_a_silent_host_goes(variables, services, prune, is_dead, stays):
    fleet = serving(ROUTED)
    fleet.silent["npu-2"], fleet.containers["npu-2", "s-npu-2-0"].running = UNREACHABLE, not is_dead
    fleet.variables["npu-2"].update(variables)
    fleet.play("deploy", services, ascend_prune=prune)
    assert in_rotation(fleet) == ["s-npu-1-0", "s-npu-2-0"][: 1 + stays]


@pytest.mark.parametrize(
    ("silent", "job", "goes_on"),
    [
        ({"gw-1": UNREACHABLE}, "deploy", True),
        ({"gw-1": NoAnswer("no root")}, "deploy", False),
        ({"gw-1": UNREACHABLE, "gw-2": UNREACHABLE}, "deploy", False),
        ({"gw-1": UNREACHABLE, "gw-2": UNREACHABLE}, "stop", True),
    ],
)
def test_which_silent_gateways_stop_a_rollout(silent, job, goes_on):
    fleet = serving(ROUTED, gateways=2)
    fleet.silent = silent
    assert fleet.play(job, revised(ROUTED)).errors
    assert list(revisions(fleet).values()).count("") == (0 if goes_on else 2)


def test_check_mode_gives_each_host_all_its_orders_at_once():
    fleet = serving(ROUTED)
    run = fleet.play("deploy", revised(ROUTED), check_mode=True)
    assert len(run.steps) == 1 and run.steps[0]["gw-1"] == "drain and admit s-npu-1-0 and drain and admit s-npu-2-0"
    assert "2 would update" in run.stage.summary


@pytest.mark.parametrize(("name", "can_repair"), [("launcher.py", True), ("secrets.json", False), ("spec.json", False)])
def test_damaged_files_are_written_again_and_restart_nothing(name, can_repair):
    hosts = Hosts(1).deployed({"s": vllm()})
    hosts.container("npu-1").update(damage={"files": [name], "can_repair": can_repair}, verdict=None)
    run = hosts.run("deploy", {"s": vllm()})
    assert run.waves == [[]] and len(run.specs) == 1
    assert len(hosts.run("restart", {"s": vllm()}).specs) == (not can_repair)
    assert hosts.run("restart", {"s": vllm(revision="2")}).errors == ([] if can_repair else ["state.damaged"])


@pytest.mark.parametrize("job", ["deploy", "restart"])
def test_a_replica_that_does_not_answer_goes_before_the_good_one(job):
    hosts = Hosts(2).deployed({"s": vllm()})
    hosts.container("npu-2")["verdict"]["state"] = "silent"
    run = hosts.run(job, {"s": vllm(revision="2")})
    assert [change.name for (change,) in run.decision.work.waves] == ["s-npu-2-0", "s-npu-1-0"]
    assert "rollout.downtime" not in run.warnings


def test_a_restart_does_not_make_a_generation_verified():
    hosts = Hosts(2).deployed(ROUTED, groups=GATEWAYS)
    hosts.container("npu-2").update(verified=False, restarts=1)
    work = hosts.run("deploy", ROUTED, groups=GATEWAYS).work
    assert [(change.name, change.starts) for change in work.agenda.changes] == [("s-npu-2-0", True)]
    assert work.agenda.host_work[0].orders[0][1]["change"]["drop"] == ["s-npu-2-0 npu-2"]


def test_a_killed_restart_is_finished_by_the_next():
    fleet = serving(ROUTED)
    del fleet.containers["npu-2", "s-npu-2-0"]
    assert fleet.play("restart", ROUTED, ascend_only="s-npu-1-0").errors == ["rollout.unavailable", "rollout.downtime"]
    run = fleet.play("restart", ROUTED)
    assert [change.name for (change,) in run.decision.work.waves] == ["s-npu-2-0", "s-npu-1-0"]
    assert in_rotation(fleet) == sorted(revisions(fleet)) == ["s-npu-1-0", "s-npu-2-0"]


def test_hung_after_reaches_running_replicas():
    ((_, spec),) = Hosts(1).deployed({"s": vllm()}).run("deploy", {"s": vllm(verify={"hung_after": 900})}).specs
    assert spec["hung_after"] == 900


def test_a_move_ends_at_the_old_place_only_after_it_serves_at_the_new_one():
    hosts = Hosts(2).deployed({"s": vllm(hosts="npu-1")})
    run = hosts.run("deploy", {"s": vllm(hosts="npu-2", rollout={"max_unavailable": 2})}, ascend_prune=True)
    assert run.waves == [["start s-npu-2-0"], ["absent s-npu-1-0"]]


def test_clients_are_given_the_gateways_and_never_their_keys():
    planned = plan({"s": vllm(gateway={"port": 443, "api_keys": "s3cr3t"})}, 2, GATEWAYS)
    assert planned.data["services"]["s"]["endpoints"] == ["http://gw-1:443", "http://gw-2:443"]
    assert "s3cr3t" not in planned.text + planned.decision.report


def test_two_gateways_cannot_share_a_port():
    services = {"a": vllm(devices="0-3", gateway={}), "b": vllm(devices="4-7", gateway=True)}
    assert plan(services, 1, GATEWAYS).errors == ["port.conflict"] * 2


def test_taking_the_last_replicas_away_for_any_reason_is_downtime():
    hosts = Hosts(2).deployed({"s": vllm(parallel={"tp": 8})})
    assert (
        "rollout.downtime" in hosts.run("deploy", {"s": vllm(parallel={"tp": 8, "dp": 2})}, ascend_prune=True).warnings
    )
    hosts = Hosts(1).deployed({"s": vllm()})
    hosts.variables["npu-1"]["ascend_maintenance"] = True
    assert "rollout.downtime" in hosts.run("deploy", {"s": vllm()}).warnings
