"""Replicas behind a gateway with keys answer only the fleet."""

import json

import pytest

from ..driving import vllm
from ..traffic import ENDPOINT, seconds_until, status_of

REPLICA, TEAMS = "http://192.0.2.11:8000/v1/models", {"teams": {"t": {"keys": ["k"]}}}
RULES = "nft list ruleset 2>/dev/null || true; iptables -S"


def asked_from(lab, node):
    return lab.shell(node, f"curl -s -m 5 -o /dev/null -w '%{{http_code}}' {REPLICA} || true")


def through_endpoint(lab, key):
    body = ("-d", '{"model": "s", "messages": [{"role": "user", "content": "Hi"}], "stream": true}')
    headers = ("-H", f"x-api-key: {key}", "-H", "Content-Type: application/json")
    return status_of(lab, f"{ENDPOINT}/v1/chat/completions", *headers, *body)


@pytest.fixture(params=["nftables", "iptables"])
def packet_filter(request, lab):
    if request.param == "iptables":
        lab.shell("npu-01", "mv /usr/sbin/nft /usr/sbin/nft.away")
    yield
    lab.shell("npu-01", "[ ! -e /usr/sbin/nft.away ] || mv /usr/sbin/nft.away /usr/sbin/nft")


def test_a_replica_is_closed_through_a_boot_and_opened_without_a_restart(lab, packet_filter, tmp_path):
    services = {"s": vllm(hosts="npu-01")}
    lab.deploy(services, ascend_endpoint=TEAMS)
    assert [status_of(lab, REPLICA), asked_from(lab, "npu-02"), through_endpoint(lab, "k")] == ["000", "200", "200"]
    assert lab.deploy(services, ascend_endpoint=TEAMS).changed == 0
    assert "ascend_endpoint_tokens_total" in lab.call("run", "curl", "-s", f"{ENDPOINT}/metrics").text
    assert "ascend_endpoint" not in lab.shell("npu-02", f"curl -s {ENDPOINT}/metrics")

    lab.call("stop", "npu-01").succeeded()
    lab.call("start", "npu-01").succeeded()
    seconds_until(lambda: asked_from(lab, "gw-01") == "200", 120)
    assert status_of(lab, REPLICA) == "000"

    engines, services["s"]["allow_from"] = lab.containers(), ["192.0.2.0/30"]
    lab.deploy(services, ascend_endpoint=TEAMS)
    assert status_of(lab, REPLICA) == "200" and lab.containers() == engines

    lab.play("remove", {}, ascend_only="s").succeeded()
    assert "npufleet" not in lab.shell("npu-01", f"{RULES}; ls /var/lib").lower()
    lab.play("usage", {}, ascend_usage_file=str(tmp_path / "usage.json")).succeeded()
    (row,) = json.loads((tmp_path / "usage.json").read_text())["rows"]
    assert (row["team"], row["model"], row["requests"]) == ("t", "s", 1) and row["output_tokens"] > 0


def test_a_key_is_revoked_although_a_service_has_errors(lab):
    services, without = {"s": vllm(hosts="npu-01")}, {"teams": {"t": {"keys": ["new"]}}}
    lab.deploy(services, ascend_endpoint=TEAMS)
    lab.play("status", services, ascend_endpoint=without).failed_with("gateway.differs", "in its keys")
    broken = {**services, "other": vllm(hosts="npu-02", parallel={"tp": 3}, engine="none")}
    lab.play("deploy", broken, ascend_endpoint=without).failed_with("have the inventory's keys")
    assert [through_endpoint(lab, key) for key in ("k", "new")] == ["401", "200"]
