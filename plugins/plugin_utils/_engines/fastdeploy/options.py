"""Reads FastDeploy's options from `args`, and spells them on a command line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.command_line import CommandLine, as_switch, shell_variable
from ..._inventory.fields import Fields
from ..._inventory.service import Version
from ..._words import nearest, shown
from . import flags

MODULE = "fastdeploy.entrypoints.openai.api_server"

_COMMAND = re.compile(rf"(\S*/)?python[\d.]* -m {re.escape(MODULE)}|(\S*/)?fastdeploy serve|")
# The plan works them out, so a guide's $NAME needs no value.
_PLANNED = ("ips", "splitwise-role", "metrics-port", "engine-worker-queue-port", "cache-queue-port")
_TAKE_TRUE = (*flags.SWITCHES, "guided-decoding-disable-any-whitespace", "use-warmup")
_NOT_BUILT = {
    "router": "use the keys prefill and decode, which meet in Redis",
    "local-data-parallel-id": "use parallel.dp, or several replicas",
}


def named(line: CommandLine, findings: Findings) -> Iterator[tuple[str, Any]]:
    if not _COMMAND.fullmatch(" ".join(line.words)):
        message = f"args starts with {shown(' '.join(line.words[:3]))}, which is not `python -m {MODULE}`"
        findings.refuse("args.syntax", message, "give the model with the key model, and put other commands in setup")
    for name, value in line.options:
        if name.startswith("no-") and name[3:] in flags.SWITCHES and as_switch(value) is not None:
            yield name[3:], not as_switch(value)
        else:
            yield _long_name(name), value


def _long_name(name: str) -> str:
    """FastDeploy takes any prefix that is unique, and none may slip past the plan."""
    meant = [flag for flag in flags.DIALECT.flags if flag.startswith(name)]
    return flags.SIZE_FLAGS["tp"] if name == "tp" else meant[0] if len(meant) == 1 else name


def read(given: Mapping[str, Any], version: Version, findings: Findings) -> dict[str, Any]:
    result = Fields()
    for name, value in given.items():
        variable = shell_variable(value)
        if name in _NOT_BUILT:
            findings.refuse("key.unsupported", f"--{name} is not supported by this release", _NOT_BUILT[name])
        elif name not in flags.PARSERS:
            _warn_of_unknown(name, version, findings)
            result.read(name, value, _as_given, findings, f"--{name}")
        elif variable and name not in _PLANNED:
            message = f"--{name} is {value}, which no shell fills in"
            findings.refuse("args.shell_variable", message, f"write the value, or set env.{variable}")
        elif value is True and name not in _TAKE_TRUE:
            findings.refuse("args.syntax", f"--{name} has no value", "give it one")
        elif not variable and value is not False:  # Everything is off by default; YAML also reads `off` as false.
            result.read(name, value, flags.PARSERS[name], findings, f"--{name}")
    return dict(result)


def _as_given(value: Any) -> Any:
    return values.literal(value) if isinstance(value, str) else value


def _warn_of_unknown(name: str, version: Version, findings: Findings) -> None:
    if name not in flags.LATER:
        close = nearest(name, flags.DIALECT.flags, cutoff=0.8)
        fix = f"did you mean --{close}?" if close else "check that the image's FastDeploy has it"
        findings.warning("args.unknown_flag", f"--{name} is not a known flag of FastDeploy, and is passed on", fix)
    elif version < flags.NEXT_VERSION:
        message = f"--{name} came after FastDeploy 2.1, and is passed on"
        findings.warning("args.unknown_flag", message, "set engine_version, if the image is newer")


def words(name: str, value: Any, version: Version) -> list[str]:
    spellings = {"lm-head-fp32": "lm_head-fp32", **({"load-choices": "load_choices"} if version < (2, 3, 0) else {})}
    flag = f"--{spellings.get(name, name)}"
    if value is None or value is False or value == []:
        return []
    if value is True:
        # It takes text, and any text means yes.
        return [flag, "True"] if name == "guided-decoding-disable-any-whitespace" else [flag]
    if isinstance(value, list):
        entries = [_word(entry) for entry in value]
        return [flag, ",".join(entries)] if name in flags.PARSERS else [flag, *entries]
    return [f"{flag}={value}"] if re.match(r"-\D", str(value)) else [flag, _word(value)]


def _word(value: Any) -> str:
    return json.dumps(value, sort_keys=True) if isinstance(value, (dict, list)) else str(value)
