"""Reads an SGLang server that somebody else started."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ....module_utils._containers.survey import FoundProcess, ProcessSearch
from ..._inventory.engine import EngineInfo
from ..._planner.layout import device_count
from ..._planner.running import NotUnderstood, ProcessReading
from .. import running
from ..running import PYTHON, SCRIPT, number
from . import sizes
from .options import MODULE
from .server import DEFAULT_FLAGS

_SERVER = rf"({PYTHON} -m {re.escape(MODULE)}|{SCRIPT}sglang serve)"
SEARCH = ProcessSearch(pattern=rf"{_SERVER}( |$)", files=running.OPTIONS_FILE)
_PLACING_FLAGS = ("tp-size", "node-rank", "dist-init-addr", "base-gpu-id", "gpu-id-step", "nccl-port")


def read(engine: EngineInfo, process: FoundProcess, beside: Sequence[FoundProcess]) -> ProcessReading:
    options = running.options_of(process, engine, _SERVER, "sglang serve")
    if options.get("disaggregation-mode", "null") != "null":
        raise NotUnderstood(running.IS_A_SIDE)
    # The other size flags stay: `parallel` alone does not say whether dp makes whole copies.
    own = {name: value for name, value in options.items() if name not in _PLACING_FLAGS}
    keys = running.as_keys(
        dict(item for item in own.items() if item not in DEFAULT_FLAGS.items()), engine, "127.0.0.1", 30000
    )
    keys["parallel"].update(sizes.meant_by(options))
    nodes, devices = max(number(options, "nnodes", 1), 1), device_count(keys["parallel"])
    first, step = number(options, "base-gpu-id", 0), max(number(options, "gpu-id-step", 1), 1)
    return ProcessReading(
        keys,
        running.without(process["env"], ["SGLANG_HOST_IP"]),
        devices,
        processes=nodes,
        meets_at=running.endpoint(str(options.get("dist-init-addr"))) if nodes > 1 else None,
        rank=number(options, "node-rank", 0),
        positions=range(first, first + step * (devices // nodes), step),
    )
