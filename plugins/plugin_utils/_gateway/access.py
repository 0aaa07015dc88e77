"""Decides who can reach the fleet: which ports are closed to whom, and which hosts share the floating address."""

from __future__ import annotations

import ipaddress
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ...module_utils._findings import Findings
from ...module_utils._formats import ENDPOINT, GatewaySpec, Identity
from ...module_utils._gateway.messages import ClosedPorts, Closing, Floating, Handover
from .._inventory import addresses
from .._inventory.access import ANY_CALLER
from .._inventory.fields import read_value, under
from .._inventory.gateways import api_keys, read_gateway_host
from .._inventory.service import SIDES, Service
from .._inventory.snapshot import Inventory, is_services_variable
from .._inventory.values import mapping, or_none
from .._planner.engine import Closed
from .._planner.plan import Member
from .._state.questions import wanted_floating, wanted_gateways
from .._state.situation import Goal, Situation
from .._words import listed

_NONE_CLOSED: ClosedPorts = {"services": {}, "is_loaded": True}

# By host and service. None for a service whose ports are open.
Closings = dict[str, dict[str, "Closing | None"]]


@dataclass
class AccessWork:
    owner: str = ""
    # Before the rollout: what to close, and what to go back to if that cuts a gateway or another replica off.
    closings: Closings = field(default_factory=dict)
    earlier: Closings = field(default_factory=dict)
    # By host that must still get through, and by the address and port that it then tries: that port's host and service.
    trials: dict[str, dict[tuple[str, int], tuple[str, str]]] = field(default_factory=dict)
    # After the rollout: by host, its runtime and the services to settle; and by gateway host, its part in the address.
    settling: dict[str, tuple[str, list[str]]] = field(default_factory=dict)
    floating: dict[str, Floating | None] = field(default_factory=dict)
    # If the host that has the address is to give it up: that host, the move, and the hosts that may get the address.
    holder: str = ""
    handover: Handover | None = None
    successors: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.closings or self.settling or self.floating)


def plan_access(situation: Situation) -> AccessWork:
    work, seen = AccessWork(situation.settings.owner), situation.observations
    if situation.intent.goal is Goal.REMOVE:
        for host, own in seen.hosts.items():
            if services := list(filter(situation.scope.includes, _stored(situation, host)["services"])):
                work.settling[host] = own["runtime"], services
    elif situation.intent.deploys:
        _plan_closings(situation, work)
        for host, gateways in seen.gateways.items():
            if (report := gateways.get("floating")) and not report["is_current"]:
                work.floating[host] = wanted_floating(situation.plan.inventory, host)
        _plan_handover(situation, work)
    return work


def _plan_handover(situation: Situation, work: AccessWork) -> None:
    inventory, seen, address = situation.plan.inventory, situation.observations, situation.settings.gateway_address
    leaving = (host for host, wanted in work.floating.items() if wanted is None)
    work.holder = next((host for host in leaving if address in seen.gateways[host]["addresses"]), "")
    if not address or not work.holder:
        return
    work.successors = [host for host in seen.gateways if wanted_floating(inventory, host)]
    if work.successors:
        published = (own for own in inventory.services.values() if own and inventory.is_behind_gateway(own))
        seconds = max((service.rollout.drain_timeout for service in published), default=0)
        holder = inventory.gateway_hosts[work.holder].address
        work.handover = {"address": address, "holder": holder, "drain_seconds": seconds}


def warn_of_open_ports(situation: Situation) -> None:
    open_hosts = defaultdict(list)
    for host, wanted in _Wanted(situation).closings().items():
        stored = _stored(situation, host)
        for service, closing in wanted.items():
            own = stored["services"].get(service)
            is_closed = own and closing and stored["is_loaded"] and set(closing["ports"]) <= set(own["ports"])
            if closing and not is_closed and any(host in replica.hosts for replica in situation.fleet.of(service)):
                open_hosts[service].append(host)
    for service, hosts in open_hosts.items():
        message = "ports of its replicas that only the fleet should reach are open to everybody"
        situation.findings.about(service, hosts).warning("replica.open", message, "deploy.yml closes them")


def keys_of_unread_services(inventory: Inventory) -> dict[str, tuple[str, ...]]:
    """By service that is too faulty to be read, its gateway's keys, if all its definitions give the same good ones."""
    found = defaultdict(set)
    variables = (own for name, own in inventory.snapshot.shared.items() if is_services_variable(name))
    for variant in (variant for own in variables for variant in own):
        for name, definition in (or_none(mapping, variant["value"]) or {}).items():
            if name in inventory.services and inventory.services[name] is None:
                found[name].add(read_value(under(definition, "gateway", "api_keys"), api_keys, Findings(), "api_keys"))
    return {name: keys for name, (keys, *others) in found.items() if keys and not others}


def changes_of_keys(situation: Situation) -> dict[str, dict[str, GatewaySpec]]:
    """For a deploy that errors have stopped: by host, the gateways that get their keys all the same.

    Nothing is taken from settings that were only half read, and no gateway is opened this way.
    """
    inventory, errors = situation.plan.inventory, situation.findings.errors()
    is_sound = all((error.service or error.hosts) and error.code != "state.newer_format" for error in errors)
    keyed = [
        name for name in inventory.gateways() if _asks_for_keys(inventory, name) and situation.scope.includes(name)
    ]
    changes = {}
    for host, seen in situation.observations.gateways.items() if is_sound and inventory.settings.understood else ():
        wanted, reports = wanted_gateways(inventory, inventory.gateway_hosts[host]), seen["gateways"]
        behind = [n for n in keyed if reports[n]["is_stale"] or {"keys", "teams"} & set(reports[n]["differences"])]
        own = {name: wanted[name] for name in behind}
        # The host was not asked whether these differ.
        unread = filter(situation.scope.includes, keys_of_unread_services(inventory).keys() & reports.keys())
        own.update({name: settings for name in unread if (settings := reports[name]["settings"])})
        if own:
            changes[host] = own
    return changes


def _asks_for_keys(inventory: Inventory, gateway: str) -> bool:
    if gateway == ENDPOINT:
        return inventory.endpoint is not None and inventory.endpoint.teams is not None
    return gateway in inventory.gateways() and bool(inventory.gateways()[gateway].api_keys)


def _stored(situation: Situation, host: str) -> ClosedPorts:
    return situation.observations.hosts[host].get("closed_ports") or _NONE_CLOSED


def _plan_closings(situation: Situation, work: AccessWork) -> None:
    wanted = _Wanted(situation)
    by_host = wanted.closings()
    for host, seen in situation.observations.hosts.items():
        stored, closings = _stored(situation, host), by_host.get(host, {})
        changed = {
            service: closing
            for service, closing in closings.items()
            if not _is_the_same(stored["services"].get(service), closing) or (closing and not stored["is_loaded"])
        }
        if changed or not (stored["is_loaded"] or stored["services"]):
            work.closings[host] = changed
            work.earlier[host] = {
                name: stored["services"].get(name) if stored["is_loaded"] else None for name in changed
            }
        for name in (name for name, closing in changed.items() if closing and situation.plan.hosts[host].has_address):
            for caller, port in wanted.trials(host, name).items():
                work.trials.setdefault(caller, {})[situation.plan.hosts[host].address, port] = host, name
        # A port that no planned replica has may be free after the rollout.
        planned = {name: wanted.planned_ports[host, name] for name in stored["services"]}
        leaving = [name for name, own in stored["services"].items() if not set(own["ports"]) <= planned[name]]
        leaving = [name for name in leaving if situation.scope.includes(name) and wanted.may_free(host, name)]
        if settling := sorted({*leaving, *(name for name, closing in changed.items() if closing)}):
            work.settling[host] = seen["runtime"], settling


def _is_the_same(stored: Closing | None, wanted: Closing | None) -> bool:
    """A run that was killed before it tried the gateways has left its closing unsettled."""
    return stored == (wanted and {**wanted, "is_settled": True})


class _Wanted:
    """What each host should have closed, for the services that the run may touch."""

    def __init__(self, situation: Situation) -> None:
        self._situation, self._inventory = situation, situation.plan.inventory
        # These three are by host and service.
        self._members: dict[tuple[str, str], list[Member]] = defaultdict(list)
        self.planned_ports: dict[tuple[str, str], set[int]] = defaultdict(set)
        self._running_ports: dict[tuple[str, str], set[int]] = defaultdict(set)
        # By service, the hosts of its members.
        self._hosts: dict[str, dict[str, None]] = defaultdict(dict)
        for replica in situation.plan.replicas():
            name = replica.service.name
            for member in replica.members if replica.in_service or situation.observed(replica) else ():
                self._members[member.host.name, name].append(member)
                self._hosts[name][member.host.name] = None
                self.planned_ports[member.host.name, name].update(self._ports_to_close(member))
        for observed in situation.fleet.replicas.values():
            for host, identity in observed.identities.items():
                self._running_ports[host, observed.service].update(self._running_ports_to_close(host, identity))

    def _ports_to_close(self, member: Member) -> set[int]:
        name, launch = member.service.name, member.launch
        service = self._inventory.services[name]
        if self._is_api_closed(name):
            further = (port.number for port in launch.ports if port.closed is not Closed.NEVER)
            return {*further, *_ports(probe.url for probe in launch.probes)}
        is_left_open = service is None or ANY_CALLER in service.allow_from
        return {port.number for port in launch.ports if port.closed is Closed.BY_DEFAULT and not is_left_open}

    def _running_ports_to_close(self, host: str, identity: Identity) -> set[int]:
        """A label does not say what a port is for. So a port that the plan no longer has stays closed if it is."""
        name, api_ports = identity["service"], set(_ports(identity["endpoints"]))
        stored, service = _stored(self._situation, host)["services"].get(name), self._inventory.services.get(name)
        if service is None or ANY_CALLER in service.allow_from:
            return set()
        planned = {port.number for member in self._members[host, name] for port in member.ports}
        leaving = set(stored["ports"] if stored else ()).intersection(identity["ports"]) - planned
        return leaving | api_ports if self._is_api_closed(name) else leaving - api_ports

    def trials(self, host: str, service: str) -> dict[str, int]:
        """By each host that must get through, a port to try. Another firewall may rightly keep it from the others."""
        seen, members = self._situation.observations, self._members[host, service]
        closed = self.planned_ports[host, service]
        for_peers = closed.intersection(
            [port.number for member in members for port in member.launch.ports if port.for_peers]
            + _ports(probe.url for member in members if member.service.role in SIDES for probe in member.launch.probes)
        )
        peers = (peer for peer in self._hosts[service] if peer != host and peer in seen.hosts)
        trials = dict.fromkeys(peers, min(for_peers)) if for_peers else {}
        fronts = (member for member in members if member.service.is_front)
        for_gateways = closed.intersection(_ports(probe.url for member in fronts for probe in member.launch.probes))
        described = self._inventory.services[service]
        if for_gateways and described and self._inventory.is_behind_gateway(described):
            gateways = (name for name in seen.gateways if not self._inventory.gateway_hosts[name].maintenance)
            trials.update(dict.fromkeys(gateways, min(for_gateways)))
        return trials

    def may_free(self, host: str, service: str) -> bool:
        """A replica that the inventory no longer describes stays until the run prunes."""
        situation = self._situation
        strays = (stray for stray in situation.strays() if stray.service == service and host in stray.hosts)
        return situation.settings.prune or not any(strays)

    def closings(self) -> Closings:
        situation, result = self._situation, Closings()
        services = {
            name: service
            for name, service in self._inventory.services.items()
            if service and name in situation.plan.services and situation.scope.includes(name)
        }
        by_place = [*self.planned_ports.items(), *self._running_ports.items()]
        with_closed_ports = {name for (__, name), ports in by_place if ports}
        others = {name: self._other_callers(own) for name, own in services.items() if name in with_closed_ports}
        fleet, is_whole = self._fleet() if others else ([], True)
        places = {*self.planned_ports, *self._running_ports}
        places.update(
            (host, name) for host in situation.observations.hosts for name in _stored(situation, host)["services"]
        )
        for host, name in sorted(place for place in places if place[0] in situation.observations.hosts):
            ports = sorted(self.planned_ports[host, name] | self._running_ports[host, name])
            stored = _stored(situation, host)["services"].get(name)
            if name in others and ports and (stored or self._may_begin_closing(name)):
                # A host that this run cannot see may have an address that an earlier run has learnt.
                callers = fleet if is_whole or not stored else _networks([*fleet, *stored["fleet"]])
                closing: Closing = {"ports": ports, "fleet": callers, "others": others[name], "is_settled": False}
                result.setdefault(host, {})[name] = closing
            elif name in services and stored:
                result.setdefault(host, {})[name] = None
        return result

    def _may_begin_closing(self, service: str) -> bool:
        """Unless the operator has asked for it, no port is closed while a member's host has an unknown address."""
        hosts = self._situation.plan.hosts
        return self._is_api_closed(service) or all(hosts[name].has_address for name in self._hosts[service])

    def _is_api_closed(self, name: str) -> bool:
        service = self._inventory.services.get(name)
        if service is None:
            return False
        if service.allow_from:
            return ANY_CALLER not in service.allow_from
        behind = [service.name, *([ENDPOINT] if service.endpoint else [])]
        return any(_asks_for_keys(self._inventory, gateway) for gateway in behind)

    def _other_callers(self, service: Service) -> list[str]:
        """Prometheus reads the engine's own port where an earlier release has started the launcher."""
        watchers = self._inventory.snapshot.monitoring_hosts.items()
        own = (read_gateway_host(name, variables, Findings()).address for name, variables in watchers)
        return _networks([*service.allow_from, *filter(addresses.as_address, own)])

    def _fleet(self) -> tuple[list[str], bool]:
        """The fleet's addresses, and whether every host has told its own."""
        plan, seen = self._situation.plan, self._situation.observations
        known = [host.address for host in plan.hosts.values()]
        known += [host.address for host in self._inventory.gateway_hosts.values()]
        versions = {":" in host.address for host in plan.hosts.values()}
        # A gateway host with several networks may call from any of them.
        known += [a for own in seen.gateways.values() for a in own.get("addresses", ()) if (":" in a) in versions]
        known.append(self._inventory.settings.gateway_address or "")
        is_whole = (
            plan.hosts.keys() <= seen.hosts.keys() and self._inventory.gateway_hosts.keys() <= seen.gateways.keys()
        )
        return _networks(filter(addresses.as_address, known)), is_whole


def _ports(urls: Iterable[str]) -> list[int]:
    return [port for port in (urlsplit(url).port for url in urls) if port]


def _networks(given: Iterable[str]) -> list[str]:
    """Neighbours are joined, so that a large fleet makes a short list."""
    networks = [ipaddress.ip_network(word.partition("%")[0], strict=False) for word in given]
    four = ipaddress.collapse_addresses(own for own in networks if isinstance(own, ipaddress.IPv4Network))
    six = ipaddress.collapse_addresses(own for own in networks if isinstance(own, ipaddress.IPv6Network))
    return [*map(str, four), *map(str, six)]


def check_floating(situation: Situation, judges_holders: bool) -> None:
    """What keeps a host from taking part, and for status.yml whether exactly one host has the address."""
    seen, address = situation.observations, situation.settings.gateway_address
    reports = {host: report for host, own in seen.gateways.items() if (report := own.get("floating"))}
    for host, report in reports.items():
        about = situation.findings.about(hosts=[host])
        if report["problem"]:
            fix = "install the package keepalived on each gateway host, and take a free address of their subnet"
            about.refuse("gateway.address", f"{address} cannot float to this host: {report['problem']}", fix)
        elif judges_holders and not report["is_current"]:
            about.refuse(
                "gateway.differs", "its keepalived is stopped, or differs from the inventory", "run deploy.yml"
            )
    if judges_holders and address and any(report["is_current"] and report["exists"] for report in reports.values()):
        _judge_holders(situation, {host: report["holds"] for host, report in reports.items()})


def _judge_holders(situation: Situation, holds: Mapping[str, bool]) -> None:
    holders, address = [host for host, own in holds.items() if own], situation.settings.gateway_address
    if len(holders) > 1:
        message = f"{listed(holders)} all have {address}, so they do not hear each other"
        fix = "let VRRP through, as with firewall-cmd --permanent --add-protocol=vrrp and firewall-cmd --reload"
        situation.findings.about(hosts=holders).refuse("gateway.address", message, fix)
    elif not holders and not situation.observations.silent_gateways:
        fix = "after a start that takes 4 s; if it lasts, look for Keepalived in the hosts' system logs"
        situation.findings.about(hosts=list(holds)).refuse("gateway.address", f"no host has {address}", fix)
