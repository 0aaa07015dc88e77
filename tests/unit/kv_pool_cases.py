"""For each finding of a KV cache pool: a run that raises it, and one like it that does not."""

from ..planning import plan_one, vllm
from .hosts_in_memory import UNREACHABLE, Hosts

POOLED = {"s": vllm(kv_pool={"memory_gib": 8})}


def planned(**keys):
    return lambda: plan_one(vllm(kv_pool=True, **keys), 2)


def lending(gib):
    return lambda: Hosts(1).run("deploy", {"s": vllm(kv_pool={"memory_gib": gib})})


def without_master():
    hosts = Hosts(2)
    hosts.silent["npu-1"] = UNREACHABLE
    return hosts.run("deploy", {"s": {**POOLED["s"], "kv_pool": {"host": "npu-1"}}})


CASES = {
    "kv_pool.release": (planned(engine_version="0.10.2"), planned(engine_version="0.11.0")),
    "kv_pool.setting": (planned(host_overrides={"npu-2": {"env": {"PYTHONHASHSEED": 1}}}), planned()),
    "kv_pool.memory": (lending(128), lending(64)),
    "kv_pool.huge_pages": (lending(32), lending(8)),
    "kv_pool.master": (without_master, lambda: Hosts(2).run("deploy", POOLED)),
}
