import pytest

from ..driving import mindie, vllm
from ..traffic import GATEWAY, SLOW, status_of, streaming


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
        assert "[[npu-01, npu-02], [npu-03, npu-04]]" in lab.deploy({"s": {**service, "hosts": "!npu-02"}}).text
    assert traffic.problems == [] and lab.containers() == before
    assert lab.shell("gw-01", "grep -c '^    server' /var/lib/npufleet-ascend/.gateways/*/conf/haproxy.cfg") == "2"

    lab.deploy({}, ascend_prune=True)
    assert lab.containers() == {} and lab.shell("gw-01", "docker ps -aq") == ""
