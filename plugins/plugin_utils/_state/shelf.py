"""Migrates the deployments of history format 1, which recorded no version, from the specs that their hosts kept."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from ...module_utils._containers.history import ROLLED_BACK
from ...module_utils._containers.labels import pool_name
from ...module_utils._findings import Findings
from ...module_utils._formats import Build, Deployment, Spec, Version
from .._engines import ENGINES
from .._inventory.engine import EngineInfo
from .._inventory.patterns import HostChoice
from .._inventory.service import KV_MASTER, KvPool, Service
from .._inventory.snapshot import Inventory, is_services_variable
from .._inventory.values import RawMapping, mapping, or_none
from .._planner import adjustments
from .._planner.layout import ReplicaKey
from .._planner.placement import Circumstances, Resident
from .._planner.plan import Replica
from .._planner.planner import Planner
from .._words import listed
from . import versions
from .generation import slow_hash
from .history import key_from
from .observations import Observations

# By replica, the specs of its members in their order.
_Stored = Mapping[ReplicaKey, Sequence[Spec]]


class Unusable(Exception):
    """Why an earlier version cannot run."""


def hold_of(inventory: Inventory, service: str) -> str:
    """What format 1 wrote into `holds`: a slow hash of the whole definition, secrets included."""
    variables = (found[0]["value"] for name, found in inventory.snapshot.shared.items() if is_services_variable(name))
    definitions = [own[service] for value in variables if service in (own := or_none(mapping, value) or {})]
    return slow_hash(service, json.dumps(definitions, sort_keys=True))[:16]


class Shelf:
    def __init__(self, seen: Observations) -> None:
        self._seen = seen

    def version_ids(self, deployments: Sequence[Deployment]) -> dict[str, str]:
        """By deployment. One without a version has that of the deployment before it, if their engines ran the same."""
        ids: dict[str, str] = {}
        before = None
        for own in deployments:
            version = own["version"]
            ids[own["id"]] = version["id"] if version else ids.get(own["back_to"] or "", f"of {own['id']}")
            if before and before["version"] is None and self._ran_the_same(before, own):
                old, new = (ids[before["id"]], ids[own["id"]]) if version else (ids[own["id"]], ids[before["id"]])
                ids = {key: new if value == old else value for key, value in ids.items()}
            before = before if own["outcome"] == ROLLED_BACK else own
        return ids

    def version_of(
        self, deployment: Deployment, deployments: Sequence[Deployment], today: Service, planner: Planner
    ) -> Version:
        stored = self._specs(deployment)
        if not any(specs[0]["identity"]["devices"] for specs in stored.values()):
            raise Unusable("no host that answers has its files")
        if changed := sorted(self._changed_weights(stored)):
            raise Unusable(f"the weights in {listed(changed)} have changed since it ran")
        builds = dict(self._builds(stored))
        defaults = min(specs[0]["identity"]["defaults"] for specs in stored.values())
        is_split = any(specs[0]["identity"]["role"] == "prefill" for specs in stored.values())
        if is_split and not today.parts:
            raise Unusable("it has prefill and decode, and the inventory gives those no places")
        template = today if is_split else versions.as_one_pool(today)
        for engine, executor in _ways_to_run(template):
            near = _near_service(template, engine, executor, deployment, stored, planner)
            replicas = _planned(near, deployment, stored, planner)
            pairs = [(replica, stored[replica.key]) for replica in replicas if replica.key in stored]
            if pairs and all(_have_the_same_commands(replica, specs) for replica, specs in pairs):
                found = _adjustments(pairs)
                parts = tuple(part.changed(adjustments=found) for part in near.parts)
                version = versions.version_of(replace(near.changed(adjustments=found), parts=parts), replicas, defaults)
                return {**version, "id": self.version_ids(deployments)[deployment["id"]], "builds": builds}
        raise Unusable("its command is not one that this release can plan")

    def _specs(self, deployment: Deployment) -> _Stored:
        """Of the replicas whose members are all there."""
        stored = {}
        for text, generation in deployment["replicas"].items():
            name, hosts = key_from(text)
            specs = [
                shelved["spec"]
                for host in hosts
                for shelved in (self._seen.hosts[host]["shelf"] if host in self._seen.hosts else ())
                if (shelved["spec"]["identity"]["replica"], shelved["spec"]["identity"]["generation"])
                == (name, generation)
            ]
            by_host = {spec["host"]: spec for spec in specs}
            if len(by_host) == len(hosts):
                stored[name, hosts] = list(by_host.values())
        return stored

    def _ran_the_same(self, first: Deployment, second: Deployment) -> bool:
        """They may differ in their replicas and in their secrets."""
        common = [key for key in first["replicas"] if first["replicas"][key] and second["replicas"].get(key)]
        differing = [key_from(key) for key in common if first["replicas"][key] != second["replicas"][key]]
        old, new = (self._specs(own) if differing else {} for own in (first, second))
        comparable = [key for key in differing if key in old and key in new]
        are_equal = all(list(map(_what_ran, old[key])) == list(map(_what_ran, new[key])) for key in comparable)
        return bool(common) and are_equal and bool(comparable) == bool(differing)

    def _changed_weights(self, stored: _Stored) -> set[str]:
        return {
            f"{directory} on {spec['host']}"
            for specs in stored.values()
            for spec in specs
            for shelved in self._seen.hosts[spec["host"]]["shelf"]
            for directory in (shelved["changed"] if shelved["spec"] is spec else ())
        }

    def _builds(self, stored: _Stored) -> Iterator[tuple[str, Build]]:
        specs = [spec for own in stored.values() for spec in own if spec["identity"]["role"] != KV_MASTER]
        for image in {spec["container"]["image"] for spec in specs}:
            own = (spec for spec in specs if spec["container"]["image"] == image)
            builds = (self._seen.hosts[spec["host"]]["builds"].get(spec["image_id"] or "") for spec in own)
            if (build := next(filter(None, builds), None)) is None:
                raise Unusable(f"its image {image} is gone")
            yield image, build


def _facets(spec: Spec) -> RawMapping:
    """The plan's variables do not have the secrets, which a spec shows masked."""
    processes = [
        {"argv": own["argv"], "env": {k: v for k, v in own["env"].items() if k not in spec["secret_names"]}}
        for own in spec["processes"]
    ]
    return adjustments.facets(spec["container"], spec["files"], processes)


def _what_ran(spec: Spec) -> object:
    return _facets(spec), spec["image_id"], spec["setup"], spec["revision"]


def _ways_to_run(today: Service) -> Iterator[tuple[EngineInfo, str | None]]:
    """A spec does not name its engine, so each is tried until one gives the same commands."""
    yield today.engine, today.pools[0].executor
    for engine in (today.engine, *ENGINES):
        yield from ((engine, executor) for executor in (None, "mp", "ray", "external"))


def _near_service(
    today: Service, engine: EngineInfo, executor: str | None, deployment: Deployment, stored: _Stored, planner: Planner
) -> Service:
    """Today's service with all that the specs say outright, at the places and with the names that they had."""
    has_master = any(key_from(key)[0].endswith(f"-{KV_MASTER}") for key in deployment["replicas"])
    pools = []
    for pool in today.parts or [today]:
        specs = next((own for own in stored.values() if own[0]["identity"]["role"] == pool.role), None)
        if specs is None:
            raise Unusable(f"no host that answers has the files of a {pool.role} replica")
        keys = [key for key in map(key_from, deployment["replicas"]) if _role_of(key, stored, today) == pool.role]
        hosts = tuple(dict.fromkeys(host for __, own in keys for host in own if host in planner.hosts))
        pool = replace(pool, overridden={}).with_defaults(specs[0]["identity"]["defaults"])
        if engine is not pool.engine:
            pool = replace(pool, engine=engine, options={}, engine_keys={}, connector=None, router_args=())
        pool = replace(pool, hosts=HostChoice(hosts), spares=(), devices=None, replicas=len(keys), unfilled=None)
        kv_pool = (pool.kv_pool or KvPool()) if has_master and pool.has_devices else None
        pools.append(_as_in_specs(replace(pool, executor=executor, kv_pool=kv_pool), specs))
    return replace(today, engine=engine, parts=tuple(pools)) if today.parts else pools[0]


def _as_in_specs(pool: Service, specs: Sequence[Spec]) -> Service:
    spec, identity, container = specs[0], specs[0]["identity"], specs[0]["container"]
    probe = next(iter(spec["probes"]), None)
    pool = replace(
        pool,
        image=container["image"],
        version=pool.version if container["image"] == pool.image else pool.engine.version_in(container["image"]),
        setup=spec["setup"],
        revision=pool.revision if spec["revision"] is None else spec["revision"],
        container=replace(pool.container, privileged=container["privileged"], user=container["user"]),
        served_name=probe["model"] if probe else pool.served_name,
        loras=spec["adapters"],
        tls=pool.tls if probe and probe["url"].startswith("https:") else None,
    )
    if not pool.has_devices:
        return pool
    # The spec does not say which mount is the model, but the engine is told its path.
    told, targets = str([spec["processes"], spec["files"]]), [mount.split(":")[1] for mount in container["mounts"]]
    named = [target for target in targets if f"'{target}'" in told or f'"{target}"' in told]
    devices = len(specs) * len(identity["devices"])
    # Release 0.1.0 recorded no sizes.
    is_of_todays_size = "tp" not in pool.parallel or _device_count(pool.parallel) == devices
    port = urlsplit(probe["url"]).port if probe else None
    return replace(
        pool,
        model=pool.model if pool.model in targets or not named else named[0],
        task=probe["task"] if probe and probe["task"] != "health" else pool.task,
        parallel=identity["parallel"] or (pool.parallel if is_of_todays_size else {"tp": devices}),
        nodes=len(specs),
        is_auto=False,
        devices=tuple(identity["devices"]) if not identity["parallel"] and "tp" not in pool.parallel else None,
        port=None,
        port_base=port - identity["devices"][0] if port else pool.port_base,
    )


def _device_count(sizes: Mapping[str, int]) -> int:
    return sizes["tp"] * sizes.get("dp", 1) * sizes.get("pp", 1) * sizes.get("cp", 1)


def _role_of(key: ReplicaKey, stored: _Stored, today: Service) -> str:
    if key in stored:
        return stored[key][0]["identity"]["role"]
    if not (ending := key[0].rpartition("-")[2]).isdecimal():
        return ending
    return next((pool.role for pool in today.parts if key[1][0] in pool.hosts.names), today.pools[0].role)


def _planned(service: Service, deployment: Deployment, stored: _Stored, planner: Planner) -> Sequence[Replica]:
    residents = []
    for key in map(key_from, deployment["replicas"]):
        devices = {spec["host"]: tuple(spec["identity"]["devices"]) for spec in stored.get(key, ())}
        pool = pool_name(service.name, _role_of(key, stored, service))
        residents.append(Resident(service.name, pool, *key, devices, key[0], 0, True, True, True))
    inventory = planner.inventory
    alone = replace(inventory, services={service.name: service}, findings=Findings())
    try:
        return planner.plan(alone, Circumstances(residents), lambda pool: ()).services.get(service.name, ())
    finally:
        planner.inventory = inventory


def _have_the_same_commands(replica: Replica, specs: Sequence[Spec]) -> bool:
    planned = [[process.argv[:2] for process in member.launch.processes] for member in replica.members]
    return planned == [[process["argv"][:2] for process in spec["processes"]] for spec in specs]


def _adjustments(pairs: Sequence[tuple[Replica, Sequence[Spec]]]) -> list[RawMapping]:
    """One for each member of each role's first replica, and more only for replicas that those do not explain."""
    found: list[RawMapping] = []
    for replica, specs in pairs:
        layout = replace(replica.layout, service=replace(replica.service, adjustments=tuple(found)))
        is_known = any(own["role"] == replica.role for own in found)
        adjusted = adjustments.applied(layout, replica.members)
        if not is_known or list(map(adjustments.facets_of, adjusted)) != list(map(_facets, specs)):
            for position, (member, spec) in enumerate(zip(replica.members, specs)):
                sides = {"planned": adjustments.facets_of(member), "stored": _facets(spec)}
                found.append({"role": replica.role, "position": position, "replica": replica.name, **sides})
    # As they will be when they come back from a history.
    return list(json.loads(json.dumps(found)))
