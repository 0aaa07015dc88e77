"""Builds a member's container with least privilege: only its own devices, and read-only weights."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import PurePosixPath

from ...module_utils._containers.generations import CONTAINER_DIRECTORY
from ...module_utils._containers.labels import name_for
from ...module_utils._findings import Findings
from ...module_utils._formats import ContainerSpec
from ...module_utils._npu.driver import STANDARD_PREFIX, relocated
from ...module_utils._npu.hardware import FAMILIES
from .._inventory.hosts import Host
from .._inventory.service import Service
from .engine import Launch, engine_of
from .layout import Layout, Slot

CONTROL_DEVICES = {
    node for own in FAMILIES.values() for node in (*own.control_devices, *own.usual_devices, *own.rare_devices)
}
# No engine starts without these. The other paths hold tools, which some installs keep elsewhere.
ESSENTIAL_PATHS = tuple(f"{STANDARD_PREFIX}/{path}" for path in ("driver", "driver/lib64", "driver/version.info"))

_UNITS = {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


def device_nodes(host: Host, devices: tuple[int, ...]) -> list[str]:
    optional = (*host.family.usual_devices, *(host.family.rare_devices if host.seen else ()))
    control = [*host.family.control_devices, *(node for node in optional if node not in host.facts["missing_paths"])]
    return [*(f"/dev/davinci{device}" for device in devices), *(control if devices else ())]


def size_in_bytes(size: str) -> int:
    """Converts a size such as 16g."""
    return int(size[:-1]) * _UNITS[size[-1]]


def with_privilege(layout: Layout, findings: Findings) -> Layout:
    """Makes the containers privileged if the engine needs it. Call it before `launch`: it renumbers devices."""
    settings, reason = layout.service.container, engine_of(layout.service).needs_privilege(layout)
    if reason is None or settings.privileged:
        return layout
    if settings.privilege_is_stated:
        message = f"container.privileged is false, and this may fail: {reason}"
        findings.warning("container.privileged", message, "remove it, unless the service is known to work this way")
        return layout
    message = f"the containers are privileged: {reason}"
    findings.warning("container.privileged", message, "state container.privileged: true to agree")
    return replace(layout, service=layout.service.changed(container=replace(settings, privileged=True)))


def build(layout: Layout, slot: Slot, launch: Launch, owner: str, findings: Findings) -> ContainerSpec:
    service = layout.service.on(slot.host.name)
    settings = service.container
    if settings.shm_size and size_in_bytes(settings.shm_size) < size_in_bytes(launch.shm_size):
        message = f"container.shm_size is {settings.shm_size}, below what this layout is known to need"
        findings.warning("container.shm", message, f"use {launch.shm_size} or more, or leave it out")
    return {
        "name": name_for(owner, layout.name),
        "image": service.image,
        # A3 fails without the mknod permission.
        "devices": [f"{node}:{node}:rwm" for node in device_nodes(slot.host, slot.devices)],
        "mounts": _mounts(slot, launch, service, findings),
        "shm_size": settings.shm_size or launch.shm_size,
        "privileged": settings.privileged,
        "user": settings.user,
        "extra_args": [*launch.run_flags, *settings.extra_args],
    }


def _mounts(slot: Slot, launch: Launch, service: Service, findings: Findings) -> list[str]:
    """Lists a container's mounts. A mount in container.mounts replaces a default mount with the same target."""
    facts, model, given = slot.host.facts, service.model, service.container.mounts
    absent = set(facts["missing_driver_paths"]) - set(ESSENTIAL_PATHS)
    prefix = facts["driver_prefix"]
    by_target = {path: f"{relocated(path, prefix)}:{path}:ro" for path in launch.driver_paths if path not in absent}
    for path in (model, *_adapter_directories(service)) if slot.devices else ():
        by_target[path] = f"{path}:{path}:ro"
    targets = [mount.split(":")[1] for mount in given]
    for target in [*targets, model, *service.loras.values()]:
        if target == "/" or f"{target}/".startswith(f"{CONTAINER_DIRECTORY}/") or targets.count(target) > 1:
            findings.refuse("container.mount", f"{target} is taken inside the container", "mount it somewhere else")
    return list({**by_target, **dict(zip(targets, given))}.values())


def _adapter_directories(service: Service) -> list[str]:
    """Lists the directories to mount for adapters: each adapter's parent, so that others in it can be loaded later.

    A parent as wide as /data, or a system directory, is not mounted; the adapter itself is.
    """
    directories = set()
    for adapter in map(PurePosixPath, service.loras.values()):
        is_too_wide = adapter.parent.parent == PurePosixPath("/") or _is_system_directory(adapter.parent)
        directories.add(str(adapter if is_too_wide else adapter.parent))
    return sorted(directories)


def _is_system_directory(path: PurePosixPath) -> bool:
    """Whether mounting a directory would hide the image's own files, or expose far more than adapters."""
    return bool(re.fullmatch(r"/(usr|etc|lib\w*|\w+-workspace|opt/conda)(/.*)?|/(var|home|root)/[^/]+", str(path)))
