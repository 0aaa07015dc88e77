import pytest

from ..driving import vllm
from ..traffic import GATEWAY, SERVERS, status_of, streaming

CHAT = (f"{GATEWAY}/v1/completions", "-d", '{"model": "s", "prompt": "Hello"}')


@pytest.mark.parametrize("dead", ["npu-02", "npu-01"], ids=["follower", "leader"])
def test_a_spare_stands_in_until_the_replica_goes_home(lab, dead):
    services = {"s": vllm(hosts="npu-01,npu-02", nodes=2, spares="npu-03,npu-04", gateway={})}
    lab.deploy(services)
    lab.call("fault", "npu-03", "device-busy").succeeded()
    lab.call("stop", dead).succeeded()
    try:
        run = lab.play("deploy", services, ascend_failover=True).failed_with(f"npu-04 for {dead}")
        assert run.marked == {dead: "unreachable"} and status_of(lab, *CHAT) == "200"
    finally:
        lab.call("start", dead).succeeded()
    moved = {place: own for place, own in lab.containers().items() if place[0] != dead}
    assert f"npu-04 for {dead}" in lab.play("status", services).succeeded().text
    lab.deploy(services)
    assert lab.containers() == moved and lab.shell("gw-01", SERVERS) == "1"
    lab.deploy(services, ascend_failback=True)
    assert [node for node, _ in lab.containers()] == ["npu-01", "npu-02"] and status_of(lab, *CHAT) == "200"


def test_a_host_is_serviced_and_comes_back_without_a_lost_request(lab, tmp_path):
    services = {"s": vllm(hosts="npu-01", spares="npu-02", gateway={})}
    (tmp_path / "resting.yml").write_text("ascend: {hosts: {npu-01: {ascend_maintenance: true}}}")
    lab.deploy(services)
    with streaming(lab) as traffic:
        lab.deploy(services, *lab.inventories(tmp_path / "resting.yml"), ascend_failover=True)
        assert list(lab.containers()) == [("npu-02", "ascend-s-npu-01-0")]
        lab.deploy(services, ascend_failback=True)
    assert traffic.problems == [] and list(lab.containers()) == [("npu-01", "ascend-s-npu-01-0")]
