"""The KV connectors that pair prefill with decode, and which of them a side uses."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from ....module_utils._findings import Findings
from ..._inventory.service import Service
from ..._inventory.values import RawMapping, Version, version_text
from ..._words import listed, shown
from .settings import as_mapping

FLAG = "kv-transfer-config"
EXTRA = "kv_connector_extra_config"


class Connector(NamedTuple):
    name: str
    short_name: str
    first: Version


MOONCAKE = Connector("MooncakeConnectorV1", "mooncake", (0, 10, 1))
LAYERWISE = Connector("MooncakeLayerwiseConnector", "layerwise", (0, 11, 0))
HYBRID = Connector("MooncakeHybridConnector", "hybrid", (0, 20, 2))
DATADIST = Connector("LLMDataDistCMgrConnector", "llmdatadist", (0, 9, 1))
_ALL = (MOONCAKE, LAYERWISE, HYBRID, DATADIST)
_BY_SPELLING = {
    spelling: connector
    for connector in _ALL
    for spelling in (connector.name.lower(), connector.short_name, f"mooncake{connector.short_name}")
} | {"mooncakev1": MOONCAKE}
_WITHOUT_DATADIST = (0, 12, 0)


def of(service: Service) -> Connector:
    """Returns the connector that a service names, or else the default of its release."""
    named = _named(service.connector) or _named_by(own_entry(as_mapping(service.options, FLAG)))
    return named or (MOONCAKE if service.version >= _WITHOUT_DATADIST else DATADIST)


def role(service: Service) -> str | None:
    """Returns the kv_role in a service's --kv-transfer-config, if it has one."""
    return str(found) if (found := as_mapping(service.options, FLAG).get("kv_role")) else None


def own_entry(config: RawMapping) -> RawMapping:
    """Returns the part of a transfer config that pairs prefill with decode. A MultiConnector also lists others."""
    return next(filter(_named_by, entries(config)), config)


def entries(config: RawMapping) -> list[Any]:
    extra = config.get(EXTRA)
    found = extra.get("connectors") if isinstance(extra, dict) else None
    return found if isinstance(found, list) and config.get("kv_connector") == "MultiConnector" else []


def check(service: Service, findings: Findings) -> None:
    entry, connector = own_entry(as_mapping(service.options, FLAG)), of(service)
    for text, meant in ((service.connector, _named(service.connector)), (entry.get("kv_connector"), _named_by(entry))):
        if text is not None and meant is None:
            why = "is upstream vLLM's own" if text == "MooncakeConnector" else "does not pair prefill with decode"
            fix = f"use {listed((known.name for known in _ALL), 'or')}"
            findings.refuse("split.connector", f"the connector {shown(text)} {why}", fix)
        elif meant not in (None, connector):
            findings.refuse("args.conflict", f"connector is {service.connector}, but --{FLAG} has {text}", "keep one")
    version = version_text(service.version)
    if service.version < connector.first or (connector is DATADIST and service.version == (0, 9, 2)):
        findings.error("split.connector", f"vllm-ascend {version} has no {connector.name}", "use a newer image")
    elif connector is DATADIST and service.version >= _WITHOUT_DATADIST:
        message = f"{connector.name} was last in vllm-ascend 0.11, and this is {version}"
        findings.error("split.connector", message, f"use {MOONCAKE.name}")


def _named(text: object) -> Connector | None:
    return _BY_SPELLING.get(re.sub(r"[-_ ]", "", str(text).lower()))


def _named_by(entry: object) -> Connector | None:
    if not isinstance(entry, dict):
        return None
    # Older recipes name the class and its module, in place of the registered name.
    if entry.get("kv_connector") == "MooncakeConnector" and "vllm_ascend" in str(entry.get("kv_connector_module_path")):
        return MOONCAKE
    return _named(entry.get("kv_connector"))
