"""Makes one service of equal replicas, as far as one service can keep their devices and ports."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

from .._inventory.values import RawMapping
from .._words import listed, natural_order
from .definitions import Definition, placing_keys
from .secrets import Reference, with_references

# A replica's name adds its host and device to this, and must still fit a table.
_LONGEST_NAME = 40
_FIRST_KEYS = ("engine", "image", "model", "served_name", "hosts", "devices", "parallel", "executor", "listen", "port")


@dataclass(frozen=True)
class ImportedService:
    name: str
    # Without secrets.
    keys: RawMapping
    notes: Sequence[str]


def as_services(definitions: Sequence[Definition], taken: Collection[str]) -> list[ImportedService]:
    """`taken` are the names that the inventory uses already."""
    by_layout: dict[str, list[Definition]] = {}
    for row in _groups_on_same_hosts(_with_sharing(definitions)):
        devices = [device for definition in row for device in definition.replica.devices]
        layout = _as_text(_common(row[0]), len(row[0].replica.hosts), devices, row[0].port)
        by_layout.setdefault(layout, []).extend(row)
    names, served = set(taken), Counter(group[0].keys["served_name"] for group in by_layout.values())
    services = []
    for group in by_layout.values():
        services.append(_service(_free_name(group[0].keys["served_name"], names), group, served))
        names.add(services[-1].name)
    return services


def _with_sharing(definitions: Sequence[Definition]) -> list[Definition]:
    """Sets share_devices for each replica that has a device in common with another replica."""

    def devices(own: Definition) -> list[tuple[str, int]]:
        return [(host, device) for host in own.replica.hosts for device in own.replica.devices]

    users = Counter(device for own in definitions for device in devices(own))
    result = []
    for own in definitions:
        shares = any(users[device] > 1 for device in devices(own))
        result.append(replace(own, keys={**own.keys, "share_devices": True}) if shares else own)
    return result


def _groups_on_same_hosts(definitions: Sequence[Definition]) -> Iterator[list[Definition]]:
    """Groups the replicas of one set of hosts. A service counts its ports up with the devices' ids."""
    rows: dict[str, list[list[Definition]]] = {}
    for own in sorted(definitions, key=lambda own: (natural_order(own.replica.hosts[0]), own.replica.devices)):
        alike = rows.setdefault(_as_text(own.keys, own.replica.hosts, own.port - own.replica.devices[0]), [[]])
        if alike[-1] and alike[-1][-1].replica.devices[-1] >= own.replica.devices[0]:
            alike.append([])
        alike[-1].append(own)
    return (row for alike in rows.values() for row in alike)


def _service(name: str, group: Sequence[Definition], served: Counter[str]) -> ImportedService:
    replicas = [definition.replica for definition in group]
    references: list[Reference] = []
    devices = sorted({device for replica in replicas for device in replica.devices})
    hosts = list(dict.fromkeys(replica.hosts for replica in replicas))
    keys = {**group[0].keys, **placing_keys(hosts, devices, group[0].port)}
    overrides: dict[str, object] = {}
    for definition in group:
        overrides.update(definition.keys.get("host_overrides", {}))
    if overrides:
        keys["host_overrides"] = overrides
    keys["replaces"] = list(
        dict.fromkeys(found.container["name"] for replica in replicas for found in replica.processes)
    )
    notes = list(dict.fromkeys(note for own in group for note in own.notes))
    if served[keys["served_name"]] > 1:
        notes.append("another service here serves the same name, and differs in its settings, devices or ports")
    if keys["served_name"] == name:
        del keys["served_name"]
    keys = with_references(name, {**{key: keys[key] for key in _FIRST_KEYS if key in keys}, **keys}, references)
    if references:
        notes.insert(0, f"define {listed(references, most=99)}, best with ansible-vault: no secret was copied")
    return ImportedService(name, keys, notes)


def _free_name(served_name: str, taken: Collection[str]) -> str:
    last = served_name.rstrip("/").rpartition("/")[2]
    base = re.sub(r"[^a-z0-9_.]+", "-", last.lower()).strip("-_.")[:_LONGEST_NAME] or "imported"
    candidates = chain([base], (f"{base}-{number}" for number in count(2)))
    return next(name for name in candidates if name not in taken)


def _common(definition: Definition) -> RawMapping:
    return {key: value for key, value in definition.keys.items() if key != "host_overrides"}


def _as_text(*parts: object) -> str:
    return json.dumps(parts, sort_keys=True)
