"""The inventory as plain data (`Snapshot`), and as typed settings and services (`Inventory`)."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._facts import ModelFiles, Weights
from ...module_utils._findings import Findings
from .._words import listed, nearest
from . import hosts, images
from .definitions import SERVICES, Variant, add_variant, is_services_variable, read_services, refuse_variants
from .engine import EngineInfo
from .fields import Fields, read_fields
from .gateways import GatewayHost, read_gateway_host
from .images import Archive
from .patterns import FLEET_GROUP, Patterns
from .service import Service
from .services import Context
from .settings import SETTINGS, Settings
from .values import RawMapping

_KNOWN_VARIABLES = (*SETTINGS, *hosts.VARIABLES, SERVICES)


class LocalModel(ModelFiles):
    """The model's files at a `model_config` path on the controller, and the weights beside them."""

    weights: Weights


@dataclass
class Snapshot:
    groups: dict[str, list[str]] = field(default_factory=dict)
    # By host of the fleet: its own variables.
    hosts: dict[str, RawMapping] = field(default_factory=dict)
    # By fleet-wide variable.
    shared: dict[str, list[Variant]] = field(default_factory=dict)
    # Names that start with ascend_ and mean nothing to us.
    other_variables: list[str] = field(default_factory=list)
    # These two are by the path that the service gives.
    model_files: dict[str, LocalModel] = field(default_factory=dict)
    archives: dict[str, Archive] = field(default_factory=dict)
    # By host of the gateways: its own variables.
    gateway_hosts: dict[str, RawMapping] = field(default_factory=dict)
    # By the path given for a certificate or key: its text, if it can be read.
    pem_files: dict[str, str | None] = field(default_factory=dict)
    # Inventory files that start with a byte order mark, which keeps Ansible from parsing INI and UTF-16.
    marked_sources: list[str] = field(default_factory=list)
    # In a sliced AWX job the inventory itself lacks the hosts of the other slices.
    is_slice: bool = False

    def share(self, name: str, value: Any, host: str) -> None:
        add_variant(self.shared.setdefault(name, []), value, [host])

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


def read_inventory(snapshot: Snapshot, engines: Sequence[EngineInfo]) -> Inventory:
    """Parses the settings and services of a snapshot. `engines` are those that a service may name."""
    findings = Findings()
    given = _read_settings(snapshot, findings)
    given["ascend_registries"] = images.read_registries(given.get("ascend_registries", {}), findings)
    settings = Settings(**{name.removeprefix("ascend_"): value for name, value in given.items()})
    findings = replace(findings, ignored=frozenset(settings.ignore_findings))
    for name in snapshot.other_variables:
        close = nearest(name, _KNOWN_VARIABLES, cutoff=0.85)
        # If one of these is misspelt, the run would change more than was meant.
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
    services = read_services(snapshot.shared, Context(Patterns(snapshot.groups), snapshot.pem_files, engines), findings)
    return Inventory(snapshot, settings, services, findings, gateway_hosts)


def _read_settings(snapshot: Snapshot, findings: Findings) -> Fields:
    variants = {name: found for name, found in snapshot.shared.items() if not is_services_variable(name)}
    raw = {name: found[0]["value"] for name, found in variants.items() if found[0]["value"] != ""}
    given = read_fields(raw, SETTINGS, findings)
    for name, found in variants.items():
        if len(found) > 1:
            refuse_variants(name, found, findings)
    return given
