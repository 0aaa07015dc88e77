"""What MindIE's Python workers check after the daemon has accepted the configuration."""

from __future__ import annotations

import json
import os
import shutil
from typing import Any

from ..failure import StartFailure
from .config import Config

SHM_GIB_FOR_DP = {2: 2, 4: 3, 8: 5, 16: 9}
PLUGIN_PARAMETERS: dict[str, dict[str, tuple[int, int]]] = {
    "mtp": {"num_speculative_tokens": (0, 5)},
    "la": {"level": (3, 16), "window": (1, 16), "guess_set_size": (1, 16)},
    "memory_decoding": {"decoding_length": (1, 16)},
    "prefix_cache": {},
    "splitfuse": {},
}


def parallel_sizes(model: dict[str, Any], world: int, per_node: int) -> dict[str, int]:
    def size(name: str, default: int) -> int:
        return default if model.get(name, -1) == -1 else int(model[name])

    dp, cp, sp, pp, moe_ep = (size(name, 1) for name in ("dp", "cp", "sp", "pp", "moe_ep"))
    tp = size("tp", world)
    moe_tp = size("moe_tp", tp)
    if pp > 1:
        rules = [
            (pp * tp == world and dp == 1, "World size must equal to pp_size * tp_size, and dp_size must be 1"),
            ({"MASTER_IP", "MASTER_PORT"} <= set(os.environ), "pp needs MASTER_IP and MASTER_PORT"),
        ]
    else:
        rules = [
            (dp * cp * tp == world, "World size must equal to attn_dp_size * attn_cp_size * attn_tp_size"),
            (tp <= per_node or tp == world, "tp must fit in one node or equal the world size"),
            (max(moe_ep, 1) * moe_tp == world, "World size must equal to moe_ep_size * moe_tp_size"),
            (moe_tp <= per_node or moe_tp == world, "moe_tp must fit in one node or equal the world size"),
            (sp in (1, tp), "sp must be 1 or equal tp"),
        ]
    sizes = {"world": world, "dp": dp, "cp": cp, "tp": tp, "sp": sp, "pp": pp, "moe_tp": moe_tp, "moe_ep": moe_ep}
    for holds, rule in (*rules, (dp == 1 or cp == 1, "dp and cp cannot be enabled together")):
        if not holds:
            raise StartFailure(f"ValueError: {rule}. Got {sizes}")
    return sizes


def check_shared_memory(dp: int) -> None:
    needed = max((gib for size, gib in SHM_GIB_FOR_DP.items() if dp >= size), default=1) * 2**30
    available = shutil.disk_usage("/dev/shm").total
    if available < needed:
        raise StartFailure(f"Shared memory size {needed} exceeds memory available in /dev/shm ({available})")


def check_overflow_mode(config: Config, hardware: str) -> None:
    """torch_npu's check when it opens a device. Only the ATB backend has set the second variable by then."""
    is_forced = config.model["backendType"] == "atb" or os.environ.get("INF_NAN_MODE_FORCE_DISABLE") == "1"
    if os.environ.get("INF_NAN_MODE_ENABLE") == "0" and hardware != "310p" and not is_forced:
        raise StartFailure("RuntimeError: INF_NAN_MODE_ENABLE cannot be 0 here without INF_NAN_MODE_FORCE_DISABLE=1")


def check_plugins(config: Config) -> None:
    parameters = config.model.get("plugin_params") or {}
    try:
        parameters = json.loads(parameters) if isinstance(parameters, str) else parameters
        kinds = [kind.strip() for kind in parameters.get("plugin_type", "").split(",") if kind.strip()]
    except (ValueError, AttributeError):
        raise StartFailure("ValueError: plugin_params is not a JSON object with a plugin_type") from None
    for kind in kinds:
        if kind not in PLUGIN_PARAMETERS:
            raise StartFailure(f"NotImplementedError: Unsupported plugin type: {kind}")
        for name, (low, high) in PLUGIN_PARAMETERS[kind].items():
            if type(parameters.get(name)) is not int or not low <= parameters[name] <= high:
                raise StartFailure(f"ValueError: plugin {kind} needs {name} in the range [{low}, {high}]")
        _check_plugin_needs(kind, parameters, config)


def _check_plugin_needs(kind: str, parameters: dict[str, int], config: Config) -> None:
    if kind == "splitfuse" and config.schedule["templateType"] != "Mix":
        raise StartFailure("ValueError: plugin splitfuse needs templateType Mix")
    if kind == "la":
        gamma = (parameters["level"] - 1) * (parameters["window"] + parameters["guess_set_size"])
    elif kind == "memory_decoding":
        gamma = parameters["decoding_length"]
    else:
        return
    if config.deploy.get("speculationGamma", 0) < gamma:
        raise StartFailure(f"ValueError: plugin {kind} needs a speculationGamma of at least {gamma}")
    if os.environ.get("MINDIE_ASYNC_SCHEDULING_ENABLE") == "1":
        raise StartFailure(f"ValueError: plugin {kind} does not support asynchronous scheduling")
