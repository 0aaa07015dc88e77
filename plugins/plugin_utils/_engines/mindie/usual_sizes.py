"""The sizes that MindIE's guides use: tp alone, except for the large models of DeepSeek's shape."""

from __future__ import annotations

from ..._planner import vendor_sizes
from ..._planner.model import Model
from ..._planner.vendor_sizes import Sizes

_MOE_TP = 4
# With less, the vendor says that Kimi K2's answers may be garbled.
_KIMI_DP = 8
_KIMI_EXPERTS = 384


def usual_sizes(model: Model, hardware: str, nodes: int, per_node: int) -> list[Sizes]:
    world = nodes * per_node
    if not (model.has_mla and vendor_sizes.spreads_experts(model, hardware, world) and world > vendor_sizes.USUAL_TP):
        return [{"tp": world}]
    layouts = sorted(
        vendor_sizes.with_dp(model, nodes, per_node), key=lambda sizes: sizes["tp"] != vendor_sizes.USUAL_TP
    )
    # An export for MindIE has the model_type of DeepSeek, which has fewer experts.
    if "kimi" in str(model.value("model_type")) or model.experts == _KIMI_EXPERTS:
        return [{**sizes, "moe_ep": world} for sizes in layouts if sizes.get("dp", 1) >= _KIMI_DP]
    # The second form is for a service whose ep_level needs moe_tp 1.
    usual = [{**sizes, "moe_ep": world // moe_tp} for moe_tp in (_MOE_TP, 1) for sizes in layouts]
    return [*usual, {"tp": world // 2, "cp": 2, "sp": world // 2, "moe_ep": world}]
