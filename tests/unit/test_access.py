"""Which ports are closed to whom, the floating address, and keys that change although a service has errors."""

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._gateway.access import changes_of_keys
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.secrets import secrets_by_host

from ..planning import mindie, plan, vllm
from .access_cases import GATEWAY, KEYED, closing, floating, status
from .fastdeploy_cases import fastdeploy
from .hosts_in_memory import UNREACHABLE, Hosts
from .pairing_cases import TLS

TEAMS = {"teams": {"t": {"keys": "k"}}}
CLOSED = {"ports": [8000], "fleet": ["192.0.2.1/32", "192.0.2.2/32"], "others": [], "is_settled": False}


def with_closed_ports(**differs):
    hosts = Hosts(2).deployed(KEYED, **GATEWAY)
    for seen in hosts.seen.values():
        seen["closed_ports"] = {"services": {"s": {**CLOSED, "is_settled": True, **differs}}, "is_loaded": True}
    return hosts


@pytest.mark.parametrize(
    ("service", "endpoint", "is_closed"),
    [
        ({}, TEAMS, True),
        ({"gateway": {"api_keys": "k"}}, None, True),
        ({"allow_from": "198.51.100.7"}, None, True),
        ({"allow_from": " Any"}, TEAMS, False),
        ({"endpoint": False}, TEAMS, False),
        ({"gateway": {}}, {}, False),
    ],
)
def test_ports_are_closed_where_keys_are_asked_for(service, endpoint, is_closed):
    assert bool(closing(Hosts(1), {"s": vllm(**service)}, ascend_endpoint=endpoint).orders) is is_closed


def test_the_ports_are_closed_tried_from_the_gateway_and_settled():
    orders = closing(Hosts(2), {"s": {**KEYED["s"], "allow_from": ["198.51.100.9/28"]}}).orders
    closed = {**CLOSED, "others": ["198.51.100.0/28"]}
    assert orders["npu-2"] == [{"close": {"s": closed}}, {"settle": ["s"], "runtime": "docker"}]
    assert orders["gw"] == [{"reach": [("192.0.2.1", 8000), ("192.0.2.2", 8000)]}]


def test_a_closing_that_cuts_a_gateway_off_is_undone():
    run = closing(Hosts(1), KEYED, is_reached=False)
    assert run.orders["npu-1"][1] == {"close": {"s": None}} and "was undone" in run.findings[0]["message"]


def test_nothing_is_called_when_all_is_closed_even_while_a_host_is_dead():
    hosts = with_closed_ports()
    assert closing(hosts, KEYED).orders == {}
    hosts.silent["npu-2"], hosts.variables["npu-2"] = UNREACHABLE, {"ansible_host": "a-name"}
    assert closing(hosts, KEYED).orders == {}


def test_a_killed_run_is_finished_and_a_removal_opens_the_ports():
    assert "gw" in closing(with_closed_ports(is_settled=False), KEYED).orders
    removed = closing(with_closed_ports(), {}, "remove", ascend_only="s").orders
    assert removed["npu-1"] == [{"settle": ["s"], "runtime": "docker"}]


def test_a_kv_pools_master_is_closed_too():
    services = {"s": vllm(kv_pool=True, gateway={"api_keys": "k"})}
    (master,) = (
        replica
        for replica in plan(services, 1, GATEWAY["groups"]).decision.plan.replicas()
        if not replica.service.has_devices
    )
    ports = closing(Hosts(1), services).orders["npu-1"][0]["close"]["s"]["ports"]
    assert {port.number for port in master.members[0].launch.ports} <= set(ports)


SIDES = {"prefill": {"hosts": "npu-1"}, "decode": {"hosts": "npu-2"}}


@pytest.mark.parametrize(
    ("service", "by_default", "with_the_api"),
    [
        (mindie(**SIDES), [7200, 7500], [7300, 8100]),
        (fastdeploy(args={"controller-port": 8500}), [7300, 7400], [7200, 8000, 8500]),
        (mindie(), [], [8000]),
    ],
)
def test_the_further_ports_of_an_engine_are_closed(service, by_default, with_the_api):
    def closed(**keys):
        orders = closing(Hosts(2), {"s": {**service, **keys}}).orders
        return orders["npu-2"][0]["close"]["s"]["ports"] if "npu-2" in orders else []

    assert closed() == by_default and closed(allow_from="any") == []
    assert closed(gateway={"api_keys": "k"}) == sorted(by_default + with_the_api)


def test_each_caller_tries_a_port_that_it_uses_and_a_peer_that_is_cut_off_undoes_it():
    orders = closing(Hosts(2), {"s": mindie(**SIDES, gateway={"api_keys": "k"})}).orders
    assert orders["gw"] == [{"reach": [("192.0.2.1", 8000)]}] and {"reach": [("192.0.2.2", 7200)]} in orders["npu-1"]
    run = closing(Hosts(2), {"s": mindie(**SIDES)}, is_reached=False)
    assert {"close": {"s": None}} in run.orders["npu-2"] and "gw" not in run.orders


def test_no_port_is_closed_by_default_against_a_member_whose_address_is_not_known():
    services = {"s": vllm(kv_pool={"host": "npu-1"})}
    hosts = Hosts(2).deployed(services)
    assert "npu-1" in closing(hosts, services).orders
    hosts.silent["npu-2"], hosts.variables["npu-2"] = UNREACHABLE, {"ansible_host": "a-name", "ascend_hardware": "a2"}
    assert closing(hosts, services).orders == {}


@pytest.mark.parametrize(("fleet", "errors"), [(["192.0.2.1/32"], []), (CLOSED["fleet"], ["fabric.tcp"])])
def test_our_own_rules_do_not_fail_the_checks_of_a_new_host(fleet, errors):
    services, hosts = {"s": vllm(kv_pool={"host": "npu-1"})}, Hosts(2)
    stored = closing(hosts, services).orders["npu-1"][0]["close"]["s"]
    hosts.seen["npu-1"]["closed_ports"] = {"services": {"s": {**stored, "fleet": fleet}}, "is_loaded": True}
    hosts.inspected["npu-2"]["tcp"] = "No route to host"
    assert hosts.run("deploy", services).errors == errors


def test_a_port_that_an_update_gives_up_stays_closed_until_its_replica_has_gone():
    hosts = Hosts(1).deployed({"s": fastdeploy()})
    stored = {**CLOSED, "ports": [7300, 7400, 8000]}
    hosts.seen["npu-1"]["closed_ports"] = {"services": {"s": stored}, "is_loaded": True}
    orders = closing(hosts, {"s": fastdeploy(args={"cache-queue-port": 8600})}).orders
    assert orders["npu-1"][0]["close"]["s"]["ports"] == [7300, 7400, 8600]


@pytest.mark.parametrize("value", ["everyone", ["any", "192.0.2.1"], "192.0.2.300", {"a": 1}])
def test_a_wrong_caller_is_named(value):
    assert "allow_from" in plan({"s": vllm(allow_from=value)}).said("value.invalid")


@pytest.mark.parametrize(
    ("service", "endpoint", "errors"),
    [
        (mindie(tls=TLS, gateway={}), None, ["gateway.open"]),
        (mindie(tls=TLS), {}, ["gateway.open"]),
        (KEYED["s"], {}, ["gateway.open"]),
        (mindie(tls=TLS, gateway={"api_keys": "k"}), TEAMS, []),
        (mindie(tls=TLS, endpoint=False), {}, []),
    ],
)
def test_no_proxy_lets_anybody_past_a_certificate_or_a_key(service, endpoint, errors):
    assert plan({"s": service}, 1, GATEWAY["groups"], ascend_endpoint=endpoint).errors == errors


def test_the_plans_urls_have_the_floating_address():
    assert floating("192.0.2.100").decision.plan.endpoints("s") == ["http://192.0.2.100:9000"]


@pytest.mark.parametrize(
    ("services", "endpoint", "changed"),
    [
        ({**KEYED, "other": vllm(engine="none")}, TEAMS, ["ascend_endpoint", "s"]),
        ({"s": {**KEYED["s"], "engine": "none"}}, None, ["s"]),
        ({"s": vllm(gateway={"api_keys": ""}, engine="none")}, None, []),
        ({"s": vllm(gateway={"api_keys": ""})}, {}, []),
        (KEYED, {"teams": {"t": {"keys": "k", "models": {"a": 1}}}}, []),
    ],
)
def test_keys_change_despite_a_services_errors_but_never_from_what_was_half_read(services, endpoint, changed):
    hosts = Hosts(1).deployed(KEYED, **GATEWAY)
    hosts.gateways["gw"]["s"]["differences"] = ["keys"]
    hosts.gateways["gw"].update({"ascend_endpoint": hosts.gateways["gw"]["s"]} if endpoint is not None else {})
    run = hosts.run("deploy", services, ascend_endpoint=endpoint, **GATEWAY)
    assert run.blocking and sorted(changes_of_keys(run.decision.situation).get("gw", ())) == changed
    assert set(changed) <= secrets_by_host(run.decision.plan.inventory)["gw"]["gateways"].keys()


def test_status_fails_on_a_gateway_that_lacks_a_replica_or_missed_a_key():
    assert "in its replicas" in status(KEYED, routes={}).said("gateway.differs")
    assert "missed the removal of a key" in status(KEYED, is_stale=True).said("gateway.differs")


def test_a_gateway_host_in_maintenance_may_be_off():
    hosts, groups = Hosts(2), {"ascend_gateway": ["gw", "npu-2"]}
    hosts.silent["npu-2"], hosts.variables["npu-2"]["ascend_maintenance"] = UNREACHABLE, True
    run = hosts.run("deploy", KEYED, groups=groups)
    assert run.errors == [] and run.decision.plan.endpoints("s") == ["http://gw:9000"]


def test_a_renamed_service_takes_the_port_over_and_another_model_does_not():
    def deploy(served_name, **settings):
        hosts = Hosts(2).deployed({"a": vllm(hosts="npu-1", gateway={})}, **GATEWAY)
        return hosts.run(
            "deploy", {"b": vllm(hosts="npu-2", served_name=served_name, gateway={})}, **GATEWAY, **settings
        )

    for run in (deploy("a"), deploy("other", ascend_prune=True)):
        orders = (order for work in run.work.agenda.host_work for _, order in work.orders)
        assert [order["takes_over"] for order in orders if order["service"] == "b"] == ["a"]
    assert deploy("other").blocking == ["port.busy"]
