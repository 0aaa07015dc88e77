"""Pairs SGLang's prefill with decode: the KV transfer through MemFabric, and the router that calls one of each."""

from __future__ import annotations

import re
from pathlib import Path

from ....module_utils._findings import Findings
from ..._inventory import command_line
from ..._inventory.service import Service
from ..._planner.engine import Closed, Launch, Port, Probe, Process, RouterBackend, RouterRequest
from ..._planner.layout import Layout, Split
from ..._words import shown
from ..writing import no_proxy_defaults, variables, with_modules
from . import rules
from .options import BOOTSTRAP_PORT

BACKEND = "ascend"

_ROUTER_KEY = Path(__file__).with_name("router_key.py")
# By its own defaults the router takes minutes to notice that a replica has come or gone.
_ROUTER_DEFAULTS = {"worker-startup-check-interval": "5", "health-check-interval-secs": "10"}
_DECIDED_BY = {
    "host": "listen",
    "port": "port",
    "prometheus-port": "port",
    "prefill": "the key prefill",
    "decode": "the key decode",
    "worker-urls": "the keys prefill and decode",
    "service-discovery": "the keys prefill and decode",
}
_LEFT_TO_THE_GATEWAY = ("api-key", "control-plane-api-keys", "tls-cert-path", "tls-key-path")


def bootstrap_port(prefill: Layout) -> int:
    return prefill.flag_port(BOOTSTRAP_PORT, 0)


def store_replica(split: Split) -> Layout:
    """Returns the replica that runs MemFabric's store: the first prefill in service, as no engine starts without it."""
    return next((prefill for prefill in split.prefill if prefill.in_service), split.prefill[0])


def store(split: Split) -> tuple[str, int]:
    replica = store_replica(split)
    return replica.leader.address, replica.internal_port(1)


def agreement(split: Split) -> object:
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


def router(layout: Layout, split: Split, findings: Findings) -> Launch:
    slot, service = layout.slots[0], layout.service
    url, metrics_port = layout.api_url(slot, layout.port), layout.internal_port(0)
    listen = layout.listen(slot)
    # The router joins --host and --port with a colon.
    planned = {"host": f"[{listen}]" if ":" in listen else listen, "port": layout.port}
    planned.update({"prometheus-host": listen, "prometheus-port": metrics_port})
    given = _router_options(layout, planned, findings)
    replicas = [replica for replica in split.replicas if replica.in_service]
    argv = ["python3", "-m", "sglang_router.launch_router", "--pd-disaggregation"]
    for replica in replicas:
        bootstrap = [str(bootstrap_port(replica))] if replica.role == "prefill" else []
        argv += [f"--{replica.role}", _url(replica), *bootstrap]
    for name, value in {**planned, **_ROUTER_DEFAULTS, **dict(sorted(given.items()))}.items():
        argv += [f"--{name}", *map(str, [] if value is True else value if isinstance(value, list) else [value])]
    metrics_url = f"{layout.api_url(slot, metrics_port)}/metrics"
    launch = Launch(
        processes=[Process(argv, variables(service, no_proxy_defaults(service), {}, findings))],
        probes=[Probe(url, service.served_name, f"{url}/health", metrics_url, "smg_worker_requests_active")],
        ports=[Port(layout.port, "the router"), Port(metrics_port, "the router's metrics", closed=Closed.WITH_THE_API)],
        # The small balancer for debugging has no API for its workers.
        backends=() if "mini-lb" in given else [_backend(replica, f"{url}/workers") for replica in replicas],
    )
    return with_modules(launch, {"sitecustomize": _ROUTER_KEY}) if launch.backends and service.defaults >= 3 else launch


def _router_options(layout: Layout, planned: dict[str, object], findings: Findings) -> dict[str, object]:
    given = {}
    for name, value in command_line.parse(list(layout.service.router_args)).options:
        if name in _LEFT_TO_THE_GATEWAY:
            message = f"router.args has --{name}, and the router takes no key or certificate here"
            findings.refuse("key.unsupported", message, "remove it, and use gateway.api_keys or gateway.tls")
        elif name in _DECIDED_BY:
            if str(value) != str(planned.get(name)):
                message = f"router.args has --{name}, which the plan decides"
                findings.refuse("args.computed", message, f"remove it: it follows from {_DECIDED_BY[name]}")
        elif name != "pd-disaggregation":
            given[name] = value
    return given


def _url(replica: Layout) -> str:
    return replica.api_url(replica.slots[0], replica.port)


def _backend(replica: Layout, workers_url: str) -> RouterBackend:
    worker: dict[str, object] = {"url": _url(replica), "worker_type": replica.role}
    if replica.role == "prefill":
        worker["bootstrap_port"] = bootstrap_port(replica)
    its_id = rf'"id": ?"([^"]+)", ?"url": ?"{re.escape(_url(replica))}"'
    leave = RouterRequest("DELETE", f"{workers_url}/{{id}}", lookup=(workers_url, its_id))
    return RouterBackend(replica, [RouterRequest("POST", workers_url, worker)], [leave])
