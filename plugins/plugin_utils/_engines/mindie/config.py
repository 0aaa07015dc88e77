"""Builds MindIE's config.json."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ..._inventory import addresses
from ..._planner.layout import Layout, Slot
from . import daemons, tls
from .options import BACKEND, DEPLOY, MODEL, OPTIONS, SCHEDULE, SERVER
from .sections import Config, sections


def build(layout: Layout, slot: Slot, chosen: Mapping[str, Any]) -> Config:
    """Every key that some version reads unconditionally is written; the others ignore what they do not know."""
    distributed = daemons.is_distributed(layout)
    config: Config = {
        "Version": "1.0.0",
        SERVER: _server(layout, slot),
        BACKEND: {
            "backendName": "mindieservice_llm_engine",
            "modelInstanceNumber": 1,
            "npuDeviceIds": [layout.logical_ids(slot)[: daemons.size(layout)]],
            "tokenizerProcessNumber": 8,
            "multiNodesInferEnabled": layout.nodes > 1 and not distributed,
            "multiNodesInferPort": layout.internal_port(2),
            "interNodeTLSEnabled": False,
            DEPLOY: {MODEL: [_model(layout)]},
            SCHEDULE: {"templateType": "Standard", "templateName": "Standard_LLM"},
        },
        "LogConfig": _log(layout, chosen),
        "EnableDynamicAdjustTimeoutConfig": False,
    }
    parts = sections(config)
    for name, option in OPTIONS.items():
        if isinstance(option.lands, tuple) and chosen[name] is not None and (not option.needs or chosen[option.needs]):
            section, key = option.lands
            parts[section][key] = chosen[name]
    _add_plugins(parts, chosen)
    if daemons.is_side(layout):
        parts[SERVER].update(inferMode="dmi", managementIpAddress=slot.host.address, distDPServerEnabled=distributed)
        parts[SCHEDULE]["distributedEnable"] = distributed
    if distributed:
        parts[SERVER].update(daemons.ports(layout, 0))
    if layout.service.tls:
        tls.switch_on(config, layout)
    return config


def listen_address(layout: Layout, slot: Slot) -> str:
    """With a rank table MIES_CONTAINER_IP overrides ipAddress, and must be the address in the table."""
    return slot.host.address if layout.nodes > 1 or daemons.is_side(layout) else layout.listen(slot)


def _server(layout: Layout, slot: Slot) -> Config:
    listen = listen_address(layout, slot)
    return {
        "ipAddress": listen,
        # /stopService is on the management port, and asks for no key.
        "managementIpAddress": "::1" if ":" in listen else "127.0.0.1",
        "port": layout.port,
        "managementPort": layout.internal_port(0),
        "metricsPort": layout.internal_port(1),
        "allowAllZeroIpListening": addresses.is_wildcard(listen),
        "httpsEnabled": False,
        "fullTextEnabled": False,
        "inferMode": "standard",
        "interCommTLSEnabled": False,
        "interCommPort": layout.internal_port(3),
        "distDPServerEnabled": False,
    }


def _model(layout: Layout) -> Config:
    service = layout.service
    always = ("tp",) if layout.sizes["pp"] > 1 else ("tp", "moe_tp")
    written = layout.sizes if daemons.is_side(layout) else {*always, *service.parallel}
    return {
        "modelInstanceType": "Standard",
        "modelName": service.served_name,
        "modelWeightPath": service.on(layout.leader.name).model,
        "worldSize": daemons.size(layout),
        "npuMemSize": -1,
        "backendType": "atb",
        "kv_trans_timeout": 10,
        "kv_link_timeout": 1080,
        **{key: size for key, size in sorted(layout.sizes.items()) if key in written},
    }


def _log(layout: Layout, chosen: Mapping[str, Any]) -> Config:
    if layout.service.on(layout.leader.name).version >= (2, 1, 0):
        return {"dynamicLogLevel": "", "dynamicLogLevelValidHours": 2, "dynamicLogLevelValidTime": ""}
    # 2.0's test builds still read these; its release candidates went over to MINDIE_LOG_LEVEL.
    return {"logLevel": chosen["log-level"], "logFileSize": 20, "logFileNum": 20, "logPath": "logs/mindie-server.log"}


def _add_plugins(parts: dict[str, Config], chosen: Mapping[str, Any]) -> None:
    """Plugins share one object, with their names in a comma list."""
    plugins: dict[str, Config] = {}
    if chosen["enable-multi-token-prediction"]:
        plugins["mtp"] = {"num_speculative_tokens": chosen["multi-token-prediction-tokens"]}
    if chosen["enable-lookahead"]:
        level, window, guesses = (chosen[f"lookahead-{name}"] for name in ("level", "window", "guess-set-size"))
        plugins["la"] = {"level": level, "window": window, "guess_set_size": guesses}
        parts[DEPLOY]["speculationGamma"] = (level - 1) * (window + guesses)
    if chosen["enable-memory-decoding"]:
        length = chosen["memory-decoding-length"]
        plugins["memory_decoding"] = {"decoding_length": length, "dynamic_algo": chosen["memory-decoding-dynamic-algo"]}
        parts[DEPLOY]["speculationGamma"] = length
    if chosen["enable-split"]:
        plugins["splitfuse"] = {}
        parts[SCHEDULE].update(templateType="Mix", enableSplit=True, splitType=False, splitStartType=False)
    if chosen["enable-prefix-caching"]:
        plugins["prefix_cache"] = {}
        parts[SCHEDULE]["enablePrefixCache"] = True
    if plugins:
        parameters = {key: value for plugin in plugins.values() for key, value in plugin.items()}
        parts[MODEL]["plugin_params"] = json.dumps({"plugin_type": ",".join(plugins), **parameters})


def plugins_in(config: Config) -> list[str]:
    """Read back from the finished config, since mindie_config may have set them."""
    parameters = sections(config)[MODEL].get("plugin_params") or {}
    try:
        names = (json.loads(parameters) if isinstance(parameters, str) else parameters)["plugin_type"]
        return [name.strip() for name in names.split(",") if name.strip()]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []
