"""Gives NPU addresses from `ascend_device_pool` to the devices that have none."""

from __future__ import annotations

import ipaddress
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from ...module_utils._findings import Findings
from .._words import counted
from .addresses import as_address
from .hosts import Host, stated_network

if TYPE_CHECKING:
    import netaddr

DEVICE_POOL = "ascend_device_pool"


def takes_from_a_pool(host: Host) -> bool:
    return DEVICE_POOL in host.stated and host.family.has_ports and "ascend_device_ips" not in host.stated.bad


def with_pool_addresses(
    hosts: Collection[Host], takers: Collection[str], also_taken: Iterable[str], findings: Findings
) -> dict[str, Host]:
    """Returns, by name, the hosts among `takers` that get addresses.

    The lowest free addresses go out in the order of hosts and devices.
    """
    pooled = (host for host in hosts if host.name in takers and takes_from_a_pool(host))
    needy = [host for host in pooled if not host.device_ips.keys() >= set(host.devices)]
    taken = _in_use(hosts, also_taken, findings) if needy else None
    if taken is None:
        return {}
    import netaddr

    subnets = {subnet: netaddr.IPNetwork(subnet) for subnet in (host.stated[DEVICE_POOL] for host in needy)}
    free = {subnet: (ip for ip in network.iter_hosts() if ip not in taken) for subnet, network in subnets.items()}
    result = {}
    for host in needy:
        subnet = host.stated[DEVICE_POOL]
        without_address = [device for device in host.devices if device not in host.device_ips]
        given = {device: str(address) for device, address in zip(without_address, free[subnet])}
        for address in given.values():  # The subnets of different hosts may overlap.
            taken.add(address)
        if left_over := len(without_address) - len(given):
            message = f"{DEVICE_POOL} {subnet} has no address left for {counted(left_over, 'device')}"
            findings.about(hosts=[host.name]).refuse("fabric.pool", message, "give a larger subnet")
        result[host.name] = replace(host, device_ips={**host.device_ips, **given}, from_pool=given)
    return result


def netmask_of(host: Host) -> str:
    return str(ipaddress.ip_network(host.stated[DEVICE_POOL]).netmask)


def _in_use(hosts: Collection[Host], more: Iterable[str], findings: Findings) -> netaddr.IPSet | None:
    try:
        import netaddr
    except ImportError:
        message = f"{DEVICE_POOL} needs the Python package netaddr on the controller"
        findings.refuse("fabric.pool", message, "pip install netaddr, or state ascend_device_ips")
        return None
    used = set[object](more)
    for host in hosts:
        used.update([host.address, *host.device_ips.values()])
        # The devices' gateways and the addresses that they probe are taken too.
        for settings in stated_network(host, Findings()).values():
            used.update(settings.values())
    return netaddr.IPSet(filter(None, map(as_address, used)))
