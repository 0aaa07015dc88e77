"""Writes the generation directory that a member will start from, while the old member still serves."""

from __future__ import annotations

import hmac
import json
from typing import Mapping

from .._formats import Spec
from .._host.changes import Changes
from .._messages import Secrets
from . import reserve
from .differences import as_commands, differences
from .generations import SECRETS, TOKEN, GenerationDirectory
from .labels import pool_of
from .member import LocalMember, reference_to


def stage(spec: Spec, launcher: Mapping[str, str], secrets: Secrets, changes: Changes) -> list[str]:
    """Returns how the generation differs from the member's present generation."""
    identity, container = spec["identity"], spec["container"]
    member = LocalMember(reference_to(identity, spec["runtime"]))
    # A pinned version may have a role that the inventory no longer has.
    own = secrets["pools"].get(pool_of(identity)) or secrets["pools"][identity["service"]]
    env = {name: own["env"][name] for name in spec["secret_names"]}
    # Every member of the replica derives the same token from the run's random seed.
    token = hmac.new(secrets["seed"].encode(), f"{identity['replica']} {identity['generation']}".encode(), "sha256")
    secret_files = {SECRETS: json.dumps(env, sort_keys=True), **own["files"], TOKEN: token.hexdigest()}
    # A user's name is looked up by running the image, which check mode must not do.
    uid = (
        member.generation.owner()
        if changes.check_mode
        else member.runtime.uid_of(spec["image_id"] or container["image"], container["user"])
    )
    changed = _compare_with_running(member, spec, env, changes)
    if not changes.check_mode:
        member.generation.write(member.generation.stale_files(spec, launcher, secret_files, uid))
        reserve.set_aside(member.name)
    return changed


def _compare_with_running(
    member: LocalMember, spec: Spec, secret_env: Mapping[str, str], changes: Changes
) -> list[str]:
    current = member.container()
    running = (
        GenerationDirectory(member.name, current["identity"]["generation"]) if current and current["identity"] else None
    )
    before = running.spec() if running else None
    changes.compare(member.name, as_commands(before) if before else "", as_commands(spec))
    is_new = running is not None and running.directory != member.generation.directory
    return differences(before, spec, running.secrets() != secret_env) if running and before and is_new else []
