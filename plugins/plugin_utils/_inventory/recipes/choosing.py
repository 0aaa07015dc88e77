"""Reads a service that names a recipe.

The hardware may be known only after the hosts have been asked, so the service is read for each possible hardware.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ....module_utils._findings import Findings
from ....module_utils._npu.hardware import FAMILIES
from ..._words import counted, listed
from .. import mirrors, values
from ..engine import engine_parser
from ..fields import Fields, key_name, read_fields, under
from ..hosts import VARIABLES, resolve_host
from ..patterns import FLEET_GROUP
from ..service import SIDES, Service
from ..services import ServiceContext
from ..sides import read_whole_service
from ..values import RawMapping
from . import merging
from .catalogue import Catalogue, reference
from .recipe import ChosenVariant, Recipe, Variant, profile


class ServiceReading(NamedTuple):
    service: Service | None
    findings: Findings


@dataclass(frozen=True)
class ServiceReadings:
    """What a service is on each hardware that its hosts may have."""

    by_hardware: Mapping[str, ServiceReading]
    # By host of the service, its ascend_hardware.
    stated: Mapping[str, str | None]

    @property
    def likeliest(self) -> ServiceReading:
        readings = list(self.by_hardware.values())
        return next((reading for reading in readings if reading.service), readings[0])

    def hardware_options(self, seen: Mapping[str, str], runs_on: Collection[str]) -> list[str]:
        """Lists the hardware that the service may take, the commonest first. `runs_on` has its replicas' hosts.

        Among hosts of mixed hardware, only a service with `replicas` has any option. It stays on the hardware that it
        runs on.
        """
        hosts = self._hosts_by_hardware(seen)
        if len(hosts) < 2:
            return list(hosts)
        commonest_first = sorted(hosts, key=lambda hardware: (-len(hosts[hardware]), hardware))
        services = {hardware: self.by_hardware[hardware].service for hardware in commonest_first}
        if any(pool.replicas is None for service in filter(None, services.values()) for pool in service.pools):
            return []
        in_use = {hardware: len(set(hosts[hardware]).intersection(runs_on)) for hardware in commonest_first}
        if any(in_use.values()):
            return [max(in_use, key=in_use.__getitem__)]
        # If no hardware gives a service, the findings of the commonest say why.
        return [hardware for hardware, service in services.items() if service] or commonest_first[:1]

    def settle(self, hardware: str | None, seen: Mapping[str, str], findings: Findings) -> Service | None:
        """Returns the service on the chosen hardware, and reports the findings of that reading."""
        hosts = self._hosts_by_hardware(seen)
        if hardware is None and hosts:
            kinds = listed(f"{kind} ({listed(names, most=2)})" for kind, names in hosts.items())
            fix = "state replicas, define one service for each kind, or correct ascend_hardware"
            findings.refuse("recipe.mixed_hardware", f"a recipe is for one hardware, and the hosts are {kinds}", fix)
            return None
        # If no host has answered, nothing is done to the service, so any reading will do.
        reading = self.by_hardware[hardware] if hardware else self.likeliest
        findings.gather({"": reading.findings})
        return reading.service

    def _hosts_by_hardware(self, seen: Mapping[str, str]) -> dict[str, list[str]]:
        hosts: dict[str, list[str]] = {}
        for host, stated in self.stated.items():
            if hardware := stated or seen.get(host):
                hosts.setdefault(hardware, []).append(host)
        return hosts


def names_a_recipe(raw: Any) -> bool:
    keys = values.or_none(values.mapping, raw) or {}
    return any(key_name(key) == "recipe" and value is not None for key, value in keys.items())


class RecipeReader(NamedTuple):
    catalogue: Catalogue
    context: ServiceContext
    # By host, its own variables.
    hosts: Mapping[str, RawMapping]
    image_mirrors: Mapping[str, str]

    def read_plain(self, name: str, raw: Any, findings: Findings) -> Service | None:
        """Reads a service that has no recipe, or whose recipe is merged into it."""
        service = read_whole_service(name, raw, self.context, findings)
        return mirrors.applied(service, self.image_mirrors) if service and self.image_mirrors else service

    def read(self, name: str, raw: Any, findings: Findings) -> ServiceReadings | None:
        written = values.mapping(raw)
        parsers = {"recipe": reference, "profile": profile, "engine": engine_parser(self.context.engines)}
        asked = read_fields({key: written[key] for key in written if key_name(key) in parsers}, parsers, findings)
        own = {key: value for key, value in written.items() if key_name(key) not in parsers}
        recipe = self.catalogue.find(asked["recipe"], findings) if "recipe" in asked else None
        hosts = self._hosts_of(own, findings)
        if recipe is None or asked.bad or hosts is None:
            return None
        names = dict.fromkeys(host for part in hosts.values() for host in part)
        stated = {host: self._stated_hardware(host) for host in names}
        possible = sorted(set(filter(None, stated.values())))
        if not all(stated.values()):
            possible += [hardware for hardware in FAMILIES if hardware not in possible]
        by_hardware = {}
        for hardware in possible:
            suitable = [host for host in names if stated[host] in (None, hardware)]
            per_host = self._devices(suitable[0], hardware)
            request = _RecipeRequest(name, recipe, asked, own, hosts, hardware, frozenset(suitable), per_host)
            apart = findings.apart()
            by_hardware[hardware] = ServiceReading(self._service(request, apart), apart)
        return ServiceReadings(by_hardware, stated)

    def _hosts_of(self, own: RawMapping, findings: Findings) -> dict[str, Sequence[str]] | None:
        """Returns the hosts of each side that names hosts. The key "" has the hosts for the rest of the service."""
        keys = {key_name(key): value for key, value in own.items()}
        given = Fields()
        for side in SIDES:
            level = values.or_none(values.mapping, keys.get(side)) or {}
            for pattern in (level[key] for key in level if key_name(key) == "hosts" and level[key] is not None):
                given.read(side, pattern, self.context.patterns.choose, findings, f"{side}.hosts")
        if len(given) < len(SIDES):
            pattern = FLEET_GROUP if keys.get("hosts") is None else keys["hosts"]
            given.read("", pattern, self.context.patterns.choose, findings, "hosts")
        hosts = {part: choice.names for part, choice in given.items()}
        if "" in hosts:
            levels = (keys, *(values.or_none(values.mapping, keys.get(side)) for side in SIDES))
            patterns = (under(level, "spares") for level in levels)
            choices = (values.or_none(self.context.patterns.choose, pattern) for pattern in patterns if pattern)
            spares = {host for choice in choices if choice for host in choice.names}
            # Spares that are bad, or that leave no host, are reported when the service is read.
            hosts[""] = tuple(host for host in hosts[""] if host not in spares) or hosts[""]
        return None if given.bad else dict(hosts)

    def _stated_hardware(self, host: str) -> str | None:
        stated = self.hosts[host].get("ascend_hardware")
        return values.or_none(VARIABLES["ascend_hardware"], stated) if stated else None

    def _devices(self, host: str, hardware: str) -> int:
        """Counts a host's devices by the inventory alone: a device that dies must not change the variant."""
        return len(resolve_host(host, {**self.hosts[host], "ascend_hardware": hardware}, Findings()).devices)

    def _service(self, request: _RecipeRequest, findings: Findings) -> Service | None:
        variant = _choose(request, findings)
        if variant is None:
            return None
        choice, found = ChosenVariant(request.recipe, variant), findings.apart()
        definition = merging.definition(choice, request.own, found)
        is_placed = _give_hosts_to_sides(definition, request, variant, found)
        service = self.read_plain(request.name, definition, found) if is_placed else None
        # An error that the variant has by itself is the recipe's fault, and is reported under the recipe's path.
        if found.errors() and check_variant(choice, self.context, findings, among=found):
            return None
        findings.gather({"": found})
        if service is None:
            return None
        parts = tuple(part.changed(recipe=choice) for part in service.parts)
        return replace(service.changed(recipe=choice), parts=parts)


class _RecipeRequest(NamedTuple):
    name: str
    recipe: Recipe
    # The keys that choose the variant, and the service's other keys.
    asked: Fields
    own: RawMapping
    # See `RecipeReader._hosts_of`.
    hosts: Mapping[str, Sequence[str]]
    hardware: str
    # The service's hosts that have this hardware, or may have it.
    suitable_hosts: Collection[str]
    devices_per_host: int


def check_variant(
    choice: ChosenVariant, context: ServiceContext, findings: Findings, among: Findings | None = None
) -> bool:
    """Reports the errors that a variant has by itself, and returns whether there were any.

    With `among`, the findings of a service, only the errors that the service has too are reported.
    """
    alone = Findings()
    read_whole_service("recipe", merging.definition(choice, {"model": "/model"}, alone), context, alone)
    shared = None if among is None else {error.message for error in among.errors()}
    errors = [error for error in alone.errors() if shared is None or error.message in shared]
    for error in errors:
        message = f"{choice.recipe.path}, variant {choice.variant.number}: {error.message}"
        findings.refuse(error.code, message, error.fix)
    return bool(errors)


def _choose(request: _RecipeRequest, findings: Findings) -> Variant | None:
    """Returns the first variant that fits on the hosts, or else the smallest, so that placement says what is short."""
    recipe, asked = request.recipe, request.asked
    candidates = [
        variant
        for variant in recipe.variants
        if variant.hardware == request.hardware
        and asked.get("engine", variant.engine) is variant.engine
        and asked.get("profile", variant.profile) == variant.profile
    ]
    if not candidates:
        _refuse_missing_variant(request, findings)
        return None
    if any(key_name(key) in SIDES for key in request.own):
        candidates = [variant for variant in candidates if SIDES[0] in variant.service] or candidates
    nodes = []
    for variant in candidates:
        definition = merging.definition(ChosenVariant(recipe, variant), request.own, Findings())
        nodes.append(merging.smallest(definition, request.devices_per_host).nodes)
        if nodes[-1] <= len(request.suitable_hosts):
            return variant
    return candidates[nodes.index(min(nodes))]


def _refuse_missing_variant(request: _RecipeRequest, findings: Findings) -> None:
    asked, profiles = request.asked, dict[str, list[str]]()
    for variant in request.recipe.variants:
        profiles.setdefault(f"{variant.hardware} with {variant.engine.name}", []).append(variant.profile)
    wanted = [request.hardware, *([asked["engine"].name] if "engine" in asked else [])]
    wanted += [f"the profile {asked['profile']}"] if "profile" in asked else []
    there = "; ".join(f"{where} ({', '.join(dict.fromkeys(names))})" for where, names in profiles.items())
    message = f"{request.recipe.title} has no variant for {listed(wanted)}. It has {there}"
    fix = "choose among those with engine and profile, correct ascend_hardware, or write the service without a recipe"
    findings.refuse("recipe.no_variant", message, fix)


def _give_hosts_to_sides(definition: RawMapping, request: _RecipeRequest, variant: Variant, findings: Findings) -> bool:
    """Divides the service's hosts between the sides that name none. Returns whether each side has hosts."""
    lacking = [side for side in SIDES if side not in request.hosts]
    if not lacking or not all(side in definition for side in SIDES):
        return True
    taken = {host for side in SIDES for host in request.hosts.get(side, ())}
    free = [host for host in request.hosts[""] if host not in taken]
    per_host, dealt = request.devices_per_host, {lacking[0]: free}
    if len(lacking) > 1:
        dealt = merging.deal_hosts(definition, free, per_host, variant.prefill_per_decode)
    if not all(dealt.values()):
        nodes = {side: merging.replica_size(definition[side], per_host).nodes for side in SIDES}
        needs = (f"{counted(nodes[side], 'host')} for {side}" for side in SIDES)
        message = f"{request.recipe.title} takes {listed(needs)}, and the service has {len(taken) + len(free)}"
        findings.refuse("placement.no_replica", message, "add hosts, or choose another profile")
        return False
    unused = set(free).difference(*dealt.values())
    if all(definition[side].get("replicas") is not None for side in SIDES):
        # A side prefers the hosts that it was dealt. Where other services have those, it may run on any other host.
        dealt = {side: list(dict.fromkeys([*hosts, *free])) for side, hosts in dealt.items()}
    elif unused:
        message = "they are left over: they do not make the next replica"
        fix = "narrow hosts, or give each side its own"
        findings.about(hosts=[host for host in free if host in unused]).warning("placement.leftover", message, fix)
    for side, hosts in dealt.items():
        definition[side]["hosts"] = hosts
    return True
