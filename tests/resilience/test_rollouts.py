from pathlib import Path

import pytest

from ..driving import mindie, vllm
from ..traffic import GATEWAY, SLOW, status_of, streaming

SILENT = "ansible_port=1 ansible_ssh_extra_args=-oControlPath=none"


def restarted(before, after):
    return {name for (node, name), identity in before.items() if after.get((node, name)) != identity}


@pytest.mark.parametrize("engine", [vllm, mindie])
def test_updates_rollbacks_keys_and_maintenance_lose_no_request(lab, tmp_path, engine):
    service = engine(nodes=2, parallel={"tp": 8}, replicas=3, env=SLOW, gateway={"api_keys": ["old"]})
    beside = vllm(hosts="npu-03,npu-04", devices="4-7", gateway={"port": 9001})

    def deploy(*arguments, **keys):
        service.update(keys)
        return lab.play("deploy", {"s": service, "beside": {**beside, "revision": service.get("revision")}}, *arguments)

    deploy().succeeded()
    with streaming(lab, key="old") as traffic:
        first = lab.containers()
        preview = deploy("--check", "--diff", revision="2").succeeded()
        assert "wave 3: update" in preview.text and "downtime" not in preview.text
        assert "wave 4" not in deploy().succeeded().text  # The two services roll side by side.
        updated = lab.containers()
        assert len(restarted(first, updated)) == 5

        good = dict(service)
        for _ in range(2):
            deploy(image="{{ lab_images.broken }}", verify={"timeout": 10}).failed_with("s-npu-01-0 was rolled back")
            assert restarted(updated, lab.containers()) == {"ascend-s-npu-01-0"}
        assert deploy(image=good["image"], verify=None).succeeded().changed == 0

        rolled_back = lab.containers()
        deploy(gateway={"api_keys": ["old", "new"]}).succeeded()
        traffic.use_key("new")
        deploy(gateway={"api_keys": ["new"]}).succeeded()
        assert status_of(lab, f"{GATEWAY}/v1/models", "-H", "Authorization: Bearer old") == "401"
        assert lab.containers() == rolled_back

        (tmp_path / "maintenance.ini").write_text("npu-02 ascend_maintenance=true\n")
        deploy(*lab.inventories(tmp_path / "maintenance.ini")).succeeded()
        assert {node for node, _ in lab.containers()} == {"npu-03", "npu-04"}
        deploy().succeeded()
        lab.play("restart", {"s": service}, ascend_only="s").succeeded()
        lab.play("stop", {"s": service}, ascend_only="s-npu-01-4").succeeded()
    assert traffic.problems == []


def test_mistakes_in_the_inventory_leave_every_replica_serving(lab):
    service = vllm(nodes=2, env=SLOW, gateway={})
    lab.deploy({"s": service})
    before = lab.containers()
    with streaming(lab) as traffic:
        lab.play("deploy", {"s": {**service, "hosts": "npu-O*"}}, ascend_prune=True).failed_with("hosts.no_match")
        assert "replica.undescribed" in lab.deploy({}).text
        lab.play("deploy", {"s": {**service, "hosts": "!npu-02"}}).failed_with("[[npu-01, npu-02], [npu-03, npu-04]]")
    assert traffic.problems == [] and lab.containers() == before
    assert lab.shell("gw-01", "grep -c '^    server' /var/lib/npufleet-ascend/.gateways/*/conf/haproxy.cfg") == "2"

    lab.deploy({}, ascend_prune=True)
    assert lab.containers() == {} and lab.shell("gw-01", "docker ps -aq") == ""


def test_a_service_that_moves_starts_at_its_new_place_first(lab):
    service = vllm(hosts="npu-01", env=SLOW, gateway={})
    lab.deploy({"s": service})
    assert "downtime" in lab.deploy({"s": {**service, "revision": "2"}}, "--check").text
    with streaming(lab) as traffic:
        lab.deploy({"s": {**service, "hosts": "npu-02"}}, "--limit", "npu-01,npu-02", ascend_prune=True)
    assert traffic.problems == [] and list(lab.containers()) == [("npu-02", "ascend-s-npu-02-0")]


def test_the_others_roll_past_an_unreachable_host(lab):
    service = vllm(hosts="npu-01,npu-02,npu-03", env=SLOW, gateway={})
    lab.deploy({"s": service})
    before = lab.containers()
    with streaming(lab) as traffic:
        # Its replica goes on serving; only the controller is cut off.
        lab.shell("npu-02", "ip route add blackhole 192.0.2.1/32")
        try:
            run = lab.play(
                "deploy", {"s": {**service, "revision": "2"}}, "--ssh-extra-args=-oControlPath=none", "-T", "3"
            )
        finally:
            lab.shell("npu-02", "ip route del 192.0.2.1/32")
    run.failed_with("host.unreachable (npu-02)")
    assert traffic.problems == []
    assert restarted(before, lab.containers()) == {"ascend-s-npu-01-0", "ascend-s-npu-03-0"}
    assert "192.0.2.12:8000" in lab.shell("gw-01", "cat /var/lib/npufleet-ascend/.gateways/*/conf/haproxy.cfg")


def test_a_silent_gateway_stops_the_rollout_and_a_lost_host_stays_in_rotation_until_pruned(lab, tmp_path):
    service = vllm(hosts="npu-01,npu-02", gateway={})
    lab.deploy({"s": service})
    before = lab.containers()
    (tmp_path / "silent.ini").write_text(f"gw-01 {SILENT}\n")
    run = lab.play("deploy", {"s": {**service, "revision": "2"}}, *lab.inventories(tmp_path / "silent.ini"))
    run.failed_with("the gateway host gw-01", "cannot be drained")
    assert lab.containers() == before

    (tmp_path / "second.ini").write_text(f"[ascend_gateway]\ngw-02 ansible_host=192.0.2.10 {SILENT}\n")
    service["revision"] = "2"
    lab.play("deploy", {"s": service}, *lab.inventories(tmp_path / "second.ini")).failed_with("the gateway host gw-02")
    assert len(restarted(before, lab.containers())) == 2

    own = Path(lab.inventories()[1]).read_text()
    (tmp_path / "fewer.json").write_text(own.replace("npu-02", "npu-09").replace("192.0.2.12", "192.0.2.14"))
    fewer = ({"s": {**service, "hosts": "npu-01"}}, "-i", tmp_path / "fewer.json", "--limit", "npu-01")
    servers = "grep -c '^    server' /var/lib/npufleet-ascend/.gateways/*/conf/haproxy.cfg"
    assert "s-npu-02-0, which is in rotation" in " ".join(lab.deploy(*fewer).text.split())
    assert lab.shell("gw-01", servers) == "2"
    lab.deploy(*fewer, ascend_prune=True)
    assert lab.shell("gw-01", servers) == "1"
