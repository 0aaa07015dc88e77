"""MindIE's adapters and certificates."""

import re

import pytest

from ..planning import QWEN3_32B, env, mindie, mindie_sections, plan_one
from .hosts_in_memory import Hosts
from .mindie_split_cases import LORAS
from .pairing_cases import ADAPTER, AUTHORITY, TLS


def newest(hosts=1, **keys):
    return plan_one(mindie(**{"engine_version": "3.0.0", **keys}), hosts)


def probe(planned):
    return planned.decision.plan.services["s"][0].members[0].launch.probes[0]


def test_adapters_name_their_base_model():
    member = newest(loras=LORAS, served_name="qwen").members()[0]
    deploy = mindie_sections(member)["deploy"]
    assert deploy["LoraModules"] == [{"name": "sql", "path": "/data/loras/sql", "baseModelName": "qwen"}]
    assert (deploy["maxLoras"], deploy["maxLoraRank"]) == (8, 64)
    assert env(member)["MINDIE_ASYNC_SCHEDULING_ENABLE"] == "0"


@pytest.mark.parametrize(
    ("keys", "is_live"),
    [
        ({"model_config": {**QWEN3_32B, "num_hidden_layers": 2}}, True),
        ({"model_config": {"model_type": "llama"}}, False),
        ({"args": {"max-loras": 0}}, False),
        ({"engine_version": "2.3.0"}, False),
        ({"engine_version": "2.3.0", "args": {"models": {"llama": {"engine": {"graph": "python"}}}}}, True),
    ],
)
def test_where_adapters_change_without_a_restart(keys, is_live):
    assert bool(probe(newest(loras=LORAS, **keys)).adapter_calls) is is_live


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("Success: LoRA adapter 'a' added successfully.", "done"),
        ("The LoRA adapter 'a' cannot be found.", "done"),
        ("The LoRA adapter 'a' is waiting to unload.", "again"),
        ("Call to load LoRA method failed: ... some adapters are currently being unloaded.", "again"),
        ("Call to load LoRA method failed: ... and none are currently unloading.", None),
    ],
)
def test_the_body_of_a_200_decides(body, outcome):
    calls = probe(newest(loras=LORAS)).adapter_calls
    assert next((name for name in ("done", "again") if re.search(calls[name], body)), None) == outcome


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"loras": {"sorted": "/data/loras/a"}}, "lora.name"),
        ({"loras": {f"a{n}": f"/data/loras/{n}" for n in range(9)}}, "mindie.lora"),
        ({"env": {"MINDIE_ASYNC_SCHEDULING_ENABLE": 1}}, "mindie.lora"),
        ({"args": {"enable-prefix-caching": True}}, "mindie.plugins"),
    ],
)
def test_adapters_that_mindie_refuses(keys, code):
    assert newest(**{"loras": LORAS, **keys}).errors == [code]


def test_an_adapter_of_too_high_a_rank_is_named():
    hosts = Hosts(1)
    hosts.seen["npu-1"]["adapters"] = {LORAS["sql"]: {**ADAPTER, "config": {"r": 128}}}
    planned = hosts.run("deploy", {"s": mindie(engine_version="3.0.0", loras=LORAS)})
    assert "--max-lora-rank to 128" in planned.said("mindie.lora")


def test_tls_covers_every_plane_and_the_probes():
    planned = newest(2, nodes=2, tls=TLS)
    for member in planned.members():
        server, backend = (mindie_sections(member)[name] for name in ("server", "backend"))
        assert server["httpsEnabled"]
        assert backend["interNodeTLSEnabled"]
        keys = {server["tlsPk"], server["managementTlsPk"], server["metricsTlsPk"], backend["interNodeTlsPk"]}
        assert keys == {"security/ascend-serve/key.pem"}
    own = probe(planned)
    assert all(url.startswith("https://") for url in (own.url, own.health_url, own.metrics_url))
    assert "PRIVATE KEY" not in planned.text


def test_the_leader_must_be_named_and_a_follower_must_be_a_client():
    stranger, only_server = AUTHORITY.issue(addresses=["192.0.2.9"]), AUTHORITY.issue(for_clients=False)
    said = newest(2, nodes=2, tls={**TLS, "hosts": {"npu-1": stranger, "npu-2": only_server}}).said("tls.certificate")
    assert "IP:192.0.2.1" in said
    assert "TLS client on this host" in said
