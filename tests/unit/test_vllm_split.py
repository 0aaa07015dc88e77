import json
import socket
import subprocess

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.generation import generation_of, pairing_of

from ..planning import QWEN3_30B_MOE, env, file_named_by, flags, fleet, plan_one, vllm
from .hosts_in_memory import Hosts
from .pairing_cases import ADAPTER
from .vllm_split_cases import LORAS, SMALL, drafts, split

OLD = {"engine_version": "0.11.0"}
TABLE = "DISAGGREGATED_PREFILL_RANK_TABLE_PATH"
MLA = {**SMALL, "kv_lora_rank": 512}
QWEN3_NEXT = {**SMALL, "model_type": "qwen3_next"}


def members(planned, role):
    assert planned.errors == [], planned.findings
    return [member for replica in planned.replicas() if replica["role"] == role for member in replica["members"]]


def config(member):
    return json.loads(flags(member["processes"][0])["kv-transfer-config"])


def replicas(planned):
    return {replica.name: replica for replica in planned.decision.plan.replicas()}


def router(planned):
    return replicas(planned)["s-npu-1-router"].members[0].launch


def kv(**settings):
    return {"args": {"kv-transfer-config": settings}}


def sized(**sizes):
    return {"parallel": sizes}


def test_the_operators_config_is_merged_over_ours_and_may_name_the_connector():
    own = '--kv-transfer-config \'{"kv_connector": "MooncakeLayerwiseConnector", "kv_port": 41000}\''
    planned = split(decode=sized(tp=4), args=f"{own} --kv-transfer-config.kv_connector_extra_config.timeout 5")

    sizes = {"prefill": {"dp_size": 1, "tp_size": 8}, "decode": {"dp_size": 1, "tp_size": 4}}
    assert [config(member) for member in members(planned, "decode")] == [
        {
            "kv_connector": "MooncakeLayerwiseConnector",
            "kv_role": "kv_consumer",
            "kv_port": port,
            "kv_connector_extra_config": {"timeout": 5, **sizes},
        }
        for port in (41000, 41004)
    ]
    assert "layerwise" in router(planned).processes[0].argv[1]


def test_within_a_multi_connector_ours_is_completed_and_the_pool_is_left_alone():
    pool = {"kv_connector": "AscendStoreConnector", "kv_connector_extra_config": {"backend": "mooncake"}}
    listed = {"connectors": [{"kv_connector": "MooncakeConnectorV1"}, pool]}

    keys = kv(kv_connector="MultiConnector", kv_connector_extra_config=listed)
    whole = config(members(split(env={"MOONCAKE_CONFIG_PATH": "/m"}, **keys), "prefill")[0])

    assert (whole["kv_connector"], whole["kv_role"]) == ("MultiConnector", "kv_producer")
    assert whole["kv_connector_extra_config"]["connectors"] == [config(members(split(), "prefill")[0]), pool]


def test_prefills_pipeline_is_told_to_both_sides_and_may_speculate():
    prefill = {**sized(pp=2), **drafts(1), "env": {"VLLM_PP_LAYER_PARTITION": "1,1"}}
    told = config(members(split(prefill, sized(tp=4)), "decode")[0])["kv_connector_extra_config"]
    assert told["prefill"] == {"dp_size": 1, "tp_size": 4, "pp_size": 2, "pp_layer_partition": "1,1"}


def test_kv_ports_follow_the_rank_in_the_whole_replica():
    planned = split(decode={"hosts": "npu-2,npu-3", **sized(dp=16, tp=1)}, count=3)
    second = replicas(planned)["s-npu-2-0"].members[1]
    assert [port.number for port in second.ports if "KV" in port.purpose] == list(range(38008, 38016))


def test_both_sides_fit_on_one_host_with_what_the_transport_needs():
    planned = split({"devices": "0-3"}, {"hosts": "npu-1", "devices": "4-7", **sized(tp=2)})

    engines = [*members(planned, "prefill"), *members(planned, "decode")]
    assert [config(member)["kv_port"] for member in engines] == [36000, 38400, 38600]
    assert [env(member)["ASCEND_RT_VISIBLE_DEVICES"] for member in engines] == ["0,1,2,3", "4,5", "6,7"]
    assert all(
        "/etc/hccn.conf" in str(member["container"]["mounts"]) and env(member)["HCCL_IF_IP"] for member in engines
    )


@pytest.mark.parametrize("keys", [{}, {"connector": "layerwise"}, OLD], ids=str)
def test_a_new_decode_replica_changes_only_the_router(keys):
    before, after = (replicas(split(decode={"hosts": hosts}, count=3, **keys)) for hosts in ("npu-2", "npu-2,npu-3"))
    assert [name for name in before if generation_of(before[name]) != generation_of(after[name])] == ["s-npu-1-router"]
    assert len({pairing_of(replica) for replica in (*before.values(), *after.values())}) == 1


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"connector": "MooncakeConnector"}, "split.connector"),
        ({"connector": "LLMDataDistCMgrConnector"}, "split.connector"),
        ({"connector": "hybrid", "engine_version": "0.18.0"}, "split.connector"),
        ({"decode": kv(kv_connector="MooncakeHybridConnector")}, "split.connector"),
        ({**kv(engine_id=0), "engine_version": "0.12.0"}, "split.connector"),
        ({**OLD, "decode": {"devices": "4-7", "container": {"privileged": False}}}, "split.connector"),
        ({"connector": "hybrid", **kv(kv_connector="MooncakeConnectorV1")}, "args.conflict"),
        (kv(kv_role="kv_producer"), "args.computed"),
        (kv(kv_connector_extra_config={"decode": {"tp_size": 4}}), "args.computed"),
        (kv(kv_connector_extra_config={"prefill": {"pp_size": 2}}), "args.computed"),
        (kv(kv_connector_extra_config={"decode": 4}), "value.invalid"),
        (kv(kv_connector_extra_config=[1]), "value.invalid"),
        (kv(kv_connector=["MooncakeConnectorV1"]), "split.connector"),
        (kv(kv_port="high"), "value.invalid"),
        ({"args": "--kv-transfer-config mooncake"}, "value.invalid"),
        (kv(kv_port=65530), "port.range"),
        (
            {**kv(kv_port=41000), "prefill": {"devices": "0-3"}, "decode": {"hosts": "npu-1", "devices": "4-7"}},
            "port.conflict",
        ),
        ({"prefill": sized(tp=4), "model_config": MLA}, "split.tp"),
        ({"connector": "hybrid", "decode": sized(tp=4), "model_config": QWEN3_NEXT}, "split.tp"),
        ({"connector": "hybrid", **sized(dcp=2), "model_config": MLA}, "split.parallel"),
        ({"connector": "layerwise", "prefill": sized(pp=2), "decode": sized(tp=4)}, "split.parallel"),
        ({"decode": sized(dcp=2), "model_config": MLA}, "split.parallel"),
        ({"prefill": sized(dcp=8), "model_config": {**MLA, "index_topk": 2048}}, "split.parallel"),
        ({"prefill": drafts(1, QWEN3_NEXT), "decode": drafts(3, QWEN3_NEXT)}, "split.speculation"),
        ({"decode": {"args": "--block-size 96 --no-enable-prefix-caching --no-enable-chunked-prefill"}}, "split.cache"),
        ({"args": "--kv-cache-dtype int8", "engine_version": "0.30.0"}, "split.cache"),
        ({"args": {"additional-config": {"enable_kv_nz": True}}}, "vllm.feature"),
        ({"count": fleet(2, ascend_hardware="310p")}, "vllm.310p"),
        ({"router": {"args": "--port 9"}}, "args.computed"),
        ({"router": {"args": "--workers 2"}, "engine_version": "0.18.0"}, "args.version"),
        ({**OLD, "count": fleet(2, ascend_device_ips="")}, "rank_table.device_ip"),
        ({**OLD, "count": fleet(2, 16)}, "rank_table.super_pod"),
        ({"decode": {"loras": LORAS}}, "lora.vllm"),
    ],
    ids=str,
)
def test_what_would_fail_is_an_error(keys, code):
    assert set(split(**keys).errors) == {code}


def test_old_releases_get_llmdatadist_and_its_rank_table():
    planned = split({"devices": "0-1"}, {"devices": "2-3"}, **OLD)

    prefill, decode = members(planned, "prefill")[0], members(planned, "decode")[0]
    rows = [
        {
            "server_id": f"192.0.2.{host}",
            "device_id": str(device),
            "device_ip": f"198.51.100.{ip}",
            "cluster_id": str(n),
        }
        for n, (host, device, ip) in enumerate([(1, 0, 1), (1, 1, 2), (2, 2, 19), (2, 3, 20)], start=1)
    ]
    lists = {"prefill_device_list": rows[:2], "decode_device_list": rows[2:]}
    table = {"version": "1.2", "server_count": "2", **lists, "status": "completed"}
    assert file_named_by(prefill, TABLE) == file_named_by(decode, TABLE) == table
    assert (env(decode)["ASCEND_RT_VISIBLE_DEVICES"], env(decode)["VLLM_ASCEND_LLMDD_RPC_PORT"]) == ("2,3", "38200")
    assert (config(decode)["kv_connector"], config(decode)["kv_buffer_device"]) == ("LLMDataDistCMgrConnector", "npu")


def test_on_a3_the_table_has_the_super_pod():
    hosts = fleet(2, 16, ascend_super_pod_id=7, ascend_super_device_ids=list(range(100, 116)))
    row = file_named_by(members(split(count=hosts, **OLD), "decode")[0], TABLE)["decode_device_list"][1]
    assert (row["super_pod_id"], row["super_device_id"], row["cluster_id"]) == ("7", "101", "18")


@pytest.mark.parametrize(("keys", "decoders"), [({}, 2), ({"connector": "layerwise"}, 1), (OLD, 1)], ids=str)
def test_only_a_proxy_that_can_drop_a_replica_is_told_of_one_in_maintenance(keys, decoders):
    hosts = fleet(3)
    hosts["npu-3"]["ascend_maintenance"] = True
    launch = router(split(decode={"hosts": "npu-2,npu-3"}, count=hosts, **keys))
    assert launch.processes[0].argv.count("8100") == 1 + decoders
    assert len(launch.backends) == (3 if decoders == 2 else 0)


def test_every_alias_of_a_backend_is_its_hosts_address():
    external = {"hosts": "npu-2,npu-3", "executor": "external", **sized(dp=4, tp=4)}
    last = router(split(decode=external, count=3, model_config=QWEN3_30B_MOE)).backends[-1]
    assert last.join[0].body == {"type": "decode", "instances": ["{alias}:8100", "{alias}:8101"]}
    assert {socket.inet_ntoa(socket.inet_aton(alias)) for alias in last.aliases} == {"192.0.2.3"}
    assert len(set(last.aliases)) == 16


def test_the_layerwise_proxy_gets_no_wildcard():
    argv = router(split(connector="layerwise", listen="0.0.0.0")).processes[0].argv
    assert flags({"argv": argv})["host"] == "192.0.2.1"


def test_the_proxy_gets_the_engines_key_without_it_showing():
    planned = split(secret_env={"VLLM_API_KEY": "a $ecret"})
    argv = router(planned).processes[0].argv
    wrapped = [*argv[: argv.index("python3")], "/usr/bin/printenv", "OPENAI_API_KEY"]
    assert subprocess.check_output(wrapped, env={"VLLM_API_KEY": "a $ecret"}, text=True) == "a $ecret\n"
    assert "$ecret" not in planned.text


def test_decode_gets_no_plain_request_with_mla():
    tasks = [replica.members[0].launch.probes[0].task for replica in replicas(split(model_config=MLA)).values()]
    assert tasks == ["generate", "health", "generate"]


def mixed(**keys):
    return replicas(plan_one(vllm(**keys)))["s-npu-1-0"]


def test_adapters_are_on_the_command_line():
    given = flags(plan_one(vllm(loras={**LORAS, "odd": "/data/loras/r=8"})).members()[0]["processes"][0])
    assert given["enable-lora"] is True
    assert given["lora-modules"] == ['{"name": "odd", "path": "/data/loras/r=8"}', "sql=/data/loras/sql"]


@pytest.mark.parametrize(
    ("keys", "is_live"),
    [
        ({}, True),
        (sized(dp=2), False),
        ({**sized(dp=2), "args": "--api-server-count 1"}, True),
        ({"args": "--api-server-count 2"}, False),
        ({"env": {"VLLM_ALLOW_RUNTIME_LORA_UPDATING": 0}}, False),
    ],
    ids=str,
)
def test_another_adapter_needs_a_restart_only_where_vllm_cannot_load_it(keys, is_live):
    one, two = (mixed(loras=loras, **keys) for loras in (LORAS, {**LORAS, "chat": "/data/loras/chat"}))
    assert (generation_of(one) == generation_of(two)) == is_live
    assert (one.members[0].launch.processes[0].env.get("VLLM_ALLOW_RUNTIME_LORA_UPDATING") == "1") == is_live


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"args": "--lora-modules other=/data/other"}, "args.conflict"),
        ({"args": "--no-enable-lora"}, "args.conflict"),
        ({"args": "--max-loras 4 --max-cpu-loras 2"}, "lora.vllm"),
        (sized(ep=True), "lora.vllm"),
    ],
    ids=str,
)
def test_options_that_exclude_adapters_are_errors(keys, code):
    assert plan_one(vllm(loras=LORAS, **keys)).errors == [code]


@pytest.mark.parametrize(
    ("trained", "args", "said"),
    [
        ({"r": 48}, {}, "set --max-lora-rank 64"),
        ({"r": 48}, {"max-lora-rank": 64}, ""),
        ({"r": 8, "use_dora": True}, {}, "merge the adapter into the weights"),
    ],
)
def test_an_adapter_on_the_host_is_checked_before_anything_starts(trained, args, said):
    hosts = Hosts(1)
    hosts.seen["npu-1"]["adapters"] = {LORAS["sql"]: {**ADAPTER, "config": trained}}
    assert hosts.run("deploy", {"s": vllm(loras=LORAS, args=args)}).said("lora.vllm").partition("; ")[2] == said
