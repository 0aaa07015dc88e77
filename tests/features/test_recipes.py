"""A shipped recipe of each shape. On A3 the inventory does not state the hardware."""

import json

import pytest

from ..driving import running_lab

DEEPSEEK = {"recipe": "deepseek-r1-w8a8@2", "model": "{{ lab_models.moe }}"}
QWEN = {"recipe": "qwen3-32b@1", "model": "{{ lab_models.dense }}"}
MIRRORS = {"ascend_image_mirrors": {"quay.io": "{{ lab_registry }}"}}


@pytest.fixture
def unstated(tmp_path):
    (tmp_path / "hosts.json").write_text(json.dumps({"ascend": {"vars": {"ascend_hardware": ""}}}))
    return tmp_path / "hosts.json"


def test_on_a2_across_hosts_with_two_engines_and_not_with_other_weights(lab):
    services = {
        "vllm": {**DEEPSEEK, "hosts": "npu-01,npu-02"},
        "mindie": {**DEEPSEEK, "hosts": "npu-03,npu-04", "engine": "mindie", "image": "{{ lab_images.mindie_wheel }}"},
    }
    wrong = {"s": {**DEEPSEEK, "model": QWEN["model"]}}
    lab.play("preflight", wrong, **MIRRORS).failed_with("recipe.model", "layers 64 in place of 61")
    assert "[recipe." not in lab.deploy(services, **MIRRORS).text
    assert "on 2 nodes" in lab.chat("npu-01", "vllm") and "on 2 nodes" in lab.chat("npu-03", "mindie")
    assert lab.deploy(services, **MIRRORS).changed == 0


def test_on_a3_on_part_of_a_host_and_with_prefill_and_decode(unstated):
    sglang = {"engine": "sglang", "image": "{{ lab_images.sglang }}"}
    # The lab's SGLang is newer than the recipe's, and has renamed a flag.
    split = {"profile": "prefill-decode", "hosts": "npu-02,npu-03,npu-04", "args": {"cuda-graph-bs": None}}
    services = {"qwen": {**QWEN, "hosts": "npu-01", "replicas": 1}, "split": {**DEEPSEEK, **sglang, **split}}
    with running_lab(4, "--hardware", "a3") as lab:
        text = lab.deploy(services, *lab.inventories(unstated), ascend_container_runtime="podman", **MIRRORS).text
        assert "(vllm on a3, throughput)" in text and "4 devices" in lab.chat("npu-01", "qwen")
        assert "Prefill ran on npu-02 and decode on npu-03." in lab.chat("npu-02", "split")
