"""Sets up and checks SGLang's KV transfer from prefill to decode, which goes through MemFabric."""

from __future__ import annotations

from ....module_utils._findings import Findings
from ..._inventory.service import Service
from ..._planner.layout import Layout, Split
from ..._words import shown
from . import rules
from .flags import BOOTSTRAP_PORT

BACKEND = "ascend"


def bootstrap_port(prefill: Layout) -> int:
    return prefill.flag_port(BOOTSTRAP_PORT, 0)


def store_replica(split: Split) -> Layout:
    """Returns the replica that runs MemFabric's store: the first prefill in service, as no engine starts without it."""
    return next((prefill for prefill in split.prefill if prefill.in_service), split.prefill[0])


def store(split: Split) -> tuple[str, int]:
    replica = store_replica(split)
    return replica.leader.address, replica.internal_port(1)


def pairing(split: Split) -> object:
    sides = [side[0] for side in (split.prefill, split.decode)]
    caches = [[rules.page_size(side.service), _cache_type(side.service)] for side in sides]
    return [list(store(split)), caches, [dict(side.sizes) for side in sides]]


def _cache_type(service: Service) -> str:
    return str(service.options.get("kv-cache-dtype", "auto")).replace("bfloat16", "bf16")


def check(split: Split, findings: Findings) -> None:
    prefill, decode = split.prefill[0], split.decode[0]
    service = prefill.service
    if (service.connector or BACKEND).lower() not in (BACKEND, "memfabric"):
        message = f"connector is {shown(service.connector)}, and SGLang on Ascend transfers through MemFabric"
        findings.refuse("value.invalid", message, f"use {BACKEND}, or remove it")
    if service.api_key:
        message = "SGLang's router would need the API key on its command line"
        findings.refuse("key.unsupported", message, "remove the key, and give clients one of gateway.api_keys")
    _check_caches(split, findings)
    if decode.sizes["pp"] not in (1, prefill.sizes["pp"]):
        message = f"decode has pp {decode.sizes['pp']}, and prefill has pp {prefill.sizes['pp']}"
        findings.error("sglang.sides", message, "give decode pp 1, or the pp of prefill")
    fewer, more = sorted(side.sizes["tp"] for side in (prefill, decode))
    if more % fewer:
        message = f"the ranks of prefill's tp {prefill.sizes['tp']} and decode's tp {decode.sizes['tp']} do not pair up"
        findings.error("sglang.sides", message, "make one a multiple of the other")
    if store_replica(split) is not prefill:
        message = f"{prefill.name} is out of service, so the MemFabric store is with {store_replica(split).name}"
        findings.warning("sglang.store", message, "deploy at a quiet time: moving it restarts every engine at once")


def _check_caches(split: Split, findings: Findings) -> None:
    types = split.values_of(_cache_type)
    # auto is the model's own type, which may well be bf16.
    settings = {
        "page-size": split.values_of(rules.page_size),
        "kv-cache-dtype": [] if types == ["auto", "bf16"] else types,
    }
    for flag, found in settings.items():
        if len(found) > 1:
            message = f"prefill and decode differ in --{flag}: {' and '.join(found)}"
            findings.error("sglang.sides", message, "give it once, for both")
