"""Renders the files of the gateways and of the endpoint. They hold secrets, so they travel as such.

Both are the same proxy. A service's gateway is the endpoint with one service, one team, and no routing by body.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import cast

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...module_utils._findings import Findings
from ...module_utils._formats import ENDPOINT, GatewaySpec
from ...module_utils._gateway.formats import CONTROLLER, GatewaySecrets, Upstream
from ...module_utils._gateway.haproxy import HANDOVER_SOCKET, WORKER_DIRECTORY, WORKER_ID
from ...module_utils._gateway.rotation import CONFIG, NAMES, TEAMS, digest, table
from .._inventory.endpoint import Team
from .._inventory.gateways import METRICS_PARAMETER, METRICS_PATH, METRICS_VALUE, WATCHERS, read_gateway_host
from .._inventory.service import GatewaySettings, Service
from .._inventory.snapshot import Inventory

_HERE = Path(__file__).parent
_LOOPBACK = ("127.0.0.0/8", "::1/128")
# By the kind that proxy.lua knows them as. A `lookup` runs no model, so it is not counted as use.
_ROUTES_WITH_A_MODEL = {
    "inference": (
        *("/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages", "/v1/embeddings", "/pooling"),
        *("/v1/rerank", "/v2/rerank", "/rerank", "/v1/score", "/score", "/v1/classify", "/classify"),
    ),
    "form": ("/v1/audio/transcriptions", "/v1/audio/translations"),
    "lookup": ("/v1/messages/count_tokens", "/tokenize", "/detokenize", "/v1/tokenize", "/v1/detokenize"),
}
_ROUTES_WITHOUT_A_MODEL = {
    "inference": ("/generate", "/generate_stream", "/infer", "/infer_token"),
    "lookup": ("/v1/tokenizer",),
}
# A lone replica would only fail again, so this is for backends with several.
_RETRY_ERRORS = "    retry-on conn-failure empty-response junk-response 500 502 503 504\n"


@dataclass(frozen=True)
class _Proxy:
    settings: GatewaySettings
    services: Sequence[Service]
    # None if no key is asked for.
    teams: Mapping[str, Team] | None
    further_names: Mapping[str, str]
    routes_by_body: bool


def secrets_of(inventory: Inventory, name: str, spec: GatewaySpec, now: int) -> GatewaySecrets:
    """All that a host needs for the gateway of that name, besides the replicas."""
    proxy = _proxy(inventory, name)
    files = {**_lua_files(), CONFIG: _configuration(proxy, spec, _peers(inventory))}
    files.update({NAMES: table(_name_rows(proxy)), TEAMS: table(_team_rows(proxy.teams))})
    if proxy.settings.pem:
        files["tls.pem"] = proxy.settings.pem
    return {
        "time": now,
        "files": files,
        "readers": _metrics_readers(inventory, proxy.settings),
        "services": {service.name: _upstream(service, proxy) for service in proxy.services},
    }


def keys_alone(keys: Sequence[str], now: int) -> GatewaySecrets:
    """For the gateway of a service that cannot be read."""
    return {"time": now, "files": {TEAMS: table(_team_rows({"": Team(tuple(keys))}))}, "readers": [], "services": {}}


def _proxy(inventory: Inventory, name: str) -> _Proxy:
    if name == ENDPOINT and (endpoint := inventory.endpoint):
        return _Proxy(endpoint, inventory.at_endpoint(), endpoint.teams, endpoint.models, routes_by_body=True)
    service = cast(Service, inventory.services[name])
    gateway = cast(GatewaySettings, service.gateway)
    teams = {"": Team(gateway.api_keys)} if gateway.api_keys else None
    return _Proxy(gateway, [service], teams, {}, routes_by_body=False)


def _peers(inventory: Inventory) -> list[str]:
    """A gateway without keys needs them too, since the others may get keys while it is down."""
    hosts = [
        host.address for host in inventory.gateway_hosts.values() if re.fullmatch("[A-Za-z0-9_.:-]+", host.address)
    ]
    return hosts if len(hosts) > 1 else []


def _name_rows(proxy: _Proxy) -> Iterator[Sequence[object]]:
    yield "directory", WORKER_DIRECTORY
    yield from (("name", name, service) for name, service in sorted(proxy.further_names.items()))
    if not proxy.routes_by_body:
        yield "only", proxy.services[0].served_name


def _team_rows(teams: Mapping[str, Team] | None) -> Iterator[Sequence[object]]:
    if teams is None:
        yield from (("team", ""), ("anyone",))
    for name, team in sorted((teams or {}).items()):
        limits = (team.max_concurrent, team.requests_per_minute, team.tokens_per_day, team.tokens_per_month)
        yield "team", name, *(limit or "" for limit in limits)
        yield from (("key", digest(key)) for key in sorted(team.keys))
        if team.models is not None:
            yield "models", *sorted(team.models)


def _configuration(proxy: _Proxy, spec: GatewaySpec, peers: Sequence[str]) -> str:
    more_routes = {} if proxy.routes_by_body else _ROUTES_WITHOUT_A_MODEL
    template = _templates().get_template("haproxy.cfg.j2")
    return template.render(
        port=spec["port"],
        peers=peers,
        ipv6=spec["ipv6"],
        has_tls=bool(proxy.settings.pem),
        asks_for_keys=proxy.teams is not None,
        routes_by_body=proxy.routes_by_body,
        routes={kind: (*paths, *more_routes.get(kind, ())) for kind, paths in _ROUTES_WITH_A_MODEL.items()},
        metrics_path=METRICS_PATH,
        metrics_parameter=METRICS_PARAMETER,
        metrics_value=METRICS_VALUE,
        handover_socket=HANDOVER_SOCKET,
        worker_directory=WORKER_DIRECTORY,
        worker_id=WORKER_ID,
    )


def _metrics_readers(inventory: Inventory, settings: GatewaySettings) -> list[str]:
    if settings.metrics != WATCHERS:
        return list(settings.metrics)
    hosts = inventory.snapshot.monitoring_hosts.items()
    watchers = [read_gateway_host(name, variables, Findings()).address for name, variables in hosts]
    return [*_LOOPBACK, *(watchers or [CONTROLLER])]


def _upstream(service: Service, proxy: _Proxy) -> Upstream:
    tls = service.tls
    return {
        "variants": [{"key": service.api_key, "model": service.served_name}],
        "adapters": list(service.loras) if proxy.routes_by_body else [],
        "affinity": proxy.routes_by_body and service.affinity,
        "traffic": service.traffic if proxy.routes_by_body else None,
        "tls": [tls.ca, tls.client.cert + tls.client.key] if tls else [],
        "backend": _templates().get_template("backend.cfg.j2").render(),
        "with_others": _RETRY_ERRORS,
    }


@cache
def _lua_files() -> dict[str, str]:
    return {path.name: path.read_text(encoding="utf-8") for path in _HERE.glob("lua/*.lua")}


@cache
def _templates() -> Environment:
    """Nothing is escaped, since the templates get only numbers, networks and words of our own."""
    loader = FileSystemLoader(_HERE / "templates")
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
