import json

import pytest

from ..planning import env, flags, fleet, plan, plan_one, vllm

CLEAN = vllm(
    devices="0-3", parallel={"tp": 2, "ep": True}, port=9000, args={"max-model-len": 4096, "enforce-eager": True}
)


@pytest.mark.parametrize(
    "change",
    [
        {"engine": " VLLM-Ascend "},
        {"model": "/data//m/"},
        {"devices": [0, "1-2", "3"]},
        {"devices": (3, 2, 1, 0)},
        {"devices": "0\uff0c1\uff0c2 - 3"},
        {"devices": "[0, 1, 2, 3]"},
        {"port": " 9000 "},
        {"parallel": {"TP": "2", "ep": "Yes"}},
        {"parallel": '{"tp": 2, "ep": true}'},
        {"args": {"--enforce_eager": "true", "max_model_len": "4096"}},
        {"args": ["--max-model-len", 4096, "--enforce-eager"]},
        {"args": ["--max-model-len 4096", {"enforce-eager": True}]},
        {"args": ["--max-model-len=4096 \\", "--enforce-eager"]},
        {"args": ["--max-model-len='4096' --enforce-eager"]},
        {"args": {"max-model": 4096, "no-enforce-eager": "False"}},
        {"args": "--max-model-len=4096 --enforce-eager"},
        {"args": "vllm serve /data/m \\\r\n  # the context\r\n  --max-model-len 4096 \\ \r\n  --enforce-eager \\"},
        {"args": "--max-model-len 4096 \\ --enforce-eager \\"},
        {"args": "python3 -m vllm.entrypoints.openai.api_server --model /data/m --max-model-len 4096 --enforce-eager"},
        {"args": "vllm serve --max-model-len 4096 /data/m --enforce-eager  # the model came late"},
        {"parallel": None, "port": None, "args": "-tp 2 -ep --port 9000 --max-model-len 4096 --enforce-eager"},
        {"args": "vllm serve $MODEL --port ${PORT} -tp 2 --max-model-len 4096 --enforce-eager"},
    ],
    ids=str,
)
def test_other_spellings_give_the_same_plan(change):
    assert plan_one({**CLEAN, **change}).text == plan_one(CLEAN).text


@pytest.mark.parametrize(
    "ips",
    [
        "198.51.100.1-198.51.100.3",
        "198.51.100.1 - 3",
        "198.51.100.1, 198.51.100.2\uff0c198.51.100.3",
        ("198.51.100.1-2", "198.51.100.3"),
        {2: "198.51.100.3", "0": "198.51.100.1", 1: "198.51.100.2"},
    ],
)
def test_forms_of_device_addresses(ips):
    host = plan_one(vllm(), fleet(1, ascend_device_ips=ips)).decision.plan.hosts["npu-1"]
    assert host.device_ips == {0: "198.51.100.1", 1: "198.51.100.2", 2: "198.51.100.3"}


def test_variables_named_ascend_services_are_merged():
    planned = plan({"a": vllm(devices="0-3")}, ascend_services_team={"b": vllm(devices="4-7")})
    assert (list(planned.data["services"]), planned.findings) == (["a", "b"], [])


def test_a_variable_may_be_missing_only_on_hosts_that_it_does_not_concern():
    hosts = fleet(2)
    hosts["npu-1"]["ascend_services"] = {"s": vllm(hosts="npu-1")}
    assert plan(None, hosts).findings == []
    hosts["npu-1"]["ascend_services"] = {"s": vllm()}
    assert plan(None, hosts).errors == ["inventory.differs"]


def test_an_error_in_one_service_hides_none_elsewhere():
    planned = plan(
        {"a": vllm(devices=4, imgae="x"), "b": {"engine": "tgi"}, "c": vllm(hosts="nobody", args="--swap-space 4")}
    )
    assert {(f["service"], f["code"]) for f in planned.findings} == {
        *(("a", "devices.ambiguous"), ("a", "key.unknown")),
        *(("b", "value.invalid"), ("b", "key.missing")),
        *(("c", "hosts.no_match"), ("c", "args.version")),
    }


def test_errors_outside_the_selection_are_shown_and_do_not_block():
    services = {"good": vllm(hosts="npu-1"), "bad": vllm(hosts="npu-2", parallel={"tp": 64})}
    hosts = fleet(2)
    hosts["npu-2"]["ascend_memory_gib"] = "lots"
    assert plan(services, hosts, ascend_only="good").blocking == []
    assert "placement.no_replica" in plan(services, hosts, ascend_only="good").decision.report
    assert plan(services, hosts, ascend_only="bad-npu-2-0").blocking


def test_only_errors_that_leave_a_plan_can_be_ignored():
    lowered = plan_one(vllm(args="--swap-space 4"), ascend_ignore_findings="args.version")
    assert (lowered.warnings, flags(lowered.members()[0]["processes"][0])["swap-space"]) == (["args.version"], "4")
    assert plan_one(vllm(image=None), ascend_ignore_findings=["key.missing"]).errors == ["key.missing"]


def test_text_is_taken_literally():
    text = "$(id) `id` $HOME {{ x }} 'a' \"b\"\n;"
    (member,) = plan_one(vllm(env={"A": text, "B": True, "C": 7}, args={"chat-template": text})).members()
    assert (env(member)["A"], env(member)["B"], env(member)["C"]) == (text, "true", "7")
    assert flags(member["processes"][0])["chat-template"] == text


@pytest.mark.parametrize(
    "keys",
    [
        {"secret_env": {"VLLM_API_KEY": "s3cr3t"}},
        {"args": "--api-key s3cr3t"},
        {"args": {"hf_token": "s3cr3t"}},
        {"args": "VLLM_API_KEY=s3cr3t vllm serve /data/m"},
        {"args": "--api-key 's3cr3t"},
        {"args": "--api-key s3cr3t other"},
        {"secret_env": "KEY=s3cr3t"},
        {"secret_env": ["s3cr3t"]},
        {"secret_env": {"KEY=s3cr3t": None}},
        {"secret_env": {"KEY": ["s3cr3t"]}},
        {"secret_env": {"VLLM_API_KEY": "s3cr3t\n"}},
        {"args": "--api-key -s3cr3t"},
        {"args": "--api-key 9>s3cr3t"},
        {"secret_env": {"A": "s3cr3t-value"}, "env": {"URL": "http://u:s3cr3t-value@example.com"}},
        {"secret_env": {"A": "s3cr3t-value"}, "setup": "login s3cr3t-value", "args": "--x s3cr3t-value"},
        {"secret-envs": {"KEY": "s3cr3t"}},
    ],
    ids=str,
)
def test_secrets_stay_out_of_the_plan_and_the_report(keys):
    planned = plan_one(vllm(**keys))
    assert "s3cr3t" not in planned.text + planned.decision.report
    assert planned.errors or "********" in planned.text


def test_model_config_may_be_a_file_or_its_directory(tmp_path):
    (tmp_path / "config.json").write_text("\ufeff" + json.dumps({"num_attention_heads": 14}))
    for path in (tmp_path, tmp_path / "config.json"):
        assert plan_one(vllm(model_config=str(path))).errors == ["parallel.heads"]


def test_host_overrides_keep_a_canary():
    canary = {"image": "example.com/vllm-ascend:v0.18.0", "args": "--seed 2", "env": {"A": "b"}}
    planned = plan_one(vllm(args="--seed 1 --enforce-eager", host_overrides={"npu-2": canary}), 2)
    usual, other = (replica["members"][0] for replica in planned.replicas())
    assert (other["container"]["image"], env(other)["A"], "A" in env(usual)) == (canary["image"], "b", False)
    assert flags(other["processes"][0]).items() >= {"seed": "2", "enforce-eager": True}.items()
