"""Reads a service's `gateway`, and the hosts of the gateways."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils._findings import Findings
from .._words import shown
from . import addresses, service_keys, values
from .certificates import pem
from .fields import Fields, read_fields, section
from .hosts import VARIABLES
from .service import GatewaySettings
from .values import RawMapping, Variables

GATEWAY_GROUP = "ascend_gateway"
GATEWAY_VARIABLES = ("ansible_host", "ascend_address", "ascend_container_runtime", "ascend_maintenance")
FLOATING_ADDRESS = "ascend_gateway_address"
# A gateway that gives no metrics answers this as it does /health, so Prometheus still learns whether it serves.
METRICS_PATH, METRICS_PARAMETER, METRICS_VALUE = "/health", "format", "prometheus"
MONITORING_GROUP = "ascend_monitoring"
# In place of the readers of the metrics: the hosts of that group, or else the controller.
WATCHERS = ("(monitoring)",)


@dataclass(frozen=True)
class GatewayHost:
    name: str
    # An address, or a name that clients can look up.
    address: str
    runtime: str | None
    maintenance: bool = False


def read_gateway_host(name: str, variables: Variables, findings: Findings) -> GatewayHost:
    stated = read_fields(
        {key: value for key, value in variables.items() if key in VARIABLES}, VARIABLES, findings.about(hosts=[name])
    )
    login = variables.get("ansible_host")
    address = (
        stated.get("ascend_address")
        or addresses.as_address(login or name)
        or (login if isinstance(login, str) else name)
    )
    return GatewayHost(name, address, stated.get("ascend_container_runtime"), stated.get("ascend_maintenance", False))


def in_service(hosts: Mapping[str, GatewayHost]) -> list[GatewayHost]:
    """Those that clients are to call. If all are in maintenance, clients have no better place to go."""
    return [host for host in hosts.values() if not host.maintenance] or list(hosts.values())


def listener_keys() -> dict[str, values.Parser]:
    """The keys that a gateway and the endpoint have in common."""
    return {
        "port": values.integer(1, 65535),
        "image": service_keys.image_reference,
        "tls": section,
        "metrics": _readers,
    }


def gateway_keys() -> dict[str, values.Parser]:
    return {**listener_keys(), "api_keys": api_keys}


def tls_keys(files: Mapping[str, str | None]) -> dict[str, values.Parser]:
    return {"cert": pem("CERTIFICATE", files, "gateway.tls"), "key": pem("PRIVATE KEY", files, "gateway.tls")}


def read_gateway(raw: RawMapping | bool, files: Mapping[str, str | None], findings: Findings) -> GatewaySettings | None:
    if raw is False:
        return None
    return GatewaySettings(**read_listener({} if raw is True else raw, gateway_keys(), files, findings, "gateway"))


def read_listener(
    raw: RawMapping, keys: Mapping[str, values.Parser], files: Mapping[str, str | None], findings: Findings, within: str
) -> Fields:
    """Reads the keys of a gateway or of the endpoint."""
    given = read_fields(raw, keys, findings, within)
    if "tls" in given:
        kinds, within = tls_keys(files), f"{within}.tls"
        tls = read_fields(given.pop("tls"), kinds, findings, within)
        tls.require(kinds, "give both cert and key", findings, within)
        given["pem"] = "".join(f"{tls.get(key, '').strip()}\n" for key in kinds)
    return given


def _readers(value: Any) -> tuple[str, ...]:
    """Parses who may read the metrics: true for everyone, false for nobody, or addresses and networks."""
    if (switch := values.or_none(values.boolean, value)) is not None:
        return GatewaySettings().metrics if switch else ()
    try:
        # Refuse an IPv6 zone: it can hold any text, and HAProxy does not support it.
        words = [word.replace("%", "?") for word in values.names(value)]
        return tuple(str(ipaddress.ip_network(word, strict=False)) for word in words)
    except (ValueError, values.BadValue):
        fix = "use true, false, or the addresses and networks that may read them, such as [192.0.2.0/24]"
        raise values.BadValue(f"is {shown(value)}", fix) from None


def api_keys(value: Any) -> tuple[str, ...]:
    if isinstance(value, dict) or (isinstance(value, list) and any(isinstance(key, dict) for key in value)):
        raise values.BadValue("holds a mapping", "give a list of the keys alone, without names: [KEY, KEY]")
    keys = tuple(key.strip() for key in values.lines(value))
    if not keys or not all(re.fullmatch(r"[!-~]+", key) for key in keys):
        fix = "give a list of keys, each of printable ASCII without spaces"
        raise values.BadValue("is empty, or holds a key that no client could send", fix)
    return keys
