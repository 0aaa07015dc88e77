"""Plans a version that is known only by the specs which an earlier release stored.

Such a version is a service that comes close, and some adjustments. Each adjustment has what the planner made of one
member, and what was stored for it. For any other member, and for today's access, the two are merged with what the
planner makes of that: its addresses, ports and names stay its own, and all else is as it was stored.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from ...module_utils._formats import ContainerSpec
from .._inventory.values import RawMapping
from .layout import Layout
from .plan import Member

_ABSENT = object()


def facets_of(member: Member) -> RawMapping:
    """The parts of a member that an adjustment covers."""
    processes = [{"argv": process.argv, "env": process.env} for process in member.launch.processes]
    return facets(member.container, member.launch.files, processes)


def facets(
    container: Mapping[str, Any], files: Mapping[str, str], processes: Sequence[Mapping[str, Any]]
) -> RawMapping:
    mounts = {mount.split(":")[1]: mount for mount in container["mounts"]}
    # Stored JSON does not keep the order of a mapping, and the order of mounts and flags is part of a generation.
    return {
        "container": {**container, "mounts": list(mounts.items())},
        "files": dict(files),
        "processes": [{"argv": _by_flag(process["argv"]), "env": dict(process["env"])} for process in processes],
    }


def applied(layout: Layout, members: Sequence[Member]) -> list[Member]:
    own = [adjustment for adjustment in layout.service.adjustments if adjustment["role"] == layout.role]
    result = []
    for position, member in enumerate(members):
        fitting = [adjustment for adjustment in own if adjustment["position"] == position]
        named = [adjustment for adjustment in fitting if adjustment["replica"] == layout.name]
        result.append(_adjusted(member, (named or fitting)[0]) if fitting else member)
    return result


def _adjusted(member: Member, adjustment: RawMapping) -> Member:
    planned, stored, now = adjustment["planned"], adjustment["stored"], facets_of(member)
    sides = (planned, stored, now)
    container = _merged(*({**side["container"], "mounts": dict(side["container"]["mounts"])} for side in sides))
    processes = []
    for position, process in enumerate(member.launch.processes):
        commands = [side["processes"][position] for side in sides]
        flags = _merged(*(dict(command["argv"]) for command in commands))
        argv = [word for words in flags.values() for word in words]
        processes.append(process._replace(argv=argv, env=_merged(*(command["env"] for command in commands))))
    files = _merged(*(side["files"] for side in sides))
    for path in files.keys() & planned["files"].keys() & stored["files"].keys() & now["files"].keys():
        files[path] = _merged_text(*(side["files"][path] for side in sides))
    return replace(
        member,
        container=cast(ContainerSpec, {**container, "mounts": list(container["mounts"].values())}),
        launch=replace(member.launch, processes=processes, files=files),
    )


def _merged(planned: Any, stored: Any, now: Any) -> Any:
    """A merge of three. Where the member's own value and the stored one both differ, the member's own wins."""
    if all(isinstance(side, dict) for side in (planned, stored, now)):
        keys = dict.fromkeys([*stored, *now])
        merged = {key: _merged(*(side.get(key, _ABSENT) for side in (planned, stored, now))) for key in keys}
        return {key: value for key, value in merged.items() if value is not _ABSENT}
    if now == planned:
        return stored
    are_lists = all(isinstance(side, list) for side in (planned, stored, now))
    if are_lists and len(planned) == len(stored) == len(now):
        return [_merged(*sides) for sides in zip(planned, stored, now)]
    return now


def _merged_text(planned: str, stored: str, now: str) -> str:
    if planned in (now, stored):
        return stored if planned == now else now
    try:
        return json.dumps(_merged(*map(json.loads, (planned, stored, now))), indent=2) + "\n"
    except ValueError:
        return now


def _by_flag(argv: Sequence[str]) -> list[tuple[str, list[str]]]:
    """The words of each flag under its name, and those before the first flag under no name."""
    parts: dict[str, list[str]] = {"": []}
    current = ""
    for word in argv:
        current = word if word.startswith("--") else current
        parts.setdefault(current, []).append(word)
    return list(parts.items())
