"""What AscendStoreConnector demands, and its look-up of each prompt at Mooncake's master."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from .. import hccn_conf
from ..channel import Channel
from ..driver import Driver
from ..failure import StartFailure
from .rules import require

_NAMES = ("AscendStoreConnector", "MooncakeConnectorStoreV1")
_BLOCK_TOKENS = 128
# vLLM's chain of block hashes begins with random bytes, unless this variable is set.
_FIRST_HASH = os.environ.get("PYTHONHASHSEED") or os.urandom(8).hex()
_TRANSPORTS = {
    "a2": ("HCCL_INTRA_ROCE_ENABLE",),
    "a3": ("HCCL_INTRA_ROCE_ENABLE", "ASCEND_ENABLE_USE_FABRIC_MEM"),
    "950": ("ASCEND_LOCAL_COMM_RES", "ASCEND_GLOBAL_RESOURCE_CONFIG"),
}


def split_off(config: dict[str, Any]) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
    """Returns the store's part of --kv-transfer-config, and the other connector's."""
    entries = [config]
    if config.get("kv_connector") == "MultiConnector":
        require(config.get("kv_role"), "Please specify kv_role when kv_connector is set")
        entries = config.get("kv_connector_extra_config", {}).get("connectors")
        require(entries, "AssertionError: ktcs is not None")
    store = next((entry for entry in entries if entry.get("kv_connector") in _NAMES), None)
    return store, next((entry for entry in entries if entry is not store), None)


class Pool:
    def __init__(self, store: dict[str, Any], driver: Driver) -> None:
        require(store.get("kv_role") in ("kv_both", "kv_producer", "kv_consumer"), "Unsupported kv_role")
        backend = store.get("kv_connector_extra_config", {}).get("backend", "mooncake")
        require(backend == "mooncake", f"The stand-in has no backend {backend}.")
        path = os.environ.get("MOONCAKE_CONFIG_PATH", "")
        require(path, "The environment variable 'MOONCAKE_CONFIG_PATH' is not set.")
        try:
            config = json.loads(Path(path).read_text())
        except (OSError, ValueError) as error:
            raise StartFailure(f"{type(error).__name__}: {error}") from None
        require(config.get("protocol", "ascend") == "ascend", "MooncakeBackend does not support protocol")
        require(
            _bytes(config.get("global_segment_size", 1 << 30)) % (1 << 30) == 0, "The segment is not aligned to 1GB"
        )
        has_transport = any(os.environ.get(name, "0") != "0" for name in _TRANSPORTS.get(driver.hardware, ()))
        has_addresses = driver.hardware == "950" or os.path.exists(hccn_conf.PATH)
        address, _, port = os.environ.get("MOONCAKE_MASTER", config.get("master_server_address", "")).rpartition(":")
        is_reached = port.isdecimal() and Channel.dial(address, int(port), 0)
        is_set_up = has_transport and has_addresses and config.get("metadata_server") == "P2PHANDSHAKE"
        require(is_reached and is_set_up, "Initialize mooncake failed.")
        self._master, self._host, self._looks_up = (address, int(port)), driver.host, store["kv_role"] != "kv_consumer"

    def remark(self, body: dict[str, Any]) -> str:
        """A master that is gone means a miss. One that is frozen stalls the request: the look-up has no time-out."""
        words = str(body.get("messages") or body["prompt"]).split()
        channel = Channel.dial(*self._master, 0) if self._looks_up else None
        if channel is None:
            return ""
        channel.send(key=" ".join([_FIRST_HASH, *words[:_BLOCK_TOKENS]]), host=self._host)
        holder = (channel.receive() or {}).get("holder")
        channel.close()
        return f" The prefix came from {holder}." if holder and len(words) >= _BLOCK_TOKENS else ""


def _bytes(size: object) -> int:
    match = re.fullmatch(r"([\d.]+)\s*(gb|mb|kb|b)?", str(size).strip().lower())
    if not match:
        raise StartFailure(f"ValueError: Invalid format: '{size}'")
    return int(float(match[1]) * 1024 ** "bkmg".index((match[2] or "b")[0]))
