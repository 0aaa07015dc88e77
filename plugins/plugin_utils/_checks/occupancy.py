"""Who holds the devices and ports that a member is about to take."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...module_utils._containers.labels import name_for
from ...module_utils._facts import Device
from ...module_utils._findings import Findings
from ...module_utils._formats import Identity
from ...module_utils._messages import Replaced
from ...module_utils._npu.driver import IDLE_MB
from .._state.fleet import Fleet, ObservedReplica
from .._words import id_ranges, listed

_TAKE_OVER = "end it or choose other devices; import_services.yml takes over an engine in a container"


class Claim(NamedTuple):
    """What a member needs of its host."""

    service: str
    replica: str
    host: str
    devices: frozenset[int]
    ports: frozenset[int]
    shared: bool
    # The part of each device's memory that it takes; 0 where that is not known.
    fraction: float = 0


def claim_of(host: str, own: Identity) -> Claim:
    return Claim(
        own["service"], own["replica"], host, frozenset(own["devices"]), frozenset(own["ports"]), own["shared"]
    )


def ours_in_the_way(claim: Claim, fleet: Fleet) -> Iterator[tuple[ObservedReplica, str]]:
    """Our replicas that are in the way, each with what it holds."""
    for observed in fleet.on(claim.host):
        identity = observed.identities[claim.host]
        devices = claim.devices.intersection(identity["devices"])
        ports = claim.ports.intersection(identity["ports"])
        if claim.shared and identity["shared"] and observed.service != claim.service:
            devices = frozenset()
        # A replica that is down on this host but alive on another may come back at any moment.
        if observed.is_active and (devices or ports):
            yield observed, f"devices {id_ranges(devices)}" if devices else f"port {listed(sorted(ports))}"
        elif observed.name == claim.replica:
            yield observed, "the container's name"


def check_strangers(claim: Claim, fleet: Fleet, findings: Findings, replaced: Sequence[Replaced] = ()) -> None:
    """Reports what foreign containers and processes hold. The `replaced` do not count, since they are stopped first."""
    findings = findings.about(claim.service, [claim.host])
    seen = fleet.observations[claim.host]
    ours = [observed.identities[claim.host] for observed in fleet.on(claim.host) if _is_active_on(observed, claim.host)]
    # The devices whose holder is known, and which therefore get no finding about an unknown process.
    explained = _union(identity["devices"] for identity in ours)
    devices = seen["npu"]["devices"] if seen["npu"] else []
    leaving = [old for old in replaced if old["active"]]
    explained |= _union(old["devices"] for old in leaving)
    # Old drivers list no processes, so memory in use may be that of any container that sees the device.
    with_processes = {device["id"] for device in devices if device["pids"]}
    explained |= _union(old["given_devices"] for old in leaving) - with_processes
    in_use = {device["id"] for device in devices if device["pids"] or device["memory_used_mb"] > IDLE_MB} - explained
    names = {(old["runtime"], old["name"]) for old in replaced}
    for container in (other for other in seen["others"] if (other["runtime"], other["name"]) not in names):
        mapped = claim.devices.intersection(container["devices"]) if container["active"] else frozenset()
        # Another owner's launcher starts its engine at any moment. Any other container may be an idle shell.
        taken = mapped if container["identity"] else mapped & in_use
        explained |= taken
        if taken:
            owner = f" of the owner {container['identity']['owner']}" if container["identity"] else ""
            message = f"devices {id_ranges(taken)} are held by the container {container['name']}{owner}"
            fix = "stop it, or choose other devices" if owner else f"{_TAKE_OVER} with replaces: [{container['name']}]"
            findings.error("device.busy", message, fix)
        elif mapped:
            message = f"the container {container['name']} was given devices {id_ranges(mapped)} too"
            findings.warning("device.busy", message, "run nothing on them there; stop it if the driver refuses ours")
        if container["name"] == name_for(fleet.owner, claim.replica):
            message = f"a container that is not ours is named {container['name']}"
            findings.refuse("container.name_taken", message, "rename or remove it")
    for device in devices:
        if device["id"] in claim.devices - explained:
            _check_device_is_free(device, claim.fraction, findings)
    freed = _union(own["ports"] for own in ours) | _union(old["ports"] for old in leaving)
    for port in sorted(claim.ports.intersection(seen["listening_ports"]) - freed):
        findings.error("port.busy", f"something already listens on port {port}", "end it, or change port")


def _check_device_is_free(device: Device, fraction: float, findings: Findings) -> None:
    used, total = device["memory_used_mb"], device["memory_total_mb"]
    if device["pids"]:
        message = (
            f"device {device['id']} is in use by process {listed(device['pids'])}, with {used} of {total} MB taken"
        )
        findings.error("device.busy", message, _TAKE_OVER)
    elif used > IDLE_MB:
        # Old drivers list no processes, and memory can outlive the process that held it.
        report = findings.error if total - used < fraction * (total - IDLE_MB) else findings.warning
        report(
            "device.busy",
            f"device {device['id']} has {used} of {total} MB taken",
            "find what holds it with `npu-smi info`",
        )


def _is_active_on(observed: ObservedReplica, host: str) -> bool:
    return host in observed.containers and bool(observed.containers[host]["active"])


def _union(sets: Iterable[Iterable[int]]) -> set[int]:
    return {number for numbers in sets for number in numbers}
