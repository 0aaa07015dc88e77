"""Runs in the image, for _checks/ask_parser.py: `vllm serve` goes on until it has built its whole configuration.

That takes in the fields of JSON flags, the names of parsers, and the rules between flags and with the model's config.
"""

from __future__ import annotations

import os
import tempfile

LAST_STEP = "vllm.engine.arg_utils:EngineArgs.create_engine_config"
OWN_CHECKS = r"/vllm/(config(\.py|/)|engine/arg_utils\.py|entrypoints/)"
PLUGIN_CHECKS = r"/vllm_ascend/(platform|ascend_config)\.py|/vllm/platforms/"


def prepare(device_bytes: int) -> None:
    # Every mount is read-only here, and a hub's client would retry for long.
    os.environ.update(VLLM_CACHE_ROOT=tempfile.mkdtemp(), HF_HUB_OFFLINE="1", VLLM_NO_USAGE_STATS="1")
