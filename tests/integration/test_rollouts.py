"""The main cases of rollouts under traffic. tests/resilience has the slower ones."""

from ..driving import vllm
from ..traffic import SERVERS, SLOW, UNGATED, seconds_until, streaming


def test_a_service_that_moves_starts_at_its_new_place_first(lab):
    service = vllm(hosts="npu-01", env=SLOW, gateway={})
    lab.deploy({"s": service})
    assert "downtime" in lab.deploy({"s": {**service, "revision": "2"}}, "--check").text
    with streaming(lab) as traffic:
        lab.deploy({"s": {**service, "hosts": "npu-02"}}, "--limit", "npu-01,npu-02", ascend_prune=True)
    assert traffic.problems == [] and list(lab.containers()) == [("npu-02", "ascend-s-npu-02-0")]


def test_the_others_roll_past_an_unreachable_host(lab):
    service = vllm(hosts="npu-01,npu-02,npu-03", env=SLOW, gateway={}, rollout=UNGATED)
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
    assert lab.restarted_since(before) == {"ascend-s-npu-01-0", "ascend-s-npu-03-0"}
    assert "192.0.2.12:8000" in lab.shell("gw-01", "cat /var/lib/npufleet-ascend/.gateways/*/conf/haproxy.cfg")


def test_a_killed_run_is_finished_by_the_next_and_its_drain_is_undone(lab):
    service = vllm(hosts="npu-01,npu-02", env=SLOW, gateway={}, rollout=UNGATED)
    lab.deploy({"s": service})
    loading = {"s": {**service, "env": {**SLOW, "STANDIN_LOAD_SECONDS": 15}}}
    with streaming(lab) as traffic:
        with lab.playing("deploy", loading):
            seconds_until(lambda: lab.shell("gw-01", SERVERS) == "1", 60)
        lab.deploy({"s": service})
        assert lab.shell("gw-01", SERVERS) == "2"

        before, member = lab.containers(), ("npu-01", "ascend-s-npu-01-0")
        with lab.playing("deploy", loading, "--limit", "npu-01"):
            seconds_until(lambda: lab.containers().get(member, before[member]) != before[member], 60)
        started = lab.containers()
        assert "verified; answers" in lab.deploy(loading, "--limit", "npu-01").text
    assert traffic.problems == [] and lab.containers() == started and lab.shell("gw-01", SERVERS) == "2"
