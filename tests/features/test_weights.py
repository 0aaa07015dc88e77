import json
import re

import pytest

from ..driving import vllm
from ..models import checksums, checksums_on, flip_a_byte, write_model
from ..traffic import seconds_until

SHARD = "/data/w/model-00002-of-00003.safetensors"
LEFT_BEHIND = "ss -Hltn; pgrep -fa 'Ansibal[l]Z|call_hos[t]' || true; find /root/.ssh -type f -exec cksum {} +"


@pytest.fixture
def lab(lab):
    yield lab
    lab.on_every_node("umount /data/w || true; rm -rf /data/w")
    lab.shell("gw-01", "rm -rf /data/store")


def test_a_copy_survives_a_killed_run_a_full_disk_and_a_corrupted_shard(lab, tmp_path):
    source = write_model(tmp_path / "m", shard_bytes=24 << 20)
    services = {"s": vllm(model="/data/w", model_source=str(source), nodes=4, parallel={"tp": 8, "dp": 4})}
    # npu-01 has the image, so npu-04 gets that build by its digest, with no tag.
    lab.deploy({"s": vllm(hosts="npu-01")}, "--limit", "npu-01")
    lab.reset()
    lab.shell("npu-04", "docker image prune -af")
    before = lab.on_every_node(LEFT_BEHIND)
    assert "would bring" in lab.deploy(services, "--check").text
    assert set(lab.on_every_node("ls -d /data/w 2>/dev/null || true").values()) == {""}

    lab.shell("npu-04", "mkdir -p /data/w; mount -t tmpfs -o size=40m small /data/w; echo mine > /data/w/notes")
    with lab.playing("weights", services):
        seconds_until(lambda: lab.shell("npu-01", "find /data -name '*.part' -size +1M"), 120)
    assert lab.shell("npu-01", "ls /data/w") == ""

    full = lab.play("deploy", services, "--forks", "1")
    full.failed_with("npu-01 resumes", "[host.disk] s on npu-04", "whole on npu-01, npu-02 and npu-03")
    assert lab.containers() == {} and lab.shell("npu-04", "ls /data/w; cat /data/w/notes") == "notes\nmine"

    lab.shell("npu-04", "mount -o remount,size=200m /data/w; rm /data/w/notes")
    lab.shell("npu-01", flip_a_byte(SHARD))
    # npu-01 is asked to send, is found out by the receiver, and is mended too.
    assert "npu-01: wrong checksum" in lab.deploy(services).text
    assert checksums_on(lab, "/data/w") == dict.fromkeys(lab.nodes, checksums(source))
    assert "stand-in" in lab.chat("npu-01", "s")
    idle = lab.deploy(services, "--diff")
    assert idle.changed == 0 and not re.search("examine|is whole|round 1", idle.text), idle.text
    lab.play("remove", services, ascend_only="s").succeeded()
    assert lab.on_every_node(LEFT_BEHIND) == before


def test_a_host_outside_the_fleet_is_the_source_over_paramiko(lab, tmp_path):
    source = write_model(tmp_path / "m")
    lab.call("run", "sh", "-c", f"tar -C {source} -c . | ssh gw-01 'mkdir -p /data/store; tar -C /data/store -x'")
    services = {"s": vllm(model="/data/w", model_source="gw-01:/data/store", hosts="npu-01,npu-02")}
    assert "gw-01 > npu-01" in lab.play("weights", services, "-c", "paramiko").succeeded().text
    services["s"].update(model_source=str(source), hosts="npu-03,npu-04")
    assert "controller > npu-03" in lab.play("weights", services, "-c", "paramiko").succeeded().text
    assert checksums_on(lab, "/data/w") == dict.fromkeys(lab.nodes, checksums(source))


def test_the_roles_from_discovery_to_weights_run_in_one_s_own_play(lab, tmp_path):
    source, playbook = write_model(tmp_path / "m"), tmp_path / "site.yml"
    roles = [{"role": f"npufleet.ascend.{name}"} for name in ("discover", "network", "bug_report", "plan", "weights")]
    roles[3]["vars"] = {"plan_job": "weights"}
    playbook.write_text(json.dumps([{"hosts": "ascend", "gather_facts": False, "roles": roles}]))
    services = {"s": vllm(model="/data/w", model_source=str(source), hosts="npu-01,npu-02")}
    options = {"ANSIBLE_COLLECTIONS_PATH": "playbooks/collections", "ANSIBLE_SHOW_CUSTOM_STATS": "1"}
    places = {"ascend_inventory_file": str(tmp_path / "fleet.yml"), "ascend_logs_dir": str(tmp_path)}
    text = lab.play(playbook, services, "--limit", "npu-01,npu-02", options=options, **places).succeeded().text
    for said in ("fleet.yml was written", "0 devices to set", "whole on npu-01 and npu-02", '"job": "weights"'):
        assert said in text
    assert re.findall(r"===== (\w+): system", (tmp_path / "bug-report.txt").read_text()) == ["HOST1", "HOST2"]
