"""Builds what a vLLM member runs: its processes, ports, probes and memory demand."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from ....module_utils._findings import Findings
from ..._inventory.service import Service
from ..._inventory.values import Version
from ..._planner.engine import Demand, Launch, Port, Probe, Process
from ..._planner.layout import Layout, Slot
from ..variables import hccl_ports
from . import blocks, connectors, datadist, lora, modes, ray, router, rules, server, split_rules, transfer
from .model_rules import with_overrides
from .modes import Mode
from .settings import tokens, uses_graphs

_ON_310P = (
    "/usr/local/dcmi",
    "/usr/local/bin/npu-smi",
    "/usr/local/Ascend/driver/lib64",
    "/usr/local/Ascend/driver/version.info",
    "/etc/ascend_install.info",
)
_ON_ONE_HOST = (*_ON_310P, "/usr/local/Ascend/driver/tools/hccn_tool")
DRIVER_PATHS = (*_ON_ONE_HOST, "/etc/hccn.conf")

_PREPARE = Path(__file__).with_name("prepare.sh").read_text(encoding="utf-8")


def members(layout: Layout, findings: Findings) -> list[Launch]:
    if layout.split and layout.role == "router":
        return [router.launch(layout, layout.split, findings)]
    completed = {host: _completed(layout, layout.service.on(host), findings) for host in layout.hosts}
    layout = replace(layout, service=replace(layout.service, overridden=completed))
    mode = modes.choose(layout, layout.leader_service.version, findings)
    launches = [_member(layout, mode, node, findings) for node in range(layout.nodes)]
    return [_with_transfer(launch, layout, mode, node, findings) for node, launch in enumerate(launches)]


def _completed(layout: Layout, service: Service, findings: Findings) -> Service:
    """Returns the service with the options and variables added that `loras` and KV transfer need."""
    if layout.split:
        split_rules.check_side(layout, service, findings)
        service = transfer.with_connector(layout, layout.split, service, findings)
    return lora.with_adapters(layout, blocks.with_interleave(layout, service, findings), findings)


def _with_transfer(launch: Launch, layout: Layout, mode: Mode, node: int, findings: Findings) -> Launch:
    if not layout.split:
        return launch
    slot = layout.slots[node]
    launch = replace(launch, ports=[*launch.ports, *transfer.ports(layout, mode, node)])
    if connectors.of(layout.service.on(slot.host.name)) is not connectors.DATADIST:
        return launch
    datadist.check(layout, slot, findings)
    table, own_rows = datadist.table(layout.split), datadist.own_rows(layout.split, layout.role, slot)
    return replace(launch, files={datadist.PATH: table}, parts_read={datadist.PATH: own_rows})


def _member(layout: Layout, mode: Mode, node: int, findings: Findings) -> Launch:
    slot = layout.slots[node]
    service = layout.service.on(slot.host.name)
    rules.check_member(layout, service, findings)
    needs_addresses = layout.nodes > 1 or "kv-transfer-config" in service.options
    local_ranks = range(modes.local_ranks(layout) if mode is Mode.EXTERNAL else 1)
    processes = [
        Process(server.argv(layout, mode, node, rank, findings), server.env(layout, mode, slot, rank, findings))
        for rank in local_ranks
    ]
    api_ports = modes.api_ports(layout, node)
    ports = [*(Port(port, "API") for port in api_ports), *hccl_ports(layout, slot, processes[0].env)]
    if node == 0:
        ports += [
            Port(port, f"--{flag}", for_peers=True) for flag, port in server.rendezvous_ports(layout, mode).items()
        ]
    if mode is Mode.RAY:
        argv, env, _ = processes[0]
        processes = [ray.node(layout, slot, env), *([ray.server(layout, argv, env)] if node == 0 else [])]
        ports += ray.ports(layout, slot)
    return Launch(
        processes=processes,
        probes=[_probe(layout, slot, port) for port in api_ports],
        ports=ports,
        driver_paths=_ON_310P if slot.host.hardware == "310p" else DRIVER_PATHS if needs_addresses else _ON_ONE_HOST,
        prepare=_PREPARE,
        demand=_demand(layout, service),
        shm_size=ray.SHM_SIZE if mode is Mode.RAY or service.executor == "ray" else "1g",
        advised_driver=_advised_driver(service),
    )


def _advised_driver(service: Service) -> tuple[Version, str] | None:
    if service.version >= (0, 18, 0) and uses_graphs(service.options):
        return (25, 5, 1), "older ones have failed to capture graphs"
    return ((25, 0, 0), "older ones have failed with this image's CANN") if service.version >= (0, 11, 0) else None


def _probe(layout: Layout, slot: Slot, port: int) -> Probe:
    service, url = layout.service.on(slot.host.name), layout.api_url(slot, port)
    return Probe(
        url=url,
        model=service.served_name,
        task=service.task if not layout.split or split_rules.takes_plain_requests(layout, service) else "health",
        health_url=f"{url}/health",
        metrics_url=f"{url}/metrics",
        progress_metrics="vllm:(?:prompt_tokens_total|generation_tokens_total|kv_cache_usage_perc|gpu_cache_usage_perc)",
        key_variable=service.engine.key_variable,
        adapter_calls=lora.calls(layout, service, url),
    )


def _demand(layout: Layout, service: Service) -> Demand:
    options, model = service.options, with_overrides(layout.model, service)
    context = tokens(options["max-model-len"]) if "max-model-len" in options else model.scaled_context_length
    narrow = "8" in str(options.get("kv-cache-dtype")) or "c8" in str(options.get("additional-config"))
    narrow = narrow or bool(re.search(r"(?i)a\dc8", service.model))
    wide = options.get("dtype") in ("float", "float32")
    by_hand = ("cpu-offload-gb", "offload-group-size", "kv-cache-memory-bytes", "num-gpu-blocks-override")
    return Demand(
        fraction=float(options.get("gpu-memory-utilization", 0.92 if service.version >= (0, 20, 0) else 0.9)),
        context=context if service.task == "generate" else None,
        cache_split=layout.sizes["dcp"] * layout.sizes["cp"],
        cache_bytes_per_value=1 if narrow else 4 if wide else 2,
        weights_factor=2 if wide else 1,
        is_binding=not any(flag in options for flag in by_hand) and model.layers == layout.model.layers,
    )
