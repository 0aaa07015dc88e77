"""LoRA adapters: the flags that serve them, and what vLLM refuses in them."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path

from ....module_utils._findings import Findings
from ....module_utils._formats import AdapterCallsSpec
from ..._inventory import values
from ..._inventory.engine import Assumed
from ..._inventory.service import Service
from ..._planner.engine import Launch
from ..._planner.layout import Layout
from ..._planner.model import ModelJson
from ..._words import listed
from ..writing import with_modules
from .options import is_on

ROUTE_GUARD = Path(__file__).with_name("route_guard.py")

_GUARD_MODULE = "ascend_route_guard"
_GUARD_CLASS = f"{_GUARD_MODULE}.RouteGuard"
_LIVE = "VLLM_ALLOW_RUNTIME_LORA_UPDATING"
_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)
_DEFAULT_RANK = 16
# vllm/v1/core/kv_cache_utils.py hashes an adapter's number before the first, and its path too from the second.
_CACHED_BY_NAME = ((0, 11, 1), (0, 35, 0))


def with_adapters(layout: Layout, service: Service, findings: Findings) -> Service:
    """Returns the service with the flags and the variable added that serve its `loras`."""
    is_count_known = "api-server-count" in service.options or service.version >= (0, 18, 0)
    if is_on(service.env.get(_LIVE, "")) and is_count_known and not _has_one_api_server(layout, service):
        message = f"{_LIVE} does not work with several API servers, and by default each dp rank has one"
        findings.error("lora.vllm", message, "remove it, or set --api-server-count 1")
    if not service.loras:
        return service
    _check(layout, service, findings)
    # vLLM splits NAME=PATH at every =, so a path with = needs the JSON form.
    modules = [
        json.dumps({"name": name, "path": path}) if "=" in path else f"{name}={path}"
        for name, path in service.loras.items()
    ]
    options = {**service.options, "enable-lora": True, "lora-modules": modules}
    # An operator who opens the routes in `env` wants to call them. The Rust front end runs no Python middleware.
    is_ours_alone = _LIVE not in service.env and not is_on(service.env.get("VLLM_USE_RUST_FRONTEND", ""))
    if _is_live(layout, service) and is_ours_alone and service.defaults >= 3:
        options["middleware"] = [*options.get("middleware", ()), _GUARD_CLASS]
    return replace(service, options=options, env={**({_LIVE: "1"} if _is_live(layout, service) else {}), **service.env})


def with_guard(launch: Launch, service: Service) -> Launch:
    """Adds the file of the middleware that `with_adapters` has put on the command line, if it has."""
    is_guarded = _GUARD_CLASS in service.options.get("middleware", ())
    return with_modules(launch, {_GUARD_MODULE: ROUTE_GUARD}) if is_guarded else launch


def caches_by_name(service: Service) -> bool:
    """Whether the prefix cache would give an adapter what an earlier adapter of that name has computed."""
    first, mended = _CACHED_BY_NAME
    is_affected = isinstance(service.version, Assumed) or first <= service.version < mended
    return is_affected and service.options.get("enable-prefix-caching") is not False


def calls(layout: Layout, service: Service, url: str) -> AdapterCallsSpec | None:
    if not service.loras or not _is_live(layout, service):
        return None
    load, unload = f"{url}/v1/load_lora_adapter", f"{url}/v1/unload_lora_adapter"
    return AdapterCallsSpec(load_url=load, unload_url=unload, done="", again=None)


def _is_live(layout: Layout, service: Service) -> bool:
    return _has_one_api_server(layout, service) and is_on(service.env.get(_LIVE, "1"))


def _has_one_api_server(layout: Layout, service: Service) -> bool:
    """Whether one API server runs. Each has its own adapters, and newer releases start one for each dp rank."""
    usual = 1 if service.executor == "external" else layout.sizes["dp"]
    return bool(service.options.get("api-server-count", usual) <= 1)


def _check(layout: Layout, service: Service, findings: Findings) -> None:
    options = service.options
    if "lora-modules" in options:
        findings.refuse("args.conflict", "both loras and --lora-modules list adapters", "list them all in loras")
    if options.get("enable-lora") is False:
        findings.refuse("args.conflict", "loras lists adapters, but --enable-lora is off", "keep one of them")
    if layout.sizes["ep"]:
        findings.error(
            "lora.vllm", "vllm-ascend has no LoRA with expert parallelism", "remove ep, or merge the adapter"
        )
    at_once = options.get("max-loras", 1)
    if options.get("max-cpu-loras") is not None and options["max-cpu-loras"] < at_once:
        message = f"--max-cpu-loras {options['max-cpu-loras']} is below --max-loras {at_once}"
        findings.error("lora.vllm", message, f"raise it to {at_once}")
    highest = options.get("max-lora-rank", _DEFAULT_RANK)
    if highest not in _RANKS:
        findings.error("lora.vllm", f"vLLM has no --max-lora-rank {highest}", f"use {listed(_RANKS, 'or')}")
    for name, config in layout.adapters.items():
        _check_adapter(name, config or {}, highest, findings)


def _check_adapter(name: str, config: ModelJson, highest: int, findings: Findings) -> None:
    rank = config.get("r", 0)
    if values.is_int(rank) and rank > highest:
        enough = next((size for size in _RANKS if size >= rank), None)
        fix = f"set --max-lora-rank {enough}" if enough else "merge the adapter into the weights"
        findings.error("lora.vllm", f"{name} has rank {rank}, and --max-lora-rank is {highest}", fix)
    for key in (key for key in ("use_dora", "modules_to_save") if config.get(key)):
        message = f"{name} was trained with {key}, which vLLM cannot serve"
        findings.error("lora.vllm", message, "merge the adapter into the weights")
