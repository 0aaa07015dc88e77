"""Reads `ascend_endpoint`: the one URL of the fleet, its further names for models, and its teams."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._findings import Findings
from ...module_utils._formats import ENDPOINT
from .._words import listed, shown
from . import gateways, values
from .fields import Fields, key_name, read_fields, read_value, section
from .limits import MOST_ENTRIES
from .service import GatewaySettings, Service
from .service_keys import mapping_or_switch
from .values import RawMapping

KEYS = {**gateways.listener_keys(), "models": section, "teams": section}

# Lua reads larger numbers too, but JSON's readers of the plan may not.
_MOST_TOKENS = 10**15


@dataclass(frozen=True)
class Team:
    keys: tuple[str, ...] = field(default=(), repr=False)
    # None for every model, and for no limit.
    models: tuple[str, ...] | None = None
    max_concurrent: int | None = None
    requests_per_minute: int | None = None
    tokens_per_day: int | None = None
    tokens_per_month: int | None = None


@dataclass(frozen=True)
class Endpoint(GatewaySettings):
    port: int = 8080
    # By further name, its service.
    models: Mapping[str, str] = field(default_factory=dict)
    # None if no key is asked for.
    teams: Mapping[str, Team] | None = None


def names_of(service: Service, endpoint: Endpoint | None) -> list[str]:
    """The models under which clients reach a service, with its served name first."""
    further = (name for name, target in (endpoint.models.items() if endpoint else ()) if target == service.name)
    return list(dict.fromkeys([service.served_name, *service.loras, *further]))


def read_endpoint(raw: Any, files: Mapping[str, str | None], findings: Findings) -> Endpoint | None:
    parser = section if isinstance(raw, dict) else mapping_or_switch
    whole = None if raw in (None, "") else read_value(raw, parser, findings, ENDPOINT)
    if whole is None or whole is False:
        return None
    whole = {} if whole is True else whole
    given = gateways.read_listener(whole, KEYS, files, findings, ENDPOINT)
    # `teams:` with nothing under it must not open the endpoint to everybody.
    has_teams = any(key_name(key) == "teams" for key in whole)
    if has_teams and not given.get("teams") and "teams" not in given.bad:
        findings.refuse("value.invalid", f"{ENDPOINT}.teams is empty", "add a team; one with keys: [] lets nobody in")
    if len(given.get("teams", ())) + len(given.get("models", ())) > MOST_ENTRIES:
        message = f"{ENDPOINT} has more than {MOST_ENTRIES} teams and models"
        findings.refuse("value.range", message, "join some teams: each can have many keys")
        return None
    given["models"] = _read_names(given.get("models", {}), findings)
    given["teams"] = _read_teams(given.get("teams", {}), findings) if has_teams else None
    if has_teams:  # The metrics name them.
        given.setdefault("metrics", gateways.WATCHERS)
    return Endpoint(**given)


def _read_names(raw: RawMapping, findings: Findings) -> dict[str, str]:
    names = Fields()
    for name, service in raw.items():
        names.read(name.strip(), service, values.label, findings, f"{ENDPOINT}.models.{name}")
    return dict(names)


def team_keys() -> dict[str, values.Parser]:
    return {
        "keys": _team_keys,
        "models": _models,
        "max_concurrent": values.integer(1),
        "requests_per_minute": values.integer(1),
        "tokens_per_day": values.integer(1, _MOST_TOKENS),
        "tokens_per_month": values.integer(1, _MOST_TOKENS),
    }


def _read_teams(raw: RawMapping, findings: Findings) -> dict[str, Team]:
    teams, by_key = {}, defaultdict(set)
    for name, definition in raw.items():
        within = f"{ENDPOINT}.teams.{name}"
        if not re.fullmatch(r"\w[^\x00-\x1f]{0,62}", name):
            fix = "use up to 63 characters, starting with a letter or a digit"
            findings.refuse("value.invalid", f"{shown(name)} cannot be the name of a team", fix)
        given = read_fields({} if definition is None else definition, team_keys(), findings, within)
        given.require(["keys"], "give the team a list of keys", findings, within)
        teams[name] = Team(**given)
        for key in teams[name].keys:
            by_key[key].add(name)
    for names in sorted({tuple(sorted(names)) for names in by_key.values() if len(names) > 1}):
        message = f"the teams {listed(names, most=4)} have a key in common"
        findings.refuse("endpoint.shared_key", message, "give each team keys of its own")
    return teams


def _team_keys(value: Any) -> tuple[str, ...]:
    """An empty list shuts the team out. An empty text is more likely a variable that was not filled in."""
    return () if value in ([], "[]") else gateways.api_keys(value)


def _models(value: Any) -> tuple[str, ...]:
    """A name in a list may have spaces and commas."""
    return tuple(map(values.label, value) if isinstance(value, list) else values.names(value))
