"""Checks names against those that the image's release has: values of flags, keys of their JSON, and architectures."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.service import Service
from ..._inventory.values import Version
from ..._planner.model import Model
from ..._words import shown
from .model_rules import has_state_layers
from .options import NAMES, TABLE, as_mapping

_CONNECTOR = "kv-transfer-config.kv_connector"
_PLUGIN_FLAGS = {"tool-call-parser": "tool-parser-plugin", "reasoning-parser": "reasoning-parser-plugin"}
# The releases that stop at a key which they do not know. The others ignore it. The longest path that matches counts.
_STRICT = {
    "": range(16, 999),
    "additional-config": range(27, 999),
    "additional-config.eplb_config": range(14, 35),
    "additional-config.short_request_first_config": range(24, 999),
}
_REPLACED_KEYS = {
    "torchair_graph_config": "remove it; graphs are set by --compilation-config",
    "ascend_scheduler_config": "remove it; vLLM's own scheduler is used",
}
# If vLLM knows an architecture with any of these endings, it can convert the model to the other endings.
_ENDING = re.compile(r"(For[A-Z]\w+|(Chat|LMHead|Embedding|Classification|Reward)?Model)$")
_FALLBACK = "architectures of Transformers"


def check(model: Model, service: Service, findings: Findings) -> None:
    options = service.options
    for flag in dict.fromkeys(name.partition(".")[0] for name in options):
        if TABLE.has(flag, service.version) and _PLUGIN_FLAGS.get(flag) not in options:
            for kind, name in _names_in(flag, as_mapping(options, flag) or options.get(flag)):
                if NAMES.lacks(kind, name, service.version):
                    (_report_key if kind.endswith(".") else _report_value)(kind, name, service, findings)
                NAMES.check_build(kind, name, service, findings)
    _check_architecture(model, service, findings)


def _names_in(path: str, value: object) -> Iterator[tuple[str, str]]:
    """Yields each key, text and whole number within a flag's value, with its kind."""
    # None leaves a flag unset, and a text with $ or a dot is a variable or the path of a class.
    if isinstance(value, str) and value not in ("", "None") and not re.search(r"[$.]", value):
        yield path, value.upper() if path.endswith("cudagraph_mode") else value
    elif values.is_int(value):
        yield path, str(value)
    elif isinstance(value, dict):
        for key, within in value.items():
            key = str(key) if path.startswith("additional-config") else str(key).replace("-", "_")
            yield f"{path}.", key
            if f"{path}.{key}" != _CONNECTOR or not value.get("kv_connector_module_path"):
                yield from _names_in(f"{path}.{key}", within)
        for entry in value.get("connectors", ()) if isinstance(value.get("connectors"), list) else ():
            yield from _names_in("kv-transfer-config", entry) if path.endswith("kv_connector_extra_config") else ()


def _report_value(kind: str, name: str, service: Service, findings: Findings) -> None:
    is_outermost = name == as_mapping(service.options, "kv-transfer-config").get("kv_connector")
    if kind == _CONNECTOR and service.role != "mixed" and is_outermost:  # connectors.py judges it.
        return
    if kind == "max-lora-rank" and service.loras:  # lora.py judges it.
        return
    # vLLM looks the tool parser up only if it may choose tools.
    is_read = kind != "tool-call-parser" or bool(service.options.get("enable-auto-tool-choice"))
    NAMES.report_value(kind, name, service, findings, is_read)


def _report_key(kind: str, key: str, service: Service, findings: Findings) -> None:
    version, known_in = service.version, NAMES.versions_with(kind, key)
    strict = _STRICT[max((path for path in _STRICT if kind.startswith(path)), key=len)]
    fix = _REPLACED_KEYS.get(key) or NAMES.advice(kind, key, version)
    homes = (f"{kind}{section}." for section in NAMES.names(kind, version))
    if home := next((home for home in homes if key in NAMES.names(home, version)), None):
        fix = f"move it into {home[len(kind) : -1]}"
    message = f"--{kind[:-1]} has the key {shown(key)}, which {NAMES.release(version)}"
    if all(candidate[1] in strict for candidate in NAMES.candidates(version)):
        report = findings.error if NAMES.is_certain(kind, key, service) else findings.warning
        report("args.unknown_value", f"{message} refuses", fix)
    elif known_in and known_in[-1] < version:
        findings.warning("vllm.obsolete_setting", f"{message} no longer reads", fix)
    else:
        findings.warning("args.unknown_value", f"{message} does not read", fix)


def check_variable(name: str, version: Version, findings: Findings) -> None:
    if NAMES.lacks("variables", name, version):
        known_in = NAMES.versions_with("variables", name)
        key = name.removeprefix("VLLM_ASCEND_").lower()
        fix = "remove it" if known_in else "check its name"
        if key in NAMES.names("additional-config.", version):
            fix = f"set additional-config's {key}"
        elif not known_in and "did you mean" in (advice := NAMES.advice("variables", name, version)):
            fix = advice
        findings.warning("vllm.obsolete_setting", f"{NAMES.release(version)} does not read {name}", fix)


def _check_architecture(model: Model, service: Service, findings: Findings) -> None:
    """Reports an architecture that only other releases have. If no release has it, the image is searched later."""
    given, version, options = model.config.get("architectures"), service.version, service.options
    asked = [str(name) for name in given] if isinstance(given, list) else []
    for architecture in asked:
        NAMES.check_build("architectures", architecture, service, findings)
    if not asked or not all(NAMES.lacks("architectures", name, version) for name in asked):
        return
    name = next((name for name in asked if NAMES.versions_with("architectures", name)), None)
    if name is None or options.get("model-impl") == "transformers":
        return
    is_relative = _ENDING.sub("", name) in {_ENDING.sub("", own) for own in NAMES.names("architectures", version)}
    if is_relative and service.task != "generate":
        return
    # Transformers' own code, or the model's, can stand in for plain attention only.
    has_code = name in NAMES.names(_FALLBACK, version) or (
        options.get("trust-remote-code") and "auto_map" in model.config
    )
    is_plain = not (has_state_layers(model) or model.has_sparse_attention)
    falls_back = has_code and is_plain and options.get("model-impl") != "vllm"
    message = f"{NAMES.release(version)} does not have the architecture {name}"
    if falls_back:
        message += ", and will try the slower code of Transformers"
    is_certain = not falls_back and not is_relative and NAMES.is_certain("architectures", name, service)
    later = NAMES.versions_with("architectures", name)[-1]
    fix = NAMES.advice("architectures", name, version) if later > version else f"use {NAMES.release(later)}, its last"
    (findings.error if is_certain else findings.warning)("model.architecture", message, fix)
