"""A replica's generation: a hash of what its engine sees, and the spec that each member is started from."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import cast

from ...module_utils._containers import generations
from ...module_utils._findings import Findings
from ...module_utils._formats import Identity, Spec, VerifySpec
from .._inventory.service import Service, VerifySettings
from .._planner import adjustments
from .._planner.engine import Launch
from .._planner.plan import Member, Replica, member_data
from .._planner.planner import with_defaults
from .fleet import ObservedReplica
from .versions import digest, settings_of

_ROUNDS = 100_000
# A version's label has the build and the sizes that these came to, however the inventory or a pin has put them.
_SAID_BY_THE_PLAN = dict.fromkeys(("image", "parallel", "nodes", "is_auto"))


def generation_of(replica: Replica) -> str:
    """The launcher, the probes and the image's name are left out: a change in them restarts nothing."""
    seen_by_engine = [
        {
            "host": member.host.name,
            "runtime": member.host.runtime,
            "container": dict(member.container, image=None if launch.outlasts_its_image else member.image_id),
            "files": {**launch.files, **launch.parts_read},
            "processes": [[process.argv, process.env] for process in launch.processes],
            "setup": member.service.setup,
            "revision": member.service.revision,
            "secrets": _fingerprint(replica.service.name, replica.service.secret_env),
            **{name: value for name, value in _read_at_start(replica, member).items() if value is not None},
        }
        for member, launch in zip(replica.members, _lasting_launches(replica))
    ]
    return digest(seen_by_engine)


def version_label(replica: Replica) -> str:
    """A hash of the replica's version. Its place and its access are left out, so equal replicas have equal labels."""
    members = [
        [{**settings_of(member.service), **_SAID_BY_THE_PLAN}, member.build and member.build["content"]]
        for member in replica.members
    ]
    return digest([replica.role, dict(replica.layout.sizes), replica.service.defaults, members])


def access_label(service: Service, host: str) -> str:
    """A hash of the secrets and the certificates that a member on this host gets. Empty if there are none."""
    certificates = service.tls and [service.tls.ca, service.tls.on(host).cert, service.tls.client.cert]
    secrets = _fingerprint(service.name, service.secret_env)
    return digest([secrets, certificates]) if secrets or certificates else ""


def runs_version_of(observed: ObservedReplica, planned: Replica, owner: str) -> bool:
    """Whether the replica runs the planned version, perhaps with other secrets or with the defaults of its time."""
    planned = with_defaults(planned, observed.defaults, owner)
    return observed.version == version_label(planned) or observed.generation == generation_of(planned)


def unknown_hosts(replica: Replica) -> list[str]:
    """The hosts of other replicas that did not answer, and whose addresses this replica's plan needs."""
    split, master = replica.layout.split, replica.layout.master
    if master and not master.leader.has_address and not master.leader.seen:
        return [master.leader.name]
    if split is None:
        return []
    launches = [member.launch for member in replica.members]
    said = str([(launch.processes, launch.files) for launch in launches])
    has_table = replica.role == "controller" or any(launch.parts_read for launch in launches)
    unknown = (
        slot.host.name
        for layout in (*split.prefill, *split.decode, *split.controller, *split.router)
        for slot in layout.slots
        if not slot.host.seen
        and (
            (not slot.host.has_address and (has_table or slot.host.address in said))
            or (has_table and layout.in_service and not slot.host.device_ips.keys() >= set(slot.devices))
        )
    )
    return list(dict.fromkeys(unknown))


def _read_at_start(replica: Replica, member: Member) -> dict[str, object]:
    tls = member.service.tls
    return {
        "hung_after": member.service.verify.hung_after,
        "pairing": pairing_of(replica),
        "backends": _backends(member) or None,
        "certificates": tls and [tls.ca, tls.on(member.host.name).cert, tls.client.cert],
    }


def loads_adapters_live(replica: Replica) -> bool:
    probes = [probe for member in replica.members for probe in member.launch.probes]
    return bool(replica.service.loras) and all(probe.adapter_calls for probe in probes)


def _lasting_launches(replica: Replica) -> list[Launch]:
    """The members' launches without the adapters, which can change while the engine runs."""
    if not loads_adapters_live(replica):
        return [member.launch for member in replica.members]
    service = replica.service.changed(loras={"adapter": "/adapter"})
    launches = replica.engine.launch(replace(replica.layout, service=service), Findings())
    members = [replace(member, launch=launch) for member, launch in zip(replica.members, launches)]
    return [member.launch for member in adjustments.applied(replica.layout, members)]


def pairing_of(replica: Replica) -> str | None:
    """A hash of what prefill and decode must agree on. Replicas that differ in it cannot work together."""
    service, split = replica.service, replica.layout.split
    key = _fingerprint(service.name, {"key": service.api_key} if split and service.api_key else {})
    return digest([service.engine.name, service.served_name, replica.engine.pairing(split), key]) if split else None


def _backends(member: Member) -> list[dict[str, object]]:
    return [
        {
            "name": backend.replica.name,
            "launcher": backend.replica.launcher,
            "join": [call._asdict() for call in backend.join],
            "repeats_join": backend.repeats_join,
            "aliases": list(backend.aliases),
            "leave": [call._asdict() for call in backend.leave],
        }
        for backend in member.launch.backends
    ]


def _fingerprint(service: str, secrets: Mapping[str, str]) -> str | None:
    return slow_hash(service, json.dumps(secrets, sort_keys=True)) if secrets else None


@cache
def slow_hash(salt: str, text: str) -> str:
    """The generation is in a label, so guessing a secret from it must be slow."""
    return hashlib.pbkdf2_hmac("sha256", text.encode(), salt.encode(), _ROUNDS).hex()


def specs_of(replica: Replica, owner: str) -> dict[str, Spec]:
    """By host, the content of spec.json, which the launcher and the modules there read."""
    generation, version = generation_of(replica), version_label(replica)
    identities = [{**identity_of(replica, member, generation, owner), "version": version} for member in replica.members]
    return {m.host.name: cast(Spec, _spec(replica, m, identity)) for m, identity in zip(replica.members, identities)}


def identity_of(replica: Replica, member: Member, generation: str, owner: str) -> Identity:
    return {
        "owner": owner,
        "service": replica.service.name,
        "replica": replica.name,
        "role": replica.role,
        "front": replica.service.is_front,
        "defaults": replica.service.defaults,
        "parallel": {**replica.service.parallel, "tp": replica.layout.sizes["tp"]} if member.devices else {},
        "generation": generation,
        "members": list(replica.hosts),
        "devices": list(member.devices),
        "ports": sorted(port.number for port in member.ports),
        "launcher": (member.host.address, member.launcher_port),
        "shared": replica.service.share_devices,
        "endpoints": [probe.url for probe in member.launch.probes],
        "version": "",
        "access": access_label(member.service, member.host.name),
        "origin": "" if replica.layout.origin == replica.name else replica.layout.origin,
        "moves": replica.layout.moves,
    }


def verify_spec(verify: VerifySettings) -> VerifySpec:
    return {"request": verify.request, "prompt": verify.prompt, "expect": verify.expect, "timeout": verify.timeout}


def _spec(replica: Replica, member: Member, identity: Mapping[str, object]) -> dict[str, object]:
    launch = member.launch
    return {
        **member_data(member),
        "format": generations.FORMAT,
        "identity": identity,
        "revision": member.service.revision,
        "runtime": member.host.runtime,
        "image_id": member.image_id,
        "processes": [process._asdict() for process in member.processes],
        "prepare": launch.prepare,
        "log_directories": list(launch.log_directories),
        "unset": list(launch.unset),
        "caches": dict(replica.engine.caches) if member.devices else {},
        "secret_names": sorted(member.service.secret_env),
        "probes": [probe.as_data() for probe in launch.probes],
        "pairing": pairing_of(replica),
        "backends": _backends(member),
        "adapters": dict(member.service.loras),
        "verify": verify_spec(member.service.verify),
        "hung_after": _hung_after(member, launch.compile_seconds),
        "broken_after": _hung_after(member, 0),
        "depends_on": launch.depends_on,
        "launcher_port": member.launcher_port,
        "peers": [
            {"host": peer.host.name, "address": peer.host.address, "port": peer.launcher_port}
            for peer in replica.members
            if peer is not member
        ],
    }


def _hung_after(member: Member, at_least: int) -> int:
    """No counter may move during one prefill, which is given a second for every thousand tokens of context."""
    given, context = member.service.verify.hung_after, member.launch.demand and member.launch.demand.context
    return max(15 + (context or 131072) // 1000, at_least) if given is None else given
