"""Reads the keys of a service that hold a small mapping: variables, adapters, `verify`, `container` and `kv_pool`."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils._findings import Findings
from .._words import shown
from . import expressions, shell, values
from .fields import Fields, read_fields
from .limits import MOST_ENTRIES, refuse_too_many
from .patterns import Patterns
from .service import ContainerSettings, KvPool, VerifySettings
from .values import RawMapping

# Flags of `docker run` that would undo what the plan relies on, with the key to use instead.
_RESERVED_RUN_FLAGS = {
    "--privileged": "use container.privileged",
    "--shm-size": "use container.shm_size",
    "--user": "use container.user",
    "-u": "use container.user",
    **dict.fromkeys(("--name", "--rm", "--restart", "--network", "--net"), "remove it: the collection sets this"),
}


def read_variables(raw: RawMapping, key: str, findings: Findings) -> dict[str, str]:
    variables = Fields()
    if len(raw) > MOST_ENTRIES:
        findings.refuse("value.range", f"{key} holds {len(raw)} variables", f"give {MOST_ENTRIES} at most")
        return {}
    for name, value in raw.items():
        is_name = re.fullmatch(r"[A-Za-z_][\w.-]*", name, re.ASCII)
        if key == "secret_env" and not (is_name and (value is not None or re.fullmatch("[A-Z_]+", name))):
            # The entry is not shown: it may be a secret that has lost its name.
            message = f"{key} has an entry that is not a name with a value"
            findings.refuse("value.invalid", message, "write `NAME: value`")
        elif not is_name:
            # In NAME=value, the value may be the secret.
            message = f"{key} has {shown(re.split('[=: ]', name)[0] or name)}, which is not the name of a variable"
            findings.refuse("value.invalid", message, "write `NAME: value`")
        elif value is not None or key == "secret_env":
            variables.read(name, value, values.literal if key == "secret_env" else _variable, findings, f"{key}.{name}")
    return dict(sorted(variables.items()))


def _variable(value: Any) -> str:
    if isinstance(value, (bool, int, float)):
        return str(value).lower()
    return values.literal(value)


def read_loras(raw: RawMapping, findings: Findings) -> dict[str, str]:
    loras = Fields()
    for name, directory in raw.items():
        if not re.fullmatch(r"[A-Za-z0-9][\w./-]{0,255}", name, re.ASCII):
            message = f"loras has {shown(name)}, which cannot be the name of a model"
            findings.refuse("value.invalid", message, "use letters, digits, dots, /, - and _")
        elif directory is not None:
            loras.read(name, directory, values.absolute_path, findings, f"loras.{name}")
    return dict(sorted(loras.items()))


def regular_expression(value: Any) -> str:
    pattern = values.label(value)
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise values.BadValue(f"is not a regular expression: {error}", "escape special characters with \\") from None
    return pattern


VERIFY_KEYS: dict[str, values.Parser] = {
    "prompt": values.text,
    "expect": regular_expression,
    "timeout": values.integer(1),
    "hung_after": values.integer(0),
}


def read_verify(raw: RawMapping | bool, findings: Findings) -> VerifySettings:
    if isinstance(raw, bool):
        return VerifySettings(request=raw)
    verify = VerifySettings(**read_fields(raw, VERIFY_KEYS, findings, "verify"))
    expressions.check_expect(verify.expect or "", findings)
    return verify


def _mounts(value: Any) -> tuple[str, ...]:
    refuse_too_many(values.lines(value), "mounts")
    return tuple(map(_mount, values.lines(value)))


def _mount(entry: str) -> str:
    parts = entry.strip().split(":")
    if len(parts) < 2 or parts[2:] not in ([], ["ro"], ["rw"]):
        raise values.BadValue(f"holds {shown(entry)}", "write /on/host:/in/container, with :ro if it is read-only")
    return ":".join([*map(values.absolute_path, parts[:2]), *(mode for mode in parts[2:] if mode == "ro")])


def _size(value: Any) -> str:
    match = re.fullmatch(r"([1-9][0-9]{0,9}) ?([kmg])(?:i?b)?", values.tidy(values.label(value)).lower())
    if not match:
        raise values.BadValue(f"is {shown(value)}", "give a size with its unit, such as 512m or 16g")
    return match[1] + match[2]


def _run_arguments(value: Any) -> tuple[str, ...]:
    words: list[str] = []
    for entry in value if isinstance(value, list) else [value]:
        word = values.label(entry)
        # One text is a whole command line. An entry of a list is split only if it is a flag with its value.
        has_several_words = entry is value or re.match(r"-[^=\s]*\s", word)
        words += shell.split(word) if has_several_words else [word]
    for flag in (word.partition("=")[0] for word in words):
        if flag in _RESERVED_RUN_FLAGS:
            raise values.BadValue(f"holds {flag}", _RESERVED_RUN_FLAGS[flag], "container.reserved_flag")
    if words and not words[0].startswith("-"):
        raise values.BadValue(f"starts with {shown(words[0].partition('=')[0])}", "give only flags of `docker run`")
    return tuple(words)


CONTAINER_KEYS: dict[str, values.Parser] = {
    "mounts": _mounts,
    "shm_size": _size,
    "privileged": values.boolean,
    "user": values.matching(r"[\w][\w.-]*(:[\w.-]+)?", "USER or USER:GROUP, in quotes"),
    "extra_args": _run_arguments,
}


def read_container(raw: RawMapping, shares_devices: bool, findings: Findings) -> ContainerSettings:
    given = read_fields(raw, CONTAINER_KEYS, findings, "container")
    # The driver gives a device to one container only, unless the others are privileged.
    if shares_devices and "privileged" not in given:
        given["privileged"] = True
        message = "to share devices, the containers are privileged"
        findings.warning("devices.shared_privileged", message, "state container.privileged: true to agree")
    elif shares_devices and not given["privileged"]:
        message = "unprivileged containers can share a device only after `npu-smi set -t device-share`"
        findings.warning("devices.shared_unprivileged", message, "set that on the hosts, or allow container.privileged")
    return ContainerSettings(**given, privilege_is_stated="privileged" in given)


def kv_pool_keys(patterns: Patterns) -> dict[str, values.Parser]:
    def one_host(value: Any) -> str:
        first, *more = patterns.choose(value).names
        if more:
            raise values.BadValue(f"names {len(more) + 1} hosts", "name the one on which the master runs")
        return first

    return {"memory_gib": values.integer(1, 4096), "host": one_host}


def read_kv_pool(raw: RawMapping | bool, patterns: Patterns, findings: Findings) -> KvPool | None:
    if raw is False:
        return None
    return KvPool(**read_fields({} if raw is True else raw, kv_pool_keys(patterns), findings, "kv_pool"))
