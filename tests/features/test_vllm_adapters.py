from ..driving import vllm
from ..traffic import seconds_until, status_of

MAKE_ADAPTERS = r"""
for name in a b damaged; do
    mkdir -p /data/loras/$name && cd /data/loras/$name
    echo '{"r": 8, "peft_type": "LORA"}' > adapter_config.json
    printf '\002\0\0\0\0\0\0\0{}' > adapter_model.safetensors
done
echo cut > adapter_model.safetensors
"""


def with_adapters(*names):
    return {"s": vllm(hosts="npu-01", loras={name: f"/data/loras/{name}" for name in names})}


def test_adapters_change_without_a_restart_and_survive_a_crash(lab):
    lab.shell("npu-01", MAKE_ADAPTERS)
    lab.deploy(with_adapters("a"))
    running = lab.containers()
    assert "adapter a" in lab.chat("npu-01", "a")
    lab.play("deploy", with_adapters("a", "damaged")).failed_with("lora.missing", "damaged")
    assert "change adapters" in lab.deploy(with_adapters("b"), "--check").text
    assert "adapter a" in lab.chat("npu-01", "a")

    assert lab.deploy(with_adapters("b")).changed and lab.containers() == running
    listed = lab.call("run", "curl", "-s", "http://192.0.2.11:8000/v1/models").text
    assert '"b"' in listed and '"a"' not in listed

    lab.shell("npu-01", "kill -9 $(pgrep -f 'bin/vll[m] serve' | head -n 1)")
    seconds_until(
        lambda: lab.containers() not in ({}, running) and status_of(lab, "http://192.0.2.11:7100") == "200", 60
    )
    assert "adapter b" in lab.chat("npu-01", "b")
    assert lab.deploy(with_adapters("b")).changed == 0

    healed, moved = lab.containers(), {"s": vllm(hosts="npu-01", loras={"b": "/data/loras/a"})}
    assert "new directory" in lab.deploy(moved).text and lab.containers() != healed
    assert "trial" not in lab.call("run", "curl", "-s", "http://192.0.2.11:8000/v1/models").text
    assert lab.deploy(moved).changed == 0
