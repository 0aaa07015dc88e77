"""Defaults without which the engines do not start."""

from ..driving import vllm

# Nothing listens there, so whatever goes to this proxy fails.
WEB_PROXY = {"extra_args": "--env http_proxy=http://127.0.0.1:9"}


def test_sleep_mode_starts(lab):
    lab.deploy({"s": vllm(hosts="npu-01", args="--enable-sleep-mode")})
    assert "stand-in" in lab.chat("npu-01", "s")


def test_the_pool_starts_beside_a_guides_choice_of_pcie(lab):
    pcie = {"HCCL_INTRA_PCIE_ENABLE": 1, "HCCL_INTRA_ROCE_ENABLE": 0}
    lab.deploy({"s": vllm(hosts="npu-01", kv_pool=True, env=pcie)})
    assert "stand-in" in lab.chat("npu-01", "s")


def test_sglang_warms_up_although_its_container_has_a_web_proxy(lab):
    service = {"engine": "sglang", "image": "{{ lab_images.sglang }}", "model": "{{ lab_models.dense }}"}
    lab.deploy({"s": {**service, "hosts": "npu-01", "container": WEB_PROXY}}, ascend_container_runtime="podman")
    assert "SGLang stand-in" in lab.chat("npu-01", "s")


def test_prefill_and_decode_meet_although_their_containers_have_a_web_proxy(lab):
    sides = {"prefill": {"hosts": "npu-01"}, "decode": {"hosts": "npu-02"}, "router": {"container": WEB_PROXY}}
    lab.deploy({"s": vllm(**sides, connector="layerwise", container=WEB_PROXY)})
    assert "stand-in" in lab.chat("npu-01", "s")
