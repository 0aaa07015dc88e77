"""Chooses the pings and load tests of the NPU network, and finds which device is to blame when one fails.

The hosts form a ring, and each device is pinged once from an earlier host, so the cost grows only with the number of
devices. A ping that fails has two suspects. A device is cleared by any ping that it sends or answers, and a second
round gives the other devices another chance.
"""

from __future__ import annotations

import ipaddress
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from statistics import median_high
from typing import NamedTuple

from ...module_utils._findings import Findings
from ...module_utils._npu.messages import Bandwidth, DevicePing, HostHealth, LoadTest, PingAnswer
from .._inventory.addresses import as_address
from .._inventory.hosts import Host
from .._words import counted, listed
from .device_health import Problem, ports_of

# A ping tests both ends, and each call to a host costs the controller time. So in a large fleet, one host pings
# several others. Fewer hosts than the forks that we advise would leave forks idle, and make the run longer.
_FEWEST_PINGING_HOSTS = 50
# A host sends its pings one after another, so this keeps its call short.
_MOST_HOSTS_TO_PING = 8
# How many other hosts a suspect tries. With two, a second bad device does not get the suspect blamed.
_SECOND_CHANCES = 2
# Among how many following hosts a suspect looks for cleared ports. The limit keeps the search quick in a large fleet.
_NEIGHBOURS = 16
# A link is slow below this share of the median. Healthy links are within 1% of each other.
_SLOW_SHARE = 0.8


class DevicePort(NamedTuple):
    """A device whose link is not known to be down, and whose address is sound."""

    host: str
    device: int
    card: int
    address: str
    subnet: str | None
    has_gateway: bool
    is_idle: bool

    def has_route_to(self, other: DevicePort) -> bool:
        return self.subnet == other.subnet or (self.has_gateway and other.has_gateway)

    def can_test_with(self, other: DevicePort) -> bool:
        """Within a host. The two chips of an A3 card cannot reach each other over this network."""
        return self.card != other.card and self.has_route_to(other)


class _SentPing(NamedTuple):
    source: DevicePort
    target: DevicePort
    reached: bool | None
    said: str


def usable_ports(host: Host) -> list[DevicePort]:
    ports = []
    for number, device in ports_of(host.npu).items():
        live, saved = device["settings"]["live"], as_address(device["settings"]["saved"]["address"])
        address = as_address(device["ip"] or device["ipv6"])
        if address and device["link"] != "DOWN" and saved in (None, address) and number not in host.disabled:
            subnet = _subnet(address, live["netmask"])
            ports.append(
                DevicePort(
                    host.name, number, device["card"], address, subnet, bool(live["gateway"]), not device["holder"]
                )
            )
    return ports


def _subnet(address: str, netmask: str | None) -> str | None:
    try:
        return str(ipaddress.ip_network(f"{address}/{netmask}", strict=False))
    except ValueError:  # The netmask was not read, or the address is IPv6.
        return None


@dataclass
class Network:
    """The ports of the hosts that have one kind of hardware, and their pings so far."""

    # By host, in the order of the ring. No list is empty.
    ports: dict[str, list[DevicePort]]
    # The ports that share an address. They are left out, since a ping could not tell which of them answered.
    duplicates: list[list[DevicePort]]
    pings: list[_SentPing] = field(default_factory=list)
    # By host, device and address: the port that it was told to ping.
    _targets: dict[tuple[str, int, str], DevicePort] = field(default_factory=dict)
    # The hosts that sent the pings of the first round.
    _has_pinged: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, hosts: Iterable[Host]) -> Network:
        owners, by_host = defaultdict(list), defaultdict(list)
        for port in (port for host in hosts for port in usable_ports(host)):
            owners[port.address].append(port)
        for port, *others in owners.values():
            if not others:
                by_host[port.host].append(port)
        return cls(dict(by_host), [sharing for sharing in owners.values() if len(sharing) > 1])

    def first_round(self) -> dict[str, list[DevicePing]]:
        """By host. Each host is pinged once, by the last host before it in the ring that is called."""
        names, reach = list(self.ports), self._hosts_per_pinging_host()
        orders = defaultdict[str, list[DevicePing]](list)
        for position in range(len(names)):
            host, pinged_host = names[position - position % reach], names[(position + 1) % len(names)]
            for port in self.ports[host]:
                orders[host] += self._order(port, self._first_peers(port, pinged_host))
        self._has_pinged.update(orders)
        return {host: pings for host, pings in orders.items() if pings}

    def second_round(self) -> dict[str, list[DevicePing]]:
        """By host. Each port that is not yet cleared pings ports that it has not met, the cleared ports first."""
        cleared = self._cleared()
        met = {pair for ping in self.pings for pair in ((ping.source, ping.target), (ping.target, ping.source))}
        names, orders = list(self.ports), defaultdict[str, list[DevicePing]](list)
        for position, host in enumerate(names):
            in_doubt = [port for port in self.ports[host] if port not in cleared]
            neighbours = [names[(position + step) % len(names)] for step in range(1, min(len(names), _NEIGHBOURS))]
            for port in in_doubt:
                # Some adjacent hosts may have a network of their own, which the first round has not yet tried.
                is_first_try = neighbours and host not in self._has_pinged
                adjacent = self._first_peers(port, neighbours[0]) if is_first_try else []
                far = [peer for other in neighbours for peer in self._new_peer(port, other, met, cleared)]
                far.sort(key=lambda peer: (peer not in cleared, not port.has_route_to(peer)))
                # Where no other host is known to be well, reaching the switch tells which side is at fault.
                near = [] if cleared.intersection(far) else self._new_peer(port, host, met, cleared)
                targets = dict.fromkeys([*adjacent, *far[:_SECOND_CHANCES], *near])
                orders[host] += self._order(port, list(targets))
        return {host: pings for host, pings in orders.items() if pings}

    def add(self, host: str, answers: Iterable[PingAnswer]) -> None:
        sources = {port.device: port for port in self.ports[host]}
        for answer in answers:
            target = self._targets[host, answer["device"], answer["address"]]
            self.pings.append(_SentPing(sources[answer["device"]], target, answer["reached"], answer["said"]))

    def forget(self, host: str) -> None:
        """A host that has stopped answering may be switched off, so its failed pings do not count."""
        self.ports.pop(host, None)
        self.pings = [ping for ping in self.pings if ping.reached or host not in (ping.source.host, ping.target.host)]

    def problems(self) -> Iterator[tuple[DevicePort, Problem]]:
        fix = "check its netmask and gateway, and the VLAN of its switch port"
        # Without a second host or one good ping, the devices may well be meant to work alone.
        is_error = len(self.ports) > 1 or bool(self._cleared())
        for port in self._suspects():
            yield port, Problem("fabric.unreachable", is_error, "cannot reach any device that it pinged", fix)

    def untested(self) -> dict[DevicePort, str]:
        """The ports that no ping has judged, or whose own ping could not be read, each with the reason."""
        unjudged = {port for ports in self.ports.values() for port in ports} - self._cleared() - self._suspects()
        reasons = dict.fromkeys(unjudged, "there is no device that it could ping")
        for ping in (ping for ping in self.pings if ping.reached is None):
            reasons[ping.source] = f"`hccn_tool -i {ping.source.device} -ping` said {ping.said!r}"
        return reasons

    def load_tests(self) -> dict[str, LoadTest]:
        """By host, for its idle ports that have answered a ping. The test is run over IPv4 only."""
        cleared, tests = self._cleared(), dict[str, LoadTest]()
        for host, ports in self.ports.items():
            idle = [port for port in ports if port.is_idle and port in cleared and ":" not in port.address]
            pairs = product(idle, repeat=2)
            allowed = [(sender.device, receiver.device) for sender, receiver in pairs if sender.can_test_with(receiver)]
            if allowed:
                tests[host] = {"addresses": {str(port.device): port.address for port in idle}, "allowed": allowed}
        return tests

    def report(self, findings: Findings) -> None:
        """Reports what no single device is to blame for."""
        for sharing in self.duplicates:
            names = listed((f"device {port.device} of {port.host}" for port in sharing), most=4)
            fix = "give each its own with network.yml; if their networks are not connected, ignore this finding"
            about = findings.about(hosts=[port.host for port in sharing])
            about.error("fabric.duplicate", f"{sharing[0].address} is the address of {names}", fix)
        self._report_partitions(findings)

    def _report_partitions(self, findings: Findings) -> None:
        """Reports the pings that failed although both ends reach other devices."""
        cleared, by_hosts = self._cleared(), defaultdict(list)
        across = [ping for ping in self.pings if ping.reached and ping.source.host != ping.target.host]
        connected = {port.host for ping in across for port in (ping.source, ping.target)}
        twins = {ping.source for ping in across if ping.source.device == ping.target.device}
        for ping in self.pings:
            if ping.reached is False and ping.source in cleared and ping.target in cleared:
                by_hosts[tuple(sorted({ping.source.host, ping.target.host}))].append(ping)
        for hosts, failed in by_hosts.items():
            about = findings.about(hosts=hosts)
            if len(failed) > 1 and all(ping.source in twins for ping in failed):
                message = "devices reach only their twins on the next host, as when servers are cabled back to back"
                about.warning("fabric.no_switch", message, "expert parallelism across hosts needs a switch")
                continue
            source, target = failed[0].source, failed[0].target
            message = f"device {source.device} of {source.host} cannot reach device {target.device} of {target.host}"
            message += f", and {counted(len(failed) - 1, 'more ping')} between them failed" if failed[1:] else ""
            fix = "both reach other devices, so check the switches between them, unless they are meant to be apart"
            report = about.warning if connected.issuperset(hosts) else about.error
            report("fabric.unreachable", message, fix)

    def _hosts_per_pinging_host(self) -> int:
        return max(1, min(len(self.ports) // _FEWEST_PINGING_HOSTS, _MOST_HOSTS_TO_PING))

    def _first_peers(self, port: DevicePort, host: str) -> list[DevicePort]:
        """The device after the port's twin, and then the twin, which would also answer without a switch."""
        peers = self._in_order(port, self.ports[host])
        twins = [peer for peer in peers[1:] if peer.device == port.device]
        return [*peers[:1], *twins]

    def _in_order(self, port: DevicePort, peers: Sequence[DevicePort]) -> list[DevicePort]:
        """The peers that the port has a route to come first, beginning with the device after its twin."""
        peers = [peer for peer in peers if peer.host != port.host or port.can_test_with(peer)]
        return sorted(peers, key=lambda peer: (not port.has_route_to(peer), peer.device <= port.device))

    def _new_peer(
        self, port: DevicePort, host: str, met: set[tuple[DevicePort, DevicePort]], cleared: set[DevicePort]
    ) -> list[DevicePort]:
        """The best device of that host for a second ping, if there is one."""
        peers = [peer for peer in self._in_order(port, self.ports[host]) if (port, peer) not in met]
        return sorted(peers, key=lambda peer: (not port.has_route_to(peer), peer not in cleared))[:1]

    def _order(self, port: DevicePort, targets: Sequence[DevicePort]) -> list[DevicePing]:
        self._targets.update({(port.host, port.device, target.address): target for target in targets})
        return [{"device": port.device, "addresses": [target.address for target in targets]}] if targets else []

    def _cleared(self) -> set[DevicePort]:
        return {port for ping in self.pings if ping.reached for port in (ping.source, ping.target)}

    def _suspects(self) -> set[DevicePort]:
        failed = {port for ping in self.pings if ping.reached is False for port in (ping.source, ping.target)}
        return failed - self._cleared()


def link_speeds(results: Iterable[Bandwidth]) -> dict[int, float]:
    """By device, in MB/s. A test is as slow as its slower end, so a link has the best result of its worse direction."""
    best: dict[tuple[int, str], float] = defaultdict(float)
    for result in results:
        for end in ((result["sender"], "sending"), (result["receiver"], "receiving")):
            if speed := result["megabytes_per_second"]:
                best[end] = max(best[end], speed)
    speeds: dict[int, float] = {}
    for (device, __), speed in best.items():
        speeds[device] = min(speed, speeds.get(device, speed))
    return speeds


def slow_links(
    health: Mapping[str, HostHealth], speeds: Mapping[str, Mapping[int, float]]
) -> Iterator[tuple[str, int, Problem]]:
    """Yields each link whose agreed or measured speed is below the others'. The hosts have the same hardware."""
    fix = "check its cable and optics, and the speed and flow control of its switch port"
    agreed = {
        (host, int(device)): port["megabits"]
        for host, own in health.items()
        for device, port in own["ports"].items()
        if port["megabits"]
    }
    usual_megabits = median_high(agreed.values()) if agreed else 0
    slow = {place: megabits for place, megabits in agreed.items() if megabits < usual_megabits}
    for (host, device), megabits in slow.items():
        words = f"has a slow link of {megabits / 1000:g} Gb/s, where the others have {usual_megabits / 1000:g}"
        yield host, device, Problem("fabric.slow_link", False, words, fix)
    measured = {(host, device): speed for host in health for device, speed in speeds.get(host, {}).items()}
    usual = median_high(measured.values()) if measured else 0
    for (host, device), speed in measured.items():
        if speed < _SLOW_SHARE * usual and (host, device) not in slow:
            words = f"has a slow link, which carries {speed / 1000:.1f} GB/s where the others carry {usual / 1000:.1f}"
            yield host, device, Problem("fabric.slow_link", True, words, fix)
