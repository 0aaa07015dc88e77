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


def mixed(a2, a3):
    """The A2 hosts come first."""
    return {**fleet(a2 + a3, 16), **fleet(a2, ascend_hardware="a2")}


def recipe(replicas, **keys):
    """A replica takes four devices on either hardware."""
    return {"recipe": "qwen3-32b", "model": "/data/m", "replicas": replicas, **keys}


def hosts_of(planned, service):
    return {member["host"] for replica in planned.replicas(service) for member in replica["members"]}


def with_a3(simulated, *hosts):
    for host in hosts:
        npu = simulated.seen[host]["npu"]
        further = [{**device, "id": device["id"] + 8, "ip": None} for device in npu["devices"]]
        npu.update(hardware="a3", devices=[*npu["devices"], *further])
    return simulated


def test_a_recipe_takes_the_rarer_hardware_if_only_that_has_room():
    planned = plan({"full": sized(8, 2, hosts=["npu-1", "npu-2"]), "s": recipe(2)}, mixed(2, 1))
    assert planned.errors == [] and hosts_of(planned, "s") == {"npu-3"}


@pytest.mark.parametrize("counts", [(4, 6), (6, 4), (1, 3, 6), (2, 2, 3, 3), (5, 1, 2, 2), (1,) * 10])
def test_recipes_that_fill_a_mixed_fleet_exactly_are_placed(counts):
    planned = plan({f"s{number}": recipe(count) for number, count in enumerate(counts)}, mixed(3, 1))
    assert planned.errors == [] and planned.data["free"] == {}


def test_a_recipe_passes_over_hardware_that_is_in_maintenance_or_held_by_others():
    simulated = with_a3(SimulatedFleet(3), "npu-3")
    simulated.variables["npu-1"]["ascend_maintenance"] = True
    simulated.start_by_hand("theirs", ["npu-2"], list(range(8)), [])
    services = {"s": recipe(2, engine="vllm", model_config=QWEN3_32B)}
    assert simulated.play("deploy", services).errors == []
    assert {host for host, _ in running(simulated)} == {"npu-3"}
    del simulated.variables["npu-1"]["ascend_maintenance"]
    assert simulated.play("deploy", services).decision.work.agenda.changes == []


def test_a_recipe_may_take_the_hardware_of_hosts_that_do_not_state_theirs():
    planned = plan({"s": recipe(6)}, {**fleet(4, 16), **fleet(3)})
    assert planned.errors == [] and hosts_of(planned, "s") == {"npu-1", "npu-2", "npu-3"}


def test_in_a_mixed_fleet_an_error_names_the_true_cause_and_the_hardware_to_add():
    assert plan({"s": recipe(1, profile="long-context")}, mixed(2, 1)).errors == ["recipe.no_variant"]
    assert "add 1 host with a2" in plan({"s": recipe(7)}, mixed(3, 1)).said("placement.too_few")


def test_in_a_mixed_fleet_the_replica_of_a_silent_host_is_not_started_twice():
    simulated = with_a3(SimulatedFleet(4, gateways=1), "npu-4")
    services = {"s": recipe(2, engine="vllm", gateway={})}
    assert simulated.play("deploy", services).errors == []
    before, simulated.silent["npu-1"] = running(simulated), UNREACHABLE
    assert ("npu-1", "s-npu-1-0") in before
    assert simulated.play("deploy", services).errors == ["host.unreachable"]
    assert running(simulated) == before


def test_the_sides_of_two_recipes_do_not_ask_for_the_same_hosts():
    service = {"recipe": "deepseek-r1-w8a8@2", "engine": "vllm", "profile": "prefill-decode", "model": "/data/m"}
    planned = plan({name: {**service, "replicas": 1} for name in "ab"}, fleet(6, 16))
    assert planned.errors == [] and planned.data["free"] == {}


def test_the_masters_of_two_kv_cache_pools_go_to_different_hosts():
    assert plan({name: sized(2, 2, kv_pool=True) for name in "ab"}, 2).errors == []


@pytest.mark.parametrize(
    "service",
    [
        vllm(**{side: {"replicas": 1, "parallel": {"tp": 2}} for side in ("prefill", "decode")}),
        sized(4, 2, share_devices=True, args="--gpu-memory-utilization 0.4"),
    ],
)
def test_where_only_a_port_is_short_the_error_names_the_port(service):
    planned = plan({"a": service, "b": service}, 1)
    assert set(planned.errors) == {"port.conflict"} and "port 8000" in planned.said("port.conflict")


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_a_large_fleet_that_can_be_packed_exactly_is_packed(seed):
    planned = plan(cut_up(random.Random(seed), 50), 50)
    assert planned.errors == [] and planned.data["free"] == {}
    taken = [(host, device) for members in places(planned).values() for host, devices in members for device in devices]
    assert len(set(taken)) == len(taken)


def test_scaling_down_frees_a_whole_host_before_a_host_that_others_use():
    simulated = SimulatedFleet(2)
    simulated.start_by_hand("theirs", ["npu-1"], [6, 7], [])
    assert simulated.play("deploy", {"s": sized(2, 7)}).errors == []
    assert simulated.play("deploy", {"s": sized(2, 3)}, ascend_prune=True).errors == []
    assert {host for host, _ in running(simulated)} == {"npu-1"}
