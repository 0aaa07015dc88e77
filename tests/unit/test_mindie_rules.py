"""MindIE's rules beyond the one case that each finding's code has."""

import pytest

from ..planning import env, fleet, mindie, mindie_sections, plan_one
from .hosts_in_memory import Hosts

V3 = {"engine_version": "3.0.0"}
MTP = "--enable-multi-token-prediction"
ADAPTER = {"name": "sql", "path": "/data/m/sql", "baseModelName": "s"}
SELF_TEST = {"HealthCheckConfig": {"npuUsageThreshold": 10}}


def server(**keys):
    return {"mindie_config": {"ServerConfig": keys}}


def backend(**keys):
    return {"mindie_config": {"BackendConfig": keys}}


def schedule(**keys):
    return backend(ScheduleConfig=keys)


def deploy(**keys):
    return backend(ModelDeployConfig=keys)


def model(**keys):
    return deploy(ModelConfig=[keys])


ERRORS = [
    ("value.range", {"mindie_config": {"LogConfig": {"dynamicLogLevelValidHours": 169}}}),
    ("value.invalid", {"mindie_config": {"LogConfig": "debug"}}),
    ("value.range", {**V3, **server(HealthCheckConfig={"npuUsageThreshold": 101})}),
    ("value.invalid", backend(backendName="My-Engine")),
    ("value.invalid", model(modelInstanceType="Normal")),
    ("value.invalid", schedule(dynamicBatchSizeEnable="sometimes")),
    ("value.invalid", {"args": {"kv-pool-config": {"backend": "mooncake", "configPath": "/" * 501}}}),
    ("value.invalid", backend(kvPoolConfig={"asyncWrite": "later"})),
    ("value.invalid", deploy(LoraModules="sql")),
    ("value.invalid", deploy(LoraModules=[{"name": "sql"}])),
    ("mindie.lora", deploy(LoraModules=[{**ADAPTER, "baseModelName": "other"}])),
    ("mindie.lora", {**deploy(LoraModules=[ADAPTER]), "model_config": {"quantize": "w8a8"}}),
    ("mindie.lora", {**deploy(LoraModules=[ADAPTER]), "env": {"MINDIE_ASYNC_SCHEDULING_ENABLE": 1}}),
    ("mindie.batch_size", schedule(maxNumPartialPrefills=4, maxLongPartialPrefills=5)),
    ("mindie.plugins", model(plugin_params='{"plugin_type": "prefix_cache"' + " " * 1024 + "}")),
    ("mindie.plugins", {**V3, **server(**SELF_TEST), "args": "--enable-lookahead"}),
    ("args.conflict", {**server(layerwiseDisaggregated=True), "nodes": 2}),
]
WARNINGS = [
    ("args.no_effect", schedule(enablePrefixCache=True)),
    ("args.no_effect", schedule(enableSplit=True)),
    ("args.no_effect", {**model(plugin_params={"plugin_type": "prefix_cache"}), "args": MTP}),
    ("args.no_effect", {"mindie_config": {"EnableDynamicAdjustTimeoutConfig": True}, "args": "--e2e-timeout 60"}),
    ("args.no_effect", {"engine_version": "1.0.0", "args": "--token-timeout 60"}),
    ("args.no_effect", {**server(ipAddress="127.0.0.1"), "nodes": 2}),
    ("mindie.config_key", schedule(maxN=4)),
    ("mindie.config_key", {"mindie_config": {"LogConfig": {"dynamicLogLevl": "debug"}}}),
    ("mindie.lengths", schedule(prefillChunkSize=9000)),
    ("mindie.plugins_undocumented", {"args": f"{MTP} --multi-token-prediction-tokens 3"}),
    (
        "mindie.plugins_undocumented",
        {"args": f"{MTP} --multi-token-prediction-tokens 2", "parallel": {"cp": 2, "tp": 4, "sp": 4}},
    ),
    ("mindie.undocumented", {"args": "--decode-policy-type 1"}),
    ("mindie.undocumented", {"nodes": 5}),
    ("mindie.undocumented", {"model": "/data/DeepSeek-R1", "parallel": {"pp": 2, "tp": 4}}),
    ("mindie.undocumented", {"image": "example.com/mindie:1.0.RC3-800I-A2-arm64"}),
    ("mindie.undocumented", server(managementPort=8000)),
]
SOUND = [
    {"args": "--async-scheduler-wait-time 7200"},
    {"args": f"{MTP} --multi-token-prediction-tokens 2 --enable-prefix-caching"},
    {"args": "--enable-split", **schedule(enableSplit=True, prefillChunkSize=8192)},
    {**V3, **server(**SELF_TEST, layerwiseDisaggregated=False), "nodes": 4},
    {**V3, **schedule(maxN=4, maxNumPartialPrefills=4, maxLongPartialPrefills=4)},
    {"mindie_config": {"LogConfig": {"dynamicLogLevelValidHours": 168, "logLevel": "Info"}}},
    {"image": "example.com/mindie:2.1.RC1-800I-A2", **backend(kvPoolConfig={"backend": "", "configPath": ""})},
    deploy(LoraModules=[]),
]


def codes(keys):
    planned = plan_one(mindie(**keys), keys.get("nodes", 1))
    return planned.errors, planned.warnings


@pytest.mark.parametrize(("code", "keys"), ERRORS)
def test_what_stops_mindie_is_an_error(code, keys):
    assert codes(keys)[0] == [code]


@pytest.mark.parametrize(("code", "keys"), WARNINGS)
def test_a_doubt_is_a_warning(code, keys):
    assert codes(keys) == ([], [code])


@pytest.mark.parametrize("keys", SOUND)
def test_what_mindie_takes_passes_in_silence(keys):
    assert codes(keys) == ([], [])


def test_raw_keys_get_the_types_that_mindie_insists_on():
    keys = backend(kvPoolConfig={"asyncWrite": "true"}, ScheduleConfig={"dynamicBatchSizeEnable": 1})
    parts = mindie_sections(plan_one(mindie(**keys)).members()[0])
    assert parts["backend"]["kvPoolConfig"]["asyncWrite"] is parts["schedule"]["dynamicBatchSizeEnable"] is True


def test_adapters_in_raw_keys_switch_asynchronous_scheduling_off():
    member = plan_one(mindie(**deploy(LoraModules=[ADAPTER]))).members()[0]
    assert env(member)["MINDIE_ASYNC_SCHEDULING_ENABLE"] == "0"


@pytest.mark.parametrize(
    ("mode", "keys", "is_refused"),
    [
        (0o666, {}, True),
        (0o666, {"env": {"MINDIE_CHECK_INPUTFILES_PERMISSION": 0}}, False),
        (0o644, {}, False),
        (0o644, {"container": {"user": "1000"}}, True),
        (0o666, {"container": {"user": "1000"}, "args": "--dtype float16"}, False),
    ],
)
def test_the_mode_of_the_config_that_the_container_sees(mode, keys, is_refused):
    hosts = Hosts(1)
    hosts.inspected["npu-1"]["weights"].update(config_mode=mode, directory_uid=1000)
    assert ("mindie.file_mode" in hosts.run("preflight", {"s": mindie(**keys)}).errors) == is_refused


@pytest.mark.parametrize(
    ("hosts", "keys"),
    [
        (
            fleet(1),
            {"devices": "0-3", "args": "--max-seq-len 2560 --max-prefill-tokens 8192"},
        ),
        (fleet(4), {"args": "--max-seq-len 10000 --max-prefill-tokens 2048", "env": {"WORLD_SIZE": 32}}),
        (fleet(2), {"parallel": {"dp": 2, "tp": 8, "sp": 1, "moe_tp": 4, "moe_ep": 4}, "args": MTP}),
        (fleet(1, 16), {"parallel": {"dp": 1, "tp": 8, "cp": 2, "sp": 8, "moe_tp": 1, "moe_ep": 16}, "args": MTP}),
        (fleet(4), {"parallel": {"dp": 8, "tp": 4, "moe_ep": 32}, "args": {"models": {"deepseekv2": {"ep_level": 2}}}}),
        (fleet(2, 16), {"parallel": {"dp": 4, "tp": 8, "moe_ep": 32}, **V3, **model(backendType="torch", pp=1)}),
    ],
)
def test_the_vendors_deployments_pass_in_silence(hosts, keys):
    assert plan_one(mindie(nodes=len(hosts), **keys), hosts).findings == []
