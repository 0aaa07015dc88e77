"""Writes MindIE's plugins into config.json, and checks their parameters and combinations."""

from __future__ import annotations

import json

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.command_line import Options
from ..._inventory.fields import Fields
from ..._planner.layout import Layout
from ..._words import listed, suggestion
from .options import OPTIONS
from .sections import DEPLOY, MODEL, SCHEDULE, SERVER, Config, nested, sections

_LONGEST_PARAMETERS = 1024

SPECULATION_PLUGINS = ("la", "memory_decoding")

# The option that switches each plugin on.
_SWITCHES = {
    "mtp": "enable-multi-token-prediction",
    "la": "enable-lookahead",
    "memory_decoding": "enable-memory-decoding",
    "splitfuse": "enable-split",
    "prefix_cache": "enable-prefix-caching",
}
# By plugin and parameter, the option that sets it.
_PARAMETERS = {
    "mtp": {"num_speculative_tokens": "multi-token-prediction-tokens"},
    "la": {"level": "lookahead-level", "window": "lookahead-window", "guess_set_size": "lookahead-guess-set-size"},
    "memory_decoding": {"decoding_length": "memory-decoding-length"},
}


def add_plugins(config: Config, chosen: Options) -> None:
    """Writes the plugins that the options switch on. They share one JSON object, with their names in a comma list."""
    parts = sections(config)
    plugins = [plugin for plugin, switch in _SWITCHES.items() if chosen[switch]]
    given = {key: chosen[option] for plugin in plugins for key, option in _PARAMETERS.get(plugin, {}).items()}
    if "la" in plugins:
        parts[DEPLOY]["speculationGamma"] = (given["level"] - 1) * (given["window"] + given["guess_set_size"])
    if "memory_decoding" in plugins:
        parts[DEPLOY]["speculationGamma"] = given["decoding_length"]
        given["dynamic_algo"] = chosen["memory-decoding-dynamic-algo"]
    if "splitfuse" in plugins:
        parts[SCHEDULE].update(templateType="Mix", enableSplit=True, splitType=False, splitStartType=False)
    if "prefix_cache" in plugins:
        parts[SCHEDULE]["enablePrefixCache"] = True
    if plugins:
        parts[MODEL]["plugin_params"] = json.dumps({"plugin_type": ",".join(plugins), **given})


def plugins_in(config: Config) -> list[str]:
    """Returns the plugins that a finished config enables, including any that `mindie_config` set."""
    parameters = sections(config)[MODEL].get("plugin_params") or {}
    try:
        names = (json.loads(parameters) if isinstance(parameters, str) else parameters)["plugin_type"]
        return [name.strip() for name in names.split(",") if name.strip()]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def check(config: Config, layout: Layout, chosen: Options, findings: Findings) -> None:
    parts, plugins = sections(config), plugins_in(config)
    _check_parameters(parts, plugins, layout, findings)
    _check_lost_switches(parts, plugins, chosen, findings)
    for plugin in (plugin for plugin in SPECULATION_PLUGINS if plugin in plugins):
        rivals = (other for other in (*SPECULATION_PLUGINS, "mtp", "splitfuse") if other in plugins and other != plugin)
        for rival in rivals:
            first, second = sorted((plugin, rival))
            findings.error("mindie.plugins", f"the plugins {first} and {second} exclude each other", "keep one")
        if layout.nodes > 1:
            findings.error("mindie.plugins", f"the plugin {plugin} does not work across hosts", "use mtp, or one host")
        if nested(parts[SERVER], "HealthCheckConfig").get("npuUsageThreshold") and layout.service.version >= (3, 0, 0):
            message = f"the plugin {plugin} does not work with the self-test"
            findings.error("mindie.plugins", message, "set HealthCheckConfig.npuUsageThreshold to 0")
    if plugins and parts[DEPLOY].get("LoraModules"):
        findings.error("mindie.plugins", f"LoRA does not work with the plugin {plugins[0]}", "keep one")
    _check_advice(parts, plugins, layout, chosen, findings)


def _check_parameters(parts: dict[str, Config], plugins: list[str], layout: Layout, findings: Findings) -> None:
    """Checks plugin_params, which `mindie_config` may have replaced after the options were checked."""
    given, written = Fields(), parts[MODEL].get("plugin_params") or {}
    given.read("plugin_params", written, values.mapping, findings)
    if isinstance(written, str) and len(written) > _LONGEST_PARAMETERS:
        findings.error("mindie.plugins", f"plugin_params is longer than {_LONGEST_PARAMETERS} characters", "shorten it")
    for plugin in plugins:
        if plugin not in _SWITCHES:
            findings.error("mindie.plugins", f"MindIE has no plugin {plugin}", suggestion(plugin, _SWITCHES))
        for key, option in _PARAMETERS.get(plugin, {}).items():
            given.read(key, given["plugin_params"].get(key), OPTIONS[option].parser, findings, f"plugin_params' {key}")
    lookahead = (given.get("level", 1) - 1) * (given.get("window", 0) + given.get("guess_set_size", 0))
    gamma = max(lookahead, given.get("decoding_length", 0))
    if parts[DEPLOY].get("speculationGamma", 0) < gamma:
        findings.error("mindie.plugins", "speculationGamma is too small for the plugin", f"set it to {gamma}")
    if "splitfuse" in plugins and parts[SCHEDULE]["templateType"] != "Mix":
        findings.error("mindie.plugins", "the plugin splitfuse needs templateType Mix", "use --enable-split")
    documented = (1,) if layout.role == "mixed" and layout.sizes["cp"] > 1 and layout.sizes["sp"] > 1 else (1, 2)
    if given.get("num_speculative_tokens", 1) not in documented:
        message = f"the vendor does not document mtp with {given['num_speculative_tokens']} tokens for these sizes"
        findings.warning("mindie.plugins_undocumented", message, f"use {listed(documented, 'or')}")


def _check_lost_switches(parts: dict[str, Config], plugins: list[str], chosen: Options, findings: Findings) -> None:
    """Warns of an option or key that enables a plugin which plugin_params does not list."""
    for plugin, option in _SWITCHES.items():
        if chosen[option] and plugin not in plugins:
            message = f"--{option} has no effect, since mindie_config's plugin_params replaces what it wrote"
            findings.warning("args.no_effect", message, f"add {plugin} to plugin_type, or use only options")
    for plugin, key in (("splitfuse", "enableSplit"), ("prefix_cache", "enablePrefixCache")):
        if parts[SCHEDULE].get(key) and plugin not in plugins and not chosen[_SWITCHES[plugin]]:
            message = f"mindie_config's {key} has no effect without the plugin {plugin}"
            findings.warning("args.no_effect", message, f"use --{_SWITCHES[plugin]}")


def _check_advice(
    parts: dict[str, Config], plugins: list[str], layout: Layout, chosen: Options, findings: Findings
) -> None:
    if "mtp" in plugins and "splitfuse" in plugins and layout.role != "prefill":
        message = "the vendor documents mtp with splitfuse only for DeepSeek-V3.2's prefill nodes"
        findings.warning("mindie.plugins_undocumented", message, "keep one, unless your model's guide has both")
    for plugin in ("splitfuse", *SPECULATION_PLUGINS):
        if plugin in plugins and chosen["rope-scaling"]:
            message = f"the vendor does not document {plugin} with a context that rope-scaling extends"
            findings.warning("mindie.plugins_undocumented", message, "keep one")
    nz_layout = nested(parts[MODEL], "models", "deepseekv2", "kv_cache_options").get("enable_nz")
    if "prefix_cache" in plugins and layout.model.has_mla and parts[MODEL]["backendType"] == "atb" and not nz_layout:
        fix = "add --models with deepseekv2.kv_cache_options.enable_nz set to true"
        findings.warning("mindie.plugins_undocumented", "DeepSeek's prefix cache needs the NZ layout", fix)
