"""A service's version: the part of its definition that says what its engines run. The history stores each version."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, asdict, fields, replace
from typing import Any

from ...module_utils._formats import Build, Override, RoleVersion, Version
from .._engines import ENGINES
from .._inventory.service import ContainerSettings, KvPool, Service
from .._inventory.service_keys import VERSION_FIELDS
from .._inventory.values import RawMapping
from .._planner.plan import Replica

# What a field is where the inventory leaves it out. Such fields are not stored, so a new field changes no version.
_LEFT_OUT: dict[str, object] = {
    own.name: own.default if own.default_factory is MISSING else own.default_factory()
    for own in fields(Service)
    if own.name in (*VERSION_FIELDS, "adjustments")
}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def settings_of(service: Service) -> RawMapping:
    """The version of one role on one host, as plain data."""
    settings = {name: value for name, usual in _LEFT_OUT.items() if (value := getattr(service, name)) != usual}
    settings["engine"] = service.engine.name
    if "container" in settings:
        settings["container"] = asdict(service.container)
    if service.kv_pool:  # Its host is a matter of placement.
        settings["kv_pool"] = service.kv_pool.memory_gib
    if service.verify.hung_after is not None:
        settings["hung_after"] = service.verify.hung_after
    return settings


def with_settings(service: Service, settings: RawMapping) -> Service:
    """Undoes `settings_of`. The service keeps its placement and its access."""
    given: dict[str, Any] = {**_LEFT_OUT, **settings}
    verify = replace(service.verify, hung_after=given.pop("hung_after", None))
    given.update({name: tuple(given[name]) for name in ("version", "router_args")})
    given["engine"] = next(engine for engine in ENGINES if engine.name == settings["engine"])
    if "container" in settings:
        lists = {name: tuple(settings["container"][name]) for name in ("mounts", "extra_args")}
        given["container"] = ContainerSettings(**{**settings["container"], **lists})
    if "kv_pool" in settings:
        given["kv_pool"] = KvPool(settings["kv_pool"], service.kv_pool.host if service.kv_pool else None)
    # These say where today's image and weights come from, and what those weights are like.
    if given["model"] != service.model:
        given.update(model_source=None, model_config=None, weights_gib=None)
    if given["image"] != service.image:
        given["image_archive"] = None
    given["pull"] = "never" if service.pull == "never" else "missing"
    return replace(service, **given, verify=verify, recipe=None, is_pasted=False, unfilled=None, overridden={})


def described(service: Service) -> str:
    """A hash of the version as the inventory has it. It stays when hosts come that an override's pattern matches."""
    roles = {
        role: [own["settings"], [o["settings"] for o in own["overrides"]]] for role, own in _roles(service).items()
    }
    return digest(roles)


def version_of(service: Service, replicas: Sequence[Replica], defaults: int) -> Version:
    """The version of a planned service, with the sizes and the builds that the plan has given it."""
    layouts = {replica.role: replica.layout for replica in replicas if replica.service.has_devices}
    pools = []
    for pool in service.parts or [service]:
        sized = pool.with_defaults(defaults)
        if layout := layouts.get(pool.role):
            parallel = {**layout.service.parallel, "tp": layout.sizes["tp"]}
            sized = sized.changed(parallel=parallel, nodes=layout.nodes, is_auto=False)
        pools.append(sized)
    # The master of a KV cache pool may have outlasted its build.
    members = (member for replica in replicas for member in replica.members if not member.launch.outlasts_its_image)
    builds: dict[str, Build] = {member.service.image: member.build for member in members if member.build}
    shapes = {role: [layout.nodes, dict(layout.sizes)] for role, layout in layouts.items()}
    return {
        "id": digest([described(service), shapes, sorted(build["content"] for build in builds.values())]),
        "described": described(service),
        "defaults": defaults,
        "roles": {pool.role: _role(pool) for pool in pools},
        "builds": builds,
        "weights": {},
    }


def why_unusable(service: Service, version: Version) -> str | None:
    """What keeps a version from running with the service's placement and access of today."""
    roles = {pool.role for pool in service.parts}
    if "mixed" not in version["roles"] and not roles >= version["roles"].keys():
        return "it has prefill and decode, and the inventory gives those no places"
    today = service.pools[0]
    engine = with_settings(today, next(iter(version["roles"].values()))["settings"]).engine
    if today.api_key and engine.key_variable not in today.secret_env:
        return f"it runs {engine.name}, which would not take the service's API key"
    if lost := [key for key in ("tls", "loras") if getattr(today, key) and key not in engine.optional_keys]:
        return f"it runs {engine.name}, which does not support the service's {lost[0]}"
    return None


def at_version(service: Service, version: Version) -> Service:
    """The service with that version in place of the inventory's."""

    def pool_at(pool: Service, stored: RoleVersion) -> Service:
        pool, hosts = replace(pool, defaults=version["defaults"]), set(pool.hosts.names)
        overridden = {
            host: with_settings(pool.on(host), override["settings"])
            for override in stored["overrides"]
            for host in hosts.intersection(override["hosts"])
        }
        return replace(with_settings(pool, stored["settings"]), overridden=overridden).changed(defaults=pool.defaults)

    if "mixed" in version["roles"]:
        return pool_at(as_one_pool(service), version["roles"]["mixed"])
    parts = tuple(pool_at(part, version["roles"][part.role]) for part in service.parts if part.role in version["roles"])
    return replace(service, engine=parts[0].engine, parts=parts)


def as_one_pool(service: Service) -> Service:
    """A prefill/decode service as replicas that do both, on the hosts of both sides and at the router's port."""
    if not service.parts:
        return service
    prefill, decode = service.parts[:2]
    replicas = prefill.replicas and decode.replicas and prefill.replicas + decode.replicas
    devices = prefill.devices and decode.devices and tuple(sorted({*prefill.devices, *decode.devices}))
    return replace(prefill, overridden={}).changed(
        role="mixed", hosts=service.hosts, replicas=replicas, devices=devices, port=service.port
    )


def _roles(service: Service) -> Mapping[str, RoleVersion]:
    return {pool.role: _role(pool) for pool in service.parts or [service]}


def _role(pool: Service) -> RoleVersion:
    overrides: dict[str, Override] = {}
    for host, own in pool.overridden.items():
        settings = settings_of(own)
        overrides.setdefault(digest(settings), {"hosts": [], "settings": settings})["hosts"].append(host)
    return {"settings": settings_of(pool), "overrides": [overrides[key] for key in sorted(overrides)]}
