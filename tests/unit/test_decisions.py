import pytest

from ..planning import mindie, vllm
from .hosts_in_memory import UNREACHABLE, Hosts, NoAnswer

PAIRS = {"s": vllm(nodes=2)}
SINGLES = {"s": vllm()}
CHANGED = {"s": vllm(revision="2")}


def replaced(*replicas):
    return [f"{step} {replica}" for step in ("discarded", "start") for replica in replicas]


def test_new_replicas_start_together_and_then_nothing_is_left_to_do():
    assert Hosts(2).run("deploy", SINGLES).waves == [["start s-npu-1-0", "start s-npu-2-0"]]
    assert Hosts(2).deployed(SINGLES).run("deploy", SINGLES).waves == []


def test_a_changed_service_is_replaced_one_replica_at_a_time_and_no_other_is_touched():
    services = {"s": vllm(devices="0-3"), "other": mindie(devices="4-7")}
    run = Hosts(2).deployed(services).run("deploy", {**services, "s": vllm(devices="0-3", env={"A": "b"})})
    assert run.waves == [replaced("s-npu-1-0"), replaced("s-npu-2-0")]


def test_what_is_down_goes_before_anything_that_serves():
    run = Hosts(3).deployed(SINGLES).stop("npu-3").run("deploy", CHANGED)
    assert run.waves == [replaced(f"s-npu-{n}-0") for n in (3, 1, 2)]


@pytest.mark.parametrize(
    ("change", "rolls"),
    [
        ({"secret_env": {"KEY": "new"}}, True),
        ({"setup": "true"}, True),
        ({"container": {"shm_size": "2g"}}, True),
        ({"verify": {"timeout": 5}}, False),
        ({"args": "--enforce-eager --seed 1"}, False),
        ({"image": "example.com/mirror/vllm-ascend:v0.23.0"}, False),
    ],
    ids=str,
)
def test_only_what_the_engine_sees_rolls_a_service(change, rolls):
    service = vllm(secret_env={"KEY": "old"}, args="--seed 1 --enforce-eager")
    assert bool(Hosts(1).deployed({"s": service}).run("deploy", {"s": {**service, **change}}).waves) == rolls


def test_a_tag_that_moved_is_named_and_rolls_the_service_only_with_an_edit():
    hosts = Hosts(1).deployed(SINGLES)
    hosts.seen["npu-1"]["images"][SINGLES["s"]["image"]] = "other-id"
    run = hosts.run("deploy", SINGLES)
    assert (run.waves, run.warnings) == ([], ["image.moved"])
    assert [spec["image_id"] for _, spec in hosts.run("deploy", CHANGED).specs] == ["other-id"]


@pytest.mark.parametrize(
    "damage",
    [
        {"launcher": {"state": "backing off", "starts": 4, "failures": 3, "first_failure": "x"}},
        {"running": False},
        {"verdict": {"state": "silent", "detail": "", "seconds": 30}},
    ],
    ids=str,
)
def test_a_damaged_member_gets_the_whole_replica_replaced(damage):
    hosts = Hosts(2).deployed(PAIRS)
    hosts.container("npu-2").update(damage)
    (change,) = hosts.run("deploy", PAIRS).work.agenda.changes
    assert change.starts and set(change.old.leaving) == set(change.new.generation.members) == {"npu-1", "npu-2"}
    assert hosts.run("status", PAIRS).errors == ["replica.not_serving"]


def test_a_busy_replica_is_left_alone():
    hosts = Hosts(1).deployed(SINGLES)
    hosts.container("npu-1")["verdict"]["state"] = "busy"
    assert hosts.run("deploy", SINGLES).waves == []


def test_a_load_that_a_killed_run_began_is_awaited_not_restarted():
    hosts = Hosts(1).deployed(SINGLES)
    hosts.container("npu-1").update(verified=False, verdict={"state": "not ready", "detail": "", "seconds": 30})
    (change,) = hosts.run("deploy", SINGLES).work.agenda.changes
    assert (change.old, change.starts, list(change.new.generation.members)) == (None, False, ["npu-1"])


def test_a_new_replica_waits_for_the_one_whose_devices_it_takes():
    run = Hosts(2).deployed(SINGLES).run("deploy", {"s": vllm(parallel={"tp": 4})})
    assert run.waves == [[*replaced(f"s-npu-{n}-0"), f"start s-npu-{n}-4"] for n in (1, 2)]


def test_a_limit_that_cuts_a_replica_is_refused_and_a_whole_one_is_not():
    cut = Hosts(4).run("deploy", PAIRS, limit=["npu-1", "npu-2", "npu-3"])
    assert (cut.errors, cut.waves) == (["limit.splits_replica"], [])
    assert "npu-4" in cut.said("limit.splits_replica")
    assert Hosts(4).run("deploy", {"s": mindie(nodes=2)}, limit=["npu-3", "npu-4"]).waves == [["start s-npu-3-0"]]
    assert Hosts(2).deployed(PAIRS).run("stop", PAIRS, limit=["npu-2"]).errors == ["limit.splits_replica"]


def test_an_error_in_one_selected_service_stops_all_work():
    services = {"s": vllm(hosts="npu-1"), "bad": vllm(hosts="npu-2", parallel={"tp": 3})}
    assert Hosts(2).run("deploy", services).waves == []
    assert Hosts(2).run("deploy", services, ascend_only="s").waves == [["start s-npu-1-0"]]


def test_a_dropped_service_is_left_serving_until_it_is_pruned():
    hosts = Hosts(2).deployed(SINGLES)
    kept = hosts.run("deploy", {})
    assert (kept.waves, kept.errors, set(kept.warnings)) == ([], [], {"replica.undescribed"})
    assert hosts.run("deploy", {}, ascend_prune="true").waves == [["absent s-npu-1-0"], ["absent s-npu-2-0"]]


@pytest.mark.parametrize("service", [vllm(hosts="npu-l"), vllm(parallel={"tp": 64}), "junk"], ids=str)
def test_a_service_with_errors_is_never_pruned(service):
    run = (
        Hosts(2)
        .deployed(SINGLES)
        .run("deploy", {"s": service, "t": vllm(replicas=0)}, ascend_prune=True, ascend_only="t")
    )
    assert (run.waves, run.warnings) == ([], [])


def test_regrouping_is_refused_with_the_list_that_keeps_todays_groups():
    hosts, regrouped = (
        Hosts(5).deployed({"s": vllm(nodes=2, hosts="npu-[1234]*")}),
        {"s": vllm(nodes=2, hosts="!npu-2")},
    )
    refused = hosts.run("deploy", regrouped)
    assert (set(refused.errors), refused.waves) == ({"replica.in_the_way"}, [])
    assert "hosts: [[npu-1, npu-2], [npu-3, npu-4]]" in refused.said("replica.in_the_way")
    pruned = hosts.run("deploy", regrouped, ascend_prune=True)
    assert pruned.waves == [["absent s-npu-1-0", "discarded s-npu-1-0", "start s-npu-1-0"]]


def test_another_owners_replicas_are_busy_and_never_touched():
    hosts = Hosts(1).deployed(SINGLES, ascend_owner="blue")
    assert hosts.run("deploy", SINGLES, ascend_prune=True).errors == ["device.busy"]
    assert hosts.run("remove", SINGLES, ascend_only="s").waves == hosts.run("stop", SINGLES).waves == []


def test_an_unreachable_host_freezes_only_its_own_replicas():
    hosts = Hosts(6).deployed({"s": mindie(nodes=2)})
    hosts.silent["npu-2"] = UNREACHABLE
    run = hosts.run("deploy", {"s": mindie(nodes=2, revision="2")})
    assert run.waves == [replaced("s-npu-3-0"), replaced("s-npu-5-0")]
    assert (run.errors, run.blocking) == (["host.unreachable"], [])
    assert [error.hosts for error in run.decision.deferred] == [("npu-2",)]


def test_maintenance_stops_the_reachable_rest_of_a_replica():
    hosts = Hosts(4).deployed(PAIRS)
    hosts.variables["npu-2"]["ascend_maintenance"] = True
    hosts.silent["npu-2"] = UNREACHABLE
    run = hosts.run("deploy", PAIRS)
    assert (run.waves, run.deferred) == ([["stopped s-npu-1-0"]], [])


@pytest.mark.parametrize(
    ("job", "waves"), [("status", []), ("stop", [["stopped s-npu-1-0"]]), ("remove", [["absent s-npu-1-0"]])]
)
def test_some_jobs_work_from_what_runs_despite_errors(job, waves):
    run = Hosts(1).deployed(SINGLES).run(job, {"s": vllm(engine="typo")}, ascend_only="s")
    assert (run.errors, run.blocking, run.waves) == (["value.invalid"], [], waves)


def test_a_setting_that_cannot_be_read_stops_every_job():
    assert Hosts(1).deployed(SINGLES).run("stop", SINGLES, ascend_only={"s": 1}).waves == []


def test_restart_applies_no_change_and_says_so():
    hosts = Hosts(2).deployed(SINGLES)
    run = hosts.run("restart", CHANGED, ascend_only="s-npu-2-0")
    assert (run.waves, run.warnings, run.specs) == ([replaced("s-npu-2-0")], ["replica.drift"], [])


def test_the_host_supplies_what_the_inventory_leaves_out():
    hosts = Hosts(2)
    hosts.variables["npu-1"] = {"ansible_host": "npu-1.example.com"}
    hosts.seen["npu-1"]["driver_prefix"] = "/opt/Ascend"
    leader = hosts.run("deploy", {"s": mindie(nodes=2)}).members()[0]
    assert (leader["address"], leader["processes"][0]["env"]["GLOO_SOCKET_IFNAME"]) == ("192.0.2.1", "eth0")
    assert "198.51.100.24" in leader["files"]["/etc/ascend-serve/ranktable.json"]
    assert "/opt/Ascend/driver:/usr/local/Ascend/driver:ro" in leader["container"]["mounts"]


def test_a_silent_host_is_taken_to_be_like_the_others_of_its_service():
    hosts, services = Hosts(3), {"s": vllm(hosts="npu-1,npu-2"), "t": vllm(hosts="npu-3", parallel={"tp": 4})}
    for host in ("npu-1", "npu-2"):
        del hosts.seen[host]["npu"]["devices"][4:]
    hosts.deployed(services).silent["npu-2"] = UNREACHABLE
    run = hosts.run("deploy", services, ascend_prune=True)
    assert (run.waves, run.errors, run.warnings) == ([], ["host.unreachable"], [])


def test_nothing_is_pruned_while_its_successor_is_out_of_reach():
    hosts = Hosts(2).deployed({"s": vllm(hosts="npu-1")})
    assert hosts.run("deploy", {"s": vllm(hosts="npu-2")}, limit=["npu-1"], ascend_prune=True).waves == []
    assert hosts.run("deploy", {"s": vllm(hosts="npu-2")}, ascend_prune=True).waves == [
        ["start s-npu-2-0"],
        ["absent s-npu-1-0"],
    ]


def test_a_disabled_device_that_vanishes_moves_nothing():
    services = {"s": vllm(parallel={"tp": 2})}
    hosts = Hosts(1).deployed(services)
    del hosts.seen["npu-1"]["npu"]["devices"][3]
    run = hosts.run("deploy", services, ascend_devices_disabled=[3])
    assert (run.findings, run.waves) == ([], [["stopped s-npu-1-2"]])


def test_a_broken_host_that_nothing_uses_fails_the_run_only_at_its_end():
    hosts = Hosts(2)
    hosts.silent["npu-2"] = NoAnswer("docker ps failed")
    run = hosts.run("deploy", {"s": vllm(hosts="npu-1")})
    assert run.waves == [["start s-npu-1-0"]] and [error.hosts for error in run.decision.deferred] == [("npu-2",)]


def test_removing_a_dropped_service_fails_if_a_host_is_silent():
    hosts = Hosts(2).deployed({"t": vllm(hosts="npu-2")})
    hosts.silent["npu-2"] = UNREACHABLE
    assert hosts.run("remove", {}, ascend_only="t").deferred == ["host.unreachable"]


def test_a_misspelt_selection_stops_nothing():
    assert Hosts(1).deployed(SINGLES).run("stop", SINGLES, ascend_onyl="t").waves == []


def test_services_that_share_devices_start_in_turn_and_do_not_hold_each_other_up():
    services = {
        name: vllm(share_devices=True, port=port, args="--gpu-memory-utilization 0.4")
        for name, port in (("a", 8000), ("b", 9000))
    }
    assert Hosts(1).run("deploy", services).waves == [["start a-npu-1-0"], ["start b-npu-1-0"]]
    run = Hosts(1).deployed(services).run("deploy", {**services, "b": {**services["b"], "revision": "2"}})
    assert run.waves == [replaced("b-npu-1-0")]


def test_only_what_is_about_to_start_is_checked_by_deploy_and_everything_by_preflight():
    hosts = Hosts(2).deployed(PAIRS)
    hosts.device("npu-2", 3).update(link="DOWN")
    hosts.orders.clear()
    assert (hosts.run("deploy", PAIRS).findings, hosts.orders) == ([], {})
    assert hosts.run("preflight", PAIRS).errors == ["fabric.link_down"]


@pytest.mark.parametrize(("matrix", "pings"), [(False, 8), (True, 8 * 24)])
def test_pings_grow_with_the_devices_unless_the_matrix_is_asked_for(matrix, pings):
    hosts = Hosts(4)
    hosts.run("preflight", {"s": vllm(nodes=4)}, ascend_ping_matrix=matrix)
    assert [len(order["pings"]) for order in hosts.orders.values()] == [pings] * 4
    assert len({ping["address"] for order in hosts.orders.values() for ping in order["pings"]}) == 32
