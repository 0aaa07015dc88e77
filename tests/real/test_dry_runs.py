"""Dry runs on the official wheels of vLLM and SGLang, with no network; and through deploy.yml on vLLM for the CPU."""

import json
import os

import pytest

from ..driving import running_lab
from ..dry_running import answer_to, planned_dry_runs
from ..planning import QWEN3_32B, ROOT, vllm
from ..unit.sglang_cases import sglang, split
from .environments import (
    CACHE,
    engine_environment,
    judge_python,
    library_environment,
    model_directory,
    sglang_python,
    unpacked_sources,
)

NO_NETWORK = ("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-")
# The official wheel needs a platform, which vllm-ascend gives it as a plugin.
PLATFORM = """
def register():
    return "some_npu.Platform"

def __getattr__(name):
    from vllm.platforms.cpu import CpuPlatform

    class Platform(CpuPlatform):
        @classmethod
        def check_and_update_config(cls, vllm_config):
            vllm_config.cache_config.block_size = 128

    return Platform
"""
# What SGLang finds in its image for Ascend when that has no device: a torch_npu that cannot open one.
SGLANG_IMAGE = """
import os

if os.environ.get("ASCEND_DRY_RUN_PYTHON"):
    import torch
    from tests.real import sglang_judge

    sglang_judge.ABSENT_PACKAGES += ("sgl_kernel_npu", "torch_npu")
    sglang_judge.make_importable()
    import torch_npu

    torch.npu = torch_npu.npu
    torch.npu.is_available.return_value, torch.npu.device_count.return_value = False, 0
    for query in (torch.npu.mem_get_info, torch.npu.get_device_name, torch.npu.get_device_properties):
        query.side_effect = RuntimeError("aclInit failed")
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    (directory / "config.json").write_text(json.dumps(QWEN3_32B))
    return str(directory)


def ask_vllm(dry_run, directory, words=""):
    plugin = directory / "plugin"
    (plugin / "some_npu-1.dist-info").mkdir(parents=True, exist_ok=True)
    (plugin / "some_npu-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: some-npu\nVersion: 1\n")
    (plugin / "some_npu-1.dist-info/entry_points.txt").write_text("[vllm.platform_plugins]\nnpu = some_npu:register\n")
    (plugin / "some_npu.py").write_text(PLATFORM)
    path = f"{judge_python().parent}:{os.environ['PATH']}"
    return answer_to(dry_run, directory / "run", words, NO_NETWORK, PATH=path, PYTHONPATH=plugin)


def ask_sglang(dry_run, directory, version, words=""):
    (directory / "sitecustomize.py").write_text(SGLANG_IMAGE)
    path = f"{sglang_python().parent}:{os.environ['PATH']}"
    modules = f"{directory}:{unpacked_sources('sglang', version)}:{ROOT}"
    return answer_to(dry_run, directory / "run", words, NO_NETWORK, PATH=path, PYTHONPATH=modules)


def test_vllm_builds_its_whole_configuration_for_a_leader_and_a_follower(model, tmp_path):
    service = vllm(model=model, nodes=2, parallel={"dp": 2}, args="--max-model-len 4096 --api-key a-secret-key")
    answers = [ask_vllm(dry_run, tmp_path) for dry_run in planned_dry_runs(service, 2)]
    # Words would say where it had to stop early.
    assert answers == [("accepts", ""), ("accepts", "")]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--kv-cache-dtype int3", "invalid choice: 'int3'"),
        ("--no-such-flag", "unrecognized arguments: --no-such-flag"),
        ("--enable-auto-tool-choice --tool-call-parser qwen9", "invalid tool call parser: qwen9"),
        ("""--compilation-config '{"cudagraph_mod": "FULL"}'""", "cudagraph_mod"),
        ("""--speculative-config '{"method": "ngram", "num_speculative_token": 3}'""", "num_speculative_token"),
        ("--enable-log-outputs", "requires --enable-log-requests"),
        ("--max-num-batched-tokens 64 --max-num-seqs 128", "must be greater than or equal to max_num_seqs"),
        ("--max-model-len 999999", "greater than the derived max_model_len"),
    ],
)
def test_vllm_refuses_in_its_own_words(model, tmp_path, words, said):
    outcome, its_words = ask_vllm(planned_dry_runs(vllm(model=model))[0], tmp_path, words)
    assert outcome == "refuses" and said in its_words, its_words


def test_vllm_does_not_refuse_what_fails_only_for_lack_of_a_network(model, tmp_path):
    draft = """--speculative-config '{"model": "some/draft", "num_speculative_tokens": 3}'"""
    outcome, words = ask_vllm(planned_dry_runs(vllm(model=model))[0], tmp_path, draft)
    assert outcome == "accepts" and words


@pytest.mark.parametrize("version", ["0.5.14", "1.0.1"])
def test_sglang_takes_what_is_planned(model, tmp_path, version):
    service = sglang(version, model=model, args="--context-length 4096 --api-key a-secret-key")
    (dry_run,) = planned_dry_runs(service)
    assert ask_sglang(dry_run, tmp_path, version) == ("accepts", "")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--schedule-policy fastest", "invalid choice: 'fastest'"),
        ("--disable-cuda-graph", "--disable-cuda-graph"),
        ("""--cuda-graph-config '{"decode": {"max_batch": 8}}'""", "max_batch"),
        ("--enable-tokenizer-batch-encode --enable-dynamic-batch-tokenizer", "Cannot enable both"),
        ("--ssl-keyfile /etc/hostname", "--ssl-certfile"),
        ("--chunked-prefill-size 1000 --page-size 128", "divisible by page_size"),
    ],
)
def test_sglang_refuses_in_its_own_words(model, tmp_path, words, said):
    (dry_run,) = planned_dry_runs(sglang("1.0.1", model=model))
    outcome, its_words = ask_sglang(dry_run, tmp_path, "1.0.1", words)
    assert outcome == "refuses" and said in its_words, its_words


def test_the_router_of_sglang_is_asked_too(model, tmp_path):
    dry_runs = planned_dry_runs(split(model=model), 2)
    (router,) = (one for one in dry_runs if "launch_router" in one["files"][one["script"]])
    assert ask_sglang(router, tmp_path, "1.0.1")[0] == "accepts"
    outcome, words = ask_sglang(router, tmp_path, "1.0.1", "--policy fastest")
    assert outcome == "refuses" and "invalid choice: 'fastest'" in words


def test_deploy_lets_a_build_of_unknown_release_judge():
    engine = engine_environment()
    service = {
        "engine": "vllm",
        "image": "{{ lab_images.base }}",
        "container": {"mounts": [f"{path}:{path}:ro" for path in (engine, library_environment(), "/usr")]},
        "setup": f"export PATH={engine}/bin:$PATH",
        "model": str(model_directory()),
        "devices": [0],
        "args": {"dtype": "float32", "max-model-len": 512, "stream-interval": 0},
    }
    with running_lab(1, "--share", CACHE) as lab:
        lab.play("deploy", {"smol": service}).failed_with("image.refuses", "stream_interval")
        assert lab.shell("npu-01", "docker ps --all --quiet") == ""
        del service["args"]["stream-interval"]
        assert "[image." not in lab.play("preflight", {"smol": service}).succeeded().text
