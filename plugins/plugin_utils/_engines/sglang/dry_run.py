"""Runs in the image, for _checks/ask_parser.py: SGLang goes on until it has resolved and checked its options."""

from __future__ import annotations

import importlib
import importlib.util
import os
from typing import Any

LAST_STEP = "sglang.srt.server_args:ServerArgs.from_cli_args"
OWN_CHECKS = r"/sglang/srt/(server_args\.py|arg_groups/)"


def prepare(device_bytes: int) -> None:
    """With torch_npu and no device, SGLang cannot even be imported. So a device like the host's is feigned."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    if not importlib.util.find_spec("torch_npu"):
        return
    importlib.import_module("torch")
    npu: Any = importlib.import_module("torch_npu").npu
    npu.is_available = lambda: True
    npu.mem_get_info = lambda *__: (device_bytes, device_bytes)


def finish(options: Any) -> None:
    """Takes the next steps of a start, without the server around them. Before 1.0, the options resolve themselves."""
    if hasattr(options, "resolve_once"):
        options.resolve_once()
    # An encoder starts by another way, which has no such check.
    if not getattr(options, "encoder_only", False):
        options.check_server_args()
