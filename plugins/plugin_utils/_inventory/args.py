"""Splits the options in `args` into keys of the service, secrets, and the engine's own options."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ...module_utils._findings import Findings
from .._words import listed, shown
from . import service_keys, shell_variables, values
from .command_line import CommandLine, Options, shell_variable
from .engine import EngineInfo
from .fields import Fields, read_value
from .values import Version

# Printable ASCII, with no space at either end.
_FITS_A_HEADER = re.compile(r"([!-~]([ -~]*[!-~])?)?")


def named_options(line: CommandLine, engine: EngineInfo, env: Mapping[str, str], findings: Findings) -> Options:
    """Returns the options of a command line by long name. A value such as $NAME is looked up in `env`."""
    options: Options = {}
    shell_variables.warn_of_assignments(line, findings)
    if line.left_out:
        message = f"only the engine's command is run, so args goes without {listed(dict.fromkeys(line.left_out))}"
        fix = "put commands in setup, and CPU or NUMA binding in container.extra_args; set the kernel on the hosts"
        findings.warning("args.no_effect", message, fix)
    for name, value in engine.name_options(line, findings):
        variable = shell_variable(value)
        if variable and name not in engine.secret_flags:
            value = env.get(variable, value)
        if name in engine.repeatable_flags:
            options.setdefault(name, []).extend(value if isinstance(value, list) else [value])
            continue
        if name in options and str(options[name]) != str(value):
            report = findings.refuse if name in engine.flag_keys else findings.warning
            report("args.repeated", f"args gives --{name} twice, with different values", "keep one; the last counts")
        options[name] = value
    return options


def take_variables(line: CommandLine, env: dict[str, str], findings: Findings) -> None:
    """Adds to `env` what a pasted command line sets before its program."""
    for variable, value in line.variables.items():
        if env.setdefault(variable, value) != value:
            findings.refuse("args.conflict", f"{variable} has one value in args and another in env", "keep one of them")


def take_keys(options: Options, engine: EngineInfo, keys: Fields, findings: Findings) -> None:
    """Moves each flag that means a key of the service out of `options` and into `keys`."""
    for flag in [flag for flag in options if flag in engine.flag_keys]:
        key, value = engine.flag_keys[flag], options.pop(flag)
        if is_unfilled(key, value):
            if key not in keys and key not in keys.bad:
                message = f"--{flag} is {shown(value)}, which no shell fills in, so it is left out"
                findings.warning("args.shell_variable", message, f"set the key {key}")
            continue
        if is_model_name(key, value) and key in keys:
            message = f"args names the model {shown(value)}, which is no full path, so {keys[key]} is served"
            findings.warning("args.no_effect", message, f"write {keys[key]} there; served_name is what clients ask for")
            continue
        parser = service_keys.PARSERS.get(key) or engine.sizes[key.removeprefix("parallel.")]
        given = read_value(value, parser, findings, f"--{flag} in args")
        if given is None:
            keys.bad.add(key)
        elif (flag, given, keys.get(key)) in engine.flags_beside_keys:
            options[flag] = given
        elif keys.setdefault(key, given) != given:
            message = f"{key} is {keys[key]}, but --{flag} in args is {given}"
            findings.refuse("args.conflict", message, "they mean the same; keep one of them")


def is_unfilled(key: str, value: object) -> bool:
    """Whether the value of a flag that means this key is waiting for a shell. Only served_name may hold a $."""
    return bool(shell_variable(value) or (key != "served_name" and re.search(r"\$[\w{(]", str(value))))


def is_model_name(key: str, value: object) -> bool:
    """Whether a flag's value is a hub's id or a placeholder, which guides write where the path of the weights goes."""
    return key == "model" and isinstance(value, str) and not value.strip().startswith("/")


def take_secrets(options: Options, engine: EngineInfo, secrets: dict[str, str], findings: Findings) -> None:
    """Moves secrets off the command line, where `ps` would show them, into the variables that do the same."""
    for flag in [flag for flag in options if flag in engine.secret_flags]:
        variable = engine.secret_flags[flag]
        given = read_value(options.pop(flag), values.literal, findings, f"--{flag} in args")
        if given is None:
            continue
        if source := shell_variable(given):
            if source not in secrets and variable not in secrets:
                message = f"--{flag} in args is a shell variable, which nothing fills in"
                findings.refuse("args.shell_variable", message, f"set secret_env.{variable}")
                continue
            given = secrets.get(source) or secrets[variable]
        if secrets.setdefault(variable, given) != given:
            findings.refuse("args.conflict", f"--{flag} in args differs from secret_env.{variable}", "keep one of them")
    for variable in engine.secret_flags.values():
        if not _FITS_A_HEADER.fullmatch(secrets.get(variable, "")):
            message = f"{variable} holds a line break, outer spaces or a character that no HTTP header can carry"
            findings.refuse("value.invalid", message, "remove it; a YAML block and `echo` both add a line break")


def own_options(
    options: Options, engine: EngineInfo, engines: Sequence[EngineInfo], version: Version, findings: Findings
) -> Options:
    """Has the engine check its options. An option of another engine is an error that names the equivalent."""
    foreign, findings = {}, engine.findings_for(version, findings)
    for name in (name for name in options if not engine.dialect.has(name)):
        other = next((known.dialect for known in engines if known.dialect.has(name)), None)
        if other:
            foreign[name] = options[name]
            message = f"--{name} is an option of {other.title}, not of {engine.dialect.title}"
            findings.error("args.other_engine", message, engine.dialect.equivalent(name, other))
    own = {name: value for name, value in options.items() if name not in foreign}
    shell_variables.warn_of_options(own, findings)
    # Another engine's options are still passed on, in case the operator ignores the error.
    return {**engine.read_options(own, version, findings), **engine.read_options(foreign, version, Findings())}
