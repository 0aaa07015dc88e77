"""Everything that the planner needs to know of a host, gathered in one call."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .._containers import lora, probing
from .._containers.generations import stored_generations
from .._containers.labels import pool_of
from .._containers.member import Member, launcher_status
from .._containers.runtime import Runtime, all_containers, default_runtime
from .._npu import driver
from .._weights.adapter_files import describe_adapter
from .._weights.manifest import state_of
from .._weights.model_files import read_model_files
from . import locks, sockets
from .commands import HostError, require_root

_ANSWER_SECONDS = 30


def observe(survey: dict[str, Any]) -> dict[str, Any]:
    require_root()
    addresses = sockets.interfaces_by_address()
    prefix = driver.driver_prefix()
    seen: dict[str, Any] = {
        "addresses": addresses,
        "main_address": sockets.main_address(addresses),
        "listening_ports": sockets.listening_ports(),
        "driver_prefix": prefix,
        "missing_paths": [path for path in survey["paths"] if not os.path.exists(path)],
        "missing_driver_paths": [p for p in survey["driver_paths"] if not os.path.exists(driver.relocated(p, prefix))],
        "models": {path: read_model_files(path) for path in survey["models"]},
        "copies": {path: state_of(path) for path in survey["copies"]},
        "adapters": {path: describe_adapter(path) for path in survey["adapters"]},
        "holds": locks.current(),
    }
    with ThreadPoolExecutor(1) as pool:
        devices = pool.submit(_devices, survey)
        return {**seen, **_containers(survey), **devices.result()}


def _devices(survey: dict[str, Any]) -> dict[str, Any]:
    try:
        # Links matter only to what is about to start, so the inspection reads them.
        npu = driver.gather(survey["network"], survey["super_pod"], links=False)
        return {"npu": npu, "npu_error": None, "npu_smi_ran": True}
    except HostError as error:
        return {"npu": None, "npu_error": str(error), "npu_smi_ran": isinstance(error, driver.UnknownOutput)}


def _containers(survey: dict[str, Any]) -> dict[str, Any]:
    chosen = Runtime(survey["runtime"] or default_runtime())
    with locks.alone():
        containers, stored = all_containers(chosen.name), stored_generations()
    with ThreadPoolExecutor(16) as pool:
        described = list(pool.map(lambda container: _with_health(container, survey), containers))
    images = {reference: chosen.image_id(reference) for reference in survey["images"]}
    return {"runtime": chosen.name, "containers": described, "stored": stored, "images": images}


def _with_health(container: dict[str, Any], survey: dict[str, Any]) -> dict[str, Any]:
    identity = container["identity"]
    if not identity or identity["owner"] != survey["owner"]:
        return container
    member = Member(dict(identity, runtime=container["runtime"]))
    spec = member.generation.spec()
    # The inventory's way of asking, or else the one that it was deployed with.
    verify = spec and survey["verify"].get(pool_of(identity), spec["verify"])
    verdict = adapters = None
    launcher = launcher_status(identity) if container["running"] else None
    is_up = container["running"] and (launcher is None or launcher["state"] == probing.SERVING)
    if verify and is_up and _is_asked(identity, survey):
        verdict = member.ask(verify, _ANSWER_SECONDS)._asdict()
        adapters = lora.served(member)
    return {
        **container,
        "verify": verify,
        "verified": member.generation.is_verified(container["id"]),
        "launcher": launcher,
        "verdict": verdict,
        "pairing": (spec or {}).get("pairing"),
        # What it would start with, and what it serves.
        "adapters": [found for found in (spec and spec.get("adapters", {}), adapters) if found is not None],
    }


def _is_asked(identity: dict[str, Any], survey: dict[str, Any]) -> bool:
    selected = not survey["only"] or identity["service"] in survey["only"] or identity["replica"] in survey["only"]
    return bool(survey["ask"] and selected)
