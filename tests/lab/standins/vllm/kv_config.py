"""What vllm-ascend's connectors demand of --kv-transfer-config, and of LLMDataDist's rank table."""

from __future__ import annotations

import json
import os
import uuid
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..driver import Device
from ..failure import StartFailure
from ..model import is_mixture_of_experts
from .rules import require

MOONCAKE, LAYERWISE, HYBRID = "MooncakeConnectorV1", "MooncakeLayerwiseConnector", "MooncakeHybridConnector"
DATADIST = "LLMDataDistCMgrConnector"
_SIDE_OF_ROLE = {"kv_producer": "prefill", "kv_consumer": "decode"}


@dataclass(frozen=True)
class KvConfig:
    connector: str
    side: str
    engine_id: str
    first_port: int
    own_sizes: dict[str, int]
    # What the other side is expected to have; LLMDataDist is not told.
    peer_sizes: dict[str, int] | None


def read(flags: Namespace, model: dict[str, Any], version: str) -> KvConfig:
    config = flags.kv_transfer_config
    connector, role = config.get("kv_connector"), config.get("kv_role")
    known = (MOONCAKE, LAYERWISE, DATADIST if version.startswith("0.11.") else HYBRID)
    require(connector in known, f"Unsupported connector type: {connector}")
    require(role in _SIDE_OF_ROLE, f"Unsupported kv_role: {role}")
    side, engine_id = _SIDE_OF_ROLE[role], f"{config.get('engine_id', '')}-{uuid.uuid4().hex}"
    own = {
        "dp_size": flags.data_parallel_size,
        "tp_size": flags.tensor_parallel_size,
        "pp_size": flags.pipeline_parallel_size,
    }
    if connector == DATADIST:
        return KvConfig(connector, side, engine_id, int(os.environ.get("VLLM_ASCEND_LLMDD_RPC_PORT", 5557)), own, None)
    sizes = {name: _sizes(config, name) for name in ("prefill", "decode")}
    require(sizes[side] == own, f"KV transfer '{side}' config has a conflicting size: {sizes[side]}, not {own}.")
    # From 0.14 each engine of a dense model sets its own dp to 1, and then checks the sizes again.
    require(
        is_mixture_of_experts(model) or own["dp_size"] == 1 or version.startswith("0.11."),
        f"KV transfer '{side}' config has a conflicting data parallel size. Expected 1, but got {own['dp_size']}.",
    )
    _check_pair(connector, sizes["prefill"], sizes["decode"], model)
    context = flags.prefill_context_parallel_size * flags.decode_context_parallel_size
    require(connector != HYBRID or context == 1, "Mooncake Hybrid Connector only support cp_world_size == 1.")
    peer = sizes["decode" if side == "prefill" else "prefill"]
    return KvConfig(connector, side, engine_id, int(config.get("kv_port", 14579)), own, peer)


def _sizes(config: dict[str, Any], side: str) -> dict[str, int]:
    given = config.get("kv_connector_extra_config", {}).get(side, {})
    require("tp_size" in given and "dp_size" in given, f"kv_connector_extra_config.{side} needs tp_size and dp_size")
    return {key: given.get(key, 1) for key in ("dp_size", "tp_size", "pp_size")}


def _check_pair(connector: str, prefill: dict[str, int], decode: dict[str, int], model: dict[str, Any]) -> None:
    require(decode["pp_size"] == 1, "decode pp size must be 1")
    require(
        connector == LAYERWISE or prefill["tp_size"] >= decode["tp_size"],
        "prefill_tp_size must be greater than or equal to the decode_tp_size",
    )
    require(
        model.get("kv_lora_rank") or prefill["tp_size"] % decode["tp_size"] == 0,
        "Prefill TP size must be divisible by Decode TP size.",
    )


def cluster_ids(side: str, address: str, devices: list[Device]) -> list[int]:
    """From LLMDataDist's table, in which a worker looks for its host's address and its visible devices."""
    try:
        table = json.loads(Path(os.environ["DISAGGREGATED_PREFILL_RANK_TABLE_PATH"]).read_text())
        rows = {name: table[f"{name}_device_list"] for name in ("prefill", "decode")}[side]
    except (KeyError, OSError, ValueError) as error:
        raise StartFailure(f"AssertionError: Please set path of rank_table: {error!r}") from None
    visible = os.environ.get("ASCEND_RT_VISIBLE_DEVICES")
    own = [
        row
        for row in rows
        if row["server_id"] == address and row["device_id"] in (visible or row["device_id"]).split(",")
    ]
    require(len(own) >= len(devices), f"Can't read the target server_id {address} from rank table")
    for row, device in zip(own, devices):
        is_right = (row["device_id"], row["device_ip"]) == (str(device.id), device.address)
        require(is_right, f"LLM_LINK_FAILED: device {device.id} has {device.address}, and the table says {row}")
    return [int(row["cluster_id"]) for row in own]
