"""Services that say how many replicas they want, and not where."""

import random

import pytest

from ..planning import QWEN3_32B, fleet, plan, vllm
from .hosts_in_memory import UNREACHABLE, Hosts
from .simulated_fleet import SimulatedFleet
from .update_cases import serving

SEEDS = range(25)


def sized(devices, replicas=1, **keys):
    return vllm(parallel={"tp": min(devices, 8), "dp": max(devices // 8, 1)}, replicas=replicas, **keys)


def places(planned):
    return {
        replica["name"]: [(member["host"], member["devices"]) for member in replica["members"]]
        for service in planned.data["services"].values()
        for replica in service["replicas"]
    }


def running(simulated):
    return {place: container.id for place, container in simulated.containers.items() if container.running}


def cut_up(generator, hosts):
    """Services that fill the hosts exactly. Each is made by cutting a host, and may run on a few other hosts too."""
    services, names = {}, [f"npu-{number}" for number in range(1, hosts + 1)]
    for host in names:
        left = 8
        while left:
            devices = generator.choice([size for size in (1, 2, 4, 8) if size <= left])
            allowed = sorted({host, *generator.sample(names, 2)}) if generator.random() < 0.4 else names
            services[f"s{len(services)}"] = sized(devices, hosts=allowed)
            left -= devices
    return services


def shuffled(generator, mapping):
    return dict(generator.sample(list(mapping.items()), len(mapping)))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fleet_that_can_be_packed_exactly_is_packed_whatever_the_order(seed):
    generator = random.Random(seed)
    hosts = generator.randint(2, 5)
    services = cut_up(generator, hosts)
    planned = plan(services, hosts)
    assert planned.errors == [] and planned.data["free"] == {}
    taken = [(host, device) for members in places(planned).values() for host, devices in members for device in devices]
    assert len(set(taken)) == len(taken) == 8 * hosts
    assert places(plan(shuffled(generator, services), shuffled(generator, fleet(hosts)))) == places(planned)


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_nothing_that_runs_moves_and_a_second_run_changes_nothing(seed):
    generator, simulated, services = random.Random(seed), SimulatedFleet(6), {}
    waiting = {host: simulated.variables.pop(host) for host in ("npu-1", "npu-4")}
    for name in generator.sample("abcde", 4):
        before = running(simulated)
        services = shuffled(generator, {**services, name: sized(generator.choice([1, 2, 4]), generator.randint(1, 2))})
        if waiting and generator.random() < 0.5:
            simulated.variables.update([waiting.popitem()])
        assert simulated.play("deploy", services).errors == []
        assert before.items() < running(simulated).items()
        assert simulated.play("deploy", services).steps == []


def test_small_services_leave_whole_hosts_free():
    planned = plan({"a": sized(2, 2), "b": sized(1), "c": sized(16)}, 4)
    assert planned.errors == [] and sorted(map(len, planned.data["free"].values())) == [3, 8]


def test_behind_a_gateway_replicas_go_to_different_hosts_if_the_rest_still_fits():
    def hosts_of_a(**others):
        planned = plan({"a": sized(2, 2, gateway={}), **others}, 2, {"ascend_gateway": ["gw-1"]})
        return {replica["members"][0]["host"] for replica in planned.replicas("a")}

    assert len(hosts_of_a()) == 2 and len(hosts_of_a(b=sized(8))) == 1


def test_a_shortage_says_what_is_short_what_is_free_and_what_would_make_room():
    said = plan({"a": sized(4, 3), "b": sized(2, 3)}, 2).said("placement.too_few")
    assert "replicas is 3, but only 2 fit" in said and "add 1 host" in said and "lower a's replicas" in said


def test_devices_that_others_hold_or_that_are_faulty_are_passed_over():
    hosts = Hosts(1)
    hosts.device("npu-1", 0)["pids"] = [7]
    hosts.device("npu-1", 3)["health"] = "Critical"
    run = hosts.run("deploy", {"s": sized(2, 2)})
    assert run.errors == [] and [spec["devices"] for _, spec in run.specs] == [[4, 5], [6, 7]]


def test_a_host_that_cannot_be_seen_is_not_free_and_its_replica_is_not_started_twice():
    services = {"a": sized(4, 2, gateway={})}
    simulated = serving(services, hosts=3)
    before, simulated.silent["npu-1"] = running(simulated), UNREACHABLE
    assert simulated.play("deploy", {**services, "b": sized(8)}).errors == ["host.unreachable"]
    assert running(simulated).keys() - before.keys() == {("npu-3", "b-npu-3-0")}


def test_scaling_down_needs_prune_and_frees_the_most():
    simulated = serving({"a": sized(4), "b": sized(4, 2)}, gateways=0)
    fewer = {"a": sized(4), "b": sized(4, 1)}
    assert simulated.play("deploy", fewer).errors == [] and len(running(simulated)) == 3
    assert simulated.play("deploy", fewer, ascend_prune=True).errors == []
    assert len(running(simulated)) == 2 and len({host for host, _ in running(simulated)}) == 1
    assert simulated.play("deploy", {**fewer, "b": sized(4, 0)}, ascend_prune=True).errors == []
    assert [name[0] for _, name in running(simulated)] == ["a"]


def test_on_cards_with_two_devices_a_replica_gets_whole_cards():
    planned = plan({"a": sized(1), "b": sized(2, 7)}, fleet(1, 16))
    assert all(devices[0] % 2 == 0 for name, [(_, devices)] in places(planned).items() if name[0] == "b")


def test_in_a_mixed_fleet_a_recipe_takes_one_hardware_and_stays_there():
    services = {"s": {"recipe": "qwen3-32b", "model": "/data/m", "model_config": QWEN3_32B, "replicas": 2}}
    hosts = {**fleet(3, 16), **fleet(1, ascend_hardware="a2")}
    planned = plan(services, hosts)
    assert planned.errors == [] and "npu-1" not in {members[0][0] for members in places(planned).values()}

    simulated = SimulatedFleet(3)
    later = {host: simulated.variables.pop(host) for host in ("npu-2", "npu-3")}
    assert simulated.play("deploy", services).errors == []
    simulated.variables.update(later)
    for host in later:
        simulated.seen[host]["npu"]["hardware"] = "a3"
    again = simulated.play("deploy", services)
    assert (again.errors, again.decision.work.agenda.changes) == ([], [])


def test_prefill_and_decode_are_placed_apart_and_shared_devices_together():
    sides = {side: {"replicas": 1, "parallel": {"tp": 4}} for side in ("prefill", "decode")}
    shared = {
        name: sized(2, share_devices=True, port=port, args="--gpu-memory-utilization 0.4")
        for name, port in (("a", 9000), ("b", 9100))
    }
    planned = plan({"s": vllm(**sides), **shared}, 2)
    assert planned.errors == [] and sum(map(len, planned.data["free"].values())) == 6
