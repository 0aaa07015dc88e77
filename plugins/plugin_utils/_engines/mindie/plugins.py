"""Writes MindIE's plugins into config.json, and reads them back."""

from __future__ import annotations

import json

from ..._inventory.command_line import Options
from .sections import DEPLOY, MODEL, SCHEDULE, Config, sections

SPECULATION_PLUGINS = ("la", "memory_decoding")


def add_plugins(config: Config, chosen: Options) -> None:
    """Plugins share one object, with their names in a comma list."""
    parts = sections(config)
    plugins: dict[str, Config] = {}
    if chosen["enable-multi-token-prediction"]:
        plugins["mtp"] = {"num_speculative_tokens": chosen["multi-token-prediction-tokens"]}
    if chosen["enable-lookahead"]:
        level, window, guesses = (chosen[f"lookahead-{name}"] for name in ("level", "window", "guess-set-size"))
        plugins["la"] = {"level": level, "window": window, "guess_set_size": guesses}
        parts[DEPLOY]["speculationGamma"] = (level - 1) * (window + guesses)
    if chosen["enable-memory-decoding"]:
        length = chosen["memory-decoding-length"]
        plugins["memory_decoding"] = {"decoding_length": length, "dynamic_algo": chosen["memory-decoding-dynamic-algo"]}
        parts[DEPLOY]["speculationGamma"] = length
    if chosen["enable-split"]:
        plugins["splitfuse"] = {}
        parts[SCHEDULE].update(templateType="Mix", enableSplit=True, splitType=False, splitStartType=False)
    if chosen["enable-prefix-caching"]:
        plugins["prefix_cache"] = {}
        parts[SCHEDULE]["enablePrefixCache"] = True
    if plugins:
        parameters = {key: value for plugin in plugins.values() for key, value in plugin.items()}
        parts[MODEL]["plugin_params"] = json.dumps({"plugin_type": ",".join(plugins), **parameters})


def plugins_in(config: Config) -> list[str]:
    """Read back from the finished config, since mindie_config may have set them."""
    parameters = sections(config)[MODEL].get("plugin_params") or {}
    try:
        names = (json.loads(parameters) if isinstance(parameters, str) else parameters)["plugin_type"]
        return [name.strip() for name in names.split(",") if name.strip()]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []
