"""Finds devices and ports that the plan gives out twice on a host."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable
from itertools import permutations

from ...module_utils._findings import Findings
from .._words import id_ranges
from .plan import Replica


def check(replicas: Iterable[Replica], findings: Findings) -> None:
    device_holders: dict[tuple[str, int], list[Replica]] = defaultdict(list)
    port_holders: dict[tuple[str, int], list[tuple[Replica, str]]] = defaultdict(list)
    for replica in replicas:
        for member in replica.members:
            for device in member.devices:
                device_holders[member.host.name, device].append(replica)
            for port, purpose in member.ports:
                port_holders[member.host.name, port].append((replica, purpose))
    shared: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for (host, device), holders in device_holders.items():
        for mine, theirs in permutations([holder.service.name for holder in holders], 2):
            shared[host, mine, theirs].append(device)
    for (host, mine, theirs), devices in shared.items():
        message = f"devices {id_ranges(devices)} are also given to {theirs}"
        findings.about(mine, [host]).refuse("devices.overlap", message, "give each service its own hosts or devices")
    for (host, port), claims in port_holders.items():
        _check_port(host, port, claims, shared, findings)


def _check_port(
    host: str, port: int, claims: list[tuple[Replica, str]], shared: Container[tuple[str, str, str]], findings: Findings
) -> None:
    if port > 65535:
        message = f"port {port} ({claims[0][1]}) is beyond 65535"
        findings.about(claims[0][0].service.name, [host]).refuse("port.range", message, "choose a lower port")
    for (mine, purpose), (theirs, their_purpose) in permutations(claims, 2):
        # Ports follow devices, so moving the devices apart moves the ports too.
        if (host, mine.service.name, theirs.service.name) not in shared:
            message = f"port {port} is needed for {purpose} and also by {theirs.service.name} for {their_purpose}"
            fix = "change port: each replica adds its distance in device ids, and 7100-7999 are used internally"
            findings.about(mine.service.name, [host]).error("port.conflict", message, fix)
