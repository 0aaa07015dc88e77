"""Reads `args` in its three forms (a mapping, a list, one command line) into named options."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any

from .._words import shown
from . import shell
from .limits import LONGEST_NAME, refuse_too_many
from .values import BadValue, RawMapping, boolean, literal, or_none

_FLAG = re.compile(r"--?[A-Za-z]")
_SHELL_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")


# An engine's options by long name, such as max-model-len. Each engine has its own set.
Options = dict[str, Any]


class Words(list[Any]):
    """Several words after one flag, as opposed to a list that the operator wrote as the value."""


@dataclass
class CommandLine:
    """A parsed command line. A flag without a value has the value True."""

    options: list[tuple[str, Any]] = field(default_factory=list)
    # The variables and words before the first flag, as in `NAME=value vllm serve /data/model`.
    variables: dict[str, str] = field(default_factory=dict)
    words: list[str] = field(default_factory=list)
    # Wrappers and other commands that are not run, such as numactl.
    left_out: list[str] = field(default_factory=list)


def parse(value: Any) -> CommandLine:
    line = value if isinstance(value, CommandLine) else _parse(value)
    refuse_too_many(line.options, "flags")
    refuse_too_many(line.variables, "variables")
    if any(len(name) > LONGEST_NAME for name, __ in line.options):
        raise BadValue(f"has a flag whose name is longer than {LONGEST_NAME} characters", "correct it", "value.range")
    return line


def _parse(value: Any) -> CommandLine:
    if isinstance(value, dict):
        return CommandLine(_from_mapping(value))
    if isinstance(value, str):
        return _from_words(shell.tokens(value))
    if not isinstance(value, list):
        raise BadValue(f"is {shown(value)}", "give a mapping, a list or one command line")
    words: list[Any] = []
    options = []
    for entry in value:
        if isinstance(entry, dict) and not _is_value_of_last_flag(entry, words):
            options += _from_mapping(entry)
        else:
            words += _split_entry(entry, starts_the_list=not words)
    result = _from_words(words)
    result.options += options
    return result


def _is_value_of_last_flag(entry: RawMapping, words: list[Any]) -> bool:
    """In a list, a mapping after a flag is that flag's JSON, unless the mapping's own keys are flags."""
    return bool(words and entry) and _is_flag(words[-1]) and not _is_flag(next(iter(entry)))


def as_words(value: Any) -> list[str]:
    """Parses `args` in any of its three forms into plain words, for a program whose flags are not known."""
    line = parse(value)
    if line.words or line.variables or line.left_out:
        raise BadValue("holds more than flags", "leave out the program and its variables", "args.syntax")
    words = []
    for name, given in line.options:
        if given is False:
            continue
        words.append(f"--{name}")
        if given is not True:
            operands = given if isinstance(given, list) else [given]
            words += [literal(operand) if isinstance(operand, str) else json.dumps(operand) for operand in operands]
    return words


def shell_variable(value: object) -> str | None:
    """Returns the name in a value such as $PORT, which a guide expects the reader's shell to fill in."""
    match = _SHELL_VARIABLE.fullmatch(value) if isinstance(value, str) else None
    return (match[1] or match[2]) if match else None


def _option_name(flag: str) -> str:
    """Returns a flag's name in lower case with hyphens. -O and a JSON key after a dot keep their spelling."""
    name, dot, keys = flag.strip().lstrip("-").partition(".")
    return (name if re.fullmatch(r"O[0-9]?", name) else name.lower().replace("_", "-")) + dot + keys


def _from_mapping(options: RawMapping) -> list[tuple[str, Any]]:
    for name in options:
        if not re.fullmatch(r"-{0,2}[A-Za-z][\w.+-]*", name.strip(), re.ASCII):
            raise BadValue("has a key that is not the name of an option", "write `name: value`", "args.syntax")
    return [(_option_name(name), True if value is None else value) for name, value in options.items()]


def _split_entry(entry: Any, starts_the_list: bool) -> list[Any]:
    """Splits a list entry into words if it is the command or a flag with its value. Any other entry is one word."""
    if not isinstance(entry, str):
        return [entry]
    if not _is_flag(entry.lstrip()):
        return shell.tokens(entry) if starts_the_list else [shell.as_token(entry)]
    name, separator, value = re.split(r"(=|\s+|$)", entry.strip(), maxsplit=1)
    # Unquoted JSON and templates would lose their quotes to the shell's rules.
    if value[:1] in ("{", "[") or (separator == "=" and not re.search(r"""^["']|\s(--|\\$)""", value)):
        return [f"{name}={value}"]
    return shell.tokens(entry)


def _is_flag(word: Any) -> bool:
    return isinstance(word, str) and bool(_FLAG.match(word))


def _from_words(words: list[Any]) -> CommandLine:
    command = shell.find_command(_with_secrets_joined(words))
    result = CommandLine(variables=command.variables, left_out=command.left_out)
    flags: list[tuple[str, list[Any]]] = []
    for word in command.words:
        is_pythons_option = word == "-m" and not flags
        if _is_flag(word) and not is_pythons_option:
            flag, equals, value = word.partition("=")
            flags.append((_option_name(flag), [value] if equals else []))
        elif flags:
            flags[-1][1].append(word)
        else:
            result.words.append(str(word))
    result.options = [(name, given[0] if len(given) == 1 else Words(given) or True) for name, given in flags]
    return result


def _with_secrets_joined(words: list[Any]) -> list[Any]:
    """Joins a secret's flag with the word after it, which must not be taken for a flag and quoted in a finding."""
    joined: list[Any] = []
    for word in words:
        awaits_secret = joined and _is_flag(joined[-1]) and re.fullmatch(r"[\w-]+[-_](key|password)", joined[-1], re.I)
        if awaits_secret and _is_flag(word) and not word.startswith("--"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def as_switch(value: Any) -> bool | None:
    """Returns the value as a boolean, or None if it is no boolean in any spelling."""
    return or_none(boolean, value)
