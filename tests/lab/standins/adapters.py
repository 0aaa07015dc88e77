"""What every engine demands of a LoRA adapter's directory."""

from __future__ import annotations

import json
from pathlib import Path

from .failure import StartFailure


class BadAdapter(StartFailure):
    """It ends a start, or fails the request that asked for the load."""


def check(directory: str, highest_rank: int | None = None) -> None:
    try:
        rank = int(json.loads(Path(directory, "adapter_config.json").read_text())["r"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BadAdapter(f"No adapter found for {directory}: {error!r}") from None
    if not any(Path(directory, f"adapter_model.{kind}").is_file() for kind in ("safetensors", "bin")):
        raise BadAdapter(f"{directory} doesn't contain tensors")
    if highest_rank and rank > highest_rank:
        raise BadAdapter(f"LoRA rank {rank} is greater than max_lora_rank {highest_rank}.")
