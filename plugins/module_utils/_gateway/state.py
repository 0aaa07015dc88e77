"""Reads a gateway's state.json, and makes the state that follows from a change. Nothing here writes."""

from __future__ import annotations

import contextlib
import copy
import http.client
import json
import os
import re
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Collection, Iterable, cast

from .._containers import probing
from .._formats import GatewaySpec, Route
from .._host.files import read_json, read_text
from .formats import CONTROLLER, EngineAccess, GatewaySecrets, GatewayState, KeyHistory, Resting, Upstream
from .rotation import ANYONE, CONFIG, NAMES, TEAMS, callers_in, files_of

FORMAT = 3


def read(directory: Path) -> GatewayState | None:
    """None if it is missing or damaged."""
    stored = read_json(directory / "state.json")
    try:
        stored = _from_format_1(stored, directory / "conf") if stored["format"] == 1 else stored
        state = cast(GatewayState, _from_format_2(stored) if stored["format"] == 2 else stored)
        files_of(state)
    except (LookupError, TypeError, ValueError, AttributeError):
        return None
    is_whole = state.keys() >= {*GatewayState.__annotations__, "files", "readers", "services"}
    return state if is_whole and state["format"] == FORMAT else None


def _from_format_1(stored: dict[str, Any], conf: Path) -> dict[str, Any]:
    """Release 0.1.0 rendered the files on the host, and stored what they were made of. They are taken as they are."""
    old, files = stored["secrets"], {name: read_text(conf / name) for name in (CONFIG, "keys", "engine-key", "tls.pem")}
    files[CONFIG], __, backend = files[CONFIG].partition("\nbackend replicas\n")
    variant: EngineAccess = {"key": old["engine_key"], "model": ""}
    upstream = {
        "variants": [variant],
        "adapters": [],
        "affinity": False,
        "tls": old.get("engine_tls", []),
        "backend": backend.partition("    server ")[0],
    }
    return {
        "format": 2,
        "owner": stored["owner"],
        "service": stored["service"],
        "runtime": stored["runtime"],
        "settings": stored["settings"],
        "files": {name: text for name, text in files.items() if text or name == CONFIG},
        "api_keys": old["api_keys"],
        "services": {stored["service"]: upstream},
        "replicas": stored["replicas"],
        "variants": dict.fromkeys(stored["replicas"], variant),
    }


def _from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Its rendered files stay in use until a deploy brings today's. They name their own readers of the metrics."""
    kept = {key: value for key, value in stored.items() if key != "api_keys"}
    return {
        **kept,
        "format": FORMAT,
        "services": {name: {**own, "traffic": None, "with_others": ""} for name, own in stored["services"].items()},
        "status_key": next(iter(stored["api_keys"]), ""),
        "has_own_status_key": False,
        "readers": [],
        "reader_networks": [],
        "resting": {},
        "key_history": {"changed": 0, "removed": 0},
    }


def with_settings(
    state: GatewayState | None, owner: str, name: str, runtime: str, settings: GatewaySpec, given: GatewaySecrets
) -> GatewayState:
    """Keeps the services and what is in rotation."""
    is_unchanged = state and (state["files"], state["readers"]) == (given["files"], given["readers"])
    return {
        "format": FORMAT,
        "owner": owner,
        "service": name,
        "runtime": runtime,
        "settings": settings,
        "files": given["files"],
        "readers": given["readers"],
        # A run from another controller must not count as a change.
        "reader_networks": state["reader_networks"] if state and is_unchanged else _networks(given["readers"]),
        "status_key": state["status_key"] if state and state["has_own_status_key"] else secrets.token_hex(32),
        "has_own_status_key": True,
        "key_history": _key_history(state, given),
        "services": state["services"] if state else {},
        "replicas": state["replicas"] if state else {},
        "variants": state["variants"] if state else {},
        "resting": state["resting"] if state else {},
    }


def _key_history(state: GatewayState | None, given: GatewaySecrets) -> KeyHistory:
    if state is None:
        return {"changed": given["time"], "removed": 0}
    before, after = callers_in(state["files"]), callers_in(given["files"])
    if before == after and state["key_history"]["changed"]:
        return state["key_history"]
    now = max(given["time"], state["key_history"]["changed"] + 1)
    return {
        "changed": now,
        "removed": now if before - after and ANYONE not in after else state["key_history"]["removed"],
    }


def differences(state: GatewayState, wanted: GatewayState) -> list[str]:
    """What an operator has changed. A later release's own files are no difference, or an upgrade would make one."""

    def files(*names: str) -> bool:
        return state["has_own_status_key"] and any(state["files"].get(n) != wanted["files"].get(n) for n in names)

    found = {
        "keys": callers_in(state["files"]) != callers_in(wanted["files"]),
        "teams": files(TEAMS),
        "further names": files(NAMES),
        "certificate": files("tls.pem"),
        "port": state["settings"]["port"] != wanted["settings"]["port"],
        "image": state["settings"]["image"] != wanted["settings"]["image"],
        "readers of the metrics": state["has_own_status_key"] and state["readers"] != wanted["readers"],
    }
    return [what for what, differs in found.items() if differs and not (what == "teams" and found["keys"])]


def differences_of_service(stored: Upstream, wanted: Upstream) -> list[str]:
    found = {
        "key for the engines": stored["variants"][0]["key"] != wanted["variants"][0]["key"],
        "adapters": stored["adapters"] != wanted["adapters"],
        "traffic": stored["traffic"] != wanted["traffic"],
        "affinity": stored["affinity"] != wanted["affinity"],
    }
    return [what for what, differs in found.items() if differs]


def _networks(readers: list[str]) -> list[str]:
    """HAProxy would refuse to load a name that it cannot look up."""
    networks = []
    for reader in readers:
        if reader == CONTROLLER:
            networks += _login_source()
        elif "/" in reader:
            networks.append(reader)
        else:
            with contextlib.suppress(OSError, UnicodeError):
                networks += sorted({str(found[4][0]) for found in socket.getaddrinfo(reader, None)})
    return [network.partition("%")[0] for network in networks]


def _login_source() -> list[str]:
    """The address from which the controller has logged in, if by SSH. sudo drops the variable, but a parent has it."""
    process = str(os.getpid())
    while process != "0":
        found = re.search(r"(?:^|\0)SSH_CONNECTION=(\S+)", read_text(f"/proc/{process}/environ"))
        if found:
            return [found.group(1)]
        parent = re.search(r"^PPid:\s*(\d+)", read_text(f"/proc/{process}/status"), re.MULTILINE)
        process = parent.group(1) if parent else "0"
    return []


def with_service(state: GatewayState, service: str, wanted: Upstream) -> GatewayState:
    """Keeps the earlier keys, names and certificates, which replicas may still need."""
    state, upstream, old = copy.deepcopy(state), wanted.copy(), state["services"].get(service)
    routes = routes_of(state, service)
    if old:
        earlier = [variant for variant in old["variants"] if variant not in wanted["variants"]]
        upstream["variants"] = [*wanted["variants"], *earlier]
        if any(server["url"].startswith("https:") for route in routes.values() for server in route["servers"]):
            upstream["tls"] = wanted["tls"] or old["tls"]
    state["services"][service] = upstream
    return _with_variants(state, [key for key in routes if state["variants"][key] != upstream["variants"][0]])


def without_service(state: GatewayState, service: str) -> GatewayState:
    state = without_old_keys(with_routes(state, (), routes_of(state, service)), [service])
    state["services"].pop(service, None)
    return state


def without_old_keys(state: GatewayState, settled: Collection[str]) -> GatewayState:
    """Forgets the keys and names that no replica takes any more.

    A replica that is out of rotation may come back as it was, if its update fails. Not so in the `settled` services.
    """
    state = copy.deepcopy(state)
    for service, upstream in state["services"].items():
        in_use = [state["variants"][key] for key in routes_of(state, service)]
        in_use += [] if service in settled else [own["variant"] for own in _resting(state, service)]
        wanted, *earlier = upstream["variants"]
        upstream["variants"] = [wanted, *(variant for variant in earlier if variant in in_use)]
    state["resting"] = {name: own for name, own in state["resting"].items() if own["service"] not in settled}
    return state


def _resting(state: GatewayState, service: str) -> list[Resting]:
    return [own for own in state["resting"].values() if own["service"] == service]


def with_routes(state: GatewayState, add: Iterable[Route], drop: Collection[str]) -> GatewayState:
    state, added = copy.deepcopy(state), {route["key"]: route for route in add}
    # A replica that has moved to a spare or back takes its own place, so it is never in rotation twice.
    names = {key.partition(" ")[0] for key in added}
    for key in [*drop, *(key for key in state["replicas"] if key.partition(" ")[0] in names and key not in added)]:
        if key in state["replicas"]:
            service, variant = state["replicas"].pop(key)["service"], state["variants"].pop(key)
            if variant != state["services"][service]["variants"][0]:
                state["resting"][key.partition(" ")[0]] = {"service": service, "variant": variant}
    state["resting"] = {name: own for name, own in state["resting"].items() if name not in names}
    state["replicas"].update(added)
    return _with_variants(state, list(added))


def routes_of(state: GatewayState, service: str) -> dict[str, Route]:
    return {key: route for key, route in state["replicas"].items() if route["service"] == service}


def _with_variants(state: GatewayState, keys: list[str]) -> GatewayState:
    """Asks these replicas which key and name they take, since an update or a rollback may have changed that."""

    def variant_of(key: str) -> EngineAccess:
        route = state["replicas"][key]
        known = state["services"][route["service"]]["variants"]
        fitting = (variant for variant in known if len(known) > 1 and _takes(route, variant))
        return next(fitting, state["variants"].get(key, known[0]))

    with ThreadPoolExecutor(16) as pool:
        state["variants"].update(dict(zip(keys, pool.map(variant_of, keys))))
    return state


def _takes(route: Route, variant: EngineAccess) -> bool:
    url = route["servers"][0]["url"]
    if url.startswith("https:"):  # Such a replica knows its callers by their certificates, and cannot be asked here.
        return True
    client = probing.Client({"key_variable": "key"}, Path(), {"key": variant["key"] or ""})
    try:
        status, reply = client.request(f"{url}/v1/models", None, 3)
    except (OSError, ValueError, http.client.HTTPException):
        return False
    with contextlib.suppress(ValueError, LookupError, TypeError):  # A router may list no models.
        if variant["model"]:
            return variant["model"] in [model["id"] for model in json.loads(reply)["data"]]
    return status not in (401, 403)
