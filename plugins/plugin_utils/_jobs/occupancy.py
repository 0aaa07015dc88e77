"""Who holds the devices and ports that a member is about to take."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...module_utils._findings import Findings
from ...module_utils._labels import name_for
from .._words import id_ranges, listed
from .fleet import Fleet, Found


class Claim(NamedTuple):
    service: str
    replica: str
    host: str
    devices: frozenset[int]
    ports: frozenset[int]


def our_holders(claim: Claim, fleet: Fleet) -> Iterator[tuple[Found, str]]:
    """Our replicas that are in the way, each with what it holds."""
    for found in fleet.on(claim.host):
        identity = found.identities[claim.host]
        devices, ports = claim.devices.intersection(identity["devices"]), claim.ports.intersection(identity["ports"])
        # A replica that is down on this host but alive on another may come back at any moment.
        if found.is_active and (devices or ports):
            yield found, f"devices {id_ranges(devices)}" if devices else f"port {listed(sorted(ports))}"
        elif found.name == claim.replica:
            yield found, "the container's name"


def check_strangers(claim: Claim, fleet: Fleet, findings: Findings) -> None:
    """Containers and processes that are not ours are never touched, so what they hold is busy."""
    findings = findings.about(claim.service, [claim.host])
    seen = fleet.observations[claim.host]
    ours = [found.identities[claim.host] for found in fleet.on(claim.host) if _is_active_on(found, claim.host)]
    explained = _union(identity["devices"] for identity in ours)
    for container in fleet.others_on(claim.host):
        owner = f" of the owner {container['identity']['owner']}" if container["identity"] else ""
        taken = claim.devices.intersection(container["devices"]) if container["active"] else frozenset()
        if taken:
            explained |= taken
            message = f"devices {id_ranges(taken)} are held by the container {container['name']}{owner}"
            findings.error("device.busy", message, "stop it, or choose other devices")
        if container["name"] == name_for(fleet.owner, claim.replica):
            message = f"a container that is not ours is named {container['name']}"
            findings.refuse("container.name_taken", message, "rename or remove it")
    for device in (seen["npu"] or {}).get("devices", ()):
        if device["id"] in claim.devices - explained and device["pids"]:
            message = f"device {device['id']} is in use by process {listed(device['pids'])}"
            findings.error("device.busy", message, "end it, or choose other devices")
    for port in sorted(claim.ports.intersection(seen["listening_ports"]) - _union(i["ports"] for i in ours)):
        findings.error("port.busy", f"something already listens on port {port}", "end it, or change port")


def _is_active_on(found: Found, host: str) -> bool:
    return host in found.containers and bool(found.containers[host]["active"])


def _union(sets: Iterable[Iterable[int]]) -> set[int]:
    return {number for numbers in sets for number in numbers}
