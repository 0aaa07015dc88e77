"""Carries over what belongs to an engine's container: its mounts, its published port and its settings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from ...module_utils._containers.survey import Mount
from ...module_utils._formats import ContainerSpec
from .._inventory import addresses
from .._inventory.values import RawMapping
from .._planner.container import size_in_bytes
from .._planner.running import NotUnderstood
from .._planner.weights_size import GIB
from .replicas import EngineProcess

_MIB = 1 << 20

# The vendors' guides mount these, and the plan mounts as many of them as the engine needs.
_DRIVER = re.compile(
    r"/dev(/.*)?|/usr/local/(Ascend/(driver|firmware|add-ons)|dcmi|sbin|bin/npu-smi)(/.*)?|/usr/s?bin/hccn_tool|"
    r"/etc/(hccn\.conf|ascend_install\.info)|/var/(queue_schedule|log/npu)(/.*)?|/usr/slog"
)


def model_on_host(found: EngineProcess) -> str:
    given = found.reading.keys["model"]
    for path in (path for path in (given, found.process["paths"].get(given, "")) if path.startswith("/")):
        if mount := _mount_of(path, found.settings["mounts"]):
            return str(mount["source"] / PurePosixPath(path).relative_to(mount["target"]))
    raise NotUnderstood(f"serves {given}, which is not a directory that it mounts from the host")


def address_on_host(found: EngineProcess) -> tuple[str, int]:
    """Returns the address and the port at which clients call the engine."""
    keys, published = found.reading.keys, found.settings["published"]
    if published is None:
        return addresses.address(keys["listen"]), keys["port"]
    if str(keys["port"]) not in published:
        raise NotUnderstood(f"has a network of its own, and does not publish the engine's port {keys['port']}")
    address, port = published[str(keys["port"])]
    return address, port


def container_key(found: EngineProcess, planned: ContainerSpec, texts: Sequence[str], notes: list[str]) -> RawMapping:
    """Returns the key `container`. `texts` are the options and variables, which may name files in a mount."""
    settings = found.settings
    key: dict[str, object] = {}
    if mounts := sorted(_mounts(found, "\n".join(texts))):
        key["mounts"] = mounts
    if settings["shm_bytes"] is None and "--ipc=host" not in planned["extra_args"]:
        notes.append(f"it had the host's shared memory, and gets {planned['shm_size']} of its own (container.shm_size)")
    elif (size := settings["shm_bytes"] or 0) > size_in_bytes(planned["shm_size"]):
        key["shm_size"] = f"{size // GIB}g" if size % GIB == 0 else f"{size // _MIB}m"
    if settings["privileged"] or planned["privileged"]:
        key["privileged"] = settings["privileged"]
    if settings["user"]:
        key["user"] = settings["user"]
    if settings["run_flags"]:
        key["extra_args"] = settings["run_flags"]
    return key


def unmounted_files(found: EngineProcess) -> list[str]:
    """Returns the paths among the options that lead into the container's own files."""
    given = (
        word
        for value in found.reading.keys["args"].values()
        for word in (value if isinstance(value, list) else [value])
    )
    paths = (found.process["paths"].get(word) for word in given if isinstance(word, str) and "/" in word)
    return [path for path in paths if path and not _mount_of(path, found.settings["mounts"])]


def _mounts(found: EngineProcess, text: str) -> Iterator[str]:
    # The plan mounts the weights, and writes anew the files that the engine read its settings from.
    model: str = found.reading.keys["model"]
    read = [file["path"] for file in found.process["files"].values()]
    holds_the_model = _mount_of(found.process["paths"].get(model, model), found.settings["mounts"])
    for mount in found.settings["mounts"]:
        target = mount["target"].rstrip("/")
        is_named = re.search(rf"(?<![\w./-]){re.escape(target)}(?![\w.-])", text)
        is_ours = mount == holds_the_model or target in read
        if not _DRIVER.fullmatch(target) and (is_named or not is_ours):
            yield f"{mount['source'].rstrip('/') or '/'}:{target}{'' if mount['is_writable'] else ':ro'}"


def _mount_of(path: str, mounts: Sequence[Mount]) -> Mount | None:
    around = (mount for mount in mounts if PurePosixPath(path).is_relative_to(mount["target"]))
    return max(around, key=lambda mount: len(mount["target"]), default=None)
