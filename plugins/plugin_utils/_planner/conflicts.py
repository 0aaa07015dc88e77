"""Finds devices and ports that the plan gives out twice on a host."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ...module_utils._findings import Findings
from .._inventory.values import HIGHEST_PORT
from .._words import id_ranges, listed
from .placement.rooms import FULL_DEVICE
from .plan import Member, Replica


def check(replicas: Iterable[Replica], findings: Findings) -> None:
    by_host: dict[str, list[Member]] = defaultdict(list)
    # By the id() of a member, since members cannot be hashed.
    shares: dict[int, float] = {}
    for replica in replicas:
        for member in replica.members:
            by_host[member.host.name].append(member)
            shares[id(member)] = share_of(replica, member)
    for host, members in by_host.items():
        on_host = findings.about(hosts=[host])
        overlaps = _check_devices(members, shares, on_host)
        _check_ports(members, overlaps, on_host)


def share_of(replica: Replica, member: Member) -> float:
    """The part of each device's memory that a member takes."""
    if replica.memory:
        return round(replica.memory.share, 2)
    # With a cache of fixed size and weights of unknown size, there is nothing to add up.
    demand = member.launch.demand
    return demand.fraction if demand and not demand.fixed_cache_gib else 0


def _check_devices(members: Sequence[Member], shares: Mapping[int, float], findings: Findings) -> list[set[str]]:
    """Checks a host's devices, and returns the sets of services that overlap without `share_devices`."""
    by_device: dict[int, list[Member]] = defaultdict(list)
    for member in members:
        for device in member.devices:
            by_device[device].append(member)
    overlaps: dict[tuple[str, ...], list[int]] = defaultdict(list)
    overfull: dict[tuple[tuple[str, float], ...], list[int]] = defaultdict(list)
    for device, sharers in by_device.items():
        if len(sharers) == 1:
            continue
        if not all(member.service.share_devices for member in sharers):
            overlaps[tuple(dict.fromkeys(member.service.name for member in sharers))].append(device)
        elif sum(shares[id(member)] for member in sharers) > FULL_DEVICE:
            overfull[tuple((member.service.name, shares[id(member)]) for member in sharers)].append(device)
    for names, devices in overlaps.items():
        whom = listed(names, most=4) if len(names) > 1 else "prefill and decode"
        message = f"devices {id_ranges(devices)} are given to {'both' if len(names) < 3 else 'each of'} {whom}"
        for name in names:
            fix = "give each replicas, or its own hosts or devices, or say share_devices in each"
            findings.about(name).refuse("devices.overlap", message, fix)
    for fractions, devices in overfull.items():
        listing = listed(f"{name} {fraction:g}" for name, fraction in fractions)
        for name, __ in fractions:
            message = f"the memory fractions on devices {id_ranges(devices)} add up to more than 1: {listing}"
            findings.about(name).error("devices.shared_memory", message, "lower them until they fit")
    return [set(names) for names in overlaps]


def _check_ports(members: Sequence[Member], overlaps: Sequence[set[str]], findings: Findings) -> None:
    claims: dict[int, list[tuple[str, str]]] = defaultdict(list)
    for member in members:
        for port in member.ports:
            claims[port.number].append((member.service.name, port.purpose))
            if port.number > HIGHEST_PORT:
                message = f"port {port.number} ({port.purpose}) is beyond {HIGHEST_PORT}"
                findings.about(member.service.name).refuse("port.range", message, "choose a lower port")
    # One mistake in `port` makes many ports clash, so the first port stands for the others.
    clashes: dict[frozenset[str], list[int]] = defaultdict(list)
    for number, claimants in claims.items():
        names = frozenset(name for name, __ in claimants)
        # Ports follow devices, so moving the devices apart moves the ports too.
        if len(claimants) > 1 and not any(names <= overlap for overlap in overlaps):
            clashes[names].append(number)
    for names, (first, *others) in clashes.items():
        uses = listed((f"by {name} for {purpose}" for name, purpose in claims[first]), most=4)
        message = f"port {first} is needed {uses}" + (f"; the same goes for {listed(others, most=4)}" if others else "")
        fix = "change port: each replica adds its distance in device ids, and 7100-7999 are used internally"
        for name in sorted(names):
            findings.about(name).error("port.conflict", message, fix)
