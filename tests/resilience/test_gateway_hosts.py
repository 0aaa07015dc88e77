"""Two gateway hosts with a floating address, of which one loses its power or is maintained."""

import json

from ..driving import running_lab, vllm
from ..lab.fleet.packages import install_missing
from ..traffic import SLOW, UNGATED, seconds_until, status_of, streaming

FLOATING, HOSTS = "192.0.2.100", {"gw-01": "192.0.2.10", "npu-02": "192.0.2.12"}


def test_the_address_moves_and_a_gateway_that_missed_a_change_serves_nothing(tmp_path):
    install_missing({"keepalived": "keepalived"})
    (tmp_path / "second.json").write_text(json.dumps({"ascend_gateway": {"hosts": {"npu-02": {}}}}))
    with running_lab(2) as lab:
        inventories = lab.inventories(tmp_path / "second.json")

        def play(playbook, key, **more):
            settings = {"ascend_endpoint": {"teams": {"t": {"keys": [key]}}}, "ascend_gateway_address": FLOATING}
            return lab.play(playbook, {"s": vllm(hosts="npu-01")}, *inventories, **settings, **more)

        def ask(address, key):
            body = ("-H", "Content-Type: application/json", "-d", '{"model": "s", "prompt": "Hi"}')
            return status_of(lab, f"http://{address}:8080/v1/completions", "-m", "1", "-H", f"x-api-key: {key}", *body)

        assert f"http://{FLOATING}:8080" in play("deploy", "old").succeeded().text
        seconds_until(lambda: ask(FLOATING, "old") == "200", 20)
        play("status", "old").succeeded()
        (holder,) = (host for host in HOSTS if FLOATING in lab.shell(host, "ip -o addr"))

        lab.call("stop", holder).succeeded()
        print(f"The address moved in {seconds_until(lambda: ask(FLOATING, 'old') == '200', 10):.1f} s")
        play("usage", "old").failed_with(f"the counts of {holder} are missing")
        play("deploy", "new").failed_with("host.unreachable")

        lab.call("start", holder).succeeded()
        seconds_until(lambda: ask(HOSTS[holder], "old") != "000", 60)
        assert [ask(HOSTS[holder], "old"), ask(FLOATING, "old"), ask(FLOATING, "new")] == ["503", "401", "200"]
        play("status", "new").failed_with("missed the removal of a key")
        play("deploy", "new").succeeded()
        assert ask(HOSTS[holder], "new") == "200" and play("deploy", "new").succeeded().changed == 0

        play("remove", "new", ascend_only="s").succeeded()
        assert [FLOATING in lab.shell(host, "ip -o addr") for host in HOSTS] == [False, False]


def test_maintenance_of_the_host_with_the_address_loses_no_request(tmp_path):
    install_missing({"keepalived": "keepalived"})
    (tmp_path / "second.json").write_text(json.dumps({"ascend_gateway": {"hosts": {"npu-02": {}}}}))
    services = {"s": vllm(hosts="npu-01", env=SLOW, gateway={}, rollout=UNGATED)}
    with running_lab(2) as lab:
        inventories, url = lab.inventories(tmp_path / "second.json"), f"http://{FLOATING}:9000"

        def holders():
            return [host for host in HOSTS if FLOATING in lab.shell(host, "ip -o addr")]

        lab.deploy(services, *inventories, ascend_gateway_address=FLOATING)
        seconds_until(lambda: status_of(lab, f"{url}/health") == "200" and len(holders()) == 1, 20)
        (holder,) = holders()
        with streaming(lab, url=url) as traffic:
            settings = {"ascend_gateway_address": FLOATING, "ascend_reboot": True}
            print(lab.play("maintain", services, *inventories, "--limit", holder, **settings).succeeded().text)
        assert traffic.problems == []
        assert holders() == [host for host in HOSTS if host != holder]
        assert not any("moving" in lab.shell(host, "nft list tables") for host in HOSTS)
