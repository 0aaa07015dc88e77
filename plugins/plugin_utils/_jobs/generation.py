"""A replica's generation: a hash of what its engine sees, and the spec that each member is started from."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

from ...module_utils import _generations
from .._planner.plan import Member, Replica, member_data

_ROUNDS = 100_000


def image_id(member: Member) -> str | None:
    found: str | None = (member.host.seen or {}).get("images", {}).get(member.service.image)
    return found


def generation_of(replica: Replica) -> str:
    """The launcher, the probes and the image's name are left out: a change in them restarts nothing."""
    seen_by_engine = [
        {
            "host": member.host.name,
            "runtime": member.host.runtime,
            "container": dict(member.container, image=image_id(member)),
            "files": dict(member.launch.files),
            "processes": [[process.argv, process.env] for process in member.launch.processes],
            "setup": member.service.setup,
            "revision": member.service.revision,
            "secrets": _fingerprint(replica.service.name, replica.service.secret_env),
            # The launcher reads it only when it starts.
            **({} if member.service.verify.hung_after is None else {"hung_after": member.service.verify.hung_after}),
        }
        for member in replica.members
    ]
    return hashlib.sha256(json.dumps(seen_by_engine, sort_keys=True).encode()).hexdigest()[:16]


def _fingerprint(service: str, secrets: Mapping[str, str]) -> str | None:
    return _slow_hash(service, json.dumps(secrets, sort_keys=True)) if secrets else None


@cache
def _slow_hash(salt: str, text: str) -> str:
    """The generation is in a label, so guessing a secret from it must be slow."""
    return hashlib.pbkdf2_hmac("sha256", text.encode(), salt.encode(), _ROUNDS).hex()


def spec(replica: Replica, member: Member, generation: str, owner: str) -> dict[str, Any]:
    """The content of spec.json, which the launcher and the modules on the host read."""
    launch = member.launch
    return {
        **member_data(member),
        "format": _generations.FORMAT,
        "identity": {
            "owner": owner,
            "service": replica.service.name,
            "replica": replica.name,
            "generation": generation,
            "members": list(replica.hosts),
            "devices": list(member.devices),
            "ports": sorted(port.number for port in member.ports),
            "launcher": [member.host.address, member.launcher_port],
            "shared": replica.service.share_devices,
            "endpoints": [probe.url for probe in launch.probes],
        },
        "runtime": member.host.runtime,
        "image_id": image_id(member),
        "processes": [process._asdict() for process in launch.processes],
        "prepare": launch.prepare,
        "log_directories": list(launch.log_directories),
        "unset": list(launch.unset),
        "secret_names": sorted(member.service.secret_env),
        "probes": [probe._asdict() for probe in launch.probes],
        "verify": asdict(member.service.verify),
        "hung_after": _hung_after(member),
        "launcher_port": member.launcher_port,
        "peers": [
            {"host": peer.host.name, "address": peer.host.address, "port": peer.launcher_port}
            for peer in replica.members
            if peer is not member
        ],
    }


def _hung_after(member: Member) -> int:
    """No counter may move during one prefill, which is given a second for every thousand tokens of context."""
    given = member.service.verify.hung_after
    return 15 + ((member.launch.demand and member.launch.demand.context) or 131072) // 1000 if given is None else given
