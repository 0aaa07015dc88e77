"""Everything that the controller needs to know of an NPU host, gathered in one call."""

from __future__ import annotations

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Collection

from .._containers import boot, builds, history, labels, lora, probing
from .._containers.generations import ROOT, GenerationDirectory, newer_formats, served_name_of, stored_generations
from .._containers.member import LocalMember, launcher_status, reference_to
from .._containers.queues import QueueReading
from .._containers.runtime import Runtime, all_containers, default_runtime
from .._facts import AdapterFiles, CopyState, Npu
from .._formats import Identity, newer_format
from .._messages import Answer, Container, MemberReport, Observation, Questions, Replaced, RequestQueue, ShelvedSpec
from .._npu import driver
from .._npu.hardware import ROOT_INFO
from .._weights.model_files import read_model_files
from .._weights.shards import glance
from . import locks, sockets
from .commands import HostError
from .files import read_json

_ANSWER_SECONDS = 30
# A thread for the devices, and a thread for each member on the largest host, which has 16 devices.
_THREADS = 17


def observe(questions: Questions) -> Observation:
    addresses, prefix = sockets.interfaces_by_address(), driver.driver_prefix()
    runtime, owner = Runtime(questions["runtime"] or default_runtime()), questions["owner"]
    with ThreadPoolExecutor(_THREADS) as pool:
        with locks.alone():
            stored = stored_generations()
            in_use = {generation["runtime"] for generations in stored.values() for generation in generations}
            is_partial = questions["is_quick"] and not questions["replaces"] and in_use == {runtime.name}
            devices = pool.submit(_devices, questions, is_partial)
            containers, images = (
                _named_in_our_files(runtime, stored, questions) if is_partial else (all_containers(runtime.name), {})
            )
        members = _reports(pool, containers, questions)
        npu, npu_error = devices.result()
        if is_partial and npu and _has_unknown_users(npu, containers):
            known = {container["id"] for container in containers}
            further = [container for container in runtime.containers() if container["id"] not in known]
            containers, members = [*containers, *further], [*members, *_reports(pool, further, questions)]
    ours = [container for container in containers if container["owner"] == owner]
    copies = {path: _copy(path) for path in questions["copies"]}
    newer = [
        *(newer_format(f"the container {own['name']}", own["format"], labels.FORMAT) for own in ours),
        *newer_formats(owner),
        *history.newer_formats(owner),
        *(newer for __, newer in copies.values()),
    ]
    in_containers = [member["image_id"] for member in members if member["runtime"] == runtime.name]
    histories = history.of_owner(owner)
    is_held = any(deployments[-1]["holds"] for deployments in histories.values() if deployments)
    shelf = _shelf(owner) if questions["shelf"] or is_held else []
    on_shelf = filter(None, (shelved["spec"]["image_id"] for shelved in shelf))
    image_ids, found = builds.find(runtime, dict.fromkeys([*questions["images"], *in_containers, *on_shelf]), images)
    closed = None
    if (ROOT / ".closed").exists() or not stored:  # Without any replica, rules may have outlived the directory.
        from .._gateway import closed_ports  # A host compiles what it imports on every call.

        closed, newer = closed_ports.observe(owner), [*newer, *closed_ports.newer_formats()]
    return {
        "closed_ports": closed,
        "npu": npu,
        "npu_error": (npu_error and str(npu_error)) or None,
        "npu_smi_ran": npu_error is None or isinstance(npu_error, driver.UnknownOutput),
        "addresses": addresses,
        "main_address": sockets.main_address(addresses),
        "listening_ports": sockets.listening_ports(),
        "driver_prefix": prefix,
        "missing_paths": [path for path in questions["paths"] if not os.path.exists(path)],
        "missing_driver_paths": [
            path for path in questions["driver_paths"] if not os.path.exists(driver.relocated(path, prefix))
        ],
        "fabric_version": str(read_json(Path(ROOT_INFO)).get("version", ""))[:20],
        "runtime": runtime.name,
        "images": {reference: image_ids[reference] for reference in questions["images"]},
        "builds": found,
        "models": {path: {**read_model_files(path), "weights": glance(path)} for path in questions["models"]},
        "copies": {path: state for path, (state, __) in copies.items()},
        "adapters": {path: _adapter(path) for path in questions["adapters"]},
        "inspection": None,
        "is_partial": is_partial,
        "has_stale_files": bool(boot.stale_files() or history.surplus_files(owner)),
        "members": members,
        "others": [other for other in containers if not other["identity"] or other["owner"] != owner],
        "replaced": [
            _replaced(old, npu) for old in containers if old["name"] in questions["replaces"] and not old["owner"]
        ],
        "stored": stored,
        "history": histories,
        "shelf": shelf,
        "locks": locks.current(),
        "newer_formats": [found for found in newer if found],
    }


def _named_in_our_files(
    runtime: Runtime, stored: Collection[str], questions: Questions
) -> tuple[list[Container], dict[str, dict[str, Any]]]:
    """Those containers, and by reference their images. Each command of the runtime takes about 25 ms."""
    names = sorted({*stored, *boot.wanted_containers()})
    specs = (GenerationDirectory(path.parent.name, path.name).spec() for path in ROOT.glob("[!.]*/[!.]*"))
    used = {spec["container"]["image"] for spec in specs if spec}
    found = runtime.inspect_at_once(names, [image for image in questions["images"] if image in used])
    return found or (runtime.containers(), {})


def _has_unknown_users(npu: Npu, containers: Collection[Container]) -> bool:
    """Such a user may be a replica whose files were deleted."""
    known = {device for container in containers if container["active"] for device in container["devices"]}
    busy = (device for device in npu["devices"] if device["pids"] or device["memory_used_mb"] > driver.IDLE_MB)
    return any(device["id"] not in known for device in busy)


def _copy(path: str) -> tuple[CopyState, str | None]:
    from .._weights import manifest  # A host compiles each import on every call, so these functions import late.

    return manifest.state_of(path), manifest.newer_format(path)


def _shelf(owner: str) -> list[ShelvedSpec]:
    from .._containers.shelf import shelved_specs

    return list(shelved_specs(owner))


def _adapter(path: str) -> AdapterFiles:
    from .._weights.adapter_files import describe_adapter

    return describe_adapter(path)


def _replaced(container: Container, npu: Npu | None) -> Replaced:
    from .._containers.replaced import describe

    return describe(container, npu)


def _devices(questions: Questions, is_partial: bool) -> tuple[Npu | None, HostError | None]:
    try:
        # Links matter only to what is about to start, so the inspection reads them.
        return driver.gather(questions["network"], questions["super_pod"], links=False, trusts_file=is_partial), None
    except HostError as error:
        return None, error


def _reports(pool: ThreadPoolExecutor, containers: list[Container], questions: Questions) -> list[MemberReport]:
    ours = (container for container in containers if container["owner"] == questions["owner"])
    reports = [pool.submit(_report, own, own["identity"], questions) for own in ours if own["identity"]]
    return [report.result() for report in reports]


def _report(container: Container, identity: Identity, questions: Questions) -> MemberReport:
    member = LocalMember(reference_to(identity, container["runtime"]))
    spec, damage = member.generation.spec(), member.damage(container)
    # The inventory's way of asking, or else the way that the member was deployed with.
    verify = questions["verify"].get(labels.pool_of(identity), spec["verify"]) if spec else None
    launcher = launcher_status(identity) if container["running"] else None
    is_up = container["running"] and (launcher is None or launcher["state"] == probing.SERVING)
    is_selected = not questions["only"] or not {identity["service"], identity["replica"]}.isdisjoint(questions["only"])
    answer: Answer | None = None
    queue: RequestQueue | None = None
    adapters = [spec["adapters"]] if spec else []
    # With a damaged key or certificate our request would fail, although the engine is well.
    if verify and is_up and questions["ask"] and is_selected and (not damage or damage["can_repair"]):
        reading = QueueReading(member, questions["queue_metrics"])
        queue, began = reading.queue, time.monotonic()
        verdict = reading.excuse(probing.confirmed(lambda: member.ask(verify, _ANSWER_SECONDS)))
        answer = {"state": verdict.state, "detail": verdict.detail, "seconds": time.monotonic() - began}
        served = lora.served(member)
        if served is not None:
            adapters.append(served)
    return {
        **container,
        # The runtime names the image by its id where the tag had moved.
        "image": spec["container"]["image"] if spec else container["image"],
        "verify": verify,
        "verified": member.generation.is_verified(container["id"]),
        "launcher": launcher,
        "verdict": answer,
        "queue": queue,
        "pairing": spec["pairing"] if spec else None,
        "adapters": adapters,
        "damage": damage,
        "served_name": served_name_of(spec) if spec else None,
        "mounted": [mount.split(":")[0] for mount in spec["container"]["mounts"]] if spec else [],
        "hung_after": spec["hung_after"] if spec else 0,
    }
