"""From nodes with no NPU address, image or weights to an answer, and back to an inventory."""

import json
import struct

from ..driving import mindie
from ..planning import QWEN3_32B

MODEL = "/data/whole-road"
BARE = {"npu-01": "203.0.113.11-18", "npu-02": "203.0.113.21-28"}


def small_model(directory):
    directory.mkdir()
    header = json.dumps({"lm_head.weight": {"dtype": "BF16", "shape": [1024, 512], "data_offsets": [0, 1 << 20]}})
    payload = bytes(range(256)) * 4096
    (directory / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header.encode() + payload)
    (directory / "config.json").write_text(json.dumps(QWEN3_32B))
    (directory / "tokenizer.json").write_text("{}")
    (directory / "tokenizer_config.json").write_text(json.dumps({"chat_template": "{{ messages }}"}))
    return str(directory)


def test_from_bare_nodes_to_an_answer_and_back_to_an_inventory(lab, tmp_path, request):
    inventory = json.loads(lab.call("run", "ansible-inventory", "--host", "npu-01").succeeded().text)
    image, archive = inventory["lab_images"]["mindie"], tmp_path / "mindie.tar"
    lab.shell("npu-04", f"docker pull -q {image}; docker save -o /tmp/mindie.tar {image}")
    lab.call("run", "scp", "-q", "npu-04:/tmp/mindie.tar", archive).succeeded()
    request.addfinalizer(lambda: lab.on_every_node(f"rm -rf {MODEL} /tmp/mindie.tar"))
    for node in BARE:
        lab.call("fault", node, "no-device-ip", "all").succeeded()
        lab.shell(node, "docker image prune -af")
        assert lab.shell(node, "docker images -q") == ""
    lab.call("stop", "registry").succeeded()
    request.addfinalizer(lambda: lab.call("start", "registry").succeeded())

    network = {"ascend_device_netmask": 24, "ascend_device_gateway": "203.0.113.254", "ascend_device_tls": False}
    rack = {"hosts": {node: {"ascend_device_ips": ips} for node, ips in BARE.items()}, "vars": network}
    (tmp_path / "rack.json").write_text(json.dumps({"rack1": rack}))
    written = lab.inventories(tmp_path / "rack.json")
    assert lab.play("network", None, *written).succeeded().changed == len(BARE)

    source = small_model(tmp_path / "model")
    keys = {"image": image, "image_archive": str(archive), "model": MODEL, "model_source": source}
    services = {"s": mindie(hosts="rack1", nodes=2, model_config=source, **keys)}
    lab.deploy(services, *written, ascend_plan_file=str(tmp_path / "deployed.json"))
    assert "stand-in" in lab.chat("npu-01", "s")

    fleet = tmp_path / "fleet.yml"
    lab.play("discover", None, *written, ascend_inventory_file=str(fleet)).succeeded()
    assert "203.0.113.21-203.0.113.28" in fleet.read_text() and "gw-01" in fleet.read_text()
    lab.play("plan", services, "-i", fleet, ascend_plan_file=str(tmp_path / "planned.json")).succeeded()
    deployed, planned = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("deployed", "planned"))
    assert planned["services"] == deployed["services"]
    assert lab.deploy(services, "-i", fleet).changed == 0
    assert lab.play("network", None, "-i", fleet).succeeded().changed == 0
    assert lab.play("discover", None, "-i", fleet, ascend_inventory_file=str(fleet)).succeeded().changed == 0
