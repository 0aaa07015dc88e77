"""Checks a service for features that vllm-ascend lacks on 310P."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ....module_utils._findings import Findings
from ..._inventory.service import Service
from ..._planner.model import Model
from .settings import as_mapping, uses_graphs


def check(sizes: Mapping[str, int], model: Model, service: Service, findings: Findings) -> None:
    options = service.options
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
    compiler = as_mapping(as_mapping(options, "additional-config"), "ascend_compilation_config")
    # It became the default in 0.16, and from 0.23 the plugin switches it off here.
    if (0, 16, 0) <= service.version < (0, 23, 0) and uses_graphs(options) and compiler.get("enable_npugraph_ex", True):
        fix = "set additional-config's ascend_compilation_config.enable_npugraph_ex to false"
        findings.warning("model.chip", "310P has no npugraph_ex, with which this release compiles graphs", fix)
    _check_weights(model, service, findings)


def _check_weights(model: Model, service: Service, findings: Findings) -> None:
    """Checks the weights for 310P. The quantisation is guessed from the directory's name, so it only warns."""
    if model.experts and service.version < (0, 18, 0):
        report = findings.error if service.version < (0, 12, 0) else findings.warning
        report("model.chip", "this release of vllm-ascend may lack the MoE kernels for 310P", "use 0.23 or later")
    scheme = re.search(r"W\d+A\d+(SC?)?", service.model.upper())
    if model.experts and scheme and scheme[0] not in ("W8A8", "W16A16"):
        message = f"on 310P, experts must be unquantised or W8A8, and the model's name says {scheme[0]}"
        findings.warning("model.chip", message, "use such an export, or A2 or A3")
    elif scheme and scheme[0] == "W8A8SC" and not model.weights and "load-format" not in service.options:
        message = "the model's name says W8A8SC, and such weights are sharded beforehand for one tp"
        findings.warning("model.quantization", message, "set --load-format sharded_state")
