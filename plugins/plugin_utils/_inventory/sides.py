"""Reads a prefill/decode service: each side is the service with its own keys laid over, and a router pairs them."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._findings import Findings
from .._engines import engine_named
from .._engines.interface import Engine
from . import command_line, service_keys, values
from .fields import UNRESOLVED, Fields, key_name, read_fields, section
from .patterns import HostChoice, Patterns
from .service import SIDES, Service
from .services import read_service

_OF_THE_ROUTER = ("port", "router", "connector")
_OF_THE_WHOLE = ("engine", "gateway", "router", "connector", *SIDES)
_ROUTER_INHERITS = (
    *("name", "engine", "version", "model", "served_name", "pull", "image_archive", "listen", "engine_keys"),
    *("secret_env", "revision", "verify", "rollout", "gateway", "tls", "connector"),
)
_ROUTER_PORT = 8000


def read_whole_service(
    name: str, raw: Any, patterns: Patterns, pem_files: Mapping[str, str | None], findings: Findings
) -> Service | None:
    findings = findings.about(service=name)
    with contextlib.suppress(values.BadValue):
        raw = values.mapping(raw)
    sides = {key_name(key): value for key, value in raw.items()} if isinstance(raw, dict) else {}
    if sides.keys().isdisjoint(SIDES):
        return read_service(name, raw, patterns, pem_files, findings)
    try:
        engine = engine_named(sides.get("engine"))
    except values.BadValue:
        read_service(name, {**_any(raw), "engine": sides.get("engine")}, patterns, pem_files, findings)
        return None
    common = _in_one_form(raw, engine, findings)
    for flag in [flag for flag in common.get("args") or () if engine.flag_keys.get(flag) == "port"]:
        if not command_line.shell_variable(common["args"].pop(flag)):
            findings.refuse(
                "args.conflict", f"port and --{flag} in args differ", "they mean the same; keep one of them"
            )
    parsers = {"port": service_keys.KEYS["port"], "connector": values.text, "router": section}
    whole = read_fields({key: common.pop(key, None) for key in _OF_THE_ROUTER}, parsers, findings)
    by_side = {side: findings.apart() for side in SIDES}
    parts = [_side(name, side, common, engine, whole, patterns, pem_files, by_side[side]) for side in SIDES]
    findings.gather(by_side)
    prefill, decode = parts
    if prefill is None or decode is None or whole.bad:
        return None
    return _whole(prefill, decode, whole, patterns, findings)


def _any(raw: dict[str, Any]) -> dict[str, Any]:
    """What can be judged of a service whose engine is not known."""
    sides = (value for key, value in raw.items() if key_name(key) in SIDES and isinstance(value, dict))
    keys = {key_name(key): value for level in (*sides, raw) for key, value in level.items()}
    return {key: value for key, value in keys.items() if key not in _OF_THE_WHOLE}


def _side(
    name: str,
    side: str,
    common: dict[str, Any],
    engine: Engine,
    whole: Fields,
    patterns: Patterns,
    pem_files: Mapping[str, str | None],
    findings: Findings,
) -> Service | None:
    if side not in common:
        findings.refuse("split.incomplete", f"the key {side} is missing", "give both prefill and decode, or neither")
        return None
    given = Fields()
    given.read(side, common[side] or {}, section, findings)
    if given.bad:
        return None
    own = _in_one_form(given[side], engine, findings)
    if str(own.get("engine")).strip().lower() in (engine.name, *engine.other_names):
        del own["engine"]
    for key in (key for key in _OF_THE_WHOLE if own.pop(key, None) not in (None, common.get(key))):
        findings.refuse("split.shared_key", f"{key} holds for the whole service", f"move it out of {side}")
    # The source of one model is not that of another, and two sources do not merge.
    is_other = "model_source" in own or ("model" in common and own.get("model", common["model"]) != common["model"])
    left_out = (*SIDES, "model_source") if is_other else SIDES
    laid = _laid_over({key: value for key, value in common.items() if key not in left_out}, own)
    takes_the_port = side == "prefill" and not engine.pairing_roles
    if takes_the_port and "port" in whole:
        laid.setdefault("port", whole["port"])
    service = read_service(name, laid, patterns, pem_files, findings)
    if service is None:
        return None
    # The sides keep clear of the router's port.
    base = _ROUTER_PORT if takes_the_port else 8200 if 8100 <= whole.get("port", _ROUTER_PORT) < 8200 else 8100
    base += 64 if service.share_devices and side == "decode" else 0  # The sides may have the same device ids.
    return service.changed(role=side, connector=whole.get("connector"), port_base=base)


def _in_one_form(raw: dict[str, Any], engine: Engine, findings: Findings) -> dict[str, Any]:
    """So that levels can be merged: plain key names, `args` as a mapping, and a flag that means a key as that key."""
    level: dict[str, Any] = {}
    for key, value in raw.items():
        if key_name(key) in level:
            findings.refuse("key.duplicate", f"{key} is given twice, in different spellings", "keep one")
        level[key_name(key)] = value
    for key in ("parallel", "container", "verify", "rollout"):
        if isinstance(level.get(key), dict):
            level[key] = {key_name(inner): value for inner, value in level[key].items()}
    given = Fields()
    if level.get("args") is not None:
        given.read("args", level.pop("args"), command_line.parse, findings)
    if "args" in given:
        level["args"] = _options(given["args"], raw, engine, findings)
        env = _as_mapping(level.get("env") or {})
        if given["args"].variables and env is not None:
            level["env"] = {**given["args"].variables, **env}
            for name in (name for name, value in given["args"].variables.items() if str(level["env"][name]) != value):
                findings.refuse("args.conflict", f"{name} has one value in args and another in env", "keep one of them")
        _move_keys(level, engine)
    return level


def _options(line: command_line.CommandLine, raw: dict[str, Any], engine: Engine, findings: Findings) -> dict[str, Any]:
    written = next(value for key, value in raw.items() if key_name(key) == "args")
    nulls = {key: None for key, value in written.items() if value is None} if isinstance(written, dict) else {}
    options: dict[str, Any] = {}
    for name, value in engine.name_options(line, findings):
        if name in engine.repeatable_flags:
            options.setdefault(name, []).extend(value if isinstance(value, list) else [value])
        else:
            options[name] = value
    deleted = engine.name_options(command_line.parse(nulls), Findings())
    return {**options, **{name: None for name, _ in deleted}}


def _move_keys(level: dict[str, Any], engine: Engine) -> None:
    """A flag that contradicts its key stays, to be reported."""
    for flag in [flag for flag in level["args"] if flag in engine.flag_keys]:
        within, _, key = engine.flag_keys[flag].rpartition(".")
        place = level.setdefault(within, {}) if within else level
        value = level["args"][flag]
        can_move = isinstance(place, dict) and not command_line.shell_variable(value)
        if can_move and str(place.setdefault(key, value)) == str(value):
            del level["args"][flag]


def _laid_over(base: Any, over: Any, path: tuple[str, ...] = ()) -> Any:
    """Mappings merge deeply, even as JSON text, and null deletes."""
    base_mapping, over_mapping = _as_mapping(base), _as_mapping(over)
    if over_mapping is None or UNRESOLVED in over_mapping or (base_mapping is None and isinstance(over, str)):
        return over
    if UNRESOLVED in (base_mapping or {}):
        return base
    result = dict(base_mapping or {})
    for key, value in over_mapping.items():
        if value is None:
            result.pop(key, None)
        else:
            is_literal = path[:1] in (("env",), ("secret_env",)) or (not path and key in ("setup", "revision"))
            result[key] = value if is_literal else _laid_over(result.get(key), value, (*path, key))
    if not path and isinstance(result.get("args"), dict):  # Outside a side, a flag without a value is a switch.
        result["args"] = {name: True if value is None else value for name, value in result["args"].items()}
    return json.dumps(result) if isinstance(over, str) else result


def _as_mapping(value: Any) -> dict[str, Any] | None:
    try:
        return values.mapping(value)
    except values.BadValue:
        return None


def _whole(prefill: Service, decode: Service, whole: Fields, patterns: Patterns, findings: Findings) -> Service | None:
    engine = prefill.engine
    for key in (key for key in ("served_name", "api_key") if getattr(prefill, key) != getattr(decode, key)):
        findings.refuse("split.shared_key", f"{key} differs between prefill and decode", "give it once, for both")
    if prefill.task != "generate" or decode.task != "generate":
        findings.refuse("split.task", "prefill and decode are for the task generate", "remove them, or task")
    if "router" in whole and not engine.pairing_roles:
        findings.refuse("key.unsupported", f"{engine.name} pairs prefill and decode without a router", "remove router")
    parsers = {
        "hosts": patterns.choose,
        "args": _router_words,
        **{key: service_keys.KEYS[key] for key in ("image", "env", "setup", "container")},
    }
    given = read_fields(whole.get("router", {}), parsers, findings, "router")
    if given.bad:
        return None
    router = Service(
        **{key: getattr(prefill, key) for key in _ROUTER_INHERITS},
        image=given.get("image", prefill.image),
        hosts=given.get("hosts", HostChoice(prefill.hosts.names[:1])),
        port=whole.get("port", _ROUTER_PORT),
        router_args=given.get("args", ()),
        env=service_keys.read_variables(given.get("env", {}), "router.env", findings),
        setup=given.get("setup", ""),
        container=service_keys.read_container(given.get("container", {}), False, findings),
    )
    pairing = tuple(replace(router, role=role) for role in engine.pairing_roles)
    hosts = HostChoice(tuple(dict.fromkeys(host for part in (prefill, decode, router) for host in part.hosts.names)))
    return replace(router, hosts=hosts, parts=(prefill, decode, *pairing))


def _router_words(value: Any) -> tuple[str, ...]:
    words = tuple(command_line.as_words(value))
    for flag in (word for word in words if re.fullmatch(r"--[\w-]*(api-keys?|password|hf-token)", word)):
        raise values.BadValue(f"holds {flag}, which would show in the plan", "use gateway.api_keys", "secret.exposed")
    return words
