"""Collects what a member has logged: its container's output, and the errors in the files of CANN and the engine."""

from __future__ import annotations

import re
import tarfile
from itertools import islice
from typing import Iterator

from .._messages import Logs
from .member import LocalMember

_OUTPUT_LINES = 1000
_ERRORS_IN_A_FILE = 40
_MOST_FILES = 64
_LAUNCHER_ENDS = ("[launcher] failed:", "[launcher] stopping: the ")
_LAUNCHER_STABLE = "[launcher] stable"
_FIRST_FAILURE = "/tmp/ascend-serve-first-failure.log"
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[-T ](\d\d:\d\d:\d\d)(?:[.,](\d+(?:\.\d+)?))?")


def collect(member: LocalMember) -> Logs:
    """Secrets are masked in all that this returns."""
    if member.container() is None:
        return {"died": True, "output": [], "first_failure": [], "since_failure": [], "files": {}}
    mask = member.generation.masked
    stamped = (line.partition(" ") for line in mask(member.runtime.log(member.name, 20000, times=True)).splitlines())
    output = [(_time_in(stamp), text[:1000]) for stamp, __, text in stamped if text.strip()]
    # What matters is the first failure since it last served for a while; the restarts after it would bury it.
    begin = max((index for index, (__, text) in enumerate(output) if text == _LAUNCHER_STABLE), default=0)
    ends = (index for index in range(begin, len(output)) if output[index][1].startswith(_LAUNCHER_ENDS))
    end = next(ends, len(output) - 1) + 1
    recent = output[max(end, len(output) - _OUTPUT_LINES) :]
    failed = bool(output) and output[end - 1][1].startswith(_LAUNCHER_ENDS[0])
    kept = [("", mask(line)[:1000]) for __, lines in _files_in(member, _FIRST_FAILURE) for line in lines]
    return {
        "died": failed or (member.is_dead() and not any(text.startswith("[launcher]") for __, text in output)),
        "first_failure": kept[-_OUTPUT_LINES:],
        "output": output[:end][-_OUTPUT_LINES:],
        "since_failure": recent,
        "files": {
            name: [(_time_in(line), mask(line)[:1000]) for line in lines] for name, lines in _error_files(member)
        },
    }


def _error_files(member: LocalMember) -> Iterator[tuple[str, list[str]]]:
    for directory in _log_directories(member):
        for name, lines in islice(_errors_under(member, directory), _MOST_FILES):
            yield f"{directory.rpartition('/')[0]}/{name}", lines


def _errors_under(member: LocalMember, directory: str) -> Iterator[tuple[str, list[str]]]:
    for name, lines in _files_in(member, directory):
        errors = list(islice((line for line in lines if "ERROR" in line), _ERRORS_IN_A_FILE))
        if errors:
            yield name, errors


def _files_in(member: LocalMember, path: str) -> Iterator[tuple[str, Iterator[str]]]:
    """`cp` works on a stopped container too, and as a stream nothing of it lands on the host."""
    with member.runtime.archive(member.name, path) as stream:
        try:
            archive = tarfile.open(fileobj=stream, mode="r|")  # noqa: SIM115 - the stream is closed above.
            for entry in archive:
                content = archive.extractfile(entry) if entry.isfile() else None
                if content:
                    yield entry.name, (line.decode(errors="replace").rstrip() for line in content)
        except tarfile.TarError:  # There is no such path.
            return


def _log_directories(member: LocalMember) -> list[str]:
    spec = member.generation.spec()
    env = spec["processes"][0]["env"] if spec else {}
    home = env.get("HOME") or _home_of(member, member.generation.owner())
    of_engine = [f"{home}/{directory}" for directory in (spec["log_directories"] if spec else ())]
    return [env.get("ASCEND_PROCESS_LOG_PATH") or f"{home}/ascend/log", *of_engine]


def _home_of(member: LocalMember, uid: int) -> str:
    if uid == 0:
        return "/root"
    users = [line.split(":") for __, lines in _files_in(member, "/etc/passwd") for line in lines]
    return next((user[5] for user in users if len(user) > 5 and user[2] == str(uid)), "")


def _time_in(text: str) -> str:
    match = _TIME.search(text[:120])
    return f"{match.group(1)} {match.group(2)}.{(match.group(3) or '').replace('.', ''):0<6.6}" if match else ""
