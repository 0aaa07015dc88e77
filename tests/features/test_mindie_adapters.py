from ..driving import mindie
from .test_vllm_adapters import MAKE_ADAPTERS


def with_adapters(*names):
    loras = {name: f"/data/loras/{name}" for name in names}
    return {"s": mindie(hosts="npu-01", image="{{ lab_images.mindie_wheel }}", loras=loras)}


def test_adapters_come_and_go_without_a_restart(lab):
    lab.shell("npu-01", MAKE_ADAPTERS)
    lab.deploy(with_adapters("a"))
    running = lab.containers()
    assert "adapter a" in lab.chat("npu-01", "a")

    assert lab.deploy(with_adapters("b")).changed and lab.containers() == running
    assert "adapter b" in lab.chat("npu-01", "b")
    listed = lab.call("run", "curl", "-s", "http://192.0.2.11:8000/v1/models").text
    assert '"b"' in listed and '"a"' not in listed
    assert lab.deploy(with_adapters("b")).changed == 0

    # MindIE refuses a file that everyone may write, and says so with status 200.
    lab.shell("npu-01", "chmod 666 /data/loras/a/adapter_config.json")
    lab.play("deploy", with_adapters("a", "b")).failed_with("No adapter found")
    assert "adapter b" in lab.chat("npu-01", "b")
