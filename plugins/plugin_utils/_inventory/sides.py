"""Reads a prefill/decode service into one `Service` for each side, and one for the router that pairs them."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

from ...module_utils._findings import Findings
from . import args, command_line, sections, service_keys, shell_variables, values
from .engine import EngineInfo, engine_parser
from .fields import UNRESOLVED, Fields, key_name, read_fields, read_value, section, under
from .patterns import HostChoice
from .service import DEFAULT_PORT, SIDES, Service
from .service_keys import KEYS, SetBy, misplaced
from .services import ServiceContext, read_service
from .values import RawMapping

# A recipe that is named in a side is left for its parser, which says where it belongs.
_SERVICE_WIDE_KEYS = [
    name for name, key in KEYS.items() if SetBy.SIDE not in key.set_by and key.parser is not misplaced
]
# The sides' API ports count from the first of these, or from the second if the router's port is in the first range.
_SIDE_PORTS = range(8100, 8200)
_OTHER_SIDE_PORTS = range(8200, 8300)


def read_whole_service(name: str, raw: Any, context: ServiceContext, findings: Findings) -> Service | None:
    """Reads any service that has no recipe, with or without sides."""
    raw = values.or_none(values.mapping, raw) or raw
    complete = shell_variables.filled(raw, {})
    service = _read(name, complete, context, findings)
    if service is None:
        return None
    # Version 1 of the defaults filled in no shell variables, and replicas of that version may still run.
    unfilled = _read(name, raw, context, Findings()) if complete != raw else None
    pools = [
        pool.changed(
            is_pasted=_is_pasted(raw, pool.role), unfilled=(unfilled.parts or [unfilled])[index] if unfilled else None
        )
        for index, pool in enumerate(service.parts or [service])
    ]
    return replace(service, parts=tuple(pools)) if service.parts else pools[0]


def _is_pasted(raw: RawMapping, role: str) -> bool:
    """Whether the service's or the side's `args` start with a program, as in `vllm serve`."""
    lines = (values.or_none(command_line.parse, under(raw, *path, "args") or {}) for path in ((), (role,)))
    return any(line and len(line.words) > 1 for line in lines)


def _read(name: str, raw: Any, context: ServiceContext, findings: Findings) -> Service | None:
    keys = {key_name(key): value for key, value in raw.items()} if isinstance(raw, dict) else {}
    if keys.keys().isdisjoint(SIDES):
        return read_service(name, raw, context, findings)
    engine = values.or_none(engine_parser(context.engines), keys.get("engine"))
    if engine is None:
        read_service(name, {**_without_sides(raw), "engine": keys.get("engine")}, context, findings)
        return None
    common = normalised(raw, engine, findings)
    for flag in [flag for flag in common.get("args") or () if engine.flag_keys.get(flag) == "port"]:
        if not command_line.shell_variable(common["args"].pop(flag)):
            message = f"port and --{flag} in args differ"
            findings.refuse("args.conflict", message, "they mean the same; keep one of them")
    not_inherited = {key: common.pop(key, None) for key in KEYS if not service_keys.sides_inherit(key)}
    whole = read_fields(not_inherited, service_keys.PARSERS, findings)
    by_side = {side: findings.apart() for side in SIDES}
    prefill, decode = (_side(name, side, common, engine, whole, context, by_side[side]) for side in SIDES)
    findings.gather(by_side)
    if prefill is None or decode is None or whole.bad:
        return None
    return _whole(prefill, decode, whole, context, findings)


def _without_sides(raw: RawMapping) -> RawMapping:
    """Flattens both sides into one definition, so that a service with an unknown engine can still be checked."""
    sides = (value for key, value in raw.items() if key_name(key) in SIDES and isinstance(value, dict))
    keys = {key_name(key): value for level in (*sides, raw) for key, value in level.items()}
    return {key: value for key, value in keys.items() if key not in _SERVICE_WIDE_KEYS}


def _side(
    name: str,
    side: str,
    common: RawMapping,
    engine: EngineInfo,
    whole: Fields,
    context: ServiceContext,
    findings: Findings,
) -> Service | None:
    """Reads one side over `common`, the keys that both sides inherit. `whole` has the keys of neither side."""
    if side not in common:
        findings.refuse("split.incomplete", f"the key {side} is missing", "give both prefill and decode, or neither")
        return None
    given = read_value({} if common[side] in (None, "") else common[side], section, findings, "the definition")
    if given is None:
        return None
    own = normalised(given, engine, findings)
    if str(own.get("engine")).strip().lower() in (engine.name, *engine.other_names):
        del own["engine"]
    for key in _SERVICE_WIDE_KEYS:
        if own.pop(key, None) not in (None, common.get(key)):
            findings.refuse("split.shared_key", f"{key} holds for the whole service", f"move it out of {side}")
    # A side with its own model or model_source does not inherit the service's model_source.
    has_own_model = "model_source" in own or (
        "model" in common and own.get("model", common["model"]) != common["model"]
    )
    left_out = (*SIDES, "model_source") if has_own_model else SIDES
    definition = merged_over({key: value for key, value in common.items() if key not in left_out}, own)
    takes_the_port = side == "prefill" and not engine.pairing_roles
    if takes_the_port and "port" in whole:
        definition.setdefault("port", whole["port"])
    service = read_service(name, definition, context, findings)
    if service is None:
        return None
    if takes_the_port:
        base = DEFAULT_PORT
    else:
        base = (_OTHER_SIDE_PORTS if whole.get("port", DEFAULT_PORT) in _SIDE_PORTS else _SIDE_PORTS).start
    if service.share_devices and side == "decode":  # The sides may have the same device ids.
        base += values.MOST_DEVICES
    return service.changed(role=side, connector=whole.get("connector"), port_base=base)


def _whole(
    prefill: Service, decode: Service, whole: Fields, context: ServiceContext, findings: Findings
) -> Service | None:
    engine = prefill.engine
    for key in (key for key in ("served_name", "api_key") if getattr(prefill, key) != getattr(decode, key)):
        findings.refuse("split.shared_key", f"{key} differs between prefill and decode", "give it once, for both")
    if prefill.task != "generate" or decode.task != "generate":
        findings.refuse("split.task", "prefill and decode are for the task generate", "remove them, or task")
    router = _router(prefill, whole, context, findings)
    if router is None:
        return None
    pairing = tuple(replace(router, role=role) for role in engine.pairing_roles)
    hosts = HostChoice(tuple(dict.fromkeys(host for part in (prefill, decode, router) for host in part.hosts.names)))
    return replace(router, hosts=hosts, parts=(prefill, decode, *pairing))


def _router(prefill: Service, whole: Fields, context: ServiceContext, findings: Findings) -> Service | None:
    """Reads `router` as a service without devices. `whole` has the keys that belong to neither side."""
    engine = prefill.engine
    if "router" in whole and not engine.pairing_roles:
        findings.refuse("key.unsupported", f"{engine.name} pairs prefill and decode without a router", "remove router")
    given = read_fields(whole.get("router", {}), router_keys(context), findings, "router")
    if given.bad:
        return None
    inherited = {field: getattr(prefill, field) for field in service_keys.ROUTER_FIELDS}
    return Service(
        **{**inherited, "image": given.get("image", prefill.image)},
        name=prefill.name,
        hosts=given.get("hosts", HostChoice(prefill.hosts.names)),
        replicas=None if "hosts" in given else 1,
        port=whole.get("port", DEFAULT_PORT),
        router_args=given.get("args", ()),
        env=sections.read_variables(given.get("env", {}), "router.env", findings),
        setup=given.get("setup", ""),
        container=sections.read_container(given.get("container", {}), False, findings),
    )


def router_keys(context: ServiceContext) -> dict[str, values.Parser]:
    """The router is another program than the engine, so its `args` are plain words."""
    return {**service_keys.parsers(context.patterns, context.engines, SetBy.ROUTER), "args": _router_words}


def _router_words(value: Any) -> tuple[str, ...]:
    words = tuple(command_line.as_words(value))
    for flag in (word for word in words if re.fullmatch(r"--[\w-]*(api-keys?|password|hf-token)", word)):
        raise values.BadValue(f"holds {flag}, which would show in the plan", "use gateway.api_keys", "secret.exposed")
    return words


def normalised(raw: RawMapping, engine: EngineInfo, findings: Findings) -> RawMapping:
    """Prepares keys for merging: plain names, `args` as a mapping, and flags such as --port turned into keys."""
    level = _with_plain_keys(raw, findings)
    for key, declared in KEYS.items():
        if declared.has_loose_spelling and isinstance(level.get(key), dict):
            level[key] = _with_plain_keys(level[key], findings, f"{key}.")
    if level.get("args") is not None and (line := read_value(level.pop("args"), command_line.parse, findings, "args")):
        # A flag with the value null deletes the flag that this level would inherit.
        written = next(value for key, value in raw.items() if key_name(key) == "args")
        nulls = {key: None for key, value in written.items() if value is None} if isinstance(written, dict) else {}
        deleted = {name: None for name, __ in engine.name_options(command_line.parse(nulls), Findings())}
        level["args"] = {**args.named_options(line, engine, {}, findings), **deleted}
        env = values.or_none(values.mapping, level.get("env") or {})
        if line.variables and env is not None:
            # Bad variables are reported later, when the side is read.
            args.take_variables(line, sections.read_variables(env, "env", Findings()), findings)
            level["env"] = {**env, **line.variables}
        _move_keys(level, engine)
    return level


def _with_plain_keys(raw: RawMapping, findings: Findings, within: str = "") -> RawMapping:
    plain: RawMapping = {}
    for key, value in raw.items():
        if key_name(key) in plain:
            findings.refuse("key.duplicate", f"{within}{key} is given twice, in different spellings", "keep one")
        plain[key_name(key)] = value
    return plain


def _move_keys(level: RawMapping, engine: EngineInfo) -> None:
    """Turns flags that mean a key into that key. A flag that contradicts its key stays, to be reported later."""
    for flag in [flag for flag in level["args"] if flag in engine.flag_keys]:
        within, __, key = engine.flag_keys[flag].rpartition(".")
        place = level.setdefault(within, {}) if within else level
        value = level["args"][flag]
        can_move = isinstance(place, dict) and not args.is_unfilled(key, value) and not args.is_model_name(key, value)
        if can_move and str(place.setdefault(key, value)) == str(value):
            del level["args"][flag]


def merged_over(base: Any, over: Any, path: tuple[str, ...] = ()) -> Any:
    """Merges `over` into `base`. Mappings merge deeply, even when given as JSON text, and null deletes a key."""
    base_mapping, over_mapping = values.or_none(values.mapping, base), values.or_none(values.mapping, over)
    if over_mapping is None or UNRESOLVED in over_mapping or (base_mapping is None and isinstance(over, str)):
        return over
    if UNRESOLVED in (base_mapping or {}):
        return base
    result = dict(base_mapping or {})
    for key, value in over_mapping.items():
        if value is None:
            result.pop(key, None)
        else:
            top_key = path[0] if path else key
            # A literal key that holds a mapping, such as env, is merged by name. Only its entries are literal.
            is_literal = top_key in KEYS and KEYS[top_key].is_literal and (path or KEYS[top_key].parser is not section)
            result[key] = value if is_literal else merged_over(result.get(key), value, (*path, key))
    if not path and isinstance(result.get("args"), dict):  # Outside a side, a flag without a value is a switch.
        result["args"] = {name: True if value is None else value for name, value in result["args"].items()}
    return json.dumps(result) if isinstance(over, str) else result
