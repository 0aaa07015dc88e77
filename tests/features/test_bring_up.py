import json

import pytest
import yaml

from ..driving import vllm

TOOL = "/usr/local/Ascend/driver/tools/hccn_tool"
SECRET = "hunter2-0123456789"


@pytest.fixture
def restored_network(lab):
    """Healing does not undo what hccn_tool has set."""
    lab.shell("npu-01", "cp /etc/hccn.conf /root/hccn.conf")
    yield
    lab.call("heal").succeeded()
    park = f"{TOOL} -i $i -ip -s address 169.254.2.1$i netmask 255.255.0.0"
    each = "for i in 0 1 2 3 4 5 6 7; do {}; done"
    restore = "cat /root/hccn.conf > /etc/hccn.conf; rm /root/hccn.conf"
    lab.shell("npu-01", "; ".join([each.format(park), restore, each.format(f"{TOOL} -i $i -cfg recovery")]))


def test_network_swaps_addresses_and_leaves_serving_devices_alone(lab, tmp_path, restored_network):
    def network(ips, *arguments, **variables):
        stated = tmp_path / "stated.json"
        stated.write_text(json.dumps({"ascend": {"hosts": {"npu-01": {"ascend_device_ips": ips, **variables}}}}))
        return lab.play("network", None, *lab.inventories(stated), "--limit", "npu-01,npu-02", *arguments)

    def saved():
        return dict(line.split("=") for line in lab.shell("npu-01", "cat /etc/hccn.conf").splitlines())

    before = saved()
    taken = f"{TOOL} -i 2 -ip -s address 198.51.100.14 netmask 255.255.255.0"
    lab.call("node", "npu-01", *taken.split()).failed_with("conflicts with that of another device")
    network("198.51.100.21-28").failed_with("fabric.duplicate", "device 0 of npu-02")
    swapped = [f"198.51.100.{n}" for n in (11, 12, 14, 13, 15, 16, 17, 18)]
    preview = network(swapped, "--check", "--diff").succeeded()
    assert preview.changed == 1 and "+address: 198.51.100.14" in preview.text and saved() == before
    assert network(swapped).succeeded().changed == 1
    assert saved() == {**before, "address_2": "198.51.100.14", "address_3": "198.51.100.13"}

    lab.deploy({"s": vllm(hosts="npu-01", devices="0-1")})
    lab.call("fault", "npu-01", "device-busy", "7").succeeded()
    network(swapped, ascend_device_tls=True).failed_with("device.busy", "ascend-s-npu-01-0", "process 70007")
    assert "".join(saved()[f"tls_enable_{device}"] for device in range(8)) == "00111110"

    def hccn(options, *arguments):
        collections = {"ANSIBLE_COLLECTIONS_PATH": "playbooks/collections"}
        command = ("ansible", "npu-01", "-m", "npufleet.ascend.hccn", "-a", options, *arguments)
        return lab.call("run", *command, **collections)

    hccn("device=0 address=198.51.100.99").failed_with("device 0 is in use")
    hccn("device=4 address=198.51.100.16").failed_with("the address of device 5")
    hccn("device=4 gateway=203.0.113.1").failed_with("198.51.100.0/24")
    hccn("device=9 tls=false").failed_with("no device 9")
    move = "device=4 address=203.0.113.5 netmask=25 gateway=203.0.113.1 netdetect=203.0.113.1 tls=false"
    assert "CHANGED" in hccn(move).succeeded().text and "SUCCESS" in hccn(move).succeeded().text
    assert (saved()["netmask_4"], saved()["gateway_4"]) == ("255.255.255.128", "203.0.113.1")


def test_discover_names_a_silent_host_and_keeps_secrets_and_files(lab, tmp_path, request):
    name, path, more = 'a "b" {{ 7*7 }}#', tmp_path / "fleet.yml", tmp_path / "more.json"
    hosts = {name: {"ansible_host": "192.0.2.12", "ansible_become_password": SECRET}}
    lab.call("stop", "npu-04").succeeded()
    request.addfinalizer(lambda: lab.call("start", "npu-04").succeeded())
    more.write_text(json.dumps({"ascend": {"hosts": hosts}}))
    arguments = [*lab.inventories(more), "--limit", "!npu-01:!npu-02:!npu-03", "--diff"]

    def discover(*flags, **variables):
        return lab.play("discover", None, *arguments, *flags, ascend_inventory_file=str(path), **variables)

    assert "+ascend:" in discover("--check").failed_with("host.unreachable] npu-04").text and not path.exists()
    path.write_text(f"ansible_password: {SECRET}\n")
    assert SECRET not in discover().failed_with("inventory.exists").text and SECRET in path.read_text()
    assert SECRET not in discover(ascend_overwrite="true").failed_with("is not complete").text + path.read_text()
    written = yaml.safe_load(path.read_text())["ascend"]["hosts"]
    assert written[name]["ascend_device_ips"] == "198.51.100.21-198.51.100.28"
    assert written["npu-04"] == {"ansible_host": "192.0.2.14"}
