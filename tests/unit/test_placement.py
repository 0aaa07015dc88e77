import pytest

from ..planning import fleet, mindie, plan, plan_one, vllm


def layout(planned):
    assert not planned.errors, planned.findings
    return {r["name"]: [(m["host"], m["devices"]) for m in r["members"]] for r in planned.replicas()}


def test_replicas_take_ascending_ids_and_ports_follow_the_distance():
    planned = plan_one(vllm(devices="2,3,6,7", parallel={"tp": 2}, port=9000))
    assert layout(planned) == {"s-npu-1-2": [("npu-1", [2, 3])], "s-npu-1-6": [("npu-1", [6, 7])]}
    assert planned.data["services"]["s"]["endpoints"] == ["http://192.0.2.1:9000", "http://192.0.2.1:9004"]


def test_the_default_port_follows_the_first_device():
    assert plan_one(vllm(devices="4-7")).data["services"]["s"]["endpoints"] == ["http://192.0.2.1:8004"]


@pytest.mark.parametrize(
    ("service", "nodes", "per_node", "tp"),
    [
        (vllm(), 1, 8, 8),
        (vllm(parallel={"dp": 2}), 1, 8, 4),
        (vllm(parallel={"dp": 2}, nodes=2), 2, 8, 8),
        (vllm(parallel={"dp": 16}), 2, 8, 1),
        (vllm(parallel={"tp": 4, "dp": 6}), 3, 8, 4),
        (vllm(parallel={"tp": 12}), 2, 6, 12),
        (vllm(parallel={"tp": 4, "dp": 2}, nodes=2), 2, 4, 4),
        (mindie(parallel={"dp": 2, "moe_tp": 4, "moe_ep": 4}), 2, 8, 8),
    ],
)
def test_nodes_and_tp_are_worked_out(service, nodes, per_node, tp):
    planned = plan_one(service, 4)
    assert [len(member["devices"]) for member in planned.members()] == [per_node] * nodes
    assert planned.replicas()[0]["parallel"]["tp"] == tp


@pytest.mark.parametrize(
    ("hosts", "groups"),
    [
        ("npu-10:npu-2", [["npu-2", "npu-10"]]),
        (["npu-10", "npu-2"], [["npu-10", "npu-2"]]),
        ([["npu-3", "npu-1"], ["npu-2", "npu-4"]], [["npu-3", "npu-1"], ["npu-2", "npu-4"]]),
        ("!npu-2,rack", [["npu-1", "npu-3"]]),
        ("npu-1*:&ascend", [["npu-1", "npu-10"]]),
        ("rack[1:]", [["npu-2", "npu-3"]]),
        ("~npu-[45]", [["npu-4", "npu-5"]]),
    ],
)
def test_host_patterns_and_lists(hosts, groups):
    planned = plan({"s": vllm(hosts=hosts, nodes=2)}, 10, {"rack": ["npu-3", "npu-2", "npu-1"]})
    assert [[host for host, _ in members] for members in layout(planned).values()] == groups


def test_what_is_left_over_is_a_warning_unless_replicas_is_given():
    (finding,) = plan_one(vllm(nodes=2), 3).findings
    assert (finding["level"], finding["code"], finding["hosts"]) == ("warning", "placement.leftover", ["npu-3"])
    assert plan_one(vllm(nodes=2, replicas=1), 3).findings == []


def test_a_host_with_fewer_devices_does_not_shrink_the_others():
    hosts = {**fleet(2), "npu-2": {"ansible_host": "192.0.2.2", "ascend_devices": "0-6"}}
    assert layout(plan_one(vllm(), hosts)) == {"s-npu-1-0": [("npu-1", list(range(8)))]}


@pytest.mark.parametrize("variable", [{"ascend_maintenance": "yes"}, {"ascend_devices_disabled": [3]}])
def test_out_of_service_skips_its_replicas_and_moves_no_other(variable):
    hosts = fleet(4)
    hosts["npu-2"].update(variable)
    planned = plan_one(vllm(nodes=2), hosts)
    assert list(layout(planned)) == ["s-npu-3-0"]
    assert planned.data["services"]["s"]["out_of_service"] == ["s-npu-1-0"]


def test_a_device_given_twice_is_an_error_of_both_services():
    planned = plan({"a": vllm(devices="0-3"), "b": mindie(devices="2-5")})
    assert {(f["code"], f["service"]) for f in planned.findings} == {("devices.overlap", "a"), ("devices.overlap", "b")}
    assert "2-3" in planned.said("devices.overlap")


@pytest.mark.parametrize("port", [8000, 7200, 60001])
def test_every_port_is_checked_against_every_other(port):
    planned = plan({"a": mindie(devices="0-3"), "b": vllm(devices="4-7", port=port)})
    assert planned.errors == ["port.conflict"] * 2
    assert str(port) in planned.said("port.conflict")


def test_engines_share_hosts_without_a_clash():
    services = {
        "a": mindie(devices="0-1", nodes=2),
        "b": vllm(devices="2-3", nodes=2, executor="ray"),
        "c": vllm(devices="4-7", nodes=2, parallel={"tp": 4}),
    }
    assert plan(services, 2).findings == []
