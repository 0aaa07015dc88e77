"""Builds the orders for the slower checks, which run only on hosts where a replica is about to start."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Iterator
from typing import cast

from ...module_utils._facts import ImageQuery, ImageSearch, InspectionOrder, PeerConnection, Ping
from ...module_utils._findings import Findings
from ...module_utils._messages import Observation
from .._inventory import addresses
from .._inventory.hosts import Host
from .._planner.engine import engine_of
from .._planner.layout import Slot
from .._planner.plan import Member, Replica
from .._planner.planner import model_directory
from .fabric_checks import uses_npu_network

_USERS: ImageSearch = {"globs": ["etc/passwd"], "pattern": r"^([^:\n]+:[^:\n]*:\d+):"}


def orders(replicas: Iterable[Replica], ping_matrix: bool) -> dict[str, InspectionOrder]:
    by_host: dict[str, InspectionOrder] = {}
    for replica in replicas:
        for index, member in enumerate(replica.members):
            empty = InspectionOrder(
                runtime=member.host.runtime, weights=[], images=[], links=[], tls=[], pings=[], tcp=[]
            )
            order, directory = by_host.setdefault(member.host.name, empty), model_directory(member.service)
            if member.devices and directory not in order["weights"]:
                order["weights"].append(directory)
            if (image := image_order(member)) not in order["images"]:
                order["images"].append(image)
            if uses_npu_network(replica, member):
                order["links"] += member.devices
            if member.devices and replica.layout.leaves_its_host:
                order["tcp"] += _connections(replica, index)
                if member.host.family.has_ports:
                    order["tls"] += member.devices
                    order["pings"] += _pings(replica, index, ping_matrix)
    return by_host


def image_order(member: Member) -> ImageQuery:
    searches = {"users": _USERS, **engine_of(member.service).image_searches}
    is_tagged = member.image_id == member.host.facts["images"].get(member.service.image)
    return {
        "name": member.service.image,
        "id": None if is_tagged else member.image_id,
        "runtime": member.host.runtime,
        "searches": searches,
    }


def _pings(replica: Replica, index: int, matrix: bool) -> Iterator[Ping]:
    """Lists a member's pings. Without `matrix`, each device sends one ping to the next host, so the cost is linear.

    The target is not its twin (the device at the same position), since twins also answer without a switch.
    """
    slots, member = replica.layout.slots, replica.members[index]
    peers = [*(slots if matrix else [slots[(index + 1) % len(slots)]]), *_other_side(replica, index, matrix)]
    for position, device in enumerate(member.devices):
        targets = [
            (peer, other)
            for peer in peers
            if peer.host.name != member.host.name
            for other in (range(len(peer.devices)) if matrix else [(position + 1) % len(peer.devices)])
        ]
        for peer, other in targets:
            address = peer.host.device_ips.get(peer.devices[other])
            twin = peer.host.device_ips.get(peer.devices[position % len(peer.devices)])
            if address and device in member.host.device_ips:
                yield Ping(
                    replica=replica.name,
                    device=device,
                    peer=peer.host.name,
                    peer_device=peer.devices[other],
                    address=address,
                    twin=twin if other != position else None,
                )


def _other_side(replica: Replica, index: int, matrix: bool) -> list[Slot]:
    """Returns the hosts to ping on the other side of a prefill/decode service, to which KV caches travel."""
    split = replica.layout.split
    others = (layout for layout in (split.opposite(replica.role) if split else ()) if layout.in_service)
    slots = [slot for layout in others for slot in layout.slots if slot.host.seen]
    return slots if matrix or not slots else [slots[index % len(slots)]]


def _connections(replica: Replica, index: int) -> Iterator[PeerConnection]:
    """Lists the TCP connections that a member tries: to the leader, the next member, and a KV cache pool's master."""
    positions = {(index + 1) % len(replica.members), 0} - {index}
    peers = [(replica.members[at].host, replica.members[at].ports) for at in sorted(positions)]
    master = replica.layout.master
    if master and master.in_service and master.leader.name != replica.hosts[index]:
        peers.append((master.leader, list(replica.engine.launch(master, Findings())[0].ports)))
    for host, ports in peers:
        if not host.has_address:
            continue
        # One port of each purpose is enough to find a firewall.
        by_purpose = {port.purpose: port.number for port in ports if port.for_peers}
        for port in by_purpose.values():
            if not _awaits_opening(host, port, replica.members[index].host):
                yield {"replica": replica.name, "peer": host.name, "address": host.address, "port": port}


def _awaits_opening(host: Host, port: int, caller: Host) -> bool:
    """Whether our own rules still keep a new host from the port. A deploy lets that host in after these checks."""
    # The facts of a host that a deploy has asked are its whole observation.
    closed = cast(Observation, host.facts).get("closed_ports")
    closings = [own for own in closed["services"].values() if port in own["ports"]] if closed else []
    if not closings or not addresses.as_address(caller.address):
        return False
    callers = (ipaddress.ip_network(network) for own in closings for network in own["fleet"] + own["others"])
    return not any(ipaddress.ip_address(caller.address) in network for network in callers)
