"""Finds engines in containers that are not ours, and changes nothing. What to look for comes as data.

The result holds command lines and variables as they are, secrets included.
"""

from __future__ import annotations

import contextlib
import os
import re
import time
from pathlib import Path
from string import Template
from typing import Any, Iterator, Mapping

from .._host import processes
from .._host.commands import HostError
from .._host.files import read_text
from .._host.processes import HostProcess
from .._messages import Container
from .._typing import TypedDict
from .foreign import Foreign
from .runtime import Runtime, all_containers, default_runtime, plain_user

_LARGEST_FILE = 1 << 20
# By key of `docker inspect`, the flag of `docker run`.
_RUN_FLAGS = {
    "CapAdd": "--cap-add",
    "CpusetCpus": "--cpuset-cpus",
    "CpusetMems": "--cpuset-mems",
    "ExtraHosts": "--add-host",
    "GroupAdd": "--group-add",
    "Memory": "--memory",
}


class ProcessSearch(TypedDict):
    # A regular expression for the start of the command line, with spaces between its words.
    pattern: str
    # By name, where a file may be. The first place that is set counts: the value of a --flag, or a path with $NAMEs.
    files: dict[str, list[str]]


class SurveyRequest(TypedDict):
    runtime: str | None
    # By engine.
    searches: dict[str, ProcessSearch]


class FoundFile(TypedDict):
    path: str
    text: str
    # Whether it was written after the process had started.
    is_newer: bool


class FoundProcess(TypedDict):
    engine: str
    argv: list[str]
    env: dict[str, str]
    # Its own id, and those of all that it started.
    pids: list[int]
    visible_devices: list[int]
    files: dict[str, FoundFile]
    # By word of its command line or its files that is a path in the container, where that leads.
    paths: dict[str, str]


class Mount(TypedDict):
    source: str
    target: str
    is_writable: bool


class SurveyedSettings(TypedDict):
    # The image's name, also where it was run by id; and whether that name still means the image that it runs.
    image: str
    has_named_image: bool
    image_env: dict[str, str]
    # None for the image's own.
    user: str | None
    privileged: bool
    # None where it has the host's shared memory.
    shm_bytes: int | None
    mounts: list[Mount]
    published: dict[str, tuple[str, int]] | None
    run_flags: list[str]


class FoundContainer(TypedDict):
    container: Container
    # None if it could not be read, and `problem` says why.
    settings: SurveyedSettings | None
    problem: str | None
    pids: list[int]
    engines: list[FoundProcess]
    no_way_back: str | None


def survey(request: SurveyRequest) -> list[FoundContainer]:
    containers = all_containers(request["runtime"] or default_runtime())
    return [_look_into(c, request["searches"]) for c in containers if c["active"] and not c["owner"]]


def _look_into(container: Container, searches: Mapping[str, ProcessSearch]) -> FoundContainer:
    found = FoundContainer(container=container, settings=None, problem=None, pids=[], engines=[], no_way_back=None)
    try:
        foreign = Foreign.of(container)
        matches = {
            process.pid: engine
            for process in foreign.processes.values()
            for engine, search in searches.items()
            if re.match(search["pattern"], " ".join(process.argv))
        }
        lines = {
            pid: [p.pid for p in processes.ancestors(own, foreign.processes)] for pid, own in foreign.processes.items()
        }
        # An engine's forks have its command line too.
        tops = [foreign.processes[pid] for pid in matches if matches.keys().isdisjoint(lines[pid])]
        for top in tops:
            pids = [pid for pid, line in lines.items() if top.pid in (pid, *line)]
            found["engines"].append(_describe(top, matches[top.pid], searches[matches[top.pid]], pids))
        found["pids"], found["no_way_back"] = list(foreign.processes), foreign.why_no_way_back(tops)
        found["settings"] = _settings(container, foreign) if tops else None
    except (HostError, OSError) as error:
        found["problem"] = str(error)
    return found


def _describe(process: HostProcess, engine: str, search: ProcessSearch, pids: list[int]) -> FoundProcess:
    env = process.env
    files = {name: file for name, places in search["files"].items() for file in _first_file(process, env, places)}
    words = [word.partition("=")[2] if word.startswith("--") else word for word in process.argv[1:]]
    words += [path for file in files.values() for path in re.findall(r"/[\w./-]+", file["text"])]
    paths = {word: process.real_path(word) for word in words if 0 < len(word) < 4096}
    return {
        "engine": engine,
        "argv": process.argv,
        "env": env,
        "pids": pids,
        "visible_devices": process.devices,
        "files": files,
        "paths": {word: path for word, path in paths.items() if path},
    }


def _first_file(process: HostProcess, env: Mapping[str, str], places: list[str]) -> Iterator[FoundFile]:
    words = [part for word in process.argv for part in (word.split("=", 1) if word.startswith("--") else [word])]
    for place in places:
        with contextlib.suppress(LookupError, ValueError):  # The flag or the variable is not there.
            named = words[words.index(place) + 1] if place.startswith("--") else Template(place).substitute(env)
            path = process.real_path(named) if named else None
            file = Path(f"/proc/{process.pid}/root{path}")
            if path and file.is_file() and file.stat().st_size <= _LARGEST_FILE:
                age = time.clock_gettime(time.CLOCK_BOOTTIME) - process.started / os.sysconf("SC_CLK_TCK")
                yield {"path": path, "text": read_text(file), "is_newer": file.stat().st_mtime > time.time() - age + 1}
            if named:
                return


def _settings(container: Container, foreign: Foreign) -> SurveyedSettings:
    runtime, given = Runtime(container["runtime"]), foreign.settings
    inspected = runtime.inspect_image(container["image_id"]) or {}
    image: dict[str, Any] = inspected.get("Config") or {}
    is_by_id = container["image_id"].startswith(container["image"].replace("sha256:", ""))
    name = inspected["RepoTags"][0] if is_by_id and inspected.get("RepoTags") else container["image"]
    user = foreign.entry["Config"].get("User")
    values = ((flag, given.get(key) or []) for key, flag in _RUN_FLAGS.items())
    flags = [f"{flag}={value}" for flag, own in values for value in (own if isinstance(own, list) else [own])]
    # Podman also lists the limits that it gives every container.
    limits = ((limit["Name"].lower().replace("rlimit_", ""), limit) for limit in given.get("Ulimits") or [])
    flags += [f"--ulimit={name}={own['Soft']}:{own['Hard']}" for name, own in limits if name in ("memlock", "stack")]
    return {
        "image": name,
        "has_named_image": runtime.image_id(name) == container["image_id"],
        "image_env": dict(entry.partition("=")[::2] for entry in image.get("Env") or []),
        "user": user if user and plain_user(user) != plain_user(image.get("User")) else None,
        "privileged": bool(given.get("Privileged")),
        "shm_bytes": None if given.get("IpcMode") == "host" else given.get("ShmSize") or 0,
        "mounts": [
            {"source": mount["Source"], "target": mount["Destination"], "is_writable": mount["RW"]}
            for mount in foreign.entry.get("Mounts") or []
            if mount.get("Type") in ("bind", "volume")
        ],
        "published": foreign.published,
        "run_flags": flags,
    }
