"""From what `firewall-cmd` prints, in the layout of firewalld 1.3, to the findings."""

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._host import firewall
from ansible_collections.npufleet.ascend.plugins.module_utils._host.commands import Output

from ..planning import flags, vllm
from .hosts_in_memory import Hosts

GATEWAY = "192.0.2.9"
SERVICES = {"ssh": "22/tcp", "llm": "53/udp 8000-8001/tcp"}


def zone(name, target="default", rules=(), forwards=(), **lists):
    lists = {"interfaces": "", "sources": "", "services": "ssh", "ports": "", "protocols": "", **lists}
    lines = [name, f"  target: {target}", *(f"  {key}: {value}" for key, value in lists.items())]
    lines += ["  forward-ports: ", *(f"\t{forward}" for forward in forwards), "  source-ports: 8000/tcp"]
    return "\n".join([*lines, "  rich rules: ", *(f"\trule {rule}" for rule in rules), "", ""])


@pytest.fixture
def read(monkeypatch):
    def with_zones(*zones, address="192.0.2.1", **public):
        """Docker's zone, and one that nothing is bound to, let everything in and must not count."""
        others = [zone("docker (active)", "ACCEPT", interfaces="docker0"), zone("home", "ACCEPT")]
        answers = {
            "--get-default-zone": "public\n",
            "--list-all-zones": "".join([*others, zone("public (default, active)", **public), *zones]),
            **{f"--info-service={name}": f"{name}\n  ports: {ports}\n" for name, ports in SERVICES.items()},
        }
        monkeypatch.setattr(firewall, "run", lambda argv, timeout: Output(0, answers[argv[1]], ""))
        monkeypatch.setattr(firewall, "interfaces_by_address", lambda: {address: "eth0", "172.17.0.1": "docker0"})
        return firewall.read()

    return with_zones


def deploy(rules, service, count=1, gateway=GATEWAY):
    hosts = Hosts(count)
    hosts.inspected["npu-1"]["firewall"] = rules
    return hosts.run("deploy", {"s": service}, groups={"ascend_gateway": [gateway]})


def rich(source, what=""):
    return f'family="ipv4" source address="{source}" {what}accept'


def test_a_firewalld_that_is_off_or_absent_is_no_firewall(monkeypatch):
    monkeypatch.setattr(firewall, "run", lambda argv, timeout: Output(252, "", "FirewallD is not running"))
    assert firewall.read() is None


@pytest.mark.parametrize(
    ("public", "is_open"),
    [
        ({}, False),
        ({"ports": "8000/udp 18000/tcp"}, False),
        ({"ports": "80/tcp 7000-8000/tcp"}, True),
        ({"services": "llm ssh"}, True),
        ({"protocols": "tcp"}, True),
        ({"target": "ACCEPT"}, True),
        ({"forwards": ["port=80:proto=tcp:toport=8000:toaddr="]}, True),
        ({"forwards": ["port=80:proto=tcp:toport=8000:toaddr=192.0.2.7"]}, False),
        ({"rules": [rich("203.0.113.0/24")]}, True),
        ({"rules": [rich("203.0.113.0/24", 'service name="llm" log prefix="x" ') + ' limit value="5/m"']}, True),
        ({"rules": ['port port="8000" protocol="tcp" accept']}, True),
        ({"rules": ['port port="8000" protocol="tcp" reject', 'protocol value="icmp" accept']}, False),
        ({"rules": [rich("203.0.113.0/24", 'port port="8000" protocol="udp" ')]}, False),
        ({"rules": [rich(GATEWAY)]}, False),
    ],
)
def test_clients_need_the_port_of_a_service_without_a_gateway(read, public, is_open):
    said = deploy(read(**public), vllm()).said("host.firewall")
    assert not said if is_open else "firewall-cmd --permanent --zone=public --add-port=8000/tcp &&" in said


def test_the_command_names_the_zone_of_the_interface(read):
    rules = read(zone("internal (active)", interfaces="eth1 eth0"), ports="8000/tcp")
    assert "--zone=internal --add-port=8000/tcp" in deploy(rules, vllm()).said("host.firewall")


def test_a_gateway_needs_the_api_and_the_launcher_and_nobody_else_is_let_in(read):
    def said(*zones, gateway=GATEWAY, **public):
        return deploy(read(*zones, **public), vllm(gateway={}), gateway=gateway).said("host.firewall")

    assert "from port 7100 and 8000" in said() and "--add-port" not in said()
    assert f"address={GATEWAY} port port=7100 " in said(ports="8000/tcp") and "8000" not in said(ports="8000/tcp")
    assert said(rules=[rich("192.0.2.8")]) and not said(rules=[rich("192.0.2.8/30")])
    assert "--zone=work " in said(zone("work (active)", sources="192.0.2.0/24"))
    assert not said(zone("trusted (active)", "ACCEPT", sources="ipset:gateways"))
    assert not said(gateway="npu-1")
    assert "--add-port=7100/tcp" in said(gateway="gw.example.com")


def test_members_need_more_than_the_ports_that_the_plan_lists(read):
    pair = vllm(nodes=2)
    fix = "--zone=trusted --add-source=192.0.2.1 --add-source=192.0.2.2 &&"
    assert fix in deploy(read(ports="7000-8000/tcp 60000-61000/tcp"), pair, 2).said("host.firewall")
    trusted = zone("trusted (active)", "ACCEPT", sources="192.0.2.1 192.0.2.2")
    assert not deploy(read(trusted, ports="8000/tcp"), pair, 2).said("host.firewall")
    assert "keeps clients from" in deploy(read(trusted), pair, 2).said("host.firewall")


def test_a_connection_that_fails_is_one_error_with_the_command(read):
    hosts = Hosts(2)
    hosts.inspected["npu-1"]["firewall"], hosts.inspected["npu-2"]["tcp"] = read(ports="8000/tcp"), "No route to host"
    run = hosts.run("deploy", {"s": vllm(nodes=2)})
    assert "--add-source=192.0.2.2" in run.said("fabric.tcp") and not run.said("host.firewall")


def test_prefill_decode_and_their_router_are_all_peers(read):
    sides = {"prefill": {"hosts": "npu-1"}, "decode": {"hosts": "npu-2"}, "router": {"hosts": "npu-3"}}
    said = deploy(read(), vllm(**sides), 3).said("host.firewall")
    assert "--add-source=192.0.2.2 --add-source=192.0.2.3" in said and "clients" not in said


@pytest.mark.parametrize("job", ["preflight", "status"])
def test_clients_need_the_port_of_the_gateway(read, job):
    services, groups = {"s": vllm(gateway={})}, {"ascend_gateway": [GATEWAY]}
    hosts = Hosts(1).deployed(services, groups=groups)
    for ports, is_reported in (("", True), ("9000/tcp", False)):
        hosts.gateways[GATEWAY]["firewall"] = read(address=GATEWAY, ports=ports)
        assert ("--add-port=9000/tcp" in hosts.run(job, services, groups=groups).said("host.firewall")) is is_reported


@pytest.mark.parametrize("host", ["npu-1", "npu-3"])
def test_all_hosts_of_a_kv_cache_pool_are_peers(read, host):
    def said(service, *zones):
        hosts = Hosts(3)
        hosts.inspected[host]["firewall"] = read(*zones, address=f"192.0.2.{host[-1]}", ports="8000/tcp")
        return hosts.run("preflight", {"s": service}).said("host.firewall")

    assert "--add-source=192.0.2.1 --add-source=192.0.2.2 --add-source=192.0.2.3 &&" in said(vllm(kv_pool=True))
    assert not said(vllm(kv_pool=True), zone("trusted (active)", "ACCEPT", sources="192.0.2.0/24"))
    assert not said(vllm())


def test_a_replica_tries_to_reach_the_master_of_its_pool(read):
    hosts = Hosts(2)
    hosts.inspected["npu-1"]["firewall"], hosts.inspected["npu-2"]["tcp"] = read(ports="8000/tcp"), "No route to host"
    run = hosts.run("deploy", {"s": vllm(kv_pool=True)})
    master = next(replica for replica in run.replicas() if not replica["members"][0]["devices"])
    port = flags(master["members"][0]["processes"][0])["port"]
    assert f"npu-2 cannot connect to npu-1 on 192.0.2.1 port {port}" in run.said("fabric.tcp")
    assert "--add-source=192.0.2.1 --add-source=192.0.2.2 &&" in run.said("fabric.tcp")
    assert hosts.orders["npu-1"]["tcp"] == [] and not run.said("host.firewall")


def test_a_master_in_maintenance_is_not_tried():
    hosts = Hosts(2)
    hosts.variables["npu-1"]["ascend_maintenance"], hosts.inspected["npu-2"]["tcp"] = True, "No route to host"
    assert not hosts.run("deploy", {"s": vllm(kv_pool=True)}).said("fabric.tcp")
