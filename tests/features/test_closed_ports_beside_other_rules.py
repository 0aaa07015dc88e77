"""Closed ports on a host whose packet filter also has rules in the manner of firewalld and of Docker."""

import pytest

from ..driving import vllm
from ..traffic import status_of
from .test_closed_replicas import REPLICA, TEAMS, asked_from, packet_filter, through_endpoint  # noqa: F401

# A zone that opens the replica's port to all but npu-02. At a reload, firewalld replaces its own table in this way.
FIREWALLD_TABLE = """
table inet firewalld
delete table inet firewalld
table inet firewalld {
    chain filter_INPUT {
        type filter hook input priority filter + 10
        ct state established,related accept
        ip saddr 192.0.2.12 tcp dport 8000 reject with icmpx admin-prohibited
        tcp dport 8000 accept
    }
}
"""
FIREWALLD_CHAINS = """
iptables -N INPUT_ZONES
iptables -A INPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
iptables -A INPUT -j INPUT_ZONES
iptables -A INPUT_ZONES -s 192.0.2.12 -p tcp --dport 8000 -j REJECT
iptables -A INPUT_ZONES -p tcp --dport 8000 -j ACCEPT
"""
DOCKER_CHAINS = """
iptables -N DOCKER-USER
iptables -A DOCKER-USER -j RETURN
iptables -A FORWARD -j DOCKER-USER
iptables -t nat -N DOCKER
iptables -t nat -A PREROUTING -m addrtype --dst-type LOCAL -j DOCKER
"""
RULES_OF_OTHERS = "nft list table inet firewalld 2>&- || true; (iptables -S; iptables -t nat -S) | grep -v NPUFLEET"
LOAD_FIREWALLD_TABLE = f"! command -v nft || nft '{FIREWALLD_TABLE}'"


@pytest.fixture
def other_rules(lab, packet_filter):  # noqa: F811
    lab.shell("npu-01", f"{DOCKER_CHAINS}{LOAD_FIREWALLD_TABLE}\nif ! command -v nft; then{FIREWALLD_CHAINS}fi")
    yield lab.shell("npu-01", RULES_OF_OTHERS)
    flush = "for table in filter nat; do iptables -t $table -F; iptables -t $table -X; done"
    lab.shell("npu-01", f"nft delete table inet firewalld || true; {flush}")


def test_both_sets_of_rules_hold_and_the_other_rules_stay_as_they_were(lab, other_rules):
    services = {"s": vllm(hosts="npu-01")}
    assert "8000" in other_rules and "DOCKER-USER" in other_rules
    lab.deploy(services, ascend_endpoint=TEAMS)
    assert lab.shell("npu-01", RULES_OF_OTHERS) == other_rules

    lab.shell("npu-01", LOAD_FIREWALLD_TABLE)
    assert status_of(lab, REPLICA) == "000", "firewalld's open port does not open ours"
    assert asked_from(lab, "npu-02") == "000", "a host of the fleet is still firewalld's to refuse"
    assert through_endpoint(lab, "k") == "200"

    lab.play("remove", {}, ascend_only="s").succeeded()
    assert lab.shell("npu-01", RULES_OF_OTHERS) == other_rules
