"""The role driver and the installer's stand-in, on nodes of their own, since these tests change their drivers."""

import json
from pathlib import Path

import pytest

from ..driving import running_lab, vllm
from ..planning import ROOT

VERSIONS = "npu-smi info -t board -i 7 | sed -n 's/.*ware Version *: //p' | xargs"
OLD, NEW = "25.5.1 7.8.0.6.201", "26.0.rc1 7.9.0.1.220"
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
SAID = "grep -o '[DF][a-z]* package [a-z]* successfully' /var/log/ascend_seclog/ascend_install.log | xargs"


@pytest.fixture
def nodes():
    with running_lab(2) as lab:
        yield lab


def packages(lab, directory, *versions):
    return dict(
        zip(("package", "firmware"), lab.call("driver-packages", directory, *versions).succeeded().text.split())
    )


def run_role(lab, files, *arguments, **variables):
    playbook = Path(files["package"]).with_name("role.yml")
    playbook.write_text(json.dumps([{"hosts": "npu-01", "gather_facts": False, "roles": ["npufleet.ascend.driver"]}]))
    options = {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "playbooks/collections")}
    return lab.play(playbook, None, *arguments, options=options, ascend_driver=files, **variables)


def test_an_upgrade_takes_the_firmware_first_and_reboots_only_its_node(nodes, tmp_path):
    files, booted = packages(nodes, tmp_path), nodes.on_every_node(BOOT_ID)
    preview = run_role(nodes, files, "--check", "--diff").succeeded()
    assert "+driver: 26.0.rc1" in preview.text and nodes.shell("npu-01", VERSIONS) == OLD
    run_role(nodes, files).succeeded()
    assert nodes.on_every_node(VERSIONS) == {"npu-01": NEW, "npu-02": OLD}
    assert [node for node, now in nodes.on_every_node(BOOT_ID).items() if now != booted[node]] == ["npu-01"]
    assert nodes.shell("npu-01", SAID) == "Firmware package upgraded successfully Driver package upgraded successfully"
    assert run_role(nodes, files).succeeded().changed == 0

    booted = nodes.shell("npu-01", BOOT_ID)
    run_role(nodes, {"package": packages(nodes, tmp_path, "--driver", "26.1.0")["package"]}).succeeded()
    assert nodes.shell("npu-01", BOOT_ID) == booted
    nodes.shell("npu-01", "touch /etc/standin-no-hot-reset")
    run_role(nodes, {"package": packages(nodes, tmp_path, "--driver", "26.1.1")["package"]}).succeeded()
    assert nodes.shell("npu-01", BOOT_ID) != booted and nodes.shell("npu-01", VERSIONS) == "26.1.1 7.9.0.1.220"


def test_what_would_lose_the_driver_is_refused_and_a_lost_one_is_installed_anew(nodes, tmp_path):
    files = packages(nodes, tmp_path)
    nodes.deploy({"s": vllm(hosts="npu-01", devices="0-1")})
    run_role(nodes, files).failed_with("device.busy", "the container ascend-s-npu-01-0")
    run_role(nodes, {"package": files["package"]}, ascend_ignore_findings="device.busy").failed_with(
        "The davinci nodes are occupied", "now has the driver 25.5.1"
    )
    nodes.reset()

    damaged = packages(nodes, tmp_path / "damaged", "--firmware", "7.9.0.1.221")
    Path(damaged["firmware"]).write_text(Path(damaged["firmware"]).read_text()[:-20])
    run_role(nodes, damaged).failed_with("fails its own check")

    nodes.shell("npu-01", "sed -i s/linux-headers/other-headers/ /var/lib/dpkg/status")
    run_role(nodes, files).failed_with("driver.headers", "linux-headers-")
    assert nodes.shell("npu-01", VERSIONS) == OLD
    lost = run_role(nodes, {"package": files["package"]}, ascend_ignore_findings="driver.headers")
    lost.failed_with("Drv_dkms_env_check failed", "now has no driver")
    nodes.call("node", "npu-01", "npu-smi", "info").failed_with("initialize failed")

    nodes.shell("npu-01", "sed -i s/other-headers/linux-headers/ /var/lib/dpkg/status")
    run_role(nodes, files).succeeded()
    assert nodes.shell("npu-01", SAID) == "Driver package installed successfully Firmware package upgraded successfully"
    assert nodes.shell("npu-01", VERSIONS) == NEW
