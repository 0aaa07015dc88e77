"""Fills in the shell variables of a pasted command from `env` and its own assignments, and names the rest."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._findings import Findings
from .._words import listed
from . import command_line, sections, values
from .command_line import CommandLine, Options, Words, shell_variable
from .fields import key_name, read_value
from .limits import LONGEST_TEXT
from .service import SIDES

# $NAME, ${NAME} or ${NAME:-default}, but not the keywords of a JSON schema.
_VARIABLE = re.compile(r"\$(?!(?:ref|defs|schema)\")([A-Za-z_]\w*)|\$\{(\w+)(?::?[-=]([^${}]*))?\}", re.ASCII)
VISIBLE_DEVICES = "ASCEND_RT_VISIBLE_DEVICES"
# Guides take these from the reader's shell. They differ by host or replica, and the plan sets them.
_PLANNED = re.compile(r"\w+_SOCKET_IFNAME|HCCL_IF_IP|\w+_(HOST|CONTAINER)_IP")


def filled(definition: Any, inherited: Mapping[str, str], has_devices_chosen: bool = False) -> Any:
    """Returns a service's definition with each pasted `args` that has variables parsed and filled in.

    People choose their cards with ASCEND_RT_VISIBLE_DEVICES, so that variable fills in `devices`. It does not with
    `has_devices_chosen`: an outer level has chosen the devices, or this level cannot choose them.
    """
    if not isinstance(definition, dict):
        return definition
    result, spellings = dict(definition), {key_name(key): key for key in definition}
    stated = values.or_none(values.mapping, definition.get(spellings.get("env"))) or {}
    known = {**inherited, **sections.read_variables(stated, "env", Findings())}
    written = definition.get(spellings.get("args"))
    # A faulty command line is left as it is, and reported when the service is read.
    line = isinstance(written, (str, list)) and read_value(written, command_line.parse, Findings(), "args")
    if line and (complete := _Filler(known).line(line)) != line:
        result[spellings["args"]] = complete
    has_devices_chosen = has_devices_chosen or "devices" in spellings
    chosen = devices_in(known.get(VISIBLE_DEVICES, ""))
    # With `replicas`, ids that count from 0 mean the ids inside each replica's container.
    counts_in_container = "replicas" in spellings and chosen == list(range(len(chosen)))
    is_set_here = known.get(VISIBLE_DEVICES) != inherited.get(VISIBLE_DEVICES)
    if chosen and is_set_here and not has_devices_chosen and not counts_in_container:
        result["devices"] = chosen
    for key in (key for name, key in spellings.items() if name in SIDES):
        result[key] = filled(definition[key], known, has_devices_chosen)
    if isinstance(overrides := definition.get(spellings.get("host_overrides")), dict):
        result[spellings["host_overrides"]] = {pattern: filled(own, known, True) for pattern, own in overrides.items()}
    return result


def devices_in(text: str) -> list[int]:
    """Returns the ids in a value of ASCEND_RT_VISIBLE_DEVICES in order, or none if it is no list of ids."""
    words = [word.strip() for word in text.strip().rstrip(",").split(",")]
    return sorted(map(int, words)) if all(re.fullmatch(r"[0-9]{1,3}", word) for word in words) else []


class _Filler:
    def __init__(self, known: dict[str, str]) -> None:
        self._known = known
        # If each variable holds the previous variable twice, the text doubles each time. So there is a limit.
        self._characters_left = LONGEST_TEXT

    def line(self, line: CommandLine) -> CommandLine:
        """Also adds the line's own variables to the known ones."""
        variables = {}
        operands = {shell_variable(value) for value in (*line.words, *dict(line.options).values())}
        for name, value in line.variables.items():
            # In `ADDRESS=$local_ip ... --host $ADDRESS` the value fits only one host, so it is not filled in.
            text = value if name in operands and shell_variable(value) else self._value(value)
            # Such as local_ip=$(hostname -i), which only the script itself reads.
            is_helper = name.islower() and not name.endswith("proxy") and text.startswith("$")
            is_planned = (_PLANNED.fullmatch(name) and "$" in value) or (name == VISIBLE_DEVICES and "$" in text)
            if not is_helper and not is_planned:
                variables[name] = self._known[name] = text
        options = [(name, value if _is_template(name) else self._operand(value)) for name, value in line.options]
        return replace(line, variables=variables, words=list(map(self._operand, line.words)), options=options)

    def _operand(self, value: Any) -> Any:
        # A plain $NAME is looked up later, where it may also name a secret or a variable of one side.
        return value if shell_variable(value) else self._value(value)

    def _value(self, value: Any) -> Any:
        if isinstance(value, Words):
            return Words(map(self._value, value))
        return _VARIABLE.sub(self._replacement, value) if isinstance(value, str) else value

    def _replacement(self, match: re.Match[str]) -> str:
        text = self._known.get(match[1] or match[2], match[0] if match[3] is None else match[3])
        self._characters_left -= len(text)
        return text if self._characters_left >= 0 else match[0]


def names_in(value: object) -> list[str]:
    return list(dict.fromkeys(match[1] or match[2] for match in _VARIABLE.finditer(str(value))))


def warn_of_options(options: Options, findings: Findings) -> None:
    """Warns of variables inside values. A value that is only a variable is left to the engine's own rules."""
    for name, value in options.items():
        if shell_variable(value) or _is_template(name):
            continue
        if unfilled := [f"${variable}" for variable in names_in(value)] or re.findall(r"\$\(", str(value))[:1]:
            message = f"--{name} holds {listed(unfilled, most=4)}, which no shell fills in: the engine gets it as text"
            findings.warning("args.shell_variable", message, "write the value in its place")


def warn_of_assignments(line: CommandLine, findings: Findings) -> None:
    for name, value in line.variables.items():
        if re.search(r"\$[\w{(]|`", value):
            # The value is not shown: it may be a secret.
            message = f"args sets {name} from a shell variable or command, and the engine gets that as text"
            findings.warning("args.shell_variable", message, f"write the value, or move `export {name}=...` to setup")


def _is_template(flag: str) -> bool:
    return flag.endswith("template")
