"""What a member asks of the memory of its devices."""

from __future__ import annotations

from ..._inventory.service import Service
from ..._planner.engine import Demand
from ..._planner.layout import Layout
from . import sizes

# Left to itself SGLang works a fraction out, and stays below this.
_HIGHEST_OWN_FRACTION = 0.9


def demand(layout: Layout, service: Service) -> Demand:
    options = service.options
    is_wide = options.get("dtype") in ("float", "float32")
    changes_the_weights = any(flag in options for flag in ("cpu-offload-gb", "json-model-override-args"))
    # Attention dp copies only the attention of a dense model, and the budget would count all of it.
    is_overcounted = layout.model.is_dense and sizes.tp_size(layout, service) > layout.sizes["tp"]
    return Demand(
        fraction=options.get("mem-fraction-static", _HIGHEST_OWN_FRACTION),
        # SGLang starts with whatever cache is left, and refuses the requests that are longer.
        context=None,
        cache_split=1,
        fraction_option="--mem-fraction-static",
        context_option="--context-length",
        cache_bytes_per_value=1 if "8" in str(options.get("kv-cache-dtype")) else 4 if is_wide else 2,
        weights_factor=2 if is_wide else 1,
        is_binding=not changes_the_weights and not is_overcounted,
    )
