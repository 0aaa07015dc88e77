"""Reads which TCP ports firewalld lets in. Each `firewall-cmd` takes up to a second, so few runs ask for this."""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator, Mapping

from .._facts import Firewall, Opening
from .commands import run
from .sockets import interfaces_by_address

_EVERY_PORT = "1-65535"


def read() -> Firewall | None:
    """None unless firewalld runs."""
    with ThreadPoolExecutor(8) as pool:
        default, listing = pool.map(_ask, ["--get-default-zone", "--list-all-zones"])
        if not default or not listing:
            return None
        blocks = {block.split()[0]: block for block in re.split(r"\n(?=\S)", listing)}
        zones = {
            name: block
            for name, block in blocks.items()
            if name == default or _words(block, "interfaces") or _words(block, "sources")
        }
        names = sorted({name for block in zones.values() for name in _services_in(block)})
        services = dict(zip(names, pool.map(_ask, [f"--info-service={name}" for name in names])))
    by_interface = {interface: name for name, block in zones.items() for interface in _words(block, "interfaces")}
    return {
        "default_zone": default,
        "zones": {address: by_interface.get(nic, default) for address, nic in interfaces_by_address().items()},
        "sources": {source: name for name, block in zones.items() for source in _words(block, "sources")},
        "openings": [opening for name, block in zones.items() for opening in _openings(name, block, services)],
    }


def _ask(option: str) -> str:
    output = run(["firewall-cmd", option], timeout=20)
    return output.stdout.strip() if output.status == 0 else ""


def _words(block: str, key: str) -> list[str]:
    return "".join(re.findall(rf"^  {key}:(.*)", block, re.MULTILINE)).split()


def _services_in(block: str) -> list[str]:
    return [*_words(block, "services"), *re.findall(r'service name="(.+?)"', block)]


def _openings(zone: str, block: str, services: Mapping[str, str]) -> Iterator[Opening]:
    ports = [port for text in (block, *(services[name] for name in _words(block, "services"))) for port in _ports(text)]
    # A port is also open if another port is forwarded to it on this host.
    ports += re.findall(r"proto=tcp:toport=([\d-]+):toaddr=$", block, re.MULTILINE)
    by_source: list[tuple[str | None, list[str]]] = [(None, ports)]
    for rule in re.findall(r"^\s+rule (.*) accept\b", block, re.MULTILINE):
        source = re.search(r'source address="(.+?)"', rule)
        by_source.append((source[1] if source else None, _ports_of_rule(rule, services)))
    for network, ranges in by_source:
        for first, __, last in (text.partition("-") for text in ranges):
            yield {"zone": zone, "source": network, "first": int(first), "last": int(last or first)}


def _ports(block: str) -> list[str]:
    """The TCP ports and ranges that a zone or a service opens."""
    if "ACCEPT" in _words(block, "target") or "tcp" in _words(block, "protocols"):
        return [_EVERY_PORT]
    return re.findall(r"\b(\d+(?:-\d+)?)/tcp", " ".join(_words(block, "ports")))


def _ports_of_rule(rule: str, services: Mapping[str, str]) -> list[str]:
    if not re.search(r'\b(port|service name|icmp-type name)=|protocol value="(?!tcp")', rule):
        return [_EVERY_PORT]
    of_services = [port for name in _services_in(rule) for port in _ports(services[name])]
    return [*re.findall(r' port port="([\d-]+)" protocol="tcp"', f" {rule}"), *of_services]
