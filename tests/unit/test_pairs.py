"""Features in pairs, as operators use them. Clients are watched after every call."""

import pytest

from ..planning import vllm
from .hosts_in_memory import UNREACHABLE
from .simulated_fleet import LOCK_SECONDS
from .update_cases import S, revised, serving

ALONE = {"s": vllm(gateway={}, replicas=1, parallel={"tp": 4})}


def engines(fleet):
    return [leader for leader in fleet.leaders() if fleet.serves(leader.identity) and leader.identity["devices"]]


def revisions(fleet):
    return sorted(leader.spec["revision"] for leader in engines(fleet))


def fewest_serving(fleet, job, services, **options):
    """Plays the job, and returns its errors and the fewest replicas that served at any time."""
    run, counts = fleet.start_run(job, services, **options), [len(engines(fleet))]
    while not run.has_ended:
        run.step(lambda call: counts.append(len(engines(fleet))))
    return run.errors, min(counts)


def roll_back(fleet, services, **settings):
    return fleet.play("rollback", services, ascend_only="s", **settings)


def kill_before(fleet, label, job, services, **options):
    run = fleet.start_run(job, services, **options)
    while not any(label in call.label for call in run.stage.calls):
        run.step()
    fleet.now += LOCK_SECONDS


def with_key(services, key):
    return {"s": {**services["s"], "secret_env": {"VLLM_API_KEY": key}}}


@pytest.mark.parametrize("fails", [False, True])
def test_a_renamed_service_is_an_update_to_its_clients(fails):
    fleet = serving({"old": vllm(served_name="m")}, gateways=0)
    fleet.crashes, fleet.load_seconds = lambda spec: fails and spec["identity"]["service"] == "new", lambda spec: 20
    errors, fewest = fewest_serving(fleet, "deploy", {"new": vllm(served_name="m")}, ascend_prune=True)
    assert (errors, fewest) == (["replica.failed"] if fails else [], 1)
    assert [leader.identity["service"] for leader in engines(fleet)] == ["old" if fails else "new"] * 2
    assert any(name == "old" for _, name in fleet.history) == fails


def test_one_failed_request_restarts_nothing():
    fleet = serving(S, hosts=4)
    before = {leader.id for leader in engines(fleet)}
    fleet.misjudged = {leader.identity["replica"] for leader in engines(fleet)}
    assert fewest_serving(fleet, "deploy", S) == ([], 4) and {leader.id for leader in engines(fleet)} == before


def test_the_last_live_replica_is_left_alone_unless_downtime_is_allowed():
    fleet = serving(S)
    fleet.kill_host("npu-1")
    assert fewest_serving(fleet, "deploy", revised(S)) == (["host.unreachable", "rollout.downtime"], 1)
    assert fleet.play("deploy", revised(S), ascend_allow_downtime=True).errors == ["host.unreachable"]
    assert revisions(fleet) == ["2"]


def test_a_restart_does_not_stop_what_it_could_not_start():
    fleet = serving(S)
    fleet.device("npu-1", 3)["health"] = "Critical"
    assert fewest_serving(fleet, "restart", S) == (["device.health"], 2)


@pytest.mark.parametrize(("host", "errors"), [(None, []), ("npu-1", ["kv_pool.master"])])
def test_maintenance_moves_a_pools_master_or_is_refused(host, errors):
    services = {"s": vllm(gateway={}, kv_pool={"host": host} if host else {})}
    fleet = serving(services, hosts=3)
    fleet.variables["npu-1"]["ascend_maintenance"] = True
    assert fleet.play("deploy", services).errors == errors
    assert [fleet.serves(c.identity) for c in fleet.leaders() if c.identity["role"] == "pool"] == [True]


@pytest.mark.parametrize("fault", ["answers", "speed"])
@pytest.mark.parametrize("moves", [False, True])
def test_by_default_a_bad_version_reaches_no_client(fault, moves):
    fleet = serving({"s": vllm(gateway={}, hosts="npu-1,npu-2")}, hosts=4)
    fleet.is_rejected = lambda spec: fault == "answers" and spec["revision"] == "2"
    fleet.token_ms = lambda spec: 200 if fault == "speed" and spec["revision"] == "2" else 20
    update = revised(S, hosts="npu-3,npu-4" if moves else "npu-1,npu-2")
    assert set(fleet.play("deploy", update, ascend_prune=True).errors) == {"gate.failed"}
    assert revisions(fleet) == ["", ""] and [key[-1] for key in sorted(fleet.routes("gw-1", "s"))] == ["1", "2"]


def test_a_restart_after_a_killed_update_starts_only_what_has_passed():
    fleet = serving(S)
    kill_before(fleet, "judge", "deploy", revised(S))
    assert fleet.play("restart", revised(S)).errors == [] and revisions(fleet) == ["", ""]


def test_a_new_host_gets_the_build_that_the_others_run():
    fleet = serving({"s": vllm(hosts="npu-1")}, gateways=0)
    fleet.registry[S["s"]["image"]], fleet.seen["npu-2"]["images"][S["s"]["image"]] = "pushed-later", None
    assert fleet.play("deploy", {"s": vllm()}).errors == []
    assert [leader.spec["image_id"] for leader in engines(fleet)] == ["image-id"] * 2


def test_a_rollback_keeps_todays_secrets():
    today = with_key(revised(S), "third")
    fleet = serving(with_key(S, "leaked"), with_key(revised(S), "second"), today)
    assert roll_back(fleet, today).errors == [] and revisions(fleet) == ["", ""]
    assert {files.key for own in fleet.generations.values() for files in own.values()} == {"third"}
    assert set(fleet.proxies["gw-1", "s"].sent.values()) == {"third"}


def test_a_failed_change_of_secrets_says_that_the_old_ones_are_in_force():
    fleet = serving(with_key(S, "leaked"))
    fleet.crashes = lambda spec: spec["revision"] == "2"
    run = fleet.play("deploy", with_key(revised(S), "new"))
    assert "secret.in_force" in [finding["code"] for finding in run.findings]


def test_a_rollback_takes_back_the_canary_too_and_keeps_what_was_added():
    fleet, grown = serving({"s": vllm(gateway={}, hosts="npu-1,npu-2")}, hosts=3), revised(S)
    fleet.play("deploy", revised(S, hosts="npu-1,npu-2"), ascend_only="s-npu-1-0")
    fleet.play("deploy", revised(S, hosts="npu-1,npu-2"))
    fleet.play("deploy", grown)
    assert roll_back(fleet, grown).errors == [] and revisions(fleet) == [""] * 3


def test_a_replica_that_goes_back_has_the_label_of_that_version():
    fleet = serving(S)
    (before,) = {leader.identity["version"] for leader in engines(fleet)}
    fleet.play("deploy", revised(S))
    roll_back(fleet, revised(S))
    assert {leader.identity["version"] for leader in engines(fleet)} == {before}


def test_a_second_rollback_goes_further_back_and_never_to_the_bad_version():
    bad = revised(S, "3")
    fleet = serving(S, revised(S), bad)
    kill_before(fleet, "admit", "rollback", bad, ascend_only="s")
    for expected in ("2", ""):
        assert roll_back(fleet, bad).errors == [] and revisions(fleet) == [expected] * 2
    assert roll_back(fleet, bad).errors == ["rollback.no_target"]


def test_failed_and_scaling_runs_do_not_push_a_good_version_out():
    fleet = serving(ALONE, revised(ALONE))
    fleet.crashes = lambda spec: spec["revision"].startswith("bad")
    for number in range(6):
        assert fleet.play("deploy", revised(ALONE, f"bad {number}")).errors == ["replica.failed"]
        assert fleet.play("deploy", revised(ALONE, replicas=2 - number % 2), ascend_prune=True).errors == []
    assert roll_back(fleet, revised(ALONE)).errors == [] and revisions(fleet) == [""]


def test_a_dead_host_does_not_stop_a_rollback_and_follows_later():
    fleet = serving(S, revised(S), hosts=3)
    fleet.kill_host("npu-1")
    assert roll_back(fleet, revised(S)).errors == ["host.unreachable"] and revisions(fleet) == ["", ""]
    fleet.bring_back("npu-1")
    assert fleet.play("deploy", revised(S)).errors == [] and revisions(fleet) == [""] * 3


def test_a_rollback_to_weights_that_were_changed_in_place_touches_nothing():
    fleet = serving(S)
    for inspected in fleet.inspected.values():
        inspected["weights"]["fingerprint"] = "other"
    fleet.play("deploy", revised(S))
    run = roll_back(fleet, revised(S))
    assert set(run.errors) == {"rollback.gone"} and run.steps == []


def test_a_pinned_service_is_repaired_moved_scaled_and_given_new_keys():
    fleet, services = serving(ALONE, revised(ALONE)), revised(ALONE, replicas=2, gateway={"api_keys": ["new"]})
    roll_back(fleet, revised(ALONE))
    (only,) = engines(fleet)
    only.running = False
    assert fleet.play("deploy", services).errors == [] and revisions(fleet) == ["", ""]
    fleet.variables["npu-1"]["ascend_maintenance"] = True
    assert fewest_serving(fleet, "deploy", services) == ([], 2)
    assert [(leader.spec["host"], leader.spec["revision"]) for leader in engines(fleet)] == [("npu-2", "")] * 2


@pytest.mark.parametrize("job", ["deploy", "restart"])
def test_a_single_replica_is_replaced_beside_itself_if_there_is_room(job):
    fleet = serving(ALONE)
    (before,) = engines(fleet)
    assert fewest_serving(fleet, job, revised(ALONE) if job == "deploy" else ALONE) == ([], 1)
    assert [leader.id != before.id for leader in fleet.leaders()] == [True] and len(fleet.routes("gw-1", "s")) == 1


def test_a_single_replica_without_room_is_updated_in_place_with_a_warning():
    services = {"s": vllm(gateway={}, replicas=1)}
    fleet = serving(services, hosts=1)
    run = fleet.play("deploy", revised(services))
    assert run.errors == [] and "rollout.downtime" in run.decision.report and revisions(fleet) == ["2"]


def test_a_replica_that_clients_call_directly_moves_only_with_failover():
    services = {"s": vllm(replicas=1)}
    fleet = serving(services, gateways=0)
    fleet.variables["npu-1"]["ascend_maintenance"] = True
    assert "rollout.downtime" in fleet.start_run("deploy", services).decision.report
    assert fewest_serving(fleet, "deploy", services, ascend_failover=True) == ([], 1)
    assert [leader.spec["host"] for leader in fleet.leaders()] == ["npu-2"]


@pytest.mark.parametrize("loss", ["device", "host"])
def test_a_replica_leaves_a_lost_place_only_with_failover(loss):
    fleet = serving(ALONE, hosts=3)
    if loss == "host":
        fleet.silent["npu-1"] = UNREACHABLE
    else:
        fleet.device("npu-1", 0)["health"] = "Critical"
    fleet.play("deploy", ALONE)
    assert list(fleet.routes("gw-1", "s")) == ["s-npu-1-0 npu-1"]
    fleet.play("deploy", ALONE, ascend_failover=True)
    (moved,) = fleet.routes("gw-1", "s")
    fleet.silent.clear()
    assert fleet.play("deploy", ALONE).errors == [] and moved != "s-npu-1-0 npu-1"
    assert list(fleet.routes("gw-1", "s")) == [moved] and len(fleet.containers) == 1
