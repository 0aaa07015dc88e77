"""Describes the directory of a LoRA adapter."""

from __future__ import annotations

import re
from pathlib import Path

from .._facts import AdapterFiles
from .model_files import read_object
from .shards import read_header

_CONFIG = "adapter_config.json"
_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
# These layers read the model's hidden state.
_READS_HIDDEN = re.compile(r"\.(q_proj|k_proj|v_proj|gate_proj|up_proj)\.lora_A\.")


def describe_adapter(location: str) -> AdapterFiles:
    """Reads the adapter's config, and the hidden size of the model that it was made for."""
    directory = Path(location)
    weights = next((directory / name for name in _WEIGHTS if (directory / name).is_file()), None)
    found: AdapterFiles = {"config": {}, "width": None, "problem": None}
    try:
        found["config"] = read_object(directory / _CONFIG)[1]
        if weights is None:
            raise ValueError(f"{directory} holds no {_WEIGHTS[0]}")
        try:
            tensors = read_header(weights)
        except ValueError as error:
            raise ValueError(f"{weights} is damaged: {error}") from error
        shapes = (
            entry.get("shape") for name, entry in tensors.items() if _READS_HIDDEN.search(name) and "vis" not in name
        )
        found["width"] = next((shape[-1] for shape in shapes if shape), None)
    except OSError as error:
        found["problem"] = f"cannot read {error.filename}: {error.strerror}"
    except ValueError as error:
        found["problem"] = str(error)
    return found
