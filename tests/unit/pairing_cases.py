"""The findings about prefill/decode, adapters and certificates that hold for every engine."""

from ..certificates import Authority
from ..planning import QWEN3_32B, mindie, plan_one, vllm
from .hosts_in_memory import Hosts
from .inventory_cases import m, v

AUTHORITY = Authority()
TLS = {"ca": AUTHORITY.pem, **AUTHORITY.issue()}
ADAPTER = {"config": {"r": 8}, "width": 5120, "problem": None}


def split(prefill=None, decode=None, **keys):
    return vllm(prefill={"hosts": "npu-1", **(prefill or {})}, decode={"hosts": "npu-2", **(decode or {})}, **keys)


def sides(bad, good=None):
    return tuple(lambda keys=keys: plan_one(split(**keys), 2) for keys in (bad, good or {}))


def adapter(**changes):
    def run(found):
        hosts = Hosts(1)
        hosts.seen["npu-1"]["adapters"] = {"/data/loras/a": found}
        return hosts.run("deploy", {"s": vllm(loras={"a": "/data/loras/a"})})

    return lambda: run({**ADAPTER, **changes}), lambda: run(ADAPTER)


def _resize(**settings):
    hosts = Hosts(2).deployed({"s": split()})
    return hosts.run("deploy", {"s": split(decode={"devices": "0-3"})}, **settings)


def _silent_by_name(**stated):
    hosts = Hosts(2)
    hosts.variables["npu-2"] = {"ansible_host": "npu-2.example.com", **stated}
    hosts.deployed({"s": split()})
    return hosts.run("deploy", {"s": split()}, limit=["npu-1"])


def _behind_gateway(**gateway):
    return plan_one(mindie(tls=TLS, gateway=gateway, engine_version="3.0.0"), groups={"ascend_gateway": ["npu-1"]})


CASES = {
    "split.incomplete": (lambda: plan_one(vllm(prefill={}), 2), lambda: plan_one(split(), 2)),
    "split.shared_key": sides({"decode": {"served_name": "other"}}, {"decode": {"served_name": "s"}}),
    "split.task": sides({"task": "embed"}),
    "split.model": sides({"model_config": QWEN3_32B, "decode": {"model_config": {"num_hidden_layers": 2}}}),
    "split.partial": (lambda: _resize(ascend_only="s-npu-2-0"), _resize),
    "split.unknown_host": (_silent_by_name, lambda: _silent_by_name(ascend_address="192.0.2.2")),
    "container.privileged": sides({"devices": "4-7"}, {"devices": "0-3"}),
    "lora.name": v({"loras": {"s": "/data/a"}}, {"loras": {"a": "/data/a"}}),
    "lora.missing": adapter(problem="cannot read adapter_config.json"),
    "lora.model": adapter(width=4096),
    "tls.unreadable": m({"tls": {**TLS, "key": "/absent.pem"}}, {"tls": TLS}, engine_version="3.0.0"),
    "tls.certificate": m({"tls": {**TLS, "ca": Authority().pem}}, {"tls": TLS}, engine_version="3.0.0"),
    "gateway.open": (_behind_gateway, lambda: _behind_gateway(api_keys=["k"])),
}
