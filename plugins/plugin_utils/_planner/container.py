"""The container of a member, with the least that it needs: its own devices, no privilege, weights read-only."""

from __future__ import annotations

from typing import Any

from ...module_utils._findings import Findings
from ...module_utils._generations import CONTAINER_DIRECTORY
from ...module_utils._labels import name_for
from ...module_utils._npu import STANDARD_PREFIX, relocated
from .._engines.interface import Launch
from .layout import Layout, Slot

CONTROL_DEVICES = ("/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc")
# No engine starts without these. The other paths hold tools, which some installs keep elsewhere.
ESSENTIAL_PATHS = tuple(f"{STANDARD_PREFIX}/{path}" for path in ("driver", "driver/lib64", "driver/version.info"))


def device_nodes(devices: tuple[int, ...]) -> list[str]:
    return [*(f"/dev/davinci{device}" for device in devices), *CONTROL_DEVICES]


def size_in_bytes(size: str) -> int:
    return int(size[:-1]) << 10 * " kmg".index(size[-1])


def build(layout: Layout, slot: Slot, launch: Launch, owner: str, findings: Findings) -> dict[str, Any]:
    service = layout.service.on(slot.host.name)
    settings = service.container
    if settings.shm_size and size_in_bytes(settings.shm_size) < size_in_bytes(launch.shm_size):
        message = f"container.shm_size is {settings.shm_size}, below what this layout is known to need"
        findings.warning("container.shm", message, f"use {launch.shm_size} or more, or leave it out")
    tagged = service.engine.hardware_in(service.image)
    if not slot.host.seen and tagged not in (None, slot.host.hardware):  # On a host, the image itself is asked.
        message = f"the tag of {service.image} names {tagged}, and the hardware is {slot.host.hardware}"
        findings.about(hosts=[slot.host.name]).warning(
            "image.chip", message, "use the image's variant for this hardware"
        )
    return {
        "name": name_for(owner, layout.name),
        "image": service.image,
        # A3 fails without the m.
        "devices": [f"{node}:{node}:rwm" for node in device_nodes(slot.devices)],
        "mounts": _mounts(slot, launch, service.model, settings.mounts, findings),
        "shm_size": settings.shm_size or launch.shm_size,
        "privileged": settings.privileged,
        "user": settings.user,
        "extra_args": list(settings.extra_args),
    }


def _mounts(slot: Slot, launch: Launch, model: str, given: tuple[str, ...], findings: Findings) -> list[str]:
    """The operator's mount replaces ours on the same target."""
    seen = slot.host.seen or {}
    absent = set(seen.get("missing_driver_paths", ())) - set(ESSENTIAL_PATHS)
    prefix = seen.get("driver_prefix", STANDARD_PREFIX)
    by_target = {path: f"{relocated(path, prefix)}:{path}:ro" for path in launch.driver_paths if path not in absent}
    by_target[model] = f"{model}:{model}:ro"
    targets = [mount.split(":")[1] for mount in given]
    for target in [*targets, model]:
        if target == "/" or f"{target}/".startswith(f"{CONTAINER_DIRECTORY}/") or targets.count(target) > 1:
            findings.refuse("container.mount", f"{target} is taken inside the container", "mount it somewhere else")
    return list({**by_target, **dict(zip(targets, given))}.values())
