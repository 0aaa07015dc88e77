"""Builds what SGLang's router runs. It sends each request to one prefill and one decode replica."""

from __future__ import annotations

import re

from ....module_utils._findings import Findings
from ..._inventory import command_line
from ..._planner.engine import Backend, Call, Launch, Port, Probe, Process
from ..._planner.layout import Layout, Split
from ..variables import variables
from . import transfer

# By its own defaults the router takes minutes to notice that a replica has come or gone.
_DEFAULTS = {"worker-startup-check-interval": "5", "health-check-interval-secs": "10"}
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


def member(layout: Layout, split: Split, findings: Findings) -> Launch:
    slot, service = layout.slots[0], layout.service
    url, metrics_port = layout.api_url(slot, layout.port), layout.internal_port(0)
    listen = layout.listen(slot)
    # The router joins --host and --port with a colon.
    planned = {"host": f"[{listen}]" if ":" in listen else listen, "port": layout.port}
    planned.update({"prometheus-host": listen, "prometheus-port": metrics_port})
    given = _given(layout, planned, findings)
    replicas = [replica for replica in split.replicas if replica.in_service]
    argv = ["python3", "-m", "sglang_router.launch_router", "--pd-disaggregation"]
    for replica in replicas:
        bootstrap = [str(transfer.bootstrap_port(replica))] if replica.role == "prefill" else []
        argv += [f"--{replica.role}", _url(replica), *bootstrap]
    for name, value in {**planned, **_DEFAULTS, **dict(sorted(given.items()))}.items():
        argv += [f"--{name}", *map(str, [] if value is True else value if isinstance(value, list) else [value])]
    metrics_url = f"{layout.api_url(slot, metrics_port)}/metrics"
    return Launch(
        processes=[Process(argv, variables(service, {}, {}, findings))],
        probes=[Probe(url, service.served_name, f"{url}/health", metrics_url, "smg_worker_requests_active")],
        ports=[Port(layout.port, "the router"), Port(metrics_port, "the router's metrics")],
        # The small balancer for debugging has no API for its workers.
        backends=() if "mini-lb" in given else [_backend(replica, f"{url}/workers") for replica in replicas],
    )


def _given(layout: Layout, planned: dict[str, object], findings: Findings) -> dict[str, object]:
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


def _backend(replica: Layout, workers_url: str) -> Backend:
    worker: dict[str, object] = {"url": _url(replica), "worker_type": replica.role}
    if replica.role == "prefill":
        worker["bootstrap_port"] = transfer.bootstrap_port(replica)
    its_id = rf'"id": ?"([^"]+)", ?"url": ?"{re.escape(_url(replica))}"'
    leave = Call("DELETE", f"{workers_url}/{{id}}", lookup=(workers_url, its_id))
    return Backend(replica, [Call("POST", workers_url, worker)], [leave])
