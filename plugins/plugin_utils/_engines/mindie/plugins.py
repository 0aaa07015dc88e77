"""Writes MindIE's plugins into config.json, and reads them back."""

from __future__ import annotations

import json

from ..._inventory.command_line import Options
from .sections import DEPLOY, MODEL, SCHEDULE, Config, sections

SPECULATION_PLUGINS = ("la", "memory_decoding")

# The option that switches each plugin on.
SWITCHES = {
    "mtp": "enable-multi-token-prediction",
    "la": "enable-lookahead",
    "memory_decoding": "enable-memory-decoding",
    "splitfuse": "enable-split",
    "prefix_cache": "enable-prefix-caching",
}
# By plugin and parameter, the option that sets it.
PARAMETERS = {
    "mtp": {"num_speculative_tokens": "multi-token-prediction-tokens"},
    "la": {"level": "lookahead-level", "window": "lookahead-window", "guess_set_size": "lookahead-guess-set-size"},
    "memory_decoding": {"decoding_length": "memory-decoding-length"},
}


def add_plugins(config: Config, chosen: Options) -> None:
    """Writes the plugins that the options switch on. They share one JSON object, with their names in a comma list."""
    parts = sections(config)
    plugins = [plugin for plugin, switch in SWITCHES.items() if chosen[switch]]
    given = {key: chosen[option] for plugin in plugins for key, option in PARAMETERS.get(plugin, {}).items()}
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
