"""The inventory as plain data: what the Ansible side gathers, and the planner starts from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._findings import Findings
from .._words import listed, natural_order, nearest
from . import hosts, images, service_keys, values
from .fields import Fields, read_fields, section
from .gateways import GatewayHost, read_gateway_host
from .patterns import FLEET_GROUP, Patterns
from .service import Service
from .sides import read_whole_service

SETTINGS: dict[str, values.Parser] = {
    "ascend_only": values.names,
    "ascend_prune": values.boolean,
    "ascend_owner": values.matching(r"[A-Za-z0-9][\w-]{0,62}", "letters, digits, - and _"),
    "ascend_ignore_findings": values.names,
    "ascend_plan_file": values.text,
    "ascend_gateway_image": service_keys.KEYS["image"],
    "ascend_logs_dir": values.text,
    "ascend_ping_matrix": values.boolean,
    "ascend_registries": section,
    "ascend_report_file": values.text,
    "ascend_inventory_file": values.text,
    "ascend_overwrite": values.boolean,
    "ascend_monitoring_dir": values.text,
}
_SERVICES = "ascend_services"
_KNOWN_VARIABLES = (*SETTINGS, *hosts.VARIABLES, _SERVICES)


@dataclass
class Snapshot:
    groups: dict[str, list[str]] = field(default_factory=dict)
    # By host of the fleet: its own variables.
    hosts: dict[str, dict[str, Any]] = field(default_factory=dict)
    # By fleet-wide variable: each value that it has, as {"value": ..., "hosts": [...]}.
    shared: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    # Names that start with ascend_ and mean nothing to us.
    other_variables: list[str] = field(default_factory=list)
    # By the path given as model_config: what `read_model_files` found on the controller, with the `weights` beside it.
    model_files: dict[str, dict[str, Any]] = field(default_factory=dict)

    # By the path given as image_archive: what `images.describe_archive` found on the controller.
    archives: dict[str, dict[str, Any]] = field(default_factory=dict)
    # By host of the gateways: its own variables.
    gateway_hosts: dict[str, dict[str, Any]] = field(default_factory=dict)
    # By the path given for a certificate or key: its text, if it can be read.
    pem_files: dict[str, str | None] = field(default_factory=dict)

    # Inventory files that start with a byte order mark, which keeps Ansible from parsing INI and UTF-16.
    marked_sources: list[str] = field(default_factory=list)
    # In a sliced AWX job the inventory itself lacks the hosts of the other slices.
    is_slice: bool = False

    def share(self, name: str, value: Any, host: str) -> None:
        variants = self.shared.setdefault(name, [])
        variant = next(
            (variant for variant in variants if variant["value"] is value or variant["value"] == value), None
        )
        if variant:
            variant["hosts"].append(host)
        else:
            variants.append({"value": value, "hosts": [host]})


def is_shared_variable(name: str) -> bool:
    return name in SETTINGS or _is_services_variable(name)


def is_host_variable(name: str) -> bool:
    return name in hosts.VARIABLES or name == "ansible_host"


def _is_services_variable(name: str) -> bool:
    return name == _SERVICES or name.startswith(f"{_SERVICES}_")


@dataclass(frozen=True)
class Settings:
    """Each is a variable with ascend_ before its name."""

    only: Sequence[str] = ()
    prune: bool = False
    owner: str = "default"
    ignore_findings: Sequence[str] = ()
    plan_file: str | None = None
    report_file: str | None = None
    inventory_file: str | None = None
    overwrite: bool = False
    monitoring_dir: str = "ascend-monitoring"
    logs_dir: str = "ascend-logs"
    gateway_image: str = "haproxy:3.0"
    ping_matrix: bool = False
    # By registry, its user and password.
    registries: Mapping[str, tuple[str, str]] = field(default_factory=dict, repr=False)
    # A run must not go on with a default in place of a setting that it could not read.
    understood: bool = True


@dataclass(frozen=True)
class Inventory:
    snapshot: Snapshot
    settings: Settings
    # None for a service that is described too badly to be placed.
    services: Mapping[str, Service | None]
    findings: Findings
    gateway_hosts: Mapping[str, GatewayHost] = field(default_factory=dict)


def read_inventory(snapshot: Snapshot) -> Inventory:
    findings = Findings()
    given = _read_settings(snapshot, findings)
    given["ascend_registries"] = images.read_registries(given.get("ascend_registries", {}), findings)
    settings = Settings(**{name.removeprefix("ascend_"): value for name, value in given.items()})
    findings = replace(findings, ignored=frozenset(settings.ignore_findings))
    for name in snapshot.other_variables:
        close = nearest(name, _KNOWN_VARIABLES, cutoff=0.85)
        # Without one of these, a run would reach further than was meant.
        narrows = close in ("ascend_only", "ascend_owner") and close not in given
        narrows = narrows or name.lower() in _KNOWN_VARIABLES  # Ansible's variables are case-sensitive.
        if close:
            report = findings.error if narrows else findings.warning
            report("key.misspelt", f"the variable {name} means nothing here", f"did you mean {close}?")
    if snapshot.is_slice:
        fix = "set the job template's job slicing to 1; if it is 1, give the workflow another name than the template"
        findings.refuse("inventory.sliced", "this job sees only a slice of the inventory", fix)
    settings = replace(settings, understood=not findings.errors())
    if not snapshot.hosts:
        fix = "put every NPU server in it; if it is there, look above for a warning that the inventory was not parsed"
        if snapshot.marked_sources:
            fix = f"{listed(snapshot.marked_sources)} starts with a byte order mark (BOM); save it as UTF-8 without one"
        findings.refuse("inventory.no_hosts", f"the group {FLEET_GROUP} is missing or empty", fix)
        return Inventory(snapshot, replace(settings, understood=False), {}, findings)
    gateway_hosts = {name: read_gateway_host(name, own, findings) for name, own in snapshot.gateway_hosts.items()}
    return Inventory(snapshot, settings, _read_services(snapshot, findings), findings, gateway_hosts)


def _read_settings(snapshot: Snapshot, findings: Findings) -> Fields:
    variants = {name: found for name, found in snapshot.shared.items() if not _is_services_variable(name)}
    raw = {name: found[0]["value"] for name, found in variants.items() if found[0]["value"] != ""}
    given = read_fields(raw, SETTINGS, findings)
    for name, found in variants.items():
        if len(found) > 1:
            _refuse_variants(name, found, findings)
    return given


def _read_services(snapshot: Snapshot, findings: Findings) -> dict[str, Service | None]:
    variables = sorted(filter(_is_services_variable, snapshot.shared))
    if not variables:
        fix = f"define {_SERVICES} for the group {FLEET_GROUP}, or pass it with -e @FILE"
        findings.refuse("inventory.no_services", f"{_SERVICES} is not defined", fix)
    patterns, services, origins = Patterns(snapshot.groups), dict[str, Any](), dict[str, str]()
    for variable in variables:
        for name, variants in _definitions(variable, snapshot.shared[variable], findings).items():
            about = findings.about(service=name)
            services[name] = read_whole_service(name, variants[0]["value"], patterns, snapshot.pem_files, findings)
            _check_one_definition(variable, services[name], variants, snapshot.shared[variable], about)
            if origins.setdefault(name, variable) != variable:
                services[name] = None
                about.refuse("service.duplicate", f"both {origins[name]} and {variable} define it", "rename one")
    return {name: services[name] for name in sorted(services, key=natural_order)}


def _definitions(variable: str, variants: list[dict[str, Any]], findings: Findings) -> dict[str, list[dict[str, Any]]]:
    """By service, the variants of its definition, so that a difference in one is not blamed on the others."""
    by_service = Snapshot()
    for variant in variants:
        whole = Fields()
        whole.read(variable, variant["value"] or {}, section, findings)
        for name, definition in whole.get(variable, {}).items():
            for host in variant["hosts"]:
                by_service.share(name, definition, host)
    return by_service.shared


def _check_one_definition(
    variable: str,
    service: Service | None,
    variants: list[dict[str, Any]],
    variable_variants: list[dict[str, Any]],
    findings: Findings,
) -> None:
    if len(variants) > 1:
        _refuse_variants(variable, variants, findings)
        return
    # A variable may be missing on hosts that it does not concern, but it may not say something else there.
    concerned = {host for variant in variable_variants for host in variant["hosts"]}
    lacking = concerned.union(service.hosts.names if service else ()) - set(variants[0]["hosts"])
    if lacking:
        _refuse_variants(variable, [variants[0], {"hosts": sorted(lacking, key=natural_order)}], findings)


def _refuse_variants(variable: str, variants: list[dict[str, Any]], findings: Findings) -> None:
    sides = listed((f"[{listed(variant['hosts'], most=3)}]" for variant in variants), most=3)
    fix = f"define it once, for the group {FLEET_GROUP}; a service's host_overrides can vary it by host"
    findings.refuse("inventory.differs", f"{variable} differs between {sides}", fix)
