"""Checks the network of the NPUs between the members of a replica."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from ...module_utils._facts import Device, Link, PingResult
from ...module_utils._findings import Findings
from .._inventory.addresses import as_address
from .._planner.plan import Member, Replica
from .._words import id_ranges, listed


def check(replica: Replica, findings: Findings) -> None:
    findings = findings.about(replica.service.name)
    members = [member for member in replica.members if uses_npu_network(replica, member)]
    broken = {(member.host.name, device) for member in members for device in _check_devices(member, findings)}
    for member in members:
        if inspection := member.host.facts["inspection"]:
            pings = [ping for ping in inspection["pings"] if ping["replica"] == replica.name]
            _check_pings(member, pings, broken, findings.about(hosts=[member.host.name]))
    _check_drivers(replica, findings)


def check_tls_switches(replicas: Iterable[Replica], findings: Findings) -> None:
    """Checks that the devices of each replica, or of a whole prefill/decode service, have the same TLS setting."""
    groups: dict[tuple[str, str], list[Member]] = defaultdict(list)
    for replica in replicas:
        members = (member for member in replica.members if uses_npu_network(replica, member))
        groups[replica.service.name, "" if replica.layout.split else replica.name] += members
    for (service, __), group in groups.items():
        _check_tls(group, findings.about(service))


def uses_npu_network(replica: Replica, member: Member) -> bool:
    inside_a_host = member.service.env.get("HCCL_INTRA_ROCE_ENABLE") == "1" and len(member.devices) > 1
    split = replica.layout.split
    other_side = split.opposite(replica.role) if split else ()
    sends_kv_across = any(host != member.host.name for layout in other_side for host in layout.hosts)
    in_a_pool = replica.layout.master and len(replica.service.hosts.names) > 1
    return bool(
        member.devices
        and member.host.family.has_ports
        and (len(replica.members) > 1 or inside_a_host or sends_kv_across or in_a_pool)
    )


def _reporter(member: Member, findings: Findings) -> Callable[[str, str, str], None]:
    """Returns how to report a network fault: as a warning in a super pod, which does not need these links."""
    return findings.warning if member.host.in_super_pod else findings.error


def _with_links(member: Member) -> Iterator[Device]:
    inspection = member.host.facts["inspection"]
    for device in member.seen_devices:
        link: Link = inspection["links"].get(str(device["id"]), device) if inspection else device
        yield {**device, "link": link["link"], "unread": {**device["unread"], **link["unread"]}}


def _check_devices(member: Member, findings: Findings) -> list[int]:
    """Checks each device's link and address, and returns the faulty devices so that their pings can be ignored."""
    findings = findings.about(hosts=[member.host.name])
    report, broken = _reporter(member, findings), []
    for device in _with_links(member):
        number, live, saved = device["id"], as_address(device["ip"]), as_address(device["saved_ip"])
        for query, said in device["unread"].items():
            _warn_of_unread(f"hccn_tool -i {number} {query} -g", said, findings)
        tools = f"network.yml or `hccn_tool -i {number} -ip -s address A netmask M`"
        if device["link"] == "DOWN":
            fix = "check its cable, optics and switch port"
            report("fabric.link_down", f"the link of device {number} is down", fix)
        elif not live and not device["ipv6"] and not device["unread"]:
            report("fabric.no_address", f"device {number} has no address", f"set one with {tools}")
        elif saved and live != saved:
            message = f"device {number} has the address {live}, but /etc/hccn.conf says {saved}"
            report("fabric.stale_address", message, f"set the right one with {tools}, which writes both")
        else:
            continue
        broken.append(number)
    return broken


def _check_pings(member: Member, pings: list[PingResult], broken: set[tuple[str, int]], findings: Findings) -> None:
    host = member.host.name
    pings = [ping for ping in pings if broken.isdisjoint([(host, ping["device"]), (ping["peer"], ping["peer_device"])])]
    for ping in (ping for ping in pings if ping["reached"] is None):
        _warn_of_unread(f"hccn_tool -i {ping['device']} -ping", ping["said"], findings)
    failed = [ping for ping in pings if ping["reached"] is False]
    # If every device reaches only the peer's device at its own position, there is no switch.
    if {ping["device"] for ping in failed if ping.get("twin_reached")} == set(member.devices):
        message = "each device reaches only its twin on the next host, as when servers are cabled back to back"
        findings.warning("fabric.no_switch", message, "expert parallelism across hosts needs a switch between them")
    elif failed:
        pairs = (
            f"device {ping['device']} cannot reach device {ping['peer_device']} of {ping['peer']} ({ping['address']})"
            for ping in failed
        )
        report = _reporter(member, findings)
        report("fabric.unreachable", listed(pairs, most=4), "check their netmasks, gateways and the switch")


def _check_tls(members: list[Member], findings: Findings) -> None:
    switches = {}
    for member in members:
        inspection, host = member.host.facts["inspection"], member.host.name
        for device in member.devices:
            answer = inspection["tls"].get(str(device)) if inspection else None
            if answer and answer["switch"] is not None:
                switches[host, device] = answer["switch"]
            elif answer:
                _warn_of_unread(f"hccn_tool -i {device} -tls -g", answer["said"], findings.about(hosts=[host]))
    counts = Counter(switches.values())
    # On a tie, off counts as usual, since MindIE advises that.
    usual = min(counts, key=lambda switch: (-counts[switch], switch), default=0)
    for member in members:
        odd = [device for device in member.devices if switches.get((member.host.name, device), usual) != usual]
        if odd:
            message = f"the TLS switch of device {id_ranges(odd)} is {'off' if usual else 'on'}, unlike the others'"
            fix = f"set it with network.yml or `hccn_tool -i {odd[0]} -tls -s enable {usual}`"
            findings.about(hosts=[member.host.name]).error("fabric.tls", message, fix)


def _check_drivers(replica: Replica, findings: Findings) -> None:
    versions = {
        member.host.name: member.host.driver_version for member in replica.members if member.host.driver_version
    }
    if len(set(versions.values())) > 1:
        message = f"the drivers differ: {listed(f'{version} on {host}' for host, version in versions.items())}"
        fix = "install one version on the hosts of a replica, with driver.yml"
        findings.about(hosts=versions).error("driver.differs", message, fix)


def _warn_of_unread(command: str, said: str, findings: Findings) -> None:
    findings.warning("host.unread_output", f"cannot read what `{command}` said: {said!r}", "check this by hand")
