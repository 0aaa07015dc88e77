"""Merges `mindie_config` into the generated config, and warns of unknown keys, which MindIE silently ignores."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.command_line import Options
from ..._inventory.fields import Fields
from ..._inventory.values import RawMapping
from ..._plain import merged
from ..._planner.layout import Layout
from ..._words import nearest, shown
from . import daemons
from .config_keys import PARSERS, SINCE_3_0, as_given
from .options import OPTIONS
from .sections import BACKEND, DEPLOY, LOG, MODEL, SCHEDULE, SERVER, Config, nested, sections

_TOP = "the top level"
_SECTIONS = (SERVER, BACKEND, DEPLOY, MODEL, SCHEDULE, LOG)
_PLANNED = {
    (BACKEND, "npuDeviceIds"): "devices",
    (BACKEND, "modelInstanceNumber"): "replicas",
    (BACKEND, "multiNodesInferEnabled"): "nodes",
    (MODEL, "worldSize"): "devices and parallel",
    (MODEL, "modelWeightPath"): "model",
}
# These keys cannot be set alone; each follows from keys of the service.
_SWITCHES = {
    (SERVER, "inferMode"): "prefill and decode",
    (SERVER, "distDPServerEnabled"): "prefill, decode and executor",
    (SERVER, "httpsEnabled"): "tls",
    (BACKEND, "interNodeTLSEnabled"): "tls and nodes",
}
_PLANNED_FOR_SIDES = {
    **{(SERVER, key): "ascend_address" for key in ("ipAddress", "managementIpAddress")},
    (SERVER, "interCommTLSEnabled"): "tls",
    (SCHEDULE, "distributedEnable"): "executor",
}
_PLANNED_FOR_DP_RANKS = {(SERVER, key): "port" for key in daemons.PORT_KEYS}
_PARSERS_BY_TYPE: dict[type, values.Parser] = {bool: values.boolean, int: values.integer(-1), str: values.literal}


def merge(config: Config, raw: RawMapping, layout: Layout, findings: Findings) -> None:
    _Merge(config, layout, findings).section(_TOP, config, raw)


def as_options(raw: RawMapping) -> Options:
    """Returns the options that keys of `mindie_config` stand for, so that derived defaults follow them."""
    parts = {section: nested(raw, BACKEND, section) for section in (DEPLOY, SCHEDULE)}
    found = Fields()
    for name, option in OPTIONS.items():
        if isinstance(option.lands, tuple) and option.lands[1] in parts.get(option.lands[0], ()):
            found.read(name, parts[option.lands[0]][option.lands[1]], option.parser, Findings())
    # Nothing derives from the limits of LoRA, which keep their place among the raw keys.
    return {name: value for name, value in found.items() if not name.startswith("max-lora")}


class _Merge:
    """Merges and checks each key. A refused value is skipped, so that later checks still get a valid config."""

    def __init__(self, config: Config, layout: Layout, findings: Findings) -> None:
        self._sizes, self._findings = layout.sizes, findings
        self._version = layout.leader_service.version
        self._planned = {
            **_PLANNED,
            **(_PLANNED_FOR_SIDES if daemons.is_side(layout) else {}),
            **(_PLANNED_FOR_DP_RANKS if daemons.is_distributed(layout) else {}),
        }
        self._known = {_TOP: set(config), **{name: set(part) for name, part in sections(config).items()}}
        for section, key in PARSERS:
            self._known[section].add(key)

    def section(self, name: str, target: Config, raw: Any) -> None:
        if name == MODEL and isinstance(raw, list) and len(raw) == 1:
            raw = raw[0]
        if not isinstance(raw, Mapping):
            fix = "give a list with one mapping" if name == MODEL else "give a mapping"
            self._findings.refuse("value.invalid", f"mindie_config has {shown(raw)} as {name}", fix)
            return
        for key, value in raw.items():
            if key in _SECTIONS and key in target:
                self.section(key, target[key][0] if key == MODEL else target[key], value)
            else:
                self._warn_if_unknown(name, key)
                self._set(name, target, key, value)

    def _set(self, section: str, target: Config, key: str, value: Any) -> None:
        is_size = section == MODEL and key in self._sizes
        planned = self._sizes[key] if is_size else target.get(key)
        parser = PARSERS.get((section, key)) or _PARSERS_BY_TYPE.get(type(planned), as_given)
        read = Fields()
        read.read(key, value, parser, self._findings, f"mindie_config's {key}")
        if read.bad:
            return
        if read[key] != planned and (is_size or (section, key) in self._planned):
            message = f"mindie_config sets {key} to {read[key]}, but the plan has {planned}"
            source = self._planned.get((section, key), f"parallel.{key}")
            self._findings.refuse("args.computed", message, f"remove it: it follows from {source}")
        elif read[key] != planned and (section, key) in _SWITCHES:
            message = f"mindie_config cannot set {key} to {read[key]}"
            self._findings.refuse("key.unsupported", message, f"remove it: it follows from {_SWITCHES[section, key]}")
        else:
            target[key] = merged(planned, read[key])

    def _warn_if_unknown(self, section: str, key: str) -> None:
        if (section, key) in SINCE_3_0 and self._version < (3, 0, 0):
            message = f"mindie_config has {key}, which MindIE ignores before 3.0"
            self._findings.warning("mindie.config_key", message, "remove it, or use a 3.0 image")
        if key in self._known[section] or any(word in key.lower() for word in ("tls", "kmc", "layerwise", "commpk")):
            return
        home = next((name for name, keys in self._known.items() if key in keys), None)
        if home:
            message = f"mindie_config has {key} in {section}, where MindIE ignores it"
            self._findings.warning("mindie.config_section", message, f"move it to {home}")
        else:
            close = nearest(key, self._known[section])
            message = f"mindie_config has {key} in {section}, which no known version reads"
            self._findings.warning(
                "mindie.config_key", message, f"did you mean {close}?" if close else "check its name"
            )
