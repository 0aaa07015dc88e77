"""Turns what the hosts said into the variables of an inventory."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...module_utils._facts import HostFacts, Npu
from ...module_utils._findings import Findings
from ...module_utils._npu.hardware import CHOICES
from ...module_utils._npu.messages import NetworkedDevice
from .._checks import device_health, fleet_health
from .._inventory.addresses import as_address
from .._inventory.gateways import GATEWAY_GROUP
from .._inventory.hosts import INTERFACE_PLACEHOLDER, NETWORK_VARIABLES, VARIABLES, Host, read_variables, resolve_host
from .._inventory.patterns import FLEET_GROUP
from .._inventory.snapshot import Snapshot
from .._words import id_ranges, listed, natural_order
from . import common
from .connection import ConnectionVariables
from .inventory_text import InventoryEntry, inventory_text

# The operator's choices, which no host can tell.
_CHOICES = ("ascend_container_runtime", "ascend_maintenance", "ascend_devices_disabled", "ascend_device_pool")
_FAULTS = ("device.health", "fabric.link_down", "fabric.tls")
_FLEET_SETTINGS = ("ascend_owner", "ascend_gateway_image", "ascend_ignore_findings", "ascend_ping_matrix")


def discover(
    snapshot: Snapshot,
    readings: common.DeviceReadings,
    connections: Mapping[str, ConnectionVariables],
    findings: Findings,
) -> str:
    """Returns the text of an inventory that describes the hosts as they were observed.

    A host that was not read keeps its place and its stated variables, or the replicas after it would move.
    Hosts outside the fleet keep their groups and connections: they may hold weights, or run Prometheus.
    """
    entries = {}
    _warn_of_faults(snapshot, readings, findings)
    for name in sorted(connections, key=natural_order):
        stated = snapshot.hosts.get(name, snapshot.gateway_hosts.get(name, {}))
        about, seen = findings.about(hosts=[name]), readings.seen.get(name)
        if seen and seen["npu"]:
            entry = _entry_of(name, stated, seen, seen["npu"], about)
        else:
            note = "Not read: these are the values that were stated." if name in snapshot.hosts else ""
            entry = InventoryEntry(note, _as_stated(stated, list(VARIABLES), about))
        entries[name] = InventoryEntry(entry.comment, {**connections[name].variables, **entry.variables})
    groups = {
        group: sorted(members, key=natural_order)
        for group, members in sorted(snapshot.groups.items())
        if group != "all" and (members or group != "ungrouped")
    }
    main_groups = {group: groups.pop(group) for group in (FLEET_GROUP, GATEWAY_GROUP) if group in groups}
    settings = {name: snapshot.shared[name][0]["value"] for name in _FLEET_SETTINGS if name in snapshot.shared}
    withheld = sorted({name for connection in connections.values() for name in connection.withheld})
    return inventory_text(entries, main_groups, groups, settings, withheld)


def _warn_of_faults(snapshot: Snapshot, readings: common.DeviceReadings, findings: Findings) -> None:
    """A fault is only a warning here, since the file describes the hosts as they are."""
    findings = replace(findings, ignored=findings.ignored.union(_FAULTS))
    # What the inventory states of the devices is about to be replaced.
    choices = {name: _as_stated(snapshot.hosts[name], _CHOICES, Findings()) for name in readings.seen}
    hosts = [resolve_host(name, choices[name], Findings(), seen) for name, seen in readings.seen.items()]
    for host in hosts:
        problems = device_health.problems_of(host).items()
        faults = {device: [problem for problem in found if problem.code in _FAULTS] for device, found in problems}
        device_health.report(host, faults, findings)
    for group in fleet_health.by_hardware(hosts):
        fleet_health.compare_tls_switches(group, findings)


def _as_stated(variables: Mapping[str, Any], names: Sequence[str], findings: Findings) -> dict[str, Any]:
    given = {name: variables[name] for name in names if name in variables}
    understood = read_variables(given, findings)
    return {name: value for name, value in given.items() if name in understood}


def _entry_of(name: str, stated: Mapping[str, Any], seen: HostFacts, npu: Npu, findings: Findings) -> InventoryEntry:
    kept = _as_stated(stated, _CHOICES, findings)
    if not seen["addresses"]:  # The host lacks `ip`.
        kept.update(_as_stated(stated, ["ascend_address", "ascend_interface"], findings))
    elif as_address(stated.get("ascend_address")) in seen["addresses"]:
        kept["ascend_address"] = as_address(stated["ascend_address"])
    # Stating the family is how an operator vouches for a chip that we do not know.
    hardware = npu["hardware"] or _as_stated(stated, ["ascend_hardware"], findings).get("ascend_hardware")
    if not hardware:
        fix = f"only {CHOICES} are supported; if it is one of them, state ascend_hardware"
        findings.error("host.hardware", f"the chip {npu['devices'][0]['name']} is not known", fix)
    login = stated.get("ansible_host")
    host = resolve_host(name, {**kept, "ansible_host": login, "ascend_hardware": hardware}, Findings(), seen)
    common.refuse_unknown_fabric(host, "read", findings)
    variables = {
        "ascend_address": host.address if host.has_address and host.address != as_address(login or name) else None,
        "ascend_interface": host.interface if host.interface != INTERFACE_PLACEHOLDER else None,
        "ascend_container_runtime": host.runtime,
        "ascend_hardware": hardware,
        "ascend_devices": id_ranges(host.devices) if len(host.devices) > 1 else list(host.devices),
        "ascend_memory_gib": int(host.memory_gib) if host.memory_gib % 1 == 0 else host.memory_gib,
        **_network(host, common.networked_devices(npu, findings), findings),
        **_super_pod(host),
        **kept,
    }
    chips = listed(sorted({device["name"] for device in npu["devices"]}))
    comment = f"{len(npu['devices'])} x {chips}, driver {npu['driver_version'] or 'not known'}"
    return InventoryEntry(comment, {key: value for key, value in variables.items() if value is not None})


def _network(host: Host, devices: Mapping[int, NetworkedDevice], findings: Findings) -> dict[str, Any]:
    live = {number: device["settings"]["live"] for number, device in devices.items()}
    for number, now in live.items():
        saved = devices[number]["settings"]["saved"]["address"]
        if saved and saved != now["address"]:
            message = f"device {number} has the address {now['address'] or 'none'}, but /etc/hccn.conf says {saved}"
            fix = "the inventory has the first; correct it if need be, and run network.yml"
            findings.warning("fabric.stale_address", message, fix)
    without_address = devices.keys() - host.device_ips.keys()
    if without_address:
        fix = "to use them across hosts, add ascend_device_ips and ascend_device_netmask, and run network.yml"
        findings.warning("fabric.no_address", f"devices {id_ranges(without_address)} have no address", fix)
    variables = {"ascend_device_ips": _addresses(host)}
    for setting in ("netmask", "gateway", "netdetect", "tls"):
        found = {number: now[setting] for number, now in live.items() if now["address"] and now[setting] is not None}
        # network.yml has a device probe its gateway, unless it is told otherwise.
        if setting != "netdetect" or any(now["gateway"] not in (None, now[setting]) for now in live.values()):
            is_uniform = len(set(found.values())) == 1 and len(found) == len(host.devices)
            variables[NETWORK_VARIABLES[setting]] = (
                next(iter(found.values())) if is_uniform else _by_device(host, found)
            )
    return variables


def _addresses(host: Host) -> Any:
    addresses = _by_device(host, host.device_ips)
    if isinstance(addresses, list) and len(addresses) > 1:
        numbers = [int(ipaddress.ip_address(address)) for address in addresses]
        if numbers == list(range(numbers[0], numbers[0] + len(numbers))):
            return f"{addresses[0]}-{addresses[-1]}"
    return addresses


def _super_pod(host: Host) -> dict[str, Any]:
    ids = {device: int(text) for device, text in host.super_device_ids.items() if text.isdecimal()}
    if host.super_pod_id is None or not ids:
        return {}
    # A disabled device that has vanished has no id to read.
    return {"ascend_super_pod_id": host.super_pod_id, "ascend_super_device_ids": _by_device(host, ids)}


def _by_device(host: Host, by_device: Mapping[int, Any]) -> Any:
    """Returns the values as a list in device order, or as a mapping by id if some devices lack one."""
    if by_device.keys() == set(host.devices):
        return [by_device[device] for device in host.devices]
    return dict(sorted(by_device.items())) or None
