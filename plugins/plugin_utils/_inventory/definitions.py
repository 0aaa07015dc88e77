"""Finds the one definition of each service among the variables of all hosts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from ...module_utils._findings import Findings
from .._words import listed, natural_order
from .fields import read_value, section
from .patterns import FLEET_GROUP
from .service import Service
from .services import Context
from .sides import read_whole_service

SERVICES = "ascend_services"


class Variant(TypedDict):
    """One value of a variable, and the hosts that have it."""

    value: Any
    hosts: list[str]


def add_variant(variants: list[Variant], value: Any, hosts: Iterable[str]) -> None:
    known = next((variant for variant in variants if variant["value"] is value or variant["value"] == value), None)
    if known:
        known["hosts"].extend(hosts)
    else:
        variants.append({"value": value, "hosts": list(hosts)})


def is_services_variable(name: str) -> bool:
    return name == SERVICES or name.startswith(f"{SERVICES}_")


def read_services(
    shared: Mapping[str, list[Variant]], context: Context, findings: Findings
) -> dict[str, Service | None]:
    variables = sorted(filter(is_services_variable, shared))
    if not variables:
        fix = f"define {SERVICES} for the group {FLEET_GROUP}, or pass it with -e @FILE"
        findings.refuse("inventory.no_services", f"{SERVICES} is not defined", fix)
    services: dict[str, Service | None] = {}
    origins: dict[str, str] = {}
    for variable in variables:
        for name, variants in _definitions(variable, shared[variable], findings).items():
            about = findings.about(service=name)
            services[name] = read_whole_service(name, variants[0]["value"], context, about)
            if len(differing := _with_undefined(variants, services[name], shared[variable])) > 1:
                refuse_variants(variable, differing, about)
            if origins.setdefault(name, variable) != variable:
                services[name] = None
                about.refuse("service.duplicate", f"both {origins[name]} and {variable} define it", "rename one")
    return {name: services[name] for name in sorted(services, key=natural_order)}


def _definitions(variable: str, variants: list[Variant], findings: Findings) -> dict[str, list[Variant]]:
    """Groups a variable's values by service, so that a difference in one service is not blamed on the others."""
    by_service: dict[str, list[Variant]] = {}
    for variant in variants:
        for name, definition in (read_value(variant["value"] or {}, section, findings, variable) or {}).items():
            add_variant(by_service.setdefault(name, []), definition, variant["hosts"])
    return by_service


def _with_undefined(variants: list[Variant], service: Service | None, of_variable: list[Variant]) -> list[Variant]:
    """Adds to a sole definition the hosts that lack it, among the service's own and those that have the variable."""
    concerned = {host for variant in of_variable for host in variant["hosts"]}
    lacking = concerned.union(service.hosts.names if service else ()) - set(variants[0]["hosts"])
    if len(variants) == 1 and lacking:
        return [*variants, {"value": None, "hosts": sorted(lacking, key=natural_order)}]
    return variants


def refuse_variants(variable: str, variants: list[Variant], findings: Findings) -> None:
    sides = listed((f"[{listed(variant['hosts'], most=3)}]" for variant in variants), most=3)
    fix = f"define it once, for the group {FLEET_GROUP}; a service's host_overrides can vary it by host"
    findings.refuse("inventory.differs", f"{variable} differs between {sides}", fix)
