"""A host's note of how far its maintenance has come, from which the same command goes on after a failure."""

from __future__ import annotations

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, cast

from .._containers.generations import ROOT, remove_root_if_empty
from .._containers.runtime import Runtime
from .._messages import Container, Lock
from .._npu import driver
from .._npu.device_network import list_containers
from .._npu.hardware import has_ports
from .._npu.hccn import Tool
from .._typing import TypedDict
from . import locks
from .changes import Changes
from .commands import HostError
from .files import FileState, locked, read_json, write_file

if TYPE_CHECKING:
    from typing import Literal

    # begun: the host's replicas may be away. checked: its tasks are done and it is well. done: its replicas are back.
    Progress = Literal["begun", "checked", "done"]

FORMAT = 1
_KEYS = {"format", "work", "progress", "run", "time", "services", "devices", "links"}
_DIRECTORY = ROOT / ".maintenance"
_POLL_SECONDS = 3
# Long enough for a long answer.
_DRAIN_SECONDS = 300
# Nothing can renew a lock while the operator's tasks run. This is about the time that a large update takes.
_HOLD_SECONDS = 1800


class Note(TypedDict):
    format: int
    # A hash of what the command asked for.
    work: str
    progress: Progress
    run: Lock
    # By the host's clock.
    time: float
    # The services to start again.
    services: list[str]
    # What the host had before, and must have again: its devices, and those whose links were up.
    devices: list[int]
    links: list[int]


class NoteEntry(TypedDict):
    """What a run writes into a note."""

    work: str
    progress: Progress
    run: Lock
    services: list[str]


class MaintenanceOrder(TypedDict, total=False):
    """With `owner` alone, it only reads."""

    owner: str
    write: NoteEntry
    erase: bool
    # A lock to keep for the time of the operator's tasks. It ends with `release`, and with the next `write`.
    hold: Lock
    release: bool
    # Stops the owner's gateways, which start again at boot.
    drain_gateways: bool
    # How long to wait for the runtime, the devices and the links to be as they were.
    settle_seconds: float


class MaintenanceReport(TypedDict):
    note: Note | None
    age_seconds: float
    # The owner's engines that are active here.
    engines: list[str]
    # After `settle_seconds`, what is still not as it was.
    unsettled: list[str]


def answer(order: MaintenanceOrder, changes: Changes) -> MaintenanceReport:
    path = _DIRECTORY / f"{order['owner']}.json"
    note = _read(path)
    if note and not changes.check_mode and ("write" in order or "release" in order):
        locks.release(note["run"])
    if "hold" in order and not changes.check_mode:
        locks.hold(order["hold"], _HOLD_SECONDS)
    if "write" in order and not changes.check_mode:
        note = _write(path, note, order["write"])
    if order.get("erase") and not changes.check_mode:
        _erase(path)
    if order.get("drain_gateways") and not changes.check_mode:
        _drain_gateways(order["owner"])
    unsettled = _settle(note, order["settle_seconds"]) if note and "settle_seconds" in order else []
    # On a host that has not settled, the runtime may not answer.
    containers = [] if unsettled else list_containers()
    ours = (container for container in containers if container["owner"] == order["owner"])
    return {
        "note": note,
        "age_seconds": time.time() - note["time"] if note else 0,
        "engines": [container["name"] for container in ours if container["active"] and container["identity"]],
        "unsettled": unsettled,
    }


def _read(path: Path) -> Note | None:
    """A note that is damaged counts as none, so the host is maintained again."""
    stored = read_json(path)
    if str(stored.get("format")).isdecimal() and int(stored["format"]) > FORMAT:
        raise HostError(f"{path} has format {stored['format']}, which a later release of npufleet.ascend wrote")
    return cast("Note", stored) if stored.keys() >= _KEYS else None


def _write(path: Path, before: Note | None, entry: NoteEntry) -> Note:
    # After a failure the host may lack a device, which must not become the new normal.
    is_resumed = before and (before["progress"] != "done" or entry["progress"] == "done")
    devices, links = (before["devices"], before["links"]) if before and is_resumed else _hardware()
    note: Note = {"format": FORMAT, **entry, "time": time.time(), "devices": devices, "links": links}
    with locked(ROOT.parent):
        ROOT.mkdir(mode=0o700, exist_ok=True)
        _DIRECTORY.mkdir(exist_ok=True)
        write_file(path, FileState(json.dumps(note), 0o600, 0))
    return note


def _erase(path: Path) -> None:
    with locked(ROOT.parent), contextlib.suppress(OSError):
        path.unlink()
        _DIRECTORY.rmdir()
        remove_root_if_empty()


def _drain_gateways(owner: str) -> None:
    """On its stop signal HAProxy refuses new clients, and ends when it has answered those that it has."""

    def drain(gateway: Container) -> None:
        Runtime(gateway["runtime"]).call("stop", "-t", str(_DRAIN_SECONDS), gateway["id"], timeout=2 * _DRAIN_SECONDS)

    ours = (container for container in list_containers() if container["owner"] == owner)
    gateways = [container for container in ours if container["active"] and not container["identity"]]
    with ThreadPoolExecutor(len(gateways) or 1) as pool:
        list(pool.map(drain, gateways))


def _hardware() -> tuple[list[int], list[int]]:
    try:
        npu = driver.gather(network=False, super_pod=False)
    except HostError:  # A gateway host, or a host that has no driver yet.
        return [], []
    devices, tool = [device["id"] for device in npu["devices"]], Tool(driver.driver_prefix())
    return devices, [device for device in devices if has_ports(npu["hardware"]) and tool.link(device)["link"] == "UP"]


def _settle(note: Note, seconds: float) -> list[str]:
    """sshd answers long before the runtime does, and a link takes up to a minute to come up."""
    deadline = time.monotonic() + seconds
    while True:
        devices, links = _hardware()
        unsettled = [f"device {device} is missing" for device in note["devices"] if device not in devices]
        down = (device for device in note["links"] if device in devices and device not in links)
        unsettled += [f"the link of device {device} is not up" for device in down]
        try:
            list_containers()
        except HostError as error:
            unsettled.append(str(error))
        if not unsettled or time.monotonic() > deadline:
            return unsettled
        time.sleep(_POLL_SECONDS)
