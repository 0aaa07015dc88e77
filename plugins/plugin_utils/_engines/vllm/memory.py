"""What a member asks of the memory of its devices."""

from __future__ import annotations

import re

from ..._inventory.service import Service
from ..._planner.engine import Demand
from ..._planner.layout import Layout
from .model_rules import with_overrides
from .settings import tokens


def demand(layout: Layout, service: Service) -> Demand:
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
        fraction_option="--gpu-memory-utilization",
        context_option="--max-model-len",
        cache_bytes_per_value=1 if narrow else 4 if wide else 2,
        weights_factor=2 if wide else 1,
        is_binding=not any(flag in options for flag in by_hand) and model.layers == layout.model.layers,
    )
