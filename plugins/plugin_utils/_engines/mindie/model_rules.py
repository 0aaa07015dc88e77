"""Checks a model for MindIE: its shape, the chip, its export format and its file modes."""

from __future__ import annotations

import stat
from collections.abc import Collection

from ....module_utils._containers.runtime import plain_user
from ....module_utils._findings import Findings
from ....module_utils._weights.description import DESCRIPTION
from ....module_utils._weights.model_files import CONFIG
from ..._inventory.command_line import Options
from ..._plain import merged
from ..._planner import quantisation
from ..._planner.layout import Layout
from ..._planner.model import Model, divisors
from ..._words import listed
from .plugins import plugins_in
from .sections import DEPLOY, MODEL, Config, sections

# The values of `quantize` that MindIE takes. An s in the name means sparse.
_QUANTISATIONS = (
    *("w8a8", "w8a8_dynamic", "w8a8_pdmix", "w8a8_mix", "w8a16", "w4a16", "w4a8_dynamic"),
    *("w8a8s", "w8a8sc", "w16a16s", "w16a16sc"),
)
# The hardware to which the vendor's guides limit a type.
_ONLY_ON = {"w8a8sc": ("310p",), "w16a16sc": ("310p",), "w8a16": ("a2", "a3")}
# The first release known to take a missing `quantize` from the description of the weights.
_READS_DESCRIPTION = (2, 3, 0)


def check(layout: Layout, config: Config, chosen: Options, findings: Findings) -> None:
    service, model, parts = layout.leader_service, layout.model, sections(config)
    if service.task != "generate":
        findings.refuse("task.unavailable", f"MindIE's server has no task {service.task}", "use engine: vllm")
    if "mindie-motor" in service.image.rpartition("/")[2]:
        message = f"{service.image} is built on vllm-ascend, and is not known to hold MindIE's own server"
        findings.warning("image.engine", message, "use engine: vllm with it, or an image named mindie")
    _check_shape(layout, model, findings)
    rope = chosen["rope-scaling"]
    scaled = Model({CONFIG: merged(dict(model.config), {"rope_scaling": rope})}) if rope else model
    length, limit = parts[DEPLOY]["maxSeqLen"], scaled.scaled_context_length
    if limit and length > limit:
        message = f"max-seq-len {length} is beyond the model's {limit}"
        findings.warning("model.context", message, f"use at most {limit}, or extend it with rope-scaling")
    if "vision_config" in model.config and parts[MODEL]["npuMemSize"] == -1:
        message = "the vendor says that a multimodal model cannot size its cache by itself"
        findings.warning("mindie.multimodal", message, "set npuMemSize in mindie_config's ModelConfig")
    if "mtp" in plugins_in(config) and model.weights.get("bytes") and not model.weights["draft_bytes"]:
        findings.warning("model.draft", "the weights hold no layer for multi-token prediction", "use an export with it")
    if layout.leader.hardware == "310p":
        if chosen["dtype"] == "bfloat16" or (chosen["dtype"] == "auto" and model.dtype == "bfloat16"):
            findings.error("model.dtype", "310P has no bfloat16", "use dtype float16")
        if model.has_mla:
            findings.warning("model.chip", "the vendor documents no model with MLA on 310P", "use A2 or A3")
    _check_export(layout, model, parts[MODEL]["backendType"], findings)


def _check_shape(layout: Layout, model: Model, findings: Findings) -> None:
    """Warns of sizes that do not divide the model. MindIE pads instead of refusing, with unknown results."""
    tp, moe_ep = layout.sizes["tp"], layout.sizes["moe_ep"]
    if model.heads and model.heads % tp:
        message = f"tp {tp} does not divide the {model.heads} attention heads, which MindIE then pads"
        findings.warning("parallel.heads", message, f"use {listed(divisors(model.heads), 'or')}")
    if model.experts and model.experts % moe_ep:
        message = f"moe_ep {moe_ep} does not divide the {model.experts} experts"
        findings.warning("parallel.experts", message, f"use moe_ep {listed(divisors(model.experts), 'or')}")
    if layout.sizes["pp"] > 1 and is_deepseek(layout):
        findings.warning("mindie.undocumented", "the vendor's checker wants pp 1 for DeepSeek", "use dp or cp instead")
    if model.is_dense and moe_ep > 1:
        findings.warning("parallel.ep", f"moe_ep is {moe_ep}, but the model is dense", "remove moe_ep and moe_tp")


def _check_export(layout: Layout, model: Model, backend: str, findings: Findings) -> None:
    if backend == "atb":
        _check_quantize(layout, model, findings)
    method, group = quantisation.method(model), model.quantisation.get("group_size", 0)
    if group not in (0, 64, 128, None):
        message = f"the weights have group_size {group}, and MindIE takes 0, 64 or 128"
        findings.error("model.export", message, "use an export for MindIE")
    elif method and not model.value("quantize"):
        message = f"the weights are quantised with {method}, which MindIE may not read"
        findings.warning("model.quantization", message, "use an export from Huawei's ModelSlim, or BF16")
    cut = model.weights.get("presharded")
    if cut and cut["layout"] != "part directories":
        findings.error("model.export", "the weights were sharded beforehand for vLLM", "use an export for MindIE")
    elif cut and cut["parts"] != layout.world:
        message = f"the weights were cut for {cut['parts']} devices, not {layout.world}"
        findings.error("model.presharded", message, f"use tp {cut['parts']}")


def _check_quantize(layout: Layout, model: Model, findings: Findings) -> None:
    files, hardware, version = model.description_files, layout.leader.hardware, layout.leader_service.version
    stated, described = str(model.value("quantize") or ""), model.description["model_type"].lower()
    if files and not stated:
        suffix = max(files, key=len)[len("quant_model_description_") : -len(".json")]
        message = "the weights are quantised, but config.json has no quantize field"
        fix = f'use an export for MindIE, or add "quantize": "{described or suffix or "w8a8"}" if that is its type'
        if DESCRIPTION not in files or (model.weights.get("description") and not described):
            findings.error("model.export", message, fix)
        elif version < _READS_DESCRIPTION:
            findings.warning("model.quantization", f"{message}, which MindIE before 2.3 may need", fix)
    kind = stated or described
    if kind and kind.lower() not in _QUANTISATIONS:
        report = findings.error if version <= layout.service.engine.newest else findings.warning
        message = f"the weights are quantised as {kind}, and MindIE takes {listed(_QUANTISATIONS, 'or')}"
        report("model.quantization", message, "use such an export from Huawei's ModelSlim, or BF16")
    elif hardware not in _ONLY_ON.get(kind, (hardware,)):
        message = f"the weights are {kind}, which the vendor supports only on {listed(_ONLY_ON[kind])}"
        findings.warning("model.chip", message, "use a W8A8 export")


def check_file_mode(layout: Layout, replaced_files: Collection[str], findings: Findings) -> None:
    """Checks the owner and mode of the model's files. From 2.3, root fails only on a world-writable file."""
    service, model = layout.leader_service, layout.model
    if not (model.from_host and model.weights) or service.env.get("MINDIE_CHECK_INPUTFILES_PERMISSION") == "0":
        return
    user, config = plain_user(service.container.user), f"{service.model}/{CONFIG}"
    weights = model.weights
    checked = [] if config in replaced_files else [(config, weights["config_uid"], weights["config_mode"], 0o640)]
    if user != "0":
        checked.append((service.model, weights["directory_uid"], weights["directory_mode"], 0o750))
    for path, owner, mode, widest in checked:
        is_unwanted = mode & ~widest or (user.isdecimal() and int(user) != owner)
        is_certain = user != "0" or mode & stat.S_IWOTH
        if is_unwanted and (is_certain or service.version < (2, 3, 0)):
            message = f"{path} has mode {mode:o} and owner {owner}; MindIE wants {widest:o} and its own user"
            fix = "chmod and chown it, or set env.MINDIE_CHECK_INPUTFILES_PERMISSION: 0"
            (findings.error if is_certain else findings.warning)("mindie.file_mode", message, fix)


def is_deepseek(layout: Layout) -> bool:
    if layout.model.config:
        return layout.model.has_mla or "deepseek" in str(layout.model.config.get("model_type"))
    directory = layout.service.model.lower()
    return "deepseek" in directory and "distill" not in directory
