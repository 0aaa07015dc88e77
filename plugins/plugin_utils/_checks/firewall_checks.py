"""Tells which connections are blocked, and the command that lets them through firewalld.

A connection that was tried and failed is an error. What only firewalld's rules show is a warning, since a port may also
be open through a policy or a rule that is not firewalld's.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Collection, Iterable
from urllib.parse import urlsplit

from ...module_utils._facts import ConnectionResult, Firewall
from ...module_utils._findings import Findings
from .._inventory import addresses
from .._inventory.hosts import Host
from .._planner.plan import Member, Replica
from .._state.situation import Situation
from .._words import listed

# The ends of the range from which Linux gives Gloo, ZeroMQ and the like their ports.
_RANDOM_PORTS = (32768, 60999)


def check_replica(situation: Situation, replica: Replica) -> None:
    for member in replica.members:
        _check_connections(situation, replica, member)
        if firewall := _firewall_of(member.host):
            findings = situation.findings.about(replica.service.name, [member.host.name])
            _check_peers(situation, replica, member, firewall, findings)
            if replica.service.is_front and member.launch.probes:
                _check_callers(situation, replica, member, firewall, findings)


def check_clients(
    situation: Situation, firewall: Firewall, address: str, ports: Collection[int], what: str, findings: Findings
) -> None:
    """Clients may be anywhere, so a port counts as open if it is open to anyone but the fleet's own hosts."""
    own = {host.address for host in situation.plan.hosts.values()}
    own.update(host.address for host in situation.plan.inventory.gateway_hosts.values())

    def is_foreign(source: str | None) -> bool:
        return source is None or source.removesuffix("/32").removesuffix("/128") not in own

    zone = _zone_of(firewall, address)
    zones = {zone, *(name for source, name in firewall["sources"].items() if is_foreign(source))}
    in_zones = (opening for opening in firewall["openings"] if opening["zone"] in zones)
    ranges = [(opening["first"], opening["last"]) for opening in in_zones if is_foreign(opening["source"])]
    if blocked := _outside(ports, ranges):
        fix = _command(zone, map(_option_for, blocked))
        findings.warning("host.firewall", f"firewalld keeps clients from {what} {listed(blocked)}", fix)


def _firewall_of(host: Host) -> Firewall | None:
    inspection = host.facts["inspection"]
    return inspection["firewall"] if inspection else None


def _peers(situation: Situation, replica: Replica) -> list[Host]:
    """The hosts of a replica; with prefill and decode or a KV cache pool, those of the whole service."""
    replicas = situation.plan.services[replica.service.name]
    work_together = replica.layout.split or any(other.layout.master for other in replicas)
    hosts = (member.host for other in (replicas if work_together else [replica]) for member in other.members)
    return list({host.name: host for host in hosts if host.has_address}.values())


def _command_to_trust(peers: Iterable[Host]) -> str:
    """The fix for a host that keeps its peers out. It is the same on each of them."""
    return _command("trusted", dict.fromkeys(f"--add-source={host.address}" for host in peers))


def _failed_connections(host: Host) -> list[ConnectionResult]:
    inspection = host.facts["inspection"]
    return [tcp for tcp in inspection["tcp"] if tcp["problem"]] if inspection else []


def _check_connections(situation: Situation, replica: Replica, member: Member) -> None:
    blocked = [target for target in _failed_connections(member.host) if target["replica"] == replica.name]
    # A peer that the run does not see is a KV cache pool's master, which has a finding of its own.
    for peer in dict.fromkeys(target["peer"] for target in blocked if situation.plan.hosts[target["peer"]].seen):
        targets = [target for target in blocked if target["peer"] == peer]
        address, problem = targets[0]["address"], targets[0]["problem"]
        ports = listed(sorted(target["port"] for target in targets))
        message = f"{member.host.name} cannot connect to {peer} on {address} port {ports}: {problem}"
        fix = "open the firewall between these hosts, or correct ascend_address"
        if _firewall_of(situation.plan.hosts[peer]):
            fix = f"firewalld is on at {peer}; {_command_to_trust(_peers(situation, replica))}"
        situation.findings.about(replica.service.name, [member.host.name, peer]).error("fabric.tcp", message, fix)


def _check_peers(
    situation: Situation, replica: Replica, member: Member, firewall: Firewall, findings: Findings
) -> None:
    peers = _peers(situation, replica)
    if any(tcp["peer"] == member.host.name for peer in peers for tcp in _failed_connections(peer)):
        return  # The finding fabric.tcp already reports this host.
    ports = [port.number for port in member.ports if port.for_peers or not replica.service.is_front]
    ports += _RANDOM_PORTS if member.devices else ()
    if any(_blocked(firewall, member.host.address, peer.address, ports) for peer in peers):
        message = "firewalld keeps out other hosts that the engine works with; they also connect to random ports"
        findings.warning("host.firewall", message, _command_to_trust(peers))


def _check_callers(
    situation: Situation, replica: Replica, member: Member, firewall: Firewall, findings: Findings
) -> None:
    address, urls = member.host.address, [urlsplit(probe.url) for probe in member.launch.probes]
    ports = [url.port for url in urls if url.port and not addresses.is_loopback(url.hostname or "")]
    service = situation.plan.inventory.services[replica.service.name]
    if not service or not (service.gateway or (service.endpoint and situation.plan.inventory.endpoint)):
        check_clients(situation, firewall, address, ports, "the API's port", findings)
        return
    ports.append(member.launcher_port)
    for gateway in situation.plan.inventory.gateway_hosts.values():
        # The address is not known where the inventory gives a gateway host only a name.
        source = addresses.as_address(gateway.address)
        blocked = [] if gateway.name == member.host.name else _blocked(firewall, address, source, ports)
        if blocked:
            zones = [*(_zones_by_source(firewall, source) if source else ()), _zone_of(firewall, address)]
            fix = _command(zones[0], (_option_for(port, source) for port in blocked))
            message = f"firewalld keeps the gateway on {gateway.name} from port {listed(blocked)}"
            findings.warning("host.firewall", message, fix)


def _blocked(firewall: Firewall, address: str, source: str | None, ports: Collection[int]) -> list[int]:
    """Before 1.0, firewalld also tries the interface's zone for a source that has a zone of its own."""
    if source in firewall["zones"]:  # The host itself.
        return []
    zones = {_zone_of(firewall, address), *_zones_by_source(firewall, source)}
    in_zones = (opening for opening in firewall["openings"] if opening["zone"] in zones)
    openings = (opening for opening in in_zones if _may_contain(opening["source"], source))
    return _outside(ports, [(opening["first"], opening["last"]) for opening in openings])


def _zone_of(firewall: Firewall, address: str) -> str:
    return firewall["zones"].get(address, firewall["default_zone"])


def _zones_by_source(firewall: Firewall, source: str | None) -> list[str]:
    return [zone for network, zone in firewall["sources"].items() if _may_contain(network, source)]


def _may_contain(network: str | None, source: str | None) -> bool:
    """What cannot be told, such as the content of an ipset, counts as a yes."""
    try:
        return not network or not source or ipaddress.ip_address(source) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return True


def _outside(ports: Collection[int], ranges: Collection[tuple[int, int]]) -> list[int]:
    return sorted({port for port in ports if not any(first <= port <= last for first, last in ranges)})


def _option_for(port: int, source: str | None = None) -> str:
    if source is None:
        return f"--add-port={port}/tcp"
    family = f"ipv{ipaddress.ip_address(source).version}"
    return f"--add-rich-rule='rule family={family} source address={source} port port={port} protocol=tcp accept'"


def _command(zone: str, options: Iterable[str]) -> str:
    return f"run `firewall-cmd --permanent --zone={zone} {' '.join(options)} && firewall-cmd --reload` there"
