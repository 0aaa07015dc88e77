"""The findings about MindIE's prefill and decode, adapters and certificates."""

from ..planning import mindie, plan_one
from .inventory_cases import m
from .pairing_cases import TLS

LORAS = {"sql": "/data/loras/sql"}


def split(prefill=None, decode=None, **keys):
    sides = {"prefill": {"hosts": "npu-1", **(prefill or {})}, "decode": {"hosts": "npu-2", **(decode or {})}}
    return mindie(**sides, **keys)


def sides(bad, good=None):
    return tuple(lambda keys=keys: plan_one(split(**keys), 3) for keys in (bad, good or {}))


CASES = {
    "mindie.split": sides({"decode": {"args": {"cache-block-size": 64}}}),
    "mindie.split_undocumented": sides({"args": {"enable-prefix-caching": True}}),
    "mindie.roles": sides({}, {"decode": {"hosts": "npu-2,npu-3", "nodes": 2}}),
    "mindie.lora": m({"model_config": {"quantize": "w8a8"}}, loras=LORAS),
    "mindie.undocumented": m({"args": "--decode-policy-type 1"}, {"args": "--decode-policy-type 0"}),
    "mindie.tls": m({}, {"engine_version": "3.0.0"}, tls=TLS),
}
