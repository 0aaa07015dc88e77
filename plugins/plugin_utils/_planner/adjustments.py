"""Plans a version that is known only by the specs which an earlier release stored.

Such a version is a service that comes close to those specs, and a list of adjustments. An adjustment is about one
member, and has two forms of it: `planned`, which the planner made of the close service, and `stored`.

Today the planner may make a third form, `now`: the member may run elsewhere, or have other secrets. The three forms are
merged as git merges a file. What differs between `planned` and `now`, such as addresses, ports and names, is taken from
`now`. All else is taken from `stored`.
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
    """A member takes the adjustment of its own replica, or else that of the same member of another replica."""
    own = [adjustment for adjustment in layout.service.adjustments if adjustment["role"] == layout.role]
    result = []
    for position, member in enumerate(members):
        fitting = [adjustment for adjustment in own if adjustment["position"] == position]
        named = [adjustment for adjustment in fitting if adjustment["replica"] == layout.name]
        result.append(_adjusted(member, (named or fitting)[0]) if fitting else member)
    return result


def _adjusted(member: Member, adjustment: RawMapping) -> Member:
    planned, stored, now = adjustment["planned"], adjustment["stored"], facets_of(member)
    forms = (planned, stored, now)
    container = _merged(*({**form["container"], "mounts": dict(form["container"]["mounts"])} for form in forms))
    processes = []
    for position, process in enumerate(member.launch.processes):
        commands = [form["processes"][position] for form in forms]
        flags = _merged(*(dict(command["argv"]) for command in commands))
        argv = [word for words in flags.values() for word in words]
        processes.append(process._replace(argv=argv, env=_merged(*(command["env"] for command in commands))))
    files = _merged(*(form["files"] for form in forms))
    for path in files.keys() & planned["files"].keys() & stored["files"].keys() & now["files"].keys():
        files[path] = _merged_text(*(form["files"][path] for form in forms))
    return replace(
        member,
        container=cast(ContainerSpec, {**container, "mounts": list(container["mounts"].values())}),
        launch=replace(member.launch, processes=processes, files=files),
    )


def _merged(planned: Any, stored: Any, now: Any) -> Any:
    """Where both `now` and `stored` differ from `planned`, `now` wins."""
    if all(isinstance(form, dict) for form in (planned, stored, now)):
        keys = dict.fromkeys([*stored, *now])
        merged = {key: _merged(*(form.get(key, _ABSENT) for form in (planned, stored, now))) for key in keys}
        return {key: value for key, value in merged.items() if value is not _ABSENT}
    if now == planned:
        return stored
    are_lists = all(isinstance(form, list) for form in (planned, stored, now))
    if are_lists and len(planned) == len(stored) == len(now):
        return [_merged(*forms) for forms in zip(planned, stored, now)]
    return now


def _merged_text(planned: str, stored: str, now: str) -> str:
    if planned in (now, stored):
        return stored if planned == now else now
    try:
        return json.dumps(_merged(*map(json.loads, (planned, stored, now))), indent=2) + "\n"
    except ValueError:
        return now


def _by_flag(argv: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Splits a command line by flag. The words before the first flag are under the empty name."""
    parts: dict[str, list[str]] = {"": []}
    current = ""
    for word in argv:
        current = word if word.startswith("--") else current
        parts.setdefault(current, []).append(word)
    return list(parts.items())
