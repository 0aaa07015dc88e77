import json

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.jobs import decide
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.observations import Observations

from ..planning import fleet, inventory_of, mindie, plan, vllm
from .hosts_in_memory import UNREACHABLE, Hosts
from .monitoring_cases import ONE, deployed

GATEWAYS = {"ascend_gateway": ["gw"]}


def targets(decision):
    groups = json.loads(decision.work.monitoring["targets"])
    return {address: group["labels"] for group in groups for address in group["targets"]}


def unasked(services, hosts):
    return targets(decide("monitoring", inventory_of(services, hosts, GATEWAYS), Observations()))


def test_every_member_of_every_role_is_a_target():
    service = vllm(prefill={"hosts": "npu-1"}, decode={"hosts": "npu-2"}, router={"hosts": "npu-1"})
    found = targets(Hosts(4).run("monitoring", {"s": service, "m": mindie(hosts="npu-3,npu-4", nodes=2)}).decision)
    assert sorted((labels["role"], labels["host"]) for labels in found.values()) == [
        ("decode", "npu-2"),
        ("mixed", "npu-3"),
        ("mixed", "npu-4"),
        ("prefill", "npu-1"),
        ("router", "npu-1"),
    ]
    assert found["192.0.2.4:7100"]["replica"] == "m-npu-3-0"


def test_what_is_out_of_service_is_no_target_and_nor_is_its_gateway():
    hosts, services = fleet(2), {"s": vllm(gateway={})}
    hosts["npu-1"]["ascend_maintenance"] = True
    assert list(unasked(services, hosts)) == ["192.0.2.2:7100", "gw:9000"]
    hosts["npu-2"]["ascend_devices_disabled"] = [3]
    assert unasked(services, hosts) == {}


def test_a_narrow_run_and_a_silent_host_lose_no_target():
    hosts = deployed(ONE)
    whole = targets(hosts.run("monitoring", ONE).decision)
    assert targets(hosts.run("monitoring", ONE, limit=["npu-1"], ascend_only="s-npu-1-0").decision) == whole
    hosts.silent["npu-2"] = UNREACHABLE
    run = hosts.run("monitoring", ONE).decision
    assert (targets(run), len(whole)) == (whole, 2) and run.deferred[0].code == "host.unreachable"


def test_names_stay_text_and_addresses_can_be_dialled():
    name = 'a"{{ b }}\\'
    found = unasked(ONE, {name: {"ansible_host": "2001:db8::1"}, "c": {"ansible_host": "c.example.com"}})
    assert {address: labels["host"] for address, labels in found.items()} == {
        "[2001:db8::1]:7100": name,
        "c.example.com:7100": "c",
    }


def test_behind_an_earlier_launcher_only_an_open_engine_is_scraped():
    services = {"s": vllm(hosts="npu-1"), "m": mindie(hosts="npu-2")}
    run = deployed(services, metrics=False).run("monitoring", services)
    assert list(targets(run.decision)) == ["192.0.2.1:8000"]
    assert "nothing is watched of m-npu-2-0" in run.said("monitoring.earlier_launcher")


@pytest.mark.parametrize(
    ("given", "networks"),
    [
        ("yes", ("0.0.0.0/0", "::/0")),
        (False, ()),
        ("192.0.2.7/24, 2001:db8::1", ("192.0.2.0/24", "2001:db8::1/128")),
        ("everyone", None),
        (["fe80::1%a#b"], None),
        ({"port": 1}, None),
    ],
)
def test_who_may_read_a_gateways_metrics(given, networks):
    planned = plan({"s": vllm(gateway={"metrics": given})}, 1, GATEWAYS)
    if networks is None:
        assert planned.errors == ["value.invalid"]
    else:
        assert planned.decision.plan.inventory.services["s"].gateway.metrics == networks
