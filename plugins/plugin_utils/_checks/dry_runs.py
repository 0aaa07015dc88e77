"""Lets an image judge the command that it is to run, before anything is drained.

A dry run starts the planned command in the image with no NPU and no network, and stops it after the engine's checks.
It travels with the inspection of a host, or with the pull that brings the image there.
"""

from __future__ import annotations

import hashlib
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ...module_utils._containers.generations import CONTAINER_DIRECTORY
from ...module_utils._facts import DryRun, DryRunResult, ImageQuery, InspectionOrder
from ...module_utils._findings import Finding
from ...module_utils._messages import Pull
from .._inventory.values import version_text
from .._planner.engine import Parser, Process, engine_of
from .._planner.plan import Member, Replica
from .._planner.weights_size import GIB
from .._state.observations import PullKey
from .._state.situation import Situation
from .._weights.needs import awaits_weights

_SCRIPT = f"{CONTAINER_DIRECTORY}/dry_run.sh"
_ASK_PARSER = Path(__file__).with_name("ask_parser.py")
# A secret's variable must be set, since that can add a flag. Every reader takes this value.
_IN_PLACE_OF_A_SECRET = "1"
# With one of these errors the start is already known to fail, and that should be said without a wait.
_KNOWN_FAILURES = ("args.", "value.", "model.", "image.", "host.path_missing")
# A line of `setup` that only sets variables. Other lines may need the network, or change the host's files.
_PLAIN_SETUP = re.compile(r"\s*(#.*|(export|unset)\s(?!.*\$\()[^;&|<>`\\]*|(source|\.)\s+[\w./-]+/set_env\.sh\s*)?")
# Flags of `docker run` that give the engine other files or variables.
_OTHER_SURROUNDINGS = re.compile(r"-[veuw]|--(volume|mount|tmpfs|env|user|workdir|entrypoint|group-add|runtime)")


class _JudgedProcess(NamedTuple):
    """The process of a member that the engine's parser reads."""

    replica: Replica
    member: Member
    process: Process
    parser: Parser

    @property
    def key(self) -> str:
        """Equal for commands that differ only in addresses, ports and ranks, unless one leads and one follows."""
        service, leads = self.member.service, self.member is self.replica.members[0]
        what = [service.pool, service.image, service.model, service.options, service.env, service.setup]
        where = [leads, self.replica.layout.sizes, self.member.host.hardware, self.member.container["mounts"]]
        return hashlib.sha256(repr([what, where]).encode()).hexdigest()[:16]

    @property
    def place(self) -> tuple[str, str]:
        return self.member.host.name, self.member.service.image


def check(
    situation: Situation,
    starting: Collection[Replica],
    admitted: Iterable[Replica],
    inspections: Mapping[str, InspectionOrder],
    pulls: Mapping[PullKey, Pull],
) -> None:
    """Adds the dry runs to the inspections and pulls that are still to be made, and reports those that were made."""
    pending = {(host, image): pull for (host, image, __), pull in pulls.items()}
    failures = [error for error in situation.findings.errors() if error.code.startswith(_KNOWN_FAILURES)]
    certain = list(_commands(starting, failures))
    # With `pull: always`, a pull may bring a new image, and with it a start.
    keys = {replica.key for replica in starting}
    others = (replica for replica in admitted if replica.key not in keys and replica.service.pull == "always")
    possible = [command for command in _commands(others, failures) if command.place in pending]

    # A version has the same build on all hosts, so any host may be asked. Hosts that already have the image come first.
    certain.sort(key=lambda command: command.place in pending)
    asked: set[str] = set()
    for command in (*certain, *possible):
        # What the name means now says nothing about an image that is still to be pulled.
        query = pending.get(command.place) or _image_query(command, inspections)
        if query and command.key not in asked and not command.member.service.tls:
            asked.add(command.key)
            query["dry_runs"] = [
                *query.get("dry_runs", ()),
                _dry_run(command, only_if_new=command.replica.key not in keys),
            ]
    if situation.observations.inspected or situation.observations.pulls:
        _report(situation, [command for command in certain if command.place not in pending])


def _commands(replicas: Iterable[Replica], failures: Collection[Finding]) -> Iterator[_JudgedProcess]:
    """A dry run reads the weights, so a member whose weights are still to come is judged after their copy."""
    for replica in replicas:
        failed = [error.hosts for error in failures if error.service == replica.service.name]
        for member in replica.members:
            parser = engine_of(member.service).parser
            is_doomed = any(not hosts or member.host.name in hosts for hosts in failed)
            if not parser or is_doomed or awaits_weights(member):
                continue
            if process := _process_for(parser, member):
                yield _JudgedProcess(replica, member, process, parser)


def _process_for(parser: Parser, member: Member) -> Process | None:
    """The first of a member's engine processes stands for the others, which differ in rank and port."""
    processes = member.launch.processes
    return next((process for process in processes if PurePosixPath(process.argv[0]).name in parser.programs), None)


def _image_query(command: _JudgedProcess, inspections: Mapping[str, InspectionOrder]) -> ImageQuery | None:
    host, image = command.place
    queries = inspections[host]["images"] if host in inspections else ()
    return next((query for query in queries if query["name"] == image), None)


def _dry_run(command: _JudgedProcess, only_if_new: bool) -> DryRun:
    member, checks = command.member, command.parser.checks
    own_files = {_ASK_PARSER.name: _ASK_PARSER, **({"engine_checks.py": checks} if checks else {})}
    mounts = (mount.split(":") for mount in member.container["mounts"])
    return {
        "key": command.key,
        "script": _SCRIPT,
        "files": {
            **member.launch.files,
            **{f"{CONTAINER_DIRECTORY}/{name}": path.read_text(encoding="utf-8") for name, path in own_files.items()},
            _SCRIPT: _script(command),
        },
        # /dev has the devices, and the shared memory of engines that serve.
        "mounts": [(source, target) for source, target, *__ in mounts if not f"{source}/".startswith("/dev/")],
        "user": member.container["user"],
        "unless_image": member.image_id if only_if_new else None,
    }


def _script(command: _JudgedProcess) -> str:
    """Sets the variables in the launcher's order: the image's scripts, then `setup`, and the plan's last."""
    service, launch = command.member.service, command.member.launch
    variables = {**command.process.env, **dict.fromkeys(service.secret_env, _IN_PLACE_OF_A_SECRET)}
    assignments = [f"{name}={value}" for name, value in variables.items()]
    lines = [launch.prepare]
    if service.setup and _is_plain(service.setup):
        lines += [*(f"export {shlex.quote(assignment)}" for assignment in assignments), service.setup]
    unset = [f"--unset={name}" for name in launch.unset]
    device_bytes = str(int(command.member.host.memory_gib * GIB))
    ask = ["python3", f"{CONTAINER_DIRECTORY}/{_ASK_PARSER.name}", device_bytes, *command.process.argv]
    return "\n".join([*lines, shlex.join(["exec", "env", *unset, *assignments, *ask]), ""])


def _is_plain(setup: str) -> bool:
    return all(_PLAIN_SETUP.fullmatch(line) for line in setup.splitlines())


def _report(situation: Situation, commands: Iterable[_JudgedProcess]) -> None:
    results: dict[str, list[DryRunResult]] = defaultdict(list)
    for seen in situation.observations.hosts.values():
        for image in filter(None, seen["inspection"]["images"].values() if seen["inspection"] else ()):
            for result in image.get("dry_runs", ()):
                results[result["key"]].append(result)
    for key, command in {command.key: command for command in commands}.items():
        for result in results[key]:
            _report_result(situation, command, result["outcome"], result["words"])
        if not results[key] and (why := _why_not_asked(situation, command)):
            _report_result(situation, command, "unasked", why)


def _why_not_asked(situation: Situation, command: _JudgedProcess) -> str | None:
    service = command.member.service
    if service.tls:
        return "it would need the keys of tls, and no secret goes into a dry run"
    if not command.member.image_id:
        return "it is not on the host yet"
    return "a host did not answer" if situation.observations.silent.keys() & set(service.hosts.names) else None


def _report_result(situation: Situation, command: _JudgedProcess, outcome: str, words: str) -> None:
    service, findings = command.member.service, situation.findings.about(command.replica.service.name)
    whose = "the command" if service.role == "mixed" else f"the command of {service.role}"
    caveat = "the engine was asked with no NPU" if outcome == "doubts" else _caveat(command)
    if outcome == "unasked":
        message = f"{service.image} could not be asked about {whose}: {words}"
        findings.warning("image.unasked", message, "the start will show whether the engine takes it")
    elif outcome != "accepts" and caveat:
        message = f"{service.image} may refuse {whose}: {words}"
        findings.warning("image.doubts", message, f"correct args if the engine is right; {caveat}")
    elif outcome != "accepts":
        message = f"{service.image} refuses {whose}: {words}"
        findings.error("image.refuses", message, "correct the option as the engine says, or use an image that takes it")


def _caveat(command: _JudgedProcess) -> str | None:
    """Why a refusal is not certain, if the dry run differed from a start in more than the NPU and the network."""
    service = command.member.service
    if not _is_plain(service.setup):
        return "setup was not run, and may change that"
    if any(_OTHER_SURROUNDINGS.match(flag) for flag in service.container.extra_args):
        return "container.extra_args were left out, and may change that"
    if service.version < command.parser.certain_from:
        return f"before {version_text(command.parser.certain_from)} it is not known whether this check needs an NPU"
    return None
