import tempfile
from pathlib import Path

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.planning import first_stage
from ansible_collections.npufleet.ascend.plugins.plugin_utils._reports.bug_report.aliases import with_aliases
from ansible_collections.npufleet.ascend.plugins.plugin_utils._reports.bug_report.version import collection_version
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.calls import NoAnswer

from ..planning import ROOT, inventory_of, vllm
from .stages import context_of, run_stages

HOSTS = [["npu-1", "192.0.2.1", "rack7.corp.example"], ["npu-10"], ["192.0.2.3"]]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("s-npu-1-0 NPU-10 npu-100 rack7 npu-10.corp.example", "s-HOST1-0 HOST2 npu-100 HOST1 HOST2"),
        (
            "192.0.2.11-18 192.0.7.1:80 s-192.0.2.3-0 198.51.100.9.",
            "240.1.0.11-18 240.1.1.1:80 s-240.1.0.3-0 240.2.0.9.",
        ),
        ("192.0.2.11 is 0x00c000020b, not 0xdeadbeef", "240.1.0.11 is 240.1.0.11, not 0xdeadbeef"),
        ("[2001:db8::a]:80 ip:2001:DB8:0::A: ::ffff:192.0.2.1", "[100::1]:80 ip:100::1: ::ffff:240.1.0.1"),
        ("MAC:00:00:5e:00:53:01 00-00-5E-00-53-01", "MAC:MAC1 MAC1"),
        (
            "Serial Number : AB12CD34\nVDie ID : 42C7 20B0\nAB12CD34",
            "Serial Number : SERIAL1\nVDie ID : SERIAL2\nSERIAL1",
        ),
        ("hub.corp.example/a/b:1 https://hub.corp.example/x hub:5000/b", "NAME1/a/b:1 https://NAME1/x NAME2:5000/b"),
    ],
)
def test_one_thing_gets_one_alias(text, masked):
    assert with_aliases(text, HOSTS) == masked


def test_what_identifies_nobody_stays():
    text = (
        "255.255.255.0 0.0.0.0 127.0.0.1 [::1] http://localhost:80 16:45:28 0000:61:00.0 std::vector "
        "quay.io/ascend/vllm-ascend:v0.23.0 Firmware Version   : 7.1.0.7.220 torch.nn/x Serial Number : NA"
    )
    assert with_aliases(text, HOSTS) == text


def report_of(service, log="", observed=None, **settings):
    evidence = {"name": "n", "peers": ["gone-host"], "texts": {"log": log}, "logs": {}, "inspection": None}

    def answer(call):
        return {"evidence": evidence} if "evidence" in call.request else observed or NoAnswer("no root")

    with tempfile.TemporaryDirectory() as directory:
        context = context_of(lambda: inventory_of({"s": service}, ascend_logs_dir=directory, **settings), ["npu-1"])
        run_stages(first_stage("bug_report", context.read_inventory(), context.hosts), context, answer)
        report = Path(directory, "bug-report.txt")
        assert report.stat().st_mode & 0o077 == 0
        return report.read_text()


@pytest.mark.parametrize(
    "keys",
    [
        {"secret_env": {"A": "hush-hush"}},
        {"Secret-Envs": ["hush-hush"]},
        {"env": {"HF_TOKEN": "hush-hush"}},
        {"args": "--api-key 'hush-hush' --bad '"},
        {"args": ["--hf-token", "hush-hush"]},
        {"args": {"scheduler-password": "hush-hush"}},
        {"setup": "export MY_PASSWORD=hush-hush"},
        {"gateway": {"api_keys": ["hush-hush"], "tls": {"key": "hush-hush"}}},
        {"model_source": {"huggingface": "a/b", "token": "hush-hush"}},
    ],
)
@pytest.mark.parametrize("engine", ["vllm", "misspelt"])
def test_a_secret_is_masked_everywhere_even_in_a_service_that_cannot_be_read(keys, engine):
    text = report_of(vllm(engine=engine, **keys), "it said hush-hush to gone-host")
    assert "hush" not in text and "it said ******** to HOST2" in text


def test_secrets_that_only_a_log_knows_are_masked_by_their_look():
    log = "Bearer hush1 {'api_key': ['hush2']} https://me:hush3@quay.io --token=hush4 max_tokens=7 unexpected token: x"
    login = {"quay.io": {"username": "me", "password": "hush5"}}
    text = report_of(vllm(args={"max-num-batched-tokens": 4096}), log, ascend_registries=login)
    assert "hush" not in text and "max_tokens=7 unexpected token: x" in text and "4096" in text


def test_why_a_secret_cannot_be_evaluated_is_no_secret():
    assert "evaluated: 'v' is undefined" in report_of(vllm(secret_env={"A": {"<unresolved>": "'v' is undefined"}}))


def test_a_planner_that_raises_is_reported():
    text = report_of(vllm(), "still here", observed={"observe": {"not": "what the planner expects"}})
    assert "Traceback" in text and "still here" in text


def test_the_version_is_the_collection_s():
    assert f"\nversion: {collection_version()}\n" in (ROOT / "galaxy.yml").read_text()
