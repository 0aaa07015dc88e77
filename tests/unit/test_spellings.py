"""The newer keys as people type them."""

import pytest

from ..planning import env, plan_one, vllm
from .hosts_in_memory import Hosts
from .pairing_cases import split


def read(**keys):
    planned = plan_one(vllm(**keys))
    assert not planned.errors, planned.findings
    return planned.decision.plan.inventory.services["s"]


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"args": "-tp 4 --tensor-parallel-size 8"}, "args.repeated"),
        ({"args": "--max-model-len 1024 --max-model-len 2048"}, "args.repeated"),
        ({"parallel": {"tp": 4, "TP": 8}}, "key.duplicate"),
        ({"args": "A=1 vllm serve", "env": {"A": 2}}, "args.conflict"),
    ],
)
def test_a_contradiction_is_named_at_every_level(keys, code):
    for service in (vllm(**keys), split(**keys), split(prefill=keys)):
        assert plan_one(service, 2).said(code)


@pytest.mark.parametrize("value", [True, "true", None])
def test_a_pasted_variable_that_env_does_not_contradict_reaches_its_side(value):
    planned = plan_one(split(prefill={"args": "A=true vllm serve", "env": {"A": value}}), 2)
    assert env(planned.members()[0])["A"] == "true"


def test_a_side_that_is_false_is_refused():
    assert plan_one({**split(), "decode": False}, 2).errors == ["value.invalid"]


@pytest.mark.parametrize(
    "source",
    [
        "https://huggingface.co/org/name.git",
        "https://huggingface.co/org/name?library=transformers",
        "https://www.modelscope.cn/models/org/name/summary#usage",
        {"huggingface": "org/name/"},
    ],
)
def test_a_pasted_source_names_its_repository(source):
    assert read(model_source=source).model_source.location == "org/name"


@pytest.mark.parametrize("exclude", ["*.pt, *.bin", ["*.pt", "*.bin"]])
def test_exclude_takes_a_list_or_commas(exclude):
    assert read(model_source={"huggingface": "a/b", "exclude": exclude}).model_source.exclude == ("*.pt", "*.bin")


def test_a_switch_with_keys_may_be_json_text():
    assert read(verify='{"timeout": 5}').verify.timeout == 5
    assert "key: value" in plan_one(vllm(gateway=9000)).said("value.invalid")


def test_sides_on_the_same_devices_are_two_containers():
    services = {"s": split(decode={"hosts": "npu-1"}, share_devices=True, args="--gpu-memory-utilization 0.4")}
    hosts = Hosts(1).deployed(services)
    roles = {found["name"]: found["identity"]["role"] for found in hosts.seen["npu-1"]["members"]}
    assert roles == {
        "ascend-s-npu-1-0": "prefill",
        "ascend-s-npu-1-0-decode": "decode",
        "ascend-s-npu-1-router": "router",
    }
    again = hosts.run("deploy", services)
    assert (again.errors, again.waves) == ([], [])
