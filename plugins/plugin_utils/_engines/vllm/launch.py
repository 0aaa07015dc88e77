"""Puts a vLLM member together: its processes, its ports and its probes."""

from __future__ import annotations

from pathlib import Path

from ....module_utils._findings import Findings
from ..._planner.layout import Layout, Slot
from ..interface import Launch, Probe, Process
from ..variables import hccl_ports
from . import modes, ray, rules, server
from .modes import Mode
from .options import SECRET_FLAGS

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
    mode = modes.choose(layout, layout.service.on(layout.leader.name).version, findings)
    return [_member(layout, mode, node, findings) for node in range(layout.nodes)]


def _member(layout: Layout, mode: Mode, node: int, findings: Findings) -> Launch:
    slot = layout.slots[node]
    rules.check_member(layout, layout.service.on(slot.host.name), findings)
    local_ranks = range(modes.local_ranks(layout) if mode is Mode.EXTERNAL else 1)
    processes = [
        Process(server.argv(layout, mode, node, rank, findings), server.env(layout, mode, slot, rank, findings))
        for rank in local_ranks
    ]
    api_ports = [layout.port + rank for rank in local_ranks] if node == 0 or mode is Mode.EXTERNAL else []
    ports = [*((port, "API") for port in api_ports), *hccl_ports(layout, slot, processes[0].env)]
    if node == 0:
        ports += [(server.rendezvous_port(layout, flag), f"--{flag}") for flag in server.rendezvous_flags(layout, mode)]
    if mode is Mode.RAY:
        argv, env, _ = processes[0]
        processes = [ray.node(layout, slot, env), *([ray.server(layout, argv, env)] if node == 0 else [])]
        ports += ray.ports(layout, slot)
    return Launch(
        processes=processes,
        probes=[_probe(layout, slot, port) for port in api_ports],
        ports=ports,
        driver_paths=_ON_310P if slot.host.hardware == "310p" else DRIVER_PATHS if layout.nodes > 1 else _ON_ONE_HOST,
        prepare=_PREPARE,
    )


def _probe(layout: Layout, slot: Slot, port: int) -> Probe:
    service, url = layout.service.on(slot.host.name), layout.api_url(slot, port)
    return Probe(
        url=url,
        model=service.served_name,
        health_url=f"{url}/health",
        metrics_url=f"{url}/metrics",
        progress_metrics="vllm:prompt_tokens_total|vllm:generation_tokens_total",
        key_variable=SECRET_FLAGS["api-key"],
    )
