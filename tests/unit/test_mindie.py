import json

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.npufleet.ascend.plugins.filter.parallelism import parallelism

from ..planning import QWEN3_32B, env, file_named_by, fleet, mindie, mindie_sections, plan_one


def member(hosts=1, **keys):
    return plan_one(mindie(**keys), hosts).members()[0]


def test_on_one_host_there_is_no_rank_table_and_management_stays_on_loopback():
    alone = member(devices="4-7")
    parts = mindie_sections(alone)
    assert {"RANK_TABLE_FILE", "RANKTABLEFILE", "ASCEND_RT_VISIBLE_DEVICES"}.isdisjoint(env(alone))
    assert parts["backend"]["npuDeviceIds"] == [[0, 1, 2, 3]]
    assert (
        parts["server"].items()
        >= {"ipAddress": "192.0.2.1", "port": 8004, "managementIpAddress": "127.0.0.1", "httpsEnabled": False}.items()
    )


def test_across_hosts_every_member_has_the_same_table_and_its_own_address():
    members = plan_one(mindie(nodes=3), 3).members()
    tables = [file_named_by(each, variable) for each in members for variable in ("RANK_TABLE_FILE", "RANKTABLEFILE")]
    assert all(table == tables[0] for table in tables)
    assert [env(each)["MIES_CONTAINER_IP"] for each in members] == [
        server["container_ip"] for server in tables[0]["server_list"]
    ]
    assert {env(each)["WORLD_SIZE"] for each in members} == {"24"}


@pytest.mark.parametrize(("dp", "size"), [(1, "1g"), (2, "2g"), (4, "3g"), (8, "5g"), (16, "9g")])
def test_shared_memory_grows_with_dp(dp, size):
    assert member(fleet(1, 16), parallel={"dp": dp})["container"]["shm_size"] == size


def test_plugins_combine_in_one_object():
    parts = mindie_sections(member(args="--enable-multi-token-prediction --enable-prefix-caching"))
    assert json.loads(parts["model"]["plugin_params"]) == {
        "plugin_type": "mtp,prefix_cache",
        "num_speculative_tokens": 1,
    }


def test_lookahead_gets_its_gamma_and_no_asynchronous_scheduling():
    started = member(args="--enable-lookahead")
    assert (mindie_sections(started)["deploy"]["speculationGamma"], env(started)["MINDIE_ASYNC_SCHEDULING_ENABLE"]) == (
        30,
        "0",
    )


def test_options_land_in_the_config_and_defaults_follow_them():
    parts = mindie_sections(
        member(
            args="--token-timeout 30 --e2e-timeout 7200 --max-seq-len 4096 --max-prefill-tokens 2048 "
            "--max-batch-size 8 --enable-split -tp -1 -moe-ep 2"
        )
    )
    assert (parts["server"]["tokenTimeout"], parts["server"]["e2eTimeout"], parts["deploy"]["maxInputTokenLen"]) == (
        30,
        7200,
        2048,
    )
    assert (
        parts["schedule"].items()
        >= {"maxIterTimes": 4096, "maxPrefillBatchSize": 8, "splitStartBatchSize": 8, "templateType": "Mix"}.items()
    )
    assert parts["model"].items() >= {"tp": 8, "moe_tp": 4, "moe_ep": 2}.items()


def test_the_context_defaults_to_the_models_up_to_8192():
    lengths = [
        mindie_sections(member(model_config={"max_position_embeddings": n}))["deploy"]["maxSeqLen"]
        for n in (2048, 40960)
    ]
    assert lengths == [2048, 8192]


def test_raw_keys_are_merged_last_and_typed():
    raw = {
        "ServerConfig": {"maxLinkNum": "300"},
        "BackendConfig": {"ModelDeployConfig": {"ModelConfig": [{"npuMemSize": 20}]}},
    }
    parts = mindie_sections(member(args="--max-link-num 5", mindie_config=raw))
    assert (parts["server"]["maxLinkNum"], parts["model"]["npuMemSize"], parts["model"]["worldSize"]) == (300, 20, 8)


def test_a_changed_model_config_is_laid_over_the_original():
    files = member(model_config=QWEN3_32B, args={"dtype": "half", "rope-scaling": {"factor": 4}})["files"]
    assert json.loads(files["/data/m/config.json"]) == {
        **QWEN3_32B,
        "torch_dtype": "float16",
        "rope_scaling": {"factor": 4},
    }
    assert "/data/m/config.json" not in member(model_config=QWEN3_32B, args="--dtype bfloat16")["files"]


@pytest.mark.parametrize(
    ("sizes", "nodes", "completed"),
    [
        ({"dp": 2}, 2, {"tp": 8, "dp": 2, "moe_tp": 16, "moe_ep": 1}),
        ({"dp": "3", "moe_ep": 6}, 3, {"tp": 8, "moe_tp": 4}),
        ({"dp": 8, "tp": 1}, 1, {"moe_tp": 8}),
        ({"pp": 2}, 4, {"tp": 16, "pp": 2}),
    ],
)
def test_the_filter_completes_sizes(sizes, nodes, completed):
    assert parallelism(sizes, engine="mindie", nodes=nodes, devices_per_node=8).items() >= completed.items()


@pytest.mark.parametrize(
    ("sizes", "reason"),
    [
        ({"tp": 4}, "use tp 32"),
        ({"tp": 0}, "from 1"),
        ({"dp": 3}, "does not divide"),
        ({"dp": 2}, "tp 16 is more than one host"),
        ({"dp": 2, "cp": 2}, "cannot combine"),
        ({"moe_ep": 2}, "moe_tp 16 is more than one host"),
        ({"dp": 4, "moe_tp": 8}, "8 x 4"),
        ({"dp": 4, "sp": 4}, "use sp 1 or 8"),
        ({"ep": True}, "not a known key"),
    ],
)
def test_the_filter_fails_with_the_reason(sizes, reason):
    with pytest.raises(AnsibleFilterError, match=reason):
        parallelism(sizes, engine="mindie", nodes=4, devices_per_node=8)


def test_derived_defaults_follow_raw_keys_too():
    raw = {"BackendConfig": {"ModelDeployConfig": {"maxSeqLen": 32768}, "ScheduleConfig": {"maxBatchSize": 20}}}
    parts = mindie_sections(member(mindie_config=raw))
    assert (parts["deploy"]["maxInputTokenLen"], parts["schedule"]["maxPrefillBatchSize"]) == (32768, 20)


def test_the_memory_fraction_may_come_from_env_beside_other_options():
    assert env(member(env={"NPU_MEMORY_FRACTION": 0.95}, args="--max-seq-len 1024"))["NPU_MEMORY_FRACTION"] == "0.95"


@pytest.mark.parametrize(
    "keys",
    [
        {"plugin_params": "{not json"},
        {"plugin_params": '{"plugin_type": "mtp", "num_speculative_tokens": 9}'},
        {"plugin_params": {"plugin_type": "splitfuse"}},
        {"plugin_params": {"plugin_type": "prefix-cache"}},
        {"plugin_params": {"plugin_type": "la", "level": 4, "window": 5, "guess_set_size": 5}},
        {"npuMemSize": 0},
        {"npuMemSize": 200},
    ],
    ids=str,
)
def test_raw_keys_are_held_to_mindies_rules(keys):
    raw = {"BackendConfig": {"ModelDeployConfig": {"ModelConfig": [keys]}}}
    assert len(plan_one(mindie(mindie_config=raw, weights_gib=10)).errors) == 1
