import pytest

from ..planning import vllm
from .hosts_in_memory import UNREACHABLE, Hosts, NoAnswer

GATEWAYS = {"ascend_gateway": ["gw-1", "gw-2"]}


def run(job, services, hosts=None, second=None, **settings):
    hosts = hosts or Hosts(1)
    hosts.gateways["gw-2"] = second or {}
    return hosts.run(job, services, groups=GATEWAYS, **settings)


def named(result):
    return [(f["level"], f["code"], f["service"]) for f in result.findings if f["hosts"] == ["gw-2"]]


@pytest.mark.parametrize("job", ["preflight", "deploy"])
@pytest.mark.parametrize(
    ("second", "code"),
    [
        ({"listening_ports": [9000]}, "port.busy"),
        ({"s": {"foreign_container": "ascend-gateway..default.s"}}, "container.name_taken"),
        ({"s": {"has_image": False}}, "image.missing"),
    ],
)
def test_what_keeps_a_gateway_from_starting_stops_the_run(job, second, code):
    result = run(job, {"s": vllm(gateway={}, pull="never")}, second=second)
    assert named(result) == [("error", code, "s")] and result.blocking and result.waves == []


def test_a_port_that_our_gateway_keeps_or_gives_up_is_free():
    services = {"a": vllm(devices="0-3", gateway={"port": 9001}), "b": vllm(devices="4-7", gateway={})}
    for holder in services:
        assert (
            named(run("preflight", services, second={"listening_ports": [9000], holder: {"settings": {"port": 9000}}}))
            == []
        )


def test_an_image_that_any_service_may_pull_is_no_error():
    services = {"a": vllm(devices="0-3", gateway={"port": 9001}), "b": vllm(devices="4-7", gateway={}, pull="never")}
    second = {name: {"has_image": False} for name in services}
    assert named(run("preflight", services, second=second)) == [("warning", "image.unchecked", s) for s in services]
    assert named(run("deploy", services, second=second)) == []


def test_only_the_selected_services_gateways_count():
    services = {"a": vllm(devices="0-3", gateway={"port": 9001}), "b": vllm(devices="4-7", gateway={})}
    assert run("deploy", services, second={"listening_ports": [9000]}, ascend_only="a").errors == []


@pytest.mark.parametrize(
    ("answer", "code"), [(UNREACHABLE, "host.unreachable"), (NoAnswer("no root"), "host.unreadable")]
)
def test_a_host_that_does_not_answer_fails_a_deploy_only_at_its_end(answer, code):
    hosts, services = Hosts(1), {"s": vllm(gateway={})}
    hosts.silent["gw-2"] = answer
    assert run("preflight", services, hosts).blocking == [code]
    result = run("deploy", services, hosts)
    assert named(result) == [("error", code, "s")] and result.waves and result.deferred == [code]


def test_a_deploy_that_changes_only_a_gateway_checks_it_first():
    hosts = Hosts(1).deployed({"s": vllm()})
    assert run("deploy", {"s": vllm(gateway={})}, hosts, {"listening_ports": [9000]}).blocking == ["port.busy"]
