import json

import pytest

from ..driving import mindie, running_lab, vllm

MOE = "{{ lab_models.moe }}"


def test_every_way_of_running_vllm_across_hosts_side_by_side(lab):
    first, second = "npu-01,npu-02", "npu-03,npu-04"
    lab.deploy(
        {
            "nnodes": vllm(hosts=first, devices="0-3", parallel={"tp": 4, "pp": 2}),
            "external": vllm(
                hosts=first, devices="4-7", model=MOE, executor="external", parallel={"tp": 2, "dp": 4, "ep": True}
            ),
            "ray": vllm(hosts=second, executor="ray", nodes=2, parallel={"tp": 8}),
        },
        ascend_ignore_findings=["memory.fit"],  # The lab's only MoE model is too large for half of two servers.
    )
    assert "2 nodes and 8 devices" in lab.chat("npu-01", "nnodes")
    assert "stand-in" in lab.chat("npu-02", "external", 8005)
    assert all("2 nodes and 8 devices" in lab.chat("npu-03", "ray", port) for port in (8000, 8004))


def test_mindie_in_both_layouts_as_another_user_with_overlays_and_over_ipv6(lab, tmp_path):
    original = lab.shell("npu-03", "cat /data/Qwen3-32B/config.json")
    addresses = tmp_path / "ipv6.ini"
    addresses.write_text("npu-01 ascend_address=2001:db8::11\nnpu-02 ascend_address=2001:db8::12\n")
    services = {
        "wheel": mindie(image="{{ lab_images.mindie_wheel }}", hosts="npu-01,npu-02", nodes=2),
        "halves": mindie(hosts="npu-03", parallel={"tp": 4}, args="--dtype half --log-level Warning"),
        "user": mindie(hosts="npu-04", container={"user": "1000:1000"}, env={"MINDIE_CHECK_INPUTFILES_PERMISSION": 0}),
    }
    run = lab.deploy(services, *lab.inventories(addresses))

    assert "http://[2001:db8::11]:8000" in run.text
    assert "4 devices" in lab.chat("npu-03", "halves", 8004)
    inside = lab.shell("npu-03", "docker exec ascend-halves-npu-03-4 cat /data/Qwen3-32B/config.json")
    assert json.loads(inside) == {**json.loads(original), "torch_dtype": "float16"}
    assert lab.shell("npu-03", "cat /data/Qwen3-32B/config.json") == original
    assert lab.shell("npu-04", "stat -c '%u %a' /var/lib/npufleet-ascend/*/*/config.json") == "1000 640"


@pytest.mark.parametrize(
    ("hardware", "services", "variables", "answer"),
    [
        ("a3", {"s": mindie(nodes=2)}, {"ascend_super_pod_id": 0}, "2 nodes and 32 devices"),
        ("310p", {"s": vllm(hosts="npu-01"), "m": mindie(hosts="npu-02")}, {}, "8 devices"),
    ],
    ids=["a3 super pod", "300I Duo"],
)
def test_other_hardware(hardware, services, variables, answer):
    with running_lab(2, "--hardware", hardware) as lab:
        lab.deploy(services, **variables)
        assert answer in lab.chat("npu-01", "s")
        assert ('"version": "1.2"' in lab.shell("npu-02", "cat /var/lib/npufleet-ascend/*/*/*.json")) == bool(variables)
