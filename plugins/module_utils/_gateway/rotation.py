"""Adds the replicas in rotation to the files that the controller has rendered.

Runs of different services change one endpoint side by side, so only the host knows all that is in rotation.
"""

from __future__ import annotations

import hashlib
import ipaddress
import re
import zlib
from typing import Collection, Iterable, Iterator, Mapping, NamedTuple, Sequence
from urllib.parse import quote, urlsplit

from .._formats import ENDPOINT, Route, ServerAddress
from .formats import EngineAccess, GatewayState, Upstream

CONFIG, NAMES, TEAMS = "haproxy.cfg", "names.tsv", "teams.tsv"
ANYONE = "anyone"
# The team under which status.yml asks. No team of the operator's has such a name.
_OWN_TEAM = "(status)"


class Backend(NamedTuple):
    """The replicas of one service that take the same key and model name. It is one backend of HAProxy."""

    backend: str
    service: str
    variant: EngineAccess
    routes: list[Route]


def files_of(state: GatewayState) -> dict[str, str]:
    files, pools = dict(state["files"]), list(_pools(state))
    files[CONFIG] += "".join(_backend(pool, state["services"][pool.service]) for pool in pools)
    files["engine-keys"] = "".join(f"{pool.backend} {pool.variant['key']}\n" for pool in pools if pool.variant["key"])
    for service, upstream in state["services"].items():
        files.update(zip((f"{_word(service)}.ca.pem", f"{CONFIG}.{_word(service)}.pem"), upstream["tls"]))
    own_team = [("team", _OWN_TEAM), ("key", digest(state["status_key"]))]
    files["pools.tsv"] = table([*(_row(pool, state["services"][pool.service]) for pool in pools), *own_team])
    files["servers.tsv"] = table(_host_rows(state, pools))
    files["pools-of-replicas"] = "".join(f"{name} {pool.backend}\n" for pool in pools for name in _servers(pool))
    files["generations"] = "".join(_generations(pools))
    files["key-stamp"] = f"own {state['key_history']['changed']}-{_fingerprint(state)}\n"
    files["metrics-readers"] = "".join(f"{network}\n" for network in state["reader_networks"])
    return files


def digest(key: str) -> str:
    """A client's key as HAProxy's sha2 and hex make it."""
    return hashlib.sha256(key.encode()).hexdigest().upper()


def callers_in(files: Mapping[str, str]) -> set[str]:
    """The digests of the clients' keys, or ANYONE, in the files of any release."""
    if TEAMS not in files and "keys" not in files:
        return {ANYONE}
    text = files.get(TEAMS, "") + files.get("keys", "")
    return set(re.findall(rf"^(?:key\t)?([0-9A-F]{{64}}|{ANYONE})$", text, re.MULTILINE))


def table(rows: Iterable[Sequence[object]]) -> str:
    """The text that fleet.lua reads."""
    return "".join("\t".join(quote(str(field)) for field in row) + "\n" for row in rows)


def backends(config: str) -> list[str]:
    """The ADDRESS:PORT of each server in a configuration."""
    return re.findall(r"^    server \S+ (\S+)", config, re.MULTILINE)


def peers_in(config: str) -> set[str]:
    """The addresses of the gateway hosts in a configuration. It has none if there is only one such host."""
    return set(re.findall(r"^  server host-\d+ (\S+):\d+$", config, re.MULTILINE))


def api_address(server: ServerAddress) -> tuple[str, int]:
    parts = urlsplit(server["url"])
    return str(ipaddress.ip_address(parts.hostname or "")), parts.port or 80


def routes_among(state: GatewayState, servers: Collection[str]) -> list[str]:
    """The keys of the routes that have one of these servers of HAProxy."""
    routes = state["replicas"].items()
    return [key for key, route in routes if any(_name(route, server) in servers for server in route["servers"])]


def _pools(state: GatewayState) -> Iterator[Backend]:
    """The largest pool comes first, and is there even without a replica. A gateway has several services only after
    it has taken over from a renamed service, and they share its backends."""
    services = sorted(state["services"])
    backends = {_word(own): [own] for own in services} if state["service"] == ENDPOINT else {"replicas": services}
    for name, sharing in backends.items():
        groups = [
            (service, variant, _routes_with(state, service, variant))
            for service in sharing
            for variant in state["services"][service]["variants"]
        ]
        for number, (service, variant, routes) in enumerate(sorted(groups, key=lambda group: -len(group[2]))):
            if routes or not number:
                yield Backend(
                    f"{name}:{number}" if number or state["service"] == ENDPOINT else name, service, variant, routes
                )


def _routes_with(state: GatewayState, service: str, variant: EngineAccess) -> list[Route]:
    routes = sorted(state["replicas"].items())
    return [route for key, route in routes if route["service"] == service and state["variants"][key] == variant]


def _row(pool: Backend, upstream: Upstream) -> Sequence[object]:
    return ("pool", pool.backend, pool.service, upstream["affinity"], pool.variant["model"], *upstream["adapters"])


def _host_rows(state: GatewayState, pools: list[Backend]) -> Iterator[Sequence[object]]:
    yield ("unbilled",)  # This line belongs to our own team, with which pools.tsv ends.
    yield "keys", state["key_history"]["changed"], state["key_history"]["removed"], _fingerprint(state)
    for service, upstream in sorted(state["services"].items()):
        if upstream["traffic"] is not None:
            yield "traffic", service, upstream["traffic"]
    for pool in pools:
        for name, server in _servers(pool).items():
            # The seed decides a replica's share of the prefixes, so it must not change when another replica leaves.
            yield ("replica", pool.backend, name, zlib.crc32(name.encode()), *server["launcher"])


def _fingerprint(state: GatewayState) -> str:
    """The fingerprint travels in plain HTTP, so it is short enough that many wrong guesses of a key fit it too."""
    return digest(" ".join(sorted(callers_in(state["files"]))))[:6]


def _generations(pools: list[Backend]) -> Iterator[str]:
    """Routes of earlier releases have none, until the next deploy."""
    for route in (route for pool in pools for route in pool.routes if route.get("generation")):
        yield from (f"{_name(route, server)} {_word(route['generation'])}\n" for server in route["servers"])


def _servers(pool: Backend) -> dict[str, ServerAddress]:
    return {_name(route, server): server for route in pool.routes for server in route["servers"]}


def _name(route: Route, server: ServerAddress) -> str:
    """The name that a server has in HAProxy."""
    return _word("{}.{}.{}".format(route["key"].partition(" ")[0], *api_address(server)))


def _backend(pool: Backend, upstream: Upstream) -> str:
    # A server's crt ignores default-path, so it is found by the name of the configuration file.
    tls = f' ssl verify required ca-file {_word(pool.service)}.ca.pem crt "${{.FILE}}.{_word(pool.service)}.pem"'
    lines = []
    for name, server in _servers(pool).items():
        (address, port), (check_address, check_port) = api_address(server), server["launcher"]
        options = f"addr {_checked(check_address)} port {int(check_port)}"
        options += f"{tls} no-check-ssl" if server["url"].startswith("https:") else ""
        lines.append(f"    server {name} {address}:{port} {options}\n")
    top = upstream["backend"] + (upstream["with_others"] if len(lines) > 1 else "")
    return f"\nbackend {pool.backend}\n{top}{''.join(lines)}"


def _word(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)


def _checked(address: str) -> str:
    # HAProxy takes what follows the last colon for a port.
    parsed = ipaddress.ip_address(address)
    return f"{parsed}:" if parsed.version == 6 else str(parsed)
