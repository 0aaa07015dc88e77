"""What vllm-ascend lacks on 310P."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....module_utils._findings import Findings
from ..._planner.model import Model


def check(sizes: Mapping[str, int], model: Model, options: Mapping[str, Any], findings: Findings) -> None:
    lacking = {
        "MLA": model.has_mla,
        "sparse attention": model.has_sparse_attention,
        "expert parallelism": sizes["ep"],
        "KV transfer": "kv-transfer-config" in options,
        "bfloat16": options.get("dtype") == "bfloat16",
    }
    for feature in (feature for feature, used in lacking.items() if used):
        fix = "use --dtype float16" if feature == "bfloat16" else "do without it, or use A2 or A3"
        findings.error("vllm.310p", f"vllm-ascend has no {feature} on 310P", fix)
    if "max-model-len" not in options:
        message = "on 310P the attention mask for the model's full context can exhaust memory"
        findings.warning("vllm.310p_length", message, "set --max-model-len")
