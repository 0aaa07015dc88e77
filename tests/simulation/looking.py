"""Reads off the simulated fleet what clients and the hosts' disks would show."""

import hashlib
from functools import cache

from ..unit.simulated_fleet import key_of
from ..unit.simulated_gateways import AT_ENDPOINT, ENDPOINT
from .inventory import IMAGE
from .view import ENGINE, FleetView, GatewayView, ReplicaView, VersionView


def release_of(spec):
    return spec["processes"][0]["env"].get("RELEASE", "")


def view_of(fleet, client_keys):
    """`client_keys` are all that clients may try."""
    keys, restorable = {host: set() for host in (*fleet.variables, *fleet.gateway_hosts)}, set()
    for (host, _), stored in fleet.generations.items():
        keys[host].update(files.key for files in stored.values())
        verified = (files.spec["identity"] for files in stored.values() if files.mark and files.has_secrets)
        restorable.update((identity["service"], _place(key_of(identity))) for identity in verified)
    for (host, _), proxy in fleet.proxies.items():
        keys[host].update(proxy.keys)
    devices = ((host, device) for host, seen in fleet.seen.items() for device in seen["npu"]["devices"])
    return FleetView(
        replicas=(*_replicas(fleet), *_foreign_replicas(fleet)),
        gateways=tuple(_gateways(fleet, client_keys)),
        restorable=frozenset(restorable),
        keys_on_disk=keys,
        dead=frozenset(fleet.dead),
        cut_off=frozenset(fleet.silent.keys() - fleet.dead),
        alarms=frozenset((host, device["id"]) for host, device in devices if device["health"] != "OK"),
        newest_build=fleet.registry[IMAGE],
    )


def _replicas(fleet):
    groups = {}
    for container in fleet.containers.values():
        groups.setdefault((key_of(container.identity), container.identity["generation"]), []).append(container)
    for members in groups.values():
        spec, identity = members[0].spec, members[0].identity
        size = len(identity["devices"]) * len(identity["members"])
        yield ReplicaView(
            service=identity["service"],
            name=identity["replica"],
            hosts=tuple(identity["members"]),
            devices=tuple(identity["devices"]),
            role=identity["role"],
            ids=frozenset(member.id for member in members),
            version=VersionView(release_of(spec), size, spec["image_id"]) if size else None,
            key=members[0].key,
            runs=any(member.running for member in members),
            answers=fleet.serves(identity),
            is_verified=all(fleet.is_verified(member.spec["host"], member) for member in members),
            is_draining=any(member.draining for member in members),
        )


def _foreign_replicas(fleet):
    for old in (old for old in fleet.foreign.values() if old.host == old.group[0]):
        yield ReplicaView(
            # Such a container is named old-SERVICE-NUMBER.
            service=old.name.split("-")[1],
            name=old.name,
            hosts=old.group,
            devices=tuple(old.devices),
            role=ENGINE,
            ids=frozenset([old.name]),
            version=None,
            key=None,
            runs=any(fleet.foreign[host, old.name].running for host in old.group),
            answers=fleet.foreign_serves(old),
            is_foreign=True,
            is_verified=old.running,
        )


def _gateways(fleet, client_keys):
    for (host, name), proxy in fleet.proxies.items():
        listener = fleet.proxies.get((host, ENDPOINT)) if name.startswith(AT_ENDPOINT) else proxy
        listener = fleet.proxies[host, proxy.holder] if proxy.holder else listener
        if host in fleet.dead or name == ENDPOINT or listener is None:
            continue
        digests = listener.files["teams.tsv"]
        yield GatewayView(
            host=host,
            port=listener.settings["port"],
            service=name.removeprefix(AT_ENDPOINT),
            client_keys=frozenset(key for key in client_keys if _digest(key) in digests),
            rotation={_place(route): key for route, key in proxy.sent.items()},
            finishing=frozenset(map(_place, fleet.finishing(proxy))),
        )


def _place(key):
    name, *hosts = key.split()
    return name, tuple(hosts)


@cache
def _digest(key):
    return hashlib.sha256(key.encode()).hexdigest().upper()
