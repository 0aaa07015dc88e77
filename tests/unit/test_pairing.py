import json

import pytest

from ..planning import flags, fleet, mindie, plan_one, vllm
from .hosts_in_memory import UNREACHABLE, Hosts
from .pairing_cases import AUTHORITY, TLS, split

TWO_EACH = split({"hosts": "npu-1,npu-2"}, {"hosts": "npu-3,npu-4"})


def by_role(planned):
    assert not planned.errors, planned.findings
    return {replica["role"]: replica for replica in planned.replicas()}


def flags_of(replica):
    return flags(replica["members"][0]["processes"][0])


def started(run):
    assert not run.errors, run.findings
    return [[step.removeprefix("start s-") for step in wave if step.startswith("start")] for wave in run.waves]


@pytest.mark.parametrize(
    "common",
    [
        {"max-model-len": 4096, "enforce_eager": True, "tp": 8, "additional-config": {"a": 1, "b": {"c": 2}}},
        """vllm serve /data/m --max-model-len 4096 --enforce-eager -tp 8 --additional-config '{"a":1,"b":{"c":2}}'""",
    ],
)
def test_a_side_is_laid_over_the_service_whatever_form_args_has(common):
    decode = {
        "parallel": {"tp": 4, "dp": 2},
        "env": {"A": None},
        "args": {"enforce-eager": None, "additional_config": {"b": {"d": 3}}},
    }
    found = by_role(plan_one(split({"args": "--max-model-len 512"}, decode, args=common, env={"A": "1"}), 2))
    prefill, decode = flags_of(found["prefill"]), flags_of(found["decode"])
    assert (prefill["max-model-len"], prefill["enforce-eager"], prefill["tensor-parallel-size"]) == ("512", True, "8")
    assert (decode["max-model-len"], "enforce-eager" in decode, decode["tensor-parallel-size"]) == ("4096", False, "4")
    assert json.loads(decode["additional-config"]) == {"a": 1, "b": {"c": 2, "d": 3}}
    assert ["A" in found[role]["members"][0]["processes"][0]["env"] for role in ("prefill", "decode")] == [True, False]


@pytest.mark.parametrize("port", [None, 8000, 8100, 9000])
def test_clients_get_the_router_which_has_no_device(port):
    planned = plan_one(split(port=port), 2)
    router = by_role(planned)["router"]["members"][0]
    assert planned.data["services"]["s"]["endpoints"] == [f"http://192.0.2.1:{port or 8000}"]
    assert router["devices"] == router["container"]["devices"] == []


def test_a_finding_of_one_side_says_which_and_a_shared_one_comes_once():
    planned = plan_one(split(decode={"nodez": 1}, replica=1), 2)
    assert sorted(f["message"] for f in planned.findings if f["code"] == "key.unknown") == [
        "decode: nodez is not a known key",
        "replica is not a known key",
    ]


@pytest.mark.parametrize(
    "junk",
    [None, 3, "text", [], [1], {"args": 3}, {"parallel": 3, "args": "-tp 2"}, {"env": 3, "args": "A=1 --seed 1"}],
)
@pytest.mark.parametrize("key", ["prefill", "router", "connector", "tls", "loras"])
def test_junk_gives_a_plan_or_findings(key, junk):
    planned = plan_one({**split(), key: junk}, 2)
    assert planned.errors or planned.replicas()


def test_everything_starts_together_and_then_nothing_changes():
    hosts = Hosts(4)
    assert len(started(hosts.run("deploy", {"s": TWO_EACH}))) == 1
    assert hosts.deployed({"s": TWO_EACH}).run("deploy", {"s": TWO_EACH}).waves == []


def test_a_new_decode_replica_restarts_only_the_router_and_that_afterwards():
    hosts = Hosts(3).deployed({"s": split()})
    run = hosts.run("deploy", {"s": split(decode={"hosts": "npu-2,npu-3"}, rollout={"max_unavailable": 9})})
    assert started(run) == [["npu-3-0"], ["npu-1-router"]]


def test_an_update_takes_one_role_at_a_time_and_the_router_last():
    run = Hosts(4).deployed({"s": TWO_EACH}).run("deploy", {"s": {**TWO_EACH, "revision": "2"}})
    assert started(run) == [["npu-1-0"], ["npu-2-0"], ["npu-3-0"], ["npu-4-0"], ["npu-1-router"]]
    (first,) = run.decision.work.waves[0]
    assert first.old.drains_at_routers and first.old.generation.route is None
    assert {probe["url"] for probe in first.new.generation.check["through"]} == {"http://192.0.2.1:8000"}


@pytest.mark.parametrize("before", [TWO_EACH, vllm()])
def test_sides_that_could_not_work_with_the_old_ones_are_replaced_at_once(before):
    after = {**TWO_EACH, "decode": {"hosts": "npu-3,npu-4", "devices": "0-3"}}
    run = Hosts(4).deployed({"s": before}).run("deploy", {"s": after})
    assert [len(wave) for wave in started(run)] == [5] and "rollout.downtime" in run.warnings


def test_the_links_between_the_sides_are_checked():
    hosts = Hosts(2)
    hosts.inspected["npu-2"].update(pings={3: {"reached": False}}, tls=dict.fromkeys(range(8), 1))
    run = hosts.run("deploy", {"s": split()})
    assert sorted(run.errors) == ["fabric.tls", "fabric.unreachable"] and "of npu-1" in run.said("fabric.unreachable")


def test_a_router_needs_no_npu():
    hosts = Hosts(3)
    hosts.seen["npu-3"].update(npu=None, npu_smi_ran=False, npu_error="none", missing_paths=["/dev/davinci_manager"])
    assert started(hosts.run("deploy", {"s": split(router={"hosts": "npu-3"})})) == [
        ["npu-1-0", "npu-2-0", "npu-3-router"]
    ]


def test_a_sibling_adapter_is_loaded_live_and_one_elsewhere_rolls():
    hosts = Hosts(1).deployed({"s": vllm(loras={"a": "/data/loras/a"})})
    live = hosts.run("deploy", {"s": vllm(loras={"b": "/data/loras/b"})})
    assert started(live) == [[]] and live.work.agenda.changes[0].prepare[0][1]["adapters"] == {"b": "/data/loras/b"}
    assert started(hosts.run("deploy", {"s": vllm(loras={"b": "/data/other/b"})})) == [["npu-1-0"]]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"key": AUTHORITY.issue(key_number=1)["key"]}, "is not the key of"),
        (AUTHORITY.issue(days=-1), "expired"),
        (AUTHORITY.issue(for_clients=False), "not for client use"),
    ],
)
def test_a_certificate_that_cannot_work_is_named(changes, said):
    assert said in plan_one(mindie(tls={**TLS, **changes})).said("tls.certificate")


def test_certificates_come_from_files_and_keys_stay_out_of_the_plan(tmp_path):
    for name, text in TLS.items():
        (tmp_path / name).write_text(text.replace("\n", "\r\n"))
    planned = plan_one(mindie(tls={name: str(tmp_path / name) for name in TLS}, engine_version="3.0.0"), fleet(1))
    assert planned.members() and TLS["key"].splitlines()[1] not in planned.text + planned.decision.report
    assert planned.data["services"]["s"]["endpoints"] == ["https://192.0.2.1:8000"]


def test_sides_that_share_devices_get_ports_of_their_own():
    service = split(decode={"hosts": "npu-1"}, share_devices=True, args="--gpu-memory-utilization 0.4")
    assert "port.conflict" not in plan_one(service).errors


@pytest.mark.parametrize("engine", [vllm(), mindie(), vllm(engine="sglang", image="example.com/sglang:v1.0.1")])
def test_a_silent_host_whose_addresses_are_unknown_restarts_nothing(engine):
    service = {**split(router={"hosts": "npu-2"}), **engine}
    hosts = Hosts(2)
    hosts.variables["npu-1"]["ansible_host"] = "npu-1.example.com"
    hosts.deployed({"s": service}).silent["npu-1"] = UNREACHABLE
    run = hosts.run("deploy", {"s": service})
    assert (run.waves, run.errors) == ([], ["host.unreachable"])


def test_a_router_that_fails_for_want_of_decode_is_left_alone():
    hosts = Hosts(2).deployed({"s": split()}).stop("npu-2")
    hosts.container("npu-1", 1)["verdict"] = {"state": "failing", "detail": "500"}
    assert started(hosts.run("deploy", {"s": split()})) == [["npu-2-0"]]


def test_a_new_name_reaches_all_replicas_at_once():
    run = Hosts(2).deployed({"s": split()}).run("deploy", {"s": split(served_name="new")})
    assert [len(wave) for wave in started(run)] == [3]


@pytest.mark.parametrize(
    ("service", "errors"),
    [
        (split({"args": "A=1 vllm serve /data/m", "env": {"A": 2}}), ["args.conflict"]),
        (split(port=9000, args="--port 8004"), ["args.conflict"]),
        (split({"engine": "vllm-ascend"}), []),
        (split(router={"args": "--api-key SEKRET"}), ["secret.exposed"]),
        (vllm(loras={"a": "/"}), ["container.mount"]),
    ],
)
def test_contradictions_and_secrets_are_named(service, errors):
    planned = plan_one(service, 2)
    assert planned.errors == errors and "SEKRET" not in planned.text


def test_variables_are_not_merged_as_json():
    found = by_role(plan_one(split({"env": {"J": '{"a":1}'}}, env={"J": '{"b":2}'}), 2))
    assert found["prefill"]["members"][0]["processes"][0]["env"]["J"] == '{"a":1}'


def test_an_adapter_hides_no_directory_of_the_image():
    mounts = plan_one(vllm(loras={"a": "/usr/local/Ascend/a"})).members()[0]["container"]["mounts"]
    assert mounts[-1] == "/usr/local/Ascend/a:/usr/local/Ascend/a:ro"
