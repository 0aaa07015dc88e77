"""Merges the keys of `prefill` or `decode` over those that the service gives for both."""

from __future__ import annotations

import json
from typing import Any

from ...module_utils._findings import Findings
from . import args, command_line, service_keys, values
from .engine import EngineInfo
from .fields import UNRESOLVED, key_name, read_value
from .values import RawMapping


def normalised(raw: RawMapping, engine: EngineInfo, findings: Findings) -> RawMapping:
    """Prepares keys for merging: plain names, `args` as a mapping, and flags such as --port turned into keys."""
    level = _with_plain_keys(raw, findings)
    for key in ("parallel", "container", "verify", "rollout"):
        if isinstance(level.get(key), dict):
            level[key] = _with_plain_keys(level[key], findings, f"{key}.")
    if level.get("args") is not None and (line := read_value(level.pop("args"), command_line.parse, findings, "args")):
        written = next(value for key, value in raw.items() if key_name(key) == "args")
        nulls = {key: None for key, value in written.items() if value is None} if isinstance(written, dict) else {}
        deleted = {name: None for name, _ in engine.name_options(command_line.parse(nulls), Findings())}
        level["args"] = {**args.named_options(line, engine, {}, findings), **deleted}
        env = values.or_none(values.mapping, level.get("env") or {})
        if line.variables and env is not None:
            # Bad variables are reported later, when the side is read.
            args.take_variables(line, service_keys.read_variables(env, "env", Findings()), findings)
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
        within, _, key = engine.flag_keys[flag].rpartition(".")
        place = level.setdefault(within, {}) if within else level
        value = level["args"][flag]
        can_move = isinstance(place, dict) and not command_line.shell_variable(value)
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
            is_literal = path[:1] in (("env",), ("secret_env",)) or (not path and key in ("setup", "revision"))
            result[key] = value if is_literal else merged_over(result.get(key), value, (*path, key))
    if not path and isinstance(result.get("args"), dict):  # Outside a side, a flag without a value is a switch.
        result["args"] = {name: True if value is None else value for name, value in result["args"].items()}
    return json.dumps(result) if isinstance(over, str) else result
