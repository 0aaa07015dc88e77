"""The inventory as plain data (`Snapshot`), and as typed settings and services (`Inventory`)."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

from ...module_utils._facts import ModelFiles, Weights
from ...module_utils._findings import Findings
from ...module_utils._formats import ENDPOINT
from .._words import listed, natural_order, nearest
from . import images, mirrors
from .endpoint import Endpoint, read_endpoint
from .engine import EngineInfo
from .fields import Fields, read_fields, read_value, section
from .gateways import GatewayHost, read_gateway_host
from .hosts import VARIABLES
from .images import Archive
from .limits import MOST_SERVICES_ON_A_HOST
from .patterns import FLEET_GROUP, Patterns
from .recipes.catalogue import Catalogue
from .recipes.choosing import RecipeReader, ServiceReadings, names_a_recipe
from .recipes.files import RecipeFile
from .service import GatewaySettings, Service
from .services import ServiceContext
from .settings import SETTINGS, Settings
from .values import RawMapping
from .workload import read_questionnaire, read_workload

SERVICES = "ascend_services"
_KNOWN_VARIABLES = (*SETTINGS, *VARIABLES, SERVICES, ENDPOINT)
# From this likeness on, an unknown variable is taken for a typing error. It is high, since all names begin alike.
_MISSPELT_FROM = 0.85


class LocalModel(ModelFiles):
    """The model's files at a `model_config` path on the controller, and the weights beside them."""

    weights: Weights


@dataclass
class Snapshot:
    groups: dict[str, list[str]] = field(default_factory=dict)
    # By host of the fleet: its own variables.
    hosts: dict[str, RawMapping] = field(default_factory=dict)
    # By fleet-wide variable: its values. More than one value means that hosts disagree.
    shared: dict[str, list[ValueOnHosts]] = field(default_factory=dict)
    # Names that start with ascend_ and mean nothing to us.
    other_variables: list[str] = field(default_factory=list)
    # Files on the controller, by the path that the service gives.
    model_files: dict[str, LocalModel] = field(default_factory=dict)
    archives: dict[str, Archive] = field(default_factory=dict)
    # By host of the gateways: its own variables.
    gateway_hosts: dict[str, RawMapping] = field(default_factory=dict)
    # The same for the hosts that run Prometheus.
    monitoring_hosts: dict[str, RawMapping] = field(default_factory=dict)
    # By the path given for a certificate or key: its text, if it can be read.
    pem_files: dict[str, str | None] = field(default_factory=dict)
    # Inventory files that start with a byte order mark, which keeps Ansible from parsing INI and UTF-16.
    marked_sources: list[str] = field(default_factory=list)
    # In a sliced AWX job the inventory itself lacks the hosts of the other slices.
    is_slice: bool = False
    # By entry of ascend_recipe_paths, the directory, or None if it does not exist.
    recipe_paths: dict[str, str | None] = field(default_factory=dict)
    # The recipes that the services may need.
    recipe_files: list[RecipeFile] = field(default_factory=list)
    # The file that ascend_tasks names, if it is there: its `path` and its `checksum`.
    tasks_file: dict[str, str] | None = None
    # For the history, as far as they are known: the user, the AWX job and the inventory's commit.
    author: dict[str, str] = field(default_factory=dict)

    @property
    def recipe_directories(self) -> list[str]:
        return list(filter(None, self.recipe_paths.values()))

    def share(self, name: str, value: Any, host: str) -> None:
        _add_value(self.shared.setdefault(name, []), value, [host])

    def as_text(self) -> str:
        """Returns the snapshot as one JSON string, which Ansible passes between tasks without templating it."""
        return json.dumps(vars(self))

    @classmethod
    def from_text(cls, text: str) -> Snapshot:
        return cls(**json.loads(text))


@dataclass(frozen=True)
class Inventory:
    snapshot: Snapshot
    settings: Settings
    # None for a service that is described too badly to be placed.
    services: Mapping[str, Service | None]
    findings: Findings
    gateway_hosts: Mapping[str, GatewayHost] = field(default_factory=dict)
    catalogue: Catalogue = field(default_factory=Catalogue)
    # The services with a recipe. Until `on_hardware`, `services` holds the likeliest reading of each.
    unsettled: Mapping[str, ServiceReadings] = field(default_factory=dict)
    endpoint: Endpoint | None = None

    def at_endpoint(self) -> list[Service]:
        """The services that the fleet's endpoint offers."""
        return [service for service in self.services.values() if self.endpoint and service and service.endpoint]

    def gateways(self) -> dict[str, GatewaySettings]:
        """What each gateway host runs: by service its gateway, and under ENDPOINT the fleet's endpoint."""
        own = {name: service.gateway for name, service in self.services.items() if service and service.gateway}
        return {**own, ENDPOINT: self.endpoint} if self.endpoint else own

    def possible_services(self) -> list[Service]:
        """Every service, in each form that the hardware of its hosts may give it."""
        others = (reading.service for found in self.unsettled.values() for reading in found.by_hardware.values())
        return list({id(service): service for service in (*others, *self.services.values()) if service}.values())

    def is_behind_gateway(self, service: Service) -> bool:
        """Whether clients reach the service through its own gateway or the endpoint."""
        return bool(service.gateway or (self.endpoint and service.endpoint))

    def on_hardware(self, chosen: Mapping[str, str], seen: Mapping[str, str]) -> Inventory:
        """Gives each service with a recipe its variant. `chosen` has the hardware by service, and `seen` by host."""
        settled = {
            name: readings.settle(chosen.get(name), seen, self.findings.about(name))
            for name, readings in self.unsettled.items()
        }
        return replace(self, services={**self.services, **settled}, unsettled={})


def read_inventory(snapshot: Snapshot, engines: Sequence[EngineInfo]) -> Inventory:
    """Parses the settings and services of a snapshot. `engines` are those that a service may name."""
    findings = Findings()
    given = _read_settings(snapshot, findings)
    given["ascend_registries"] = images.read_registries(given.get("ascend_registries", {}), findings)
    given["ascend_benchmark"] = read_workload(given.get("ascend_benchmark", {}), findings)
    given["ascend_evaluate"] = read_questionnaire(given.get("ascend_evaluate", {}), findings)
    settings = Settings(**{name.removeprefix("ascend_"): value for name, value in given.items()})
    findings = replace(findings, ignored=frozenset(settings.ignore_findings))
    _report_misspelt(snapshot.other_variables, given, findings)
    for path in (path for path, directory in snapshot.recipe_paths.items() if not directory):
        message = f"ascend_recipe_paths names {path}, which is no directory on the controller"
        findings.refuse("value.invalid", message, "give a full path, or one from the inventory's directory")
    settings = replace(settings, gateway_image=mirrors.mirrored(settings.gateway_image, settings.image_mirrors))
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
    context = ServiceContext(Patterns(snapshot.groups), snapshot.pem_files, engines)
    recipes = RecipeReader(Catalogue(snapshot.recipe_files, engines), context, snapshot.hosts, settings.image_mirrors)
    services, unsettled = _read_services(snapshot.shared, recipes, findings)
    described = next((entry["value"] for entry in snapshot.shared.get(ENDPOINT, ())), None)
    endpoint = read_endpoint(described, snapshot.pem_files, findings)
    return Inventory(snapshot, settings, services, findings, gateway_hosts, recipes.catalogue, unsettled, endpoint)


def _report_misspelt(unknown: Iterable[str], given: Fields, findings: Findings) -> None:
    for name in unknown:
        if meant := nearest(name, _KNOWN_VARIABLES, cutoff=_MISSPELT_FROM):
            # Without ascend_only or ascend_owner, the run would change more than was meant.
            widens_the_run = meant in ("ascend_only", "ascend_owner") and meant not in given
            differs_only_in_case = name.lower() in _KNOWN_VARIABLES
            report = findings.error if widens_the_run or differs_only_in_case else findings.warning
            report("key.misspelt", f"the variable {name} means nothing here", f"did you mean {meant}?")


def _read_settings(snapshot: Snapshot, findings: Findings) -> Fields:
    entries = {name: found for name, found in snapshot.shared.items() if not is_services_variable(name)}
    raw = {name: found[0]["value"] for name, found in entries.items() if found[0]["value"] != "" and name != ENDPOINT}
    given = read_fields(raw, SETTINGS, findings)
    for name, found in entries.items():
        if len(found) > 1:
            _refuse_differences(name, found, findings)
    return given


class ValueOnHosts(TypedDict):
    """One value of a variable, and the hosts that have it."""

    value: Any
    hosts: list[str]


def _add_value(entries: list[ValueOnHosts], value: Any, hosts: Iterable[str]) -> None:
    known = next((entry for entry in entries if entry["value"] is value or entry["value"] == value), None)
    if known:
        known["hosts"].extend(hosts)
    else:
        entries.append({"value": value, "hosts": list(hosts)})


def is_services_variable(name: str) -> bool:
    return name == SERVICES or (name.startswith(f"{SERVICES}_") and name not in SETTINGS)


def _read_services(
    shared: Mapping[str, list[ValueOnHosts]], recipes: RecipeReader, findings: Findings
) -> tuple[dict[str, Service | None], dict[str, ServiceReadings]]:
    variables = sorted(filter(is_services_variable, shared))
    if not variables:
        fix = f"define {SERVICES} for the group {FLEET_GROUP}, or pass it with -e @FILE"
        findings.refuse("inventory.no_services", f"{SERVICES} is not defined", fix)
    services: dict[str, Service | None] = {}
    unsettled: dict[str, ServiceReadings] = {}
    # By service, the first variable that defines it.
    origins: dict[str, str] = {}
    for variable in variables:
        for name, entries in _definitions(variable, shared[variable], findings).items():
            about = findings.about(service=name)
            services[name], definition = None, entries[0]["value"]
            if not names_a_recipe(definition):
                services[name] = recipes.read_plain(name, definition, about)
            elif readings := recipes.read(name, definition, about):
                services[name], unsettled[name] = readings.likeliest.service, readings
            if len(differing := _with_undefined(entries, services[name], shared[variable])) > 1:
                _refuse_differences(variable, differing, about)
            if origins.setdefault(name, variable) != variable:
                services[name] = None
                unsettled.pop(name, None)
                about.refuse("service.duplicate", f"both {origins[name]} and {variable} define it", "rename one")
    return _without_crowds({name: services[name] for name in sorted(services, key=natural_order)}, findings), unsettled


def _without_crowds(services: Mapping[str, Service | None], findings: Findings) -> dict[str, Service | None]:
    """Refuses the services that fill a host, where there are too many of them. Planning them would take very long."""
    hosts = {
        name: {host for pool in service.parts or [service] if pool.replicas is None for host in pool.hosts.names}
        for name, service in services.items()
        if service
    }
    counts = Counter(host for names in hosts.values() for host in names)
    crowded = {host for host, count in counts.items() if count > MOST_SERVICES_ON_A_HOST}
    where = listed(sorted(crowded, key=natural_order), most=3)
    message = f"more than {MOST_SERVICES_ON_A_HOST} services ask for the devices of {where}"
    refused = [name for name, names in hosts.items() if not crowded.isdisjoint(names)]
    for name in refused:
        fix = "give each service replicas, or its own hosts: with neither, it fills every host"
        findings.about(name).refuse("devices.overlap", message, fix)
    return {**services, **dict.fromkeys(refused)}


def _definitions(variable: str, entries: list[ValueOnHosts], findings: Findings) -> dict[str, list[ValueOnHosts]]:
    """Groups a variable's values by service, so that a difference in one service is not blamed on the others."""
    by_service: dict[str, list[ValueOnHosts]] = {}
    for entry in entries:
        for name, definition in (read_value(entry["value"] or {}, section, findings, variable) or {}).items():
            _add_value(by_service.setdefault(name, []), definition, entry["hosts"])
    return by_service


def _with_undefined(
    entries: list[ValueOnHosts], service: Service | None, of_variable: list[ValueOnHosts]
) -> list[ValueOnHosts]:
    """Adds an empty entry for the hosts that lack a service's only definition, although they should have it.

    Those are the service's own hosts, and the hosts that have the variable.
    """
    concerned = {host for entry in of_variable for host in entry["hosts"]}
    lacking = concerned.union(service.hosts.names if service else ()) - set(entries[0]["hosts"])
    if len(entries) == 1 and lacking:
        return [*entries, {"value": None, "hosts": sorted(lacking, key=natural_order)}]
    return entries


def _refuse_differences(variable: str, entries: list[ValueOnHosts], findings: Findings) -> None:
    groups = listed((f"[{listed(entry['hosts'], most=3)}]" for entry in entries), most=3)
    fix = f"define it once, for the group {FLEET_GROUP}; a service's host_overrides can vary it by host"
    findings.refuse("inventory.differs", f"{variable} differs between {groups}", fix)
