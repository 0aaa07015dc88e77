"""Settings that vllm-ascend takes, but ignores or is likely to stumble over."""

from __future__ import annotations

from ....module_utils._findings import Findings
from ..._inventory.service import Service
from ..._planner.layout import Layout
from ..._planner.model import Model
from . import connectors
from .settings import as_mapping, drafts, tokens

_DEFAULT_BUFFER_MB = 200


def check(layout: Layout, model: Model, service: Service, findings: Findings) -> None:
    additional = as_mapping(service.options, "additional-config")
    for key in ("torchair_graph_config", "ascend_scheduler_config"):
        if key in additional and service.version >= (0, 12, 0):
            fix = "remove it; graphs are set by --compilation-config"
            findings.warning("vllm.obsolete_setting", f"vllm-ascend no longer reads {key}", fix)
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
    """Twice the room for every expert to get one 16-bit vector of each token that a device decodes."""
    if not layout.sizes["ep"] or layout.world == 1:
        return 0
    batch = -(
        -(tokens(service.options.get("max-num-seqs")) or 256) * (1 + drafts(service.options)) // layout.sizes["tp"]
    )
    return max(4 * batch * (model.experts or 0) * (model.size("hidden_size") or 0) >> 20, _DEFAULT_BUFFER_MB)
