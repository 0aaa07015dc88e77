"""Warns of settings that vllm-ascend accepts, but ignores or is likely to fail on."""

from __future__ import annotations

from ....module_utils._findings import Findings
from ..._inventory.service import Service
from ..._planner.layout import Layout
from ..._planner.model import Model
from . import connectors
from .settings import as_mapping, drafts, tokens

_DEFAULT_BUFFER_MB = 200
# The first release that ignores each, and what to do.
_OBSOLETE_VARIABLES = {
    "VLLM_USE_V1": ((0, 11, 1), "remove it"),
    "VLLM_ASCEND_ENABLE_CONTEXT_PARALLEL": ((0, 21, 0), "remove it: parallel.cp needs no switch"),
    "ASCEND_BUFFER_POOL": ((0, 23, 0), "set HCCL_INTRA_ROCE_ENABLE=1, or ASCEND_ENABLE_USE_FABRIC_MEM=1 on A3's HCCS"),
}


def check(layout: Layout, model: Model, service: Service, findings: Findings) -> None:
    additional = as_mapping(service.options, "additional-config")
    for key in ("torchair_graph_config", "ascend_scheduler_config"):
        if key in additional and service.version >= (0, 12, 0):
            fix = "remove it; graphs are set by --compilation-config"
            findings.warning("vllm.obsolete_setting", f"vllm-ascend no longer reads {key}", fix)
    for name, (gone_by, fix) in _OBSOLETE_VARIABLES.items():
        if name in service.env and service.version >= gone_by:
            findings.warning("vllm.obsolete_setting", f"vllm-ascend no longer reads {name}", fix)
    has_port_range = "HCCL_HOST_SOCKET_PORT_RANGE" in service.env or service.share_devices
    if has_port_range and layout.sizes["ep"] and layout.world > 1 and layout.leader.hardware == "a2":
        message = "on A2, HCCL_HOST_SOCKET_PORT_RANGE does not work with the MC2 operators that ep may use"
        findings.warning("parallel.ep", message, "remove ep, or do without that variable and share_devices")
    first_safe = 20000 + 1000 * len(layout.leader.devices)
    transfer = connectors.own_entry(as_mapping(service.options, connectors.FLAG))
    kv_port = tokens(transfer.get("kv_port")) or 0
    if 20000 <= kv_port < first_safe and transfer.get("kv_connector") != connectors.DATADIST.name:
        message = f"kv_port {kv_port} lies where Mooncake picks ports at random"
        findings.warning("vllm.kv_port", message, f"use {first_safe} or above")
    buffer, needed = tokens(service.env.get("HCCL_BUFFSIZE")) or _DEFAULT_BUFFER_MB, _buffer_mb(layout, model, service)
    if buffer < needed:
        message = f"expert parallelism is likely to need more than HCCL's buffer of {buffer} MB"
        findings.warning("vllm.hccl_buffer", message, f"set env.HCCL_BUFFSIZE to {needed} or more")


def _buffer_mb(layout: Layout, model: Model, service: Service) -> int:
    """Estimates HCCL's buffer: twice the room to send every expert a 16-bit vector of each token of a batch."""
    if not layout.sizes["ep"] or layout.world == 1:
        return 0
    requests = tokens(service.options.get("max-num-seqs")) or 256
    batch = -(-requests * (1 + drafts(service.options)) // layout.sizes["tp"])
    return max(4 * batch * (model.experts or 0) * (model.size("hidden_size") or 0) >> 20, _DEFAULT_BUFFER_MB)
