"""Reads FastDeploy's options from `args`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory.command_line import CommandLine, Options, as_switch, shell_variable
from ..._inventory.fields import Fields
from ..._inventory.values import Version
from .. import reading
from . import flags

# The plan computes these, so a $NAME pasted from a guide needs no value.
_PLANNED = ("ips", "splitwise-role", "metrics-port", "engine-worker-queue-port", "cache-queue-port")
_TAKE_TRUE = (*flags.SWITCHES, "guided-decoding-disable-any-whitespace", "use-warmup")
_UNSUPPORTED = {
    "router": "use the keys prefill and decode, which meet in Redis",
    "local-data-parallel-id": "use parallel.dp, or several replicas",
}


def name_options(line: CommandLine, findings: Findings) -> Iterator[tuple[str, Any]]:
    if reading.after_command(line, "fastdeploy", flags.MODULE):
        fix = "give the model with the key model, and put other commands in setup"
        reading.refuse_command(line, f"python -m {flags.MODULE}", fix, findings)
    for name, value in line.options:
        if name.startswith("no-") and name[3:] in flags.SWITCHES and as_switch(value) is not None:
            yield name[3:], not as_switch(value)
        else:
            yield flags.SIZE_FLAGS["tp"] if name == "tp" else reading.unabbreviated(name, flags.DIALECT.flags), value


def read_options(given: Options, version: Version, findings: Findings) -> Options:
    result = Fields()
    for name, value in given.items():
        variable = shell_variable(value)
        if name in _UNSUPPORTED:
            findings.refuse("key.unsupported", f"--{name} is not supported by this release", _UNSUPPORTED[name])
        elif name not in flags.PARSERS:
            _warn_of_unknown(name, version, findings)
            result.read(name, value, reading.as_given, findings, f"--{name}")
        elif variable and name not in _PLANNED:
            reading.refuse_unfilled(name, value, findings)
        elif value is True and name not in _TAKE_TRUE:
            findings.refuse("args.syntax", f"--{name} has no value", "give it one")
        elif not variable and value is not False:  # Everything is off by default; YAML also reads `off` as false.
            result.read(name, value, flags.PARSERS[name], findings, f"--{name}")
    return dict(result)


def _warn_of_unknown(name: str, version: Version, findings: Findings) -> None:
    if name not in flags.LATER:
        reading.warn_of_unknown(name, flags.DIALECT.title, flags.DIALECT.flags, findings)
    elif version < flags.NEXT_VERSION:
        message = f"--{name} came after FastDeploy 2.1, and is passed on"
        findings.warning("args.unknown_flag", message, "set engine_version, if the image is newer")
