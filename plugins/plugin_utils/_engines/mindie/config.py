"""Builds MindIE's config.json."""

from __future__ import annotations

from ....module_utils._findings import Findings
from ..._inventory import addresses
from ..._inventory.command_line import Options
from ..._planner.layout import Layout, Slot
from . import daemons, lora, raw_config, tls
from .options import OPTIONS, with_defaults
from .plugins import add_plugins
from .sections import BACKEND, DEPLOY, LOG, MODEL, SCHEDULE, SERVER, Config, sections


def build_config(layout: Layout, slot: Slot, findings: Findings) -> tuple[Config, Options]:
    """Returns the config of a member's first daemon, and the options that went into it."""
    service = layout.service.on(slot.host.name)
    raw = service.engine_keys.get("mindie_config", {})
    chosen = with_defaults({**service.options, **raw_config.as_options(raw)}, layout.model.context_length)
    config = _from_options(layout, slot, chosen)
    if raw:
        raw_config.merge(config, raw, layout, findings)
    if service.loras:
        lora.add(config, layout)
    return config, chosen


def config_of(layout: Layout, slot: Slot | None = None) -> Config:
    """Returns the config of a member, by default the leader, without reporting findings."""
    return build_config(layout, slot or layout.slots[0], Findings())[0]


def _from_options(layout: Layout, slot: Slot, chosen: Options) -> Config:
    """Builds the config from the options, with every key that any version requires. Others ignore extra keys."""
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
        LOG: _log(layout, chosen),
        "EnableDynamicAdjustTimeoutConfig": False,
    }
    parts = sections(config)
    for name, option in OPTIONS.items():
        if isinstance(option.lands, tuple) and chosen[name] is not None and (not option.needs or chosen[option.needs]):
            section, key = option.lands
            parts[section][key] = chosen[name]
    add_plugins(config, chosen)
    if daemons.is_side(layout):
        parts[SERVER].update(inferMode="dmi", managementIpAddress=slot.host.address, distDPServerEnabled=distributed)
        parts[SCHEDULE]["distributedEnable"] = distributed
    if distributed:
        parts[SERVER].update(daemons.ports(layout, 0))
    if layout.service.tls:
        tls.switch_on(config, layout)
    return config


def _server(layout: Layout, slot: Slot) -> Config:
    # With a rank table it must be the table's address, which MIES_CONTAINER_IP forces anyway.
    listen = slot.host.address if layout.nodes > 1 or daemons.is_side(layout) else layout.listen(slot)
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


def _log(layout: Layout, chosen: Options) -> Config:
    if layout.leader_service.version >= (2, 1, 0):
        return {"dynamicLogLevel": "", "dynamicLogLevelValidHours": 2, "dynamicLogLevelValidTime": ""}
    # 2.0's test builds still read these; its release candidates went over to MINDIE_LOG_LEVEL.
    return {"logLevel": chosen["log-level"], "logFileSize": 20, "logFileNum": 20, "logPath": "logs/mindie-server.log"}
