"""Replicas that we place and move, under load."""

from ..driving import vllm
from ..traffic import SERVERS, SLOW, streaming

ALONE = vllm(replicas=1, parallel={"tp": 4}, env=SLOW, gateway={})


def only_replica(lab):
    ((node, name),) = lab.containers()
    return node, int(name.rpartition("-")[2])


def test_a_single_replica_is_updated_serviced_and_leaves_a_bad_device_without_a_lost_request(lab, tmp_path):
    lab.deploy({"s": ALONE})
    first, updated = only_replica(lab), {"s": {**ALONE, "revision": "2"}}
    with streaming(lab) as traffic:
        assert "rollout.downtime" not in lab.deploy(updated).text
        node, _ = second = only_replica(lab)

        (tmp_path / "resting.ini").write_text(f"{node} ascend_maintenance=true\n")
        lab.deploy(updated, *lab.inventories(tmp_path / "resting.ini"))
        third = only_replica(lab)
        assert lab.deploy(updated).changed == 0

        lab.call("fault", third[0], "device-alarm", third[1]).succeeded()
        lab.deploy(updated, ascend_failover=True)
    assert traffic.problems == [] and lab.shell("gw-01", SERVERS) == "1"
    assert first != second and third[0] != node and only_replica(lab) != third


def test_devices_shift_from_one_service_to_another_and_back_by_replicas_alone(lab):
    def deploy(a, b):
        sizes = {"a": (a, 9000), "b": (b, 9001)}
        common = {"hosts": "npu-01,npu-02", "parallel": {"tp": 4}, "env": SLOW}
        services = {name: vllm(**common, replicas=n, gateway={"port": port}) for name, (n, port) in sizes.items()}
        lab.deploy(services, ascend_prune=True)
        assert sorted(name.split("-")[1] for _, name in lab.containers()) == ["a"] * a + ["b"] * b

    deploy(3, 1)
    before = lab.containers()
    with streaming(lab, "a") as to_a, streaming(lab, "b", url="http://192.0.2.10:9001") as to_b:
        deploy(1, 3)
        assert len(lab.restarted_since(before)) == 2
        deploy(3, 1)
    assert to_a.problems == to_b.problems == []


def test_two_runs_at_once_never_take_the_same_devices(lab):
    service = vllm(hosts="npu-01", replicas=1, parallel={"tp": 8})
    with lab.playing("deploy", {"a": service}) as first, lab.playing("deploy", {"b": service}) as second:
        outcomes = [lab.outcome_of(run) for run in (first, second)]
    assert sorted(outcome.status == 0 for outcome in outcomes) == [False, True] and len(lab.containers()) == 1
