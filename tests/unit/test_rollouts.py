import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._gateway.config import render
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.gateway_results import obstacles
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.wave_outcome import conclude, judge

from ..planning import plan, vllm
from .hosts_in_memory import UNREACHABLE, Hosts

GATEWAYS = {"ascend_gateway": ["gw-2", "gw-1"]}


def updating(hosts, **keys):
    return hosts.run("deploy", {"s": vllm(revision="2", **keys)})


@pytest.mark.parametrize(
    ("most", "down", "sizes"),
    [(2, 0, [2, 2, 1]), ("50%", 0, [2, 2, 1]), ("10%", 0, [1] * 5), (3, 2, [3, 2]), (1, 2, [2, 1, 1, 1])],
)
def test_waves_stay_within_max_unavailable_counting_what_is_down(most, down, sizes):
    hosts = Hosts(5).deployed({"s": vllm()})
    for number in range(down):
        hosts.stop(f"npu-{5 - number}")
    assert [
        len(wave["start"]) for wave in updating(hosts, rollout={"max_unavailable": most}).decision.work["waves"]
    ] == sizes


def test_independent_services_roll_side_by_side():
    services = {"a": vllm(devices="0-3"), "b": vllm(devices="4-7")}
    run = (
        Hosts(2)
        .deployed(services)
        .run("deploy", {name: {**service, "revision": "2"} for name, service in services.items()})
    )
    assert [len(wave["changes"]) for wave in run.decision.work["waves"]] == [2, 2]


def test_a_move_ends_at_the_old_place_only_after_it_serves_at_the_new_one():
    hosts = Hosts(2).deployed({"s": vllm(hosts="npu-1")})
    run = hosts.run("deploy", {"s": vllm(hosts="npu-2", rollout={"max_unavailable": 2})}, ascend_prune=True)
    assert run.waves == [["start s-npu-2-0"], ["absent s-npu-1-0"]]


def after(wave, **states):
    """The step that follows a wave whose replicas, by their first device, ended in these states."""
    replicas = {f"s-npu-1-{name[1:]}": {"state": state, "detail": "why"} for name, state in states.items()}
    verdict = judge(wave, {"npu-1": [{}, {"replicas": replicas}]})
    return verdict, conclude(wave, verdict, {host: {"problems": {}} for host in verdict["settle"]})[1]


def test_a_failed_replica_goes_back_and_takes_its_devices_back():
    hosts = Hosts(1).deployed({"s": vllm()})
    (wave,) = updating(hosts, parallel={"tp": 4}).decision.work["waves"]
    verdict, back = after(wave, d0="failed", d4="ready")

    assert (verdict["verdicts"], verdict["admit"]) == ({"s-npu-1-0": "failed", "s-npu-1-4": "failed"}, [])
    assert [order["generation"] for order in back["start"]["npu-1"]] == [
        hosts.container("npu-1")["identity"]["generation"]
    ]
    verdict, end = after(back, d0="ready")
    assert len(verdict["admit"]) == 1 and not end["watch"] and "rolled back" in end["failures"][-1]


def test_a_replica_that_still_loads_when_another_fails_is_seen_through():
    halves = {"parallel": {"tp": 4}, "rollout": {"max_unavailable": 2, "rollback": False}}
    (wave,) = updating(Hosts(1).deployed({"s": vllm(**halves)}), **halves).decision.work["waves"]
    _, following = after(wave, d0="failed", d4="loading")
    assert (following["start"], [order["replica"] for order in following["watch"]["npu-1"]]) == ({}, ["s-npu-1-4"])


def test_the_gateways_get_only_replicas_that_were_verified_and_seen():
    services = {"s": vllm(gateway={})}
    hosts = Hosts(4).deployed({"s": vllm()}).stop("npu-2")
    hosts.container("npu-3")["verified"] = False
    hosts.silent["npu-4"] = UNREACHABLE
    (order,) = hosts.run("deploy", services, groups=GATEWAYS).decision.work["gateway_sync"]["gw-1"]["sync"]
    assert ([entry["hosts"] for entry in order["replicas"]], order["seen_hosts"]) == (
        [["npu-1"]],
        ["npu-1", "npu-2", "npu-3"],
    )


def test_clients_are_given_the_gateways_and_never_their_keys():
    planned = plan({"s": vllm(gateway={"port": 443, "api_keys": "s3cr3t"})}, 2, GATEWAYS)
    assert planned.data["services"]["s"]["endpoints"] == ["http://gw-1:443", "http://gw-2:443"]
    assert "s3cr3t" not in planned.text + planned.decision.report


def test_two_gateways_cannot_share_a_port():
    services = {"a": vllm(devices="0-3", gateway={}), "b": vllm(devices="4-7", gateway=True)}
    assert plan(services, 1, GATEWAYS).errors == ["port.conflict"] * 2


def test_names_and_keys_cannot_write_haproxy_configuration():
    servers = [{"url": "http://[2001:db8::1]:8000", "launcher": ["2001:db8::1", 7100]}]
    files = render(
        {"port": 9000, "ipv6": True},
        {"api_keys": ["a#b"], "pem": None, "engine_key": None},
        {"s-x#\nbind:1 x": {"servers": servers}},
    )
    assert "a#b" not in str(files)
    assert files["haproxy.cfg"].splitlines()[-1].split()[:3] == [
        "server",
        "s-x__bind_1.2001_db8__1.8000",
        "2001:db8::1:8000",
    ]


@pytest.mark.parametrize("job", ["deploy", "restart"])
def test_a_replica_that_does_not_answer_goes_before_the_good_one(job):
    hosts = Hosts(2).deployed({"s": vllm()})
    hosts.container("npu-2")["verdict"] = {"state": "silent", "detail": ""}
    run = hosts.run(job, {"s": vllm(revision="2")})
    assert [list(wave["start"]) for wave in run.decision.work["waves"]] == [["npu-2"], ["npu-1"]]
    assert "rollout.downtime" not in run.warnings


def test_a_restart_does_not_make_a_generation_verified():
    hosts = Hosts(2).deployed({"s": vllm()})
    hosts.container("npu-2").update(verified=False, restarts=1, verdict={"state": "wrong answer", "detail": ""})
    work = hosts.run("deploy", {"s": vllm(gateway={})}, groups=GATEWAYS).decision.work
    assert [list(wave["start"]) for wave in work["waves"]] == [["npu-2"]]
    assert [entry["hosts"] for entry in work["gateway_sync"]["gw-1"]["sync"][0]["replicas"]] == [["npu-1"]]


def test_a_killed_restart_is_finished_by_the_next():
    services = {"s": vllm(gateway={})}
    hosts = Hosts(2).deployed(services, groups=GATEWAYS)
    hosts.seen["npu-2"]["containers"] = []
    work = hosts.run("restart", services, groups=GATEWAYS).decision.work
    (order,) = work["gateway_sync"]["gw-1"]["sync"]
    assert [list(wave["start"]) for wave in work["waves"]] == [["npu-2"], ["npu-1"]]
    assert (order["settings"], [entry["hosts"] for entry in order["replicas"]]) == (None, [["npu-1"]])
    assert hosts.run("restart", services, groups=GATEWAYS, ascend_only="s-npu-1-0").errors == ["rollout.unavailable"]


def test_taking_the_last_replicas_away_for_any_reason_is_downtime():
    hosts = Hosts(2).deployed({"s": vllm(parallel={"tp": 8})})
    assert (
        "rollout.downtime" in hosts.run("deploy", {"s": vllm(parallel={"tp": 8, "dp": 2})}, ascend_prune=True).warnings
    )
    hosts = Hosts(1).deployed({"s": vllm()})
    hosts.variables["npu-1"]["ascend_maintenance"] = True
    assert "rollout.downtime" in hosts.run("deploy", {"s": vllm()}).warnings


def test_hung_after_reaches_running_replicas():
    hosts = Hosts(1).deployed({"s": vllm()})
    (spec,) = hosts.run("deploy", {"s": vllm(verify={"hung_after": 900})}).decision.work["specs"]["npu-1"]
    assert spec["hung_after"] == 900


@pytest.mark.parametrize(
    ("silent_at_first", "silent_now", "is_routed", "stops"),
    [("", "a", True, True), ("a", "a", True, False), ("ab", "ab", True, True), ("ab", "ab", False, False)],
)
def test_which_silent_gateways_stop_a_rollout(silent_at_first, silent_now, is_routed, stops):
    def task(silent):
        return {"results": [{"__gateway_host": host, "silent": host in silent} for host in "ab"]}

    assert bool(obstacles(task(silent_at_first), task(silent_now), is_routed)) == stops
