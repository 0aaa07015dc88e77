"""MindIE with prefill and decode apart."""

import json
import re

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._engines.mindie import role_keeper

from ..planning import env, file_named_by, fleet, mindie, mindie_sections, plan_one
from .mindie_split_cases import LORAS, split
from .pairing_cases import TLS

TORCH = {"BackendConfig": {"ModelDeployConfig": {"ModelConfig": [{"backendType": "torch"}]}}}
EP32 = {"moe_tp": 1, "moe_ep": 32}
MTP = {"enable-multi-token-prediction": True}
V32 = {"mindie_config": TORCH, "args": {**MTP, "multi-token-prediction-tokens": 2}, "env": {"HCCL_BUFFSIZE": 1050}}
# The hosts and keys of prefill, those of decode, and what the sides share.
DOCUMENTED = {
    "R1": (
        (2, {"parallel": {"dp": 2, "tp": 8, "moe_tp": 4, "moe_ep": 4}, "args": {"max-link-num": 4096}}),
        (8, {"parallel": {"dp": 64, "tp": 1, "moe_tp": 1, "moe_ep": 64}}),
        {"args": {**MTP, "max-seq-len": 2560, "max-input-token-len": 2048, "max-prefill-tokens": 4096}},
    ),
    "V3.2": ((4, {"parallel": {"tp": 1, "cp": 32, **EP32}}), (4, {"parallel": {"dp": 16, "tp": 2, **EP32}}), V32),
    "V3.2 variant": (
        (4, {"parallel": {"tp": 2, "cp": 16, **EP32}}),
        (4, {"parallel": {"dp": 8, "tp": 4, **EP32}}),
        V32,
    ),
    "V3.2 128K": (
        (4, {"args": {"enable-split": True, "max-prefill-tokens": 8192, "max-input-token-len": 128000}}),
        (4, {}),
        {**V32, "parallel": {"dp": 4, "tp": 8, **EP32}, "args": {**V32["args"], "max-seq-len": 128000}},
    ),
}


def names(first, count):
    return [f"npu-{n}" for n in range(first, first + count)]


def documented(name, **keys):
    (ours, prefill), (theirs, decode), common = DOCUMENTED[name]
    sides = {"prefill": {"hosts": names(1, ours), **prefill}, "decode": {"hosts": names(ours + 1, theirs), **decode}}
    return plan_one(mindie(engine_version="3.0.0", **sides, **{**common, **keys}), ours + theirs)


def members(planned, role):
    assert not planned.errors, planned.findings
    return [member for replica in planned.replicas() if replica["role"] == role for member in replica["members"]]


def controller(planned):
    return file_named_by(members(planned, "controller")[0], "MINDIE_MS_CONTROLLER_CONFIG_FILE_PATH")


def coordinator(planned):
    return file_named_by(members(planned, "router")[0], "MINDIE_MS_COORDINATOR_CONFIG_FILE_PATH")


def groups(planned):
    return file_named_by(members(planned, "controller")[0], "GLOBAL_RANK_TABLE_FILE_PATH")["server_group_list"]


def daemons(member):
    return [mindie_sections({**member, "processes": [process]}) for process in member["processes"]]


@pytest.mark.parametrize("name", DOCUMENTED)
def test_documented_deployments_plan_to_their_sizes_and_ranks(name):
    planned = documented(name)
    assert planned.warnings == []
    *sides, common = DOCUMENTED[name]
    told = controller(planned)["multi_node_infer_config"]
    assert told["multi_node_infer_enable"]
    for role, (nodes, keys), group in zip(("prefill", "decode"), sides, groups(planned)[2:]):
        sizes = {"dp": 1, "cp": 1, "sp": 1, **(keys.get("parallel") or common["parallel"])}
        apart = role == "decode"
        assert told[f"{role[0]}_node_config"] == {
            "enable_dist_dp_server": apart,
            "node_machine_num": nodes,
            **{f"{key}_size": sizes[key] for key in ("tp", "dp", "sp", "cp")},
        }
        assert group["deploy_server"] == str(int(apart))
        ranks = [device["rank_id"] for server in group["server_list"] for device in server["device"]]
        assert ranks == [str(rank) for rank in range(8 * nodes)]
        found = [daemon for member in members(planned, role) for daemon in daemons(member)]
        assert len(found) == (sizes["dp"] if apart else nodes)
        for daemon in found:
            assert sizes.items() <= daemon["model"].items()
            assert daemon["model"]["worldSize"] == (sizes["tp"] if apart else 8)
            assert daemon["server"]["inferMode"] == "dmi"
            assert daemon["server"]["distDPServerEnabled"] is daemon["schedule"]["distributedEnable"] is apart
            assert daemon["backend"]["multiNodesInferEnabled"] is not apart
        assert file_named_by(members(planned, role)[-1], "RANK_TABLE_FILE")["server_count"] == str(nodes)


def test_dp_daemons_listen_where_the_controller_counts_and_the_keeper_looks():
    planned = documented("V3.2")
    assert controller(planned)["initial_dist_server_port"] == 10000
    assert (controller(planned)["default_p_rate"], controller(planned)["default_d_rate"]) == (1, 16)
    for member in members(planned, "decode"):
        keys = ("port", "managementPort", "metricsPort", "interCommPort")
        assert [daemon["server"][key] for daemon in daemons(member) for key in keys] == list(range(10000, 10016))
        assert [daemon["backend"]["npuDeviceIds"] for daemon in daemons(member)] == [[[n, n + 1]] for n in (0, 2, 4, 6)]
    watched = json.loads(members(planned, "controller")[0]["files"]["/etc/ascend-serve/servers.json"])
    assert watched["s-npu-1-0"] == ["http://192.0.2.1:7200/v1/status"]
    assert watched["s-npu-5-0"][-1] == "http://192.0.2.8:10013/v1/status"


@pytest.mark.parametrize(("executor", "expected"), [("external", ["2", "1"]), ("mp", ["0", "0"])])
def test_executor_chooses_the_daemons(executor, expected):
    planned = documented("V3.2 128K", executor=executor)
    assert [group["deploy_server"] for group in groups(planned)[2:]] == expected
    assert ("mindie.roles" in planned.warnings) is (executor == "mp")


def test_an_expert_parallel_decode_that_fills_one_host_has_dp_daemons():
    planned = plan_one(split(decode={"parallel": {"dp": 4, "tp": 2, "moe_ep": 8}}), 2)
    (decode,) = members(planned, "decode")
    assert len(decode["processes"]) == 4
    assert file_named_by(decode, "RANK_TABLE_FILE")["server_count"] == "1"
    assert [group["deploy_server"] for group in groups(planned)[2:]] == ["0", "1"]
    assert "mindie.roles" not in planned.warnings


def test_replicas_on_one_host_share_a_group_with_their_own_ports():
    raw = {"ServerConfig": {"managementPort": 1500}}
    decode = {"hosts": "npu-1", "devices": "4-5", "mindie_config": raw}
    planned = plan_one(split({"devices": "0-3"}, decode, parallel={"tp": 2}))
    assert "2 prefill and 1 decode" in planned.said("mindie.roles")
    assert (controller(planned)["default_p_rate"], controller(planned)["default_d_rate"]) == (2, 1)
    *pairing, servers = groups(planned)
    assert [group["server_list"] for group in pairing] == [[{"server_ip": "192.0.2.1"}]] * 2
    engines = members(planned, "prefill") + members(planned, "decode")
    for listed, member in zip(servers["server_list"], engines):
        own = mindie_sections(member)["server"]
        assert (listed["predict_port"], listed["mgmt_port"]) == (str(own["port"]), str(own["managementPort"]))
        assert env(member)["MIES_CONTAINER_MANAGEMENT_IP"] == listed["server_ip"]
    assert [listed["mgmt_port"] for listed in servers["server_list"]] == ["7200", "7202", "1500"]
    assert servers["server_list"][2]["device"][1] == {
        "device_id": "5",
        "device_ip": "198.51.100.6",
        "device_logical_id": "5",
        "rank_id": "1",
    }


def test_controller_and_coordinator_agree_on_their_ports():
    planned = plan_one(split(port=1025, listen="0.0.0.0", args={"e2e-timeout": 3000}), 2)
    ours, theirs = controller(planned), coordinator(planned)["http_config"]
    assert str(ours["mindie_ms_coordinator_port"]) == theirs["manage_port"]
    assert str(ours["controller_alarm_port"]) == theirs["alarm_port"]
    assert members(planned, "router")[0]["processes"][0]["argv"][1:] == ["0.0.0.0", "192.0.2.1"]
    assert coordinator(planned)["exception_config"]["infer_timeout"] == 3000
    assert planned.data["services"]["s"]["endpoints"] == ["http://192.0.2.1:1025"]


def test_super_pod_ids_reach_the_global_table():
    hosts = fleet(2, 16, ascend_super_pod_id=7)
    for number, host in enumerate(hosts.values()):
        host["ascend_super_device_ids"] = list(range(100 * number, 100 * number + 16))
    servers = groups(plan_one(split(parallel={"tp": 8}), hosts))[2]
    in_pod = [{"server_id": "192.0.2.1"}, {"server_id": "192.0.2.2"}]
    assert servers["super_pod_list"] == [{"super_pod_id": "7", "server_list": in_pod}]
    assert servers["server_list"][3]["device"][0]["super_device_id"] == "108"


def test_another_decode_replica_changes_no_server():
    before, after = (plan_one(split(decode={"hosts": hosts}), 3) for hosts in ("npu-2", "npu-2,npu-3"))
    for role in ("prefill", "decode", "router"):
        assert members(before, role)[0] == members(after, role)[0]
    assert groups(after)[2]["server_count"] == "3"


def test_a_host_in_maintenance_is_left_out_of_the_table():
    hosts = fleet(3)
    hosts["npu-3"] = {"ascend_maintenance": True}
    assert groups(plan_one(split(decode={"hosts": "npu-2,npu-3"}), hosts))[2]["server_count"] == "2"


@pytest.mark.parametrize(
    ("keys", "code", "words"),
    [
        ({"connector": "MooncakeConnectorV1"}, "key.unsupported", "remove connector"),
        ({"router": {"args": "--port 1"}}, "key.unsupported", "no options"),
        ({"router": {"hosts": "npu-1,npu-2"}}, "mindie.split", "name one host"),
        ({"tls": TLS}, "key.unsupported", "remove tls"),
        ({"loras": LORAS}, "mindie.lora", "remove loras"),
        ({"parallel": {"pp": 2}}, "mindie.split", "remove pp"),
        ({"decode": {"parallel": {"tp": 4}}}, "mindie.split", "differ in size"),
        ({"executor": "external", "parallel": {"tp": 4}}, "mindie.split", "share a host"),
        ({"decode": {"hosts": "npu-2,npu-3", "nodes": 2, "executor": "external"}}, "executor.unavailable", "raise dp"),
        ({"mindie_config": {"ServerConfig": {"inferMode": "standard"}}}, "key.unsupported", "inferMode"),
        ({"port": 80}, "port.range", "1024"),
    ],
)
def test_refusals(keys, code, words):
    planned = plan_one(split(**keys), 3)
    assert code in planned.errors
    assert words in planned.said(code)


def test_replicas_on_one_host_each_still_need_device_addresses():
    hosts = fleet(2)
    del hosts["npu-2"]["ascend_device_ips"]
    assert plan_one(split(), hosts).errors == ["rank_table.device_ip"]


@pytest.mark.parametrize(
    ("role", "link", "words"),
    [
        ("RoleReady", "ok", None),
        ("RoleUnknown", "ok", "not given it a role"),
        ("RoleSwitching", "failed : 2001", "instance 10001 failed with 2001 (PD_LINK_ERROR"),
        ("RoleReady", "failed : pull kv failed.", "could not fetch the KV cache"),
    ],
)
def test_a_servers_status_is_translated(role, link, words):
    probe = plan_one(split(), 2).decision.plan.services["s"][0].members[0].launch.probes[0]
    peers = [{"target": 10000, "link": "ok"}, {"target": 10001, "link": link}]
    body = json.dumps({"service": {"roleStatus": role}, "linkStatus": {"peers": peers}})
    said = [
        sign["message"].format(**match.groupdict(), meaning=sign["meanings"].get(match.groupdict().get("code")))
        for sign in probe.conditions
        if (match := re.search(sign["pattern"], body))
    ]
    assert words in said[0] if words else not said


@pytest.mark.parametrize(
    ("rounds", "restarts"),
    [
        ("-- U- UU UU SU SS RR", []),
        ("RR R- R- RU RU RS", [3]),
        ("R- RU RU", [1]),
        ("RR -- UU UU", [2]),
        ("RR R- RR", []),
    ],
)
def test_the_controller_restarts_once_for_a_replica_that_lost_its_role(rounds, restarts):
    states, roles = {"-": None, "U": "RoleUnknown", "S": "RoleSwitching", "R": "RoleReady"}, role_keeper.Roles()
    lost = [roles.lost({"p": {states[p]}, "d": {states[d]}}) for p, d in rounds.split()]
    assert [number for number, found in enumerate(lost) if found] == restarts


def test_the_keeper_starts_the_controller_again_and_ends_as_it_does(tmp_path, monkeypatch):
    (tmp_path / "servers.json").write_text('{"d": ["url"]}')
    starts = tmp_path / "starts"
    replies = iter(["RoleReady"])
    monkeypatch.setattr(role_keeper, "_ROUND_SECONDS", 0.02)
    monkeypatch.setattr(role_keeper.signal, "signal", lambda *_: None)
    monkeypatch.setattr(role_keeper, "role_status", lambda _: next(replies, "RoleUnknown") if starts.exists() else None)
    with pytest.raises(SystemExit) as ending:
        role_keeper.main(str(tmp_path / "servers.json"), "sh", "-c", f"mkdir {starts} && exec sleep 60; exit 7")
    assert ending.value.code == 7
