"""Writes one replica as the keys of a service. What a plan of it sets anyway is left out."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...module_utils._findings import Findings, describe_errors
from .._engines import ENGINES
from .._inventory.snapshot import SERVICES, Snapshot, read_inventory
from .._inventory.values import RawMapping
from .._planner.plan import Member, Replica
from .._planner.planner import make_plan
from .._planner.running import NotUnderstood
from .._words import device_set
from . import containers, variables
from .replicas import EngineProcess, FoundReplica
from .secrets import is_secret

# The keys that an entry of host_overrides may set.
_BY_HOST = ("image", "model", "args", "env")


@dataclass(frozen=True)
class Definition:
    replica: FoundReplica
    port: int
    # All keys but hosts, devices and port. The secrets are not yet replaced by references.
    keys: RawMapping
    notes: Sequence[str]


def define(replica: FoundReplica, snapshot: Snapshot) -> Definition:
    leader, notes = replica.members[0], list(_notes(replica))
    listen, port = containers.address_on_host(leader)
    keys = {"engine": leader.engine.name, **leader.reading.keys, **_own_keys(leader), "listen": listen}
    del keys["port"]
    if listen == leader.host.address:
        del keys["listen"]
    elif len(replica.hosts) > 1 and listen in leader.host.facts["addresses"] and not listen.startswith("127."):
        notes.append(f"it listened on {keys.pop('listen')}; make that the ascend_address of {leader.host.name}")
    secrets = _take_secrets(leader, keys["args"], notes)
    planned, __ = _plan_alone(replica, port, keys, snapshot)
    if leader.reading.more_keys:
        keys.update(leader.reading.more_keys(planned.members[0].launch.files))
        planned, __ = _plan_alone(replica, port, keys, snapshot)
    by_host = {}
    for found, member in zip(replica.members, planned.members):
        own = by_host[found.host.name] = {**keys, **_own_keys(found), "env": _env(found, member, replica, notes)}
        for name, value in {**own["env"], **_take_secrets(found, own["args"], [])}.items():
            if name in found.engine.secret_flags.values() or is_secret(name, value, secrets.values()):
                secrets.setdefault(name, value)
        own["env"] = {name: value for name, value in own["env"].items() if name not in secrets}
    keys.update(env=by_host[leader.host.name]["env"], secret_env=secrets, setup=variables.setup_lines(leader))
    # The engine's clients call its own port, which must stay open to them.
    keys["allow_from"] = "any"
    # An engine that needed a key must not be offered to every team of the endpoint.
    if secrets.keys() & leader.engine.secret_flags.values():
        keys["endpoint"] = False
    keys["host_overrides"] = {host: differs for host, own in by_host.items() if (differs := _override(own, keys))}
    texts = [
        json.dumps(value, ensure_ascii=False) for key, value in keys.items() if key not in ("model", "served_name")
    ]
    keys["container"] = containers.container_key(leader, planned.members[0].container, texts, notes)
    keys = {key: value for key, value in keys.items() if value not in ({}, [])}
    findings = _plan_alone(replica, port, keys, snapshot)[1]
    notes += [f"the plan will refuse it: {error.message} ({error.fix})" for error in findings.errors()]
    return Definition(replica, port, keys, notes)


def placing_keys(groups: Sequence[Sequence[str]], devices: Sequence[int], port: int) -> RawMapping:
    """`groups` has the hosts of each replica."""
    hosts = [list(group) if len(group) > 1 else group[0] for group in groups]
    return {"hosts": hosts, "devices": device_set(devices) if len(devices) > 1 else list(devices), "port": port}


def _own_keys(found: EngineProcess) -> RawMapping:
    """Returns the keys that may differ between the hosts of a replica. A mere worker has only its image."""
    keys = found.reading.keys
    own = {"model": containers.model_on_host(found), "args": dict(keys["args"])} if keys else {}
    return {"image": found.settings["image"], **own}


def _take_secrets(found: EngineProcess, args: RawMapping, notes: list[str]) -> dict[str, str]:
    """Moves the values of flags such as --api-key into the variables that do the same."""
    secrets = {}
    for flag, variable in found.engine.secret_flags.items():
        given = args.pop(flag, None)
        if isinstance(given, list) and len(given) > 1:
            notes.append(f"--{flag} had {len(given)} values, and an engine gets one; gateway.api_keys takes several")
        if given and given is not True:
            secrets[variable] = str(given[0] if isinstance(given, list) else given)
    return secrets


def _env(found: EngineProcess, member: Member, replica: FoundReplica, notes: list[str]) -> dict[str, str]:
    planned = member.launch.processes[-1].env
    env, more = variables.own_variables(found, planned, len(replica.hosts) > 1)
    notes += more
    return env


def _override(own: RawMapping, common: RawMapping) -> RawMapping:
    """Returns what one host has and the leader has not, as an entry of host_overrides."""
    differences = {
        key: {name: value for name, value in own[key].items() if common[key].get(name) != value}
        if isinstance(own[key], dict)
        else own[key]
        for key in _BY_HOST
        if own[key] != common[key]
    }
    # The served name holds for the whole service, and only the leader answers to it.
    differences.get("args", {}).pop("served-model-name", None)
    return {key: value for key, value in differences.items() if value}


def _notes(replica: FoundReplica) -> list[str]:
    notes = list(replica.processes[0].reading.notes)
    for found in replica.processes:
        container, host = found.container, found.host
        where = f"{container['name']} on {host.name}"
        if not found.settings["has_named_image"]:
            notes.append(f"{found.settings['image']} now names another image than the one that {where} runs")
        if container["runtime"] != host.runtime:
            notes.append(f"{where} runs in {container['runtime']}; set ascend_container_runtime to stay with it")
        if found.no_way_back:
            notes.append(f"{where} cannot be brought back if the deploy fails: {found.no_way_back}")
        newer = sorted({file["path"] for file in found.process["files"].values() if file["is_newer"]})
        notes += [f"{path} in {where} was changed after the engine had started" for path in newer]
        unmounted = containers.unmounted_files(found) if found.reading.keys else []
        notes += [f"{path} is not mounted into {where}, so the image must have it" for path in unmounted]
    return notes


def _plan_alone(replica: FoundReplica, port: int, keys: RawMapping, snapshot: Snapshot) -> tuple[Replica, Findings]:
    """Plans the replica alone, on its hosts as they are."""
    hosts = list(replica.hosts)
    service = {**keys, **placing_keys([hosts], replica.devices, port)}
    alone = replace(
        Snapshot(),
        groups={"ascend": hosts},
        hosts={host: snapshot.hosts[host] for host in hosts},
        shared={SERVICES: [{"value": json.loads(json.dumps({"trial": service})), "hosts": hosts}]},
    )
    plan = make_plan(read_inventory(alone, ENGINES), {found.host.name: found.host.facts for found in replica.members})
    if len(plan.services.get("trial", ())) != 1:
        raise NotUnderstood(f"cannot be planned as it runs: {describe_errors(plan.findings)}")
    return plan.services["trial"][0], plan.findings
