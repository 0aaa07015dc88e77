"""Builds changed copies of a model's JSON files, to be mounted over the originals, which are never written."""

from __future__ import annotations

import json

from ....module_utils._findings import Findings
from ....module_utils._weights.model_files import CONFIG, GENERATION_CONFIG
from ..._inventory.command_line import Options
from ..._plain import merged
from ..._planner.layout import Layout
from ..._planner.model import ModelJson

_DTYPES = {"half": "float16", "float": "float32", "auto": None}


def files(layout: Layout, directory: str, chosen: Options, findings: Findings) -> dict[str, str]:
    model, result = layout.model, {}
    changes = {CONFIG: _config_changes(layout, chosen), GENERATION_CONFIG: chosen["override-generation-config"]}
    for name, change in changes.items():
        if not change:
            continue
        original = model.files.get(name)
        if original is None and model.from_host:
            message = f"there is no {directory}/{name} to lay the changes over, and the weights are mounted read-only"
            findings.refuse("model.file_missing", message, "create it, with {} as its content")
        elif original is None and not model.files and not layout.leader.seen:
            message = f"the model's {name} is not known here, so the plan shows only the changes to it"
            findings.warning("model.unknown", message, "set model_config to see the whole file")
        changed = merged(dict(original or {}), change)
        if changed != original:
            result[f"{directory}/{name}"] = json.dumps(changed, indent=2) + "\n"
    return result


def _config_changes(layout: Layout, chosen: Options) -> ModelJson:
    # 310P has no bfloat16.
    dtype = chosen["dtype"] or ("float16" if layout.leader.hardware == "310p" else "auto")
    dtype = _DTYPES.get(dtype, dtype)
    changes = {"torch_dtype": dtype, "rope_scaling": chosen["rope-scaling"], "rope_theta": chosen["rope-theta"]}
    if "dtype" in layout.model.config:  # The name that newer exports use.
        changes["dtype"] = dtype
    changes = {key: value for key, value in changes.items() if value}
    language = layout.model.config.get("text_config")
    if changes and isinstance(language, dict):  # A multimodal model's language part has its own, which win.
        changes["text_config"] = {**changes, **({"dtype": dtype} if dtype and "dtype" in language else {})}
    return changes
