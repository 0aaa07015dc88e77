"""Writes the generation directories that members will start from, while the old members still serve."""

from __future__ import annotations

import base64
import hmac
import json
import shlex
from typing import Any

from .._host import locks
from .._host.commands import HostError
from .generations import Generation
from .labels import pool_of
from .member import Member
from .runtime import all_containers, run_arguments


def hold_and_stage(order: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    hold, observed = order["hold"], order["observed"]
    if not check_mode:
        locks.take(hold, order["dead"])
        now = locks.containers_of(all_containers(observed["runtime"]), hold["owner"], hold["services"])
        if now != observed["containers"]:
            raise HostError("another run changed these services while this one was preparing; run it again")
    diffs = [_stage(spec, order["launcher"], check_mode) for spec in order["specs"]]
    secrets = [_store_secrets(spec, order["sealed"], check_mode) for spec in order["specs"]]
    return {"changed": any(diffs) or any(secrets), "diff": [diff for diff in diffs if diff]}


def _stage(spec: dict[str, Any], launcher: dict[str, str], check_mode: bool) -> dict[str, str] | None:
    """Returns the difference from what the member runs now, or None if the directory is already as wanted."""
    member, container = _member(spec), spec["container"]
    # A user's name is looked up by running the image, which check mode must not do.
    uid = member.generation.owner() if check_mode else member.runtime.uid_of(container["image"], container["user"])
    stale = member.generation.stale_files(spec, launcher, uid)
    if not stale:
        return None
    current = member.container()
    before = current and Generation(member.name, current["identity"]["generation"]).spec()
    if not check_mode:
        member.generation.write(stale)
    return {
        "before_header": member.name,
        "after_header": member.name,
        "before": describe(before) if before else "",
        "after": describe(spec),
    }


def _store_secrets(spec: dict[str, Any], sealed: str, check_mode: bool) -> bool:
    generation, identity, opened = _member(spec).generation, spec["identity"], json.loads(base64.b64decode(sealed))
    # Every member of the replica derives the same token from the run's random seed.
    token = hmac.new(opened["seed"].encode(), f"{identity['replica']} {identity['generation']}".encode(), "sha256")
    own = opened["pools"][pool_of(identity)]
    stale = generation.stale_secrets(own["env"], {**own["files"], "token": token.hexdigest()})
    if not check_mode:
        generation.write(stale)
    return bool(stale)


def describe(spec: dict[str, Any]) -> str:
    """A member as an operator would start it by hand, one fact a line, so that a diff is easy to read."""
    lines = [f"generation {spec['identity']['generation']}", f"image id {spec['image_id'] or '(not pulled yet)'}"]
    *options, image = run_arguments(spec["runtime"], spec["container"], {})
    lines += [*_command([spec["runtime"], *options]), f"    {image}"]
    lines += [f"setup: {line}" for line in spec["setup"].splitlines()]
    lines += [f"{name}=(secret)" for name in spec["secret_names"]]
    for process in spec["processes"]:
        lines += [
            *(f"{name}={shlex.quote(value)}" for name, value in sorted(process["env"].items())),
            *_command(process["argv"]),
        ]
    for path, text in sorted(spec["files"].items()):
        lines += [f"file {path}:", *(f"    {line}" for line in text.splitlines())]
    return "\n".join(lines) + "\n"


def _command(argv: list[str]) -> list[str]:
    lines = [shlex.quote(argv[0])]
    for word in argv[1:]:
        if word.startswith("--"):
            lines.append("   ")
        lines[-1] += f" {shlex.quote(word)}"
    return lines


def _member(spec: dict[str, Any]) -> Member:
    return Member(dict(spec["identity"], runtime=spec["runtime"]))
