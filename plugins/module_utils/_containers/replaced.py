"""Stops a container that a service `replaces`, and starts it again. We never remove it.

/var/lib/npufleet-ascend/.replaced/ID.json says what it was like, from before it is stopped until ours serves or it is
started again. So the run after a killed one can still go back to it.
"""

from __future__ import annotations

import contextlib
import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, cast

from .._facts import Npu
from .._host.changes import Changes
from .._host.commands import HostError, find_program
from .._host.files import FileState, locked, read_json, write_file
from .._messages import Container, OrderResult, Replaced, order_result
from .foreign import Foreign
from .generations import ROOT, remove_root_if_empty
from .runtime import Runtime

if TYPE_CHECKING:
    from .._orders import AwaitReplaced, ForReplaced

FORMAT = 1
_RECORDS = ROOT / ".replaced"
# The unit with which Podman starts containers at boot.
_PODMAN_AT_BOOT = Path("/etc/systemd/system/podman-restart.service.d")


def describe(container: Container, npu: Npu | None) -> Replaced:
    recorded = read_json(_record(container["id"])).get("container")
    if recorded and not container["active"]:
        return cast(Replaced, {**recorded, "active": False, "is_deleted_on_stop": False})
    foreign = Foreign.of(container)
    users, listeners = foreign.device_users(npu), foreign.listeners()
    engines = [*listeners.values(), *(process for own in users.values() for process in own)]
    return {
        "runtime": container["runtime"],
        "id": container["id"],
        "name": container["name"],
        "active": container["active"],
        "was_active": container["active"],
        "devices": sorted(users),
        "ports": sorted({*listeners, *(port for __, port in (foreign.published or {}).values())}),
        "given_devices": foreign.main.devices if foreign.main else container["devices"],
        # A killed run may have changed it already.
        "restart_policy": recorded["restart_policy"] if recorded else foreign.restart_policy,
        "no_way_back": foreign.why_no_way_back(engines),
        "is_deleted_on_stop": foreign.is_deleted_on_stop,
        "unit": (foreign.entry["Config"].get("Labels") or {}).get("PODMAN_SYSTEMD_UNIT"),
    }


def carry_out(order: ForReplaced | AwaitReplaced, deadline: float, changes: Changes) -> OrderResult:
    old, action = order["replaced"], order["action"]
    if action == "await replaced":
        return _wait_for(old, deadline)
    if action == "stop replaced" and (old["active"] or not old["was_active"]):
        changes.note(f"{old['name']}: stopped, and no longer started at boot")
    elif action == "start replaced":
        changes.note(f"{old['name']}: put back as it was")
    if not changes.check_mode:
        {"stop replaced": _stop, "start replaced": _start, "forget replaced": _forget}[action](old)
    return order_result("done")


def _stop(old: Replaced) -> None:
    with locked(ROOT.parent):
        ROOT.mkdir(mode=0o700, exist_ok=True)
        _RECORDS.mkdir(exist_ok=True)
        write_file(_record(old["id"]), FileState(json.dumps({"format": FORMAT, "container": old}), 0o600, 0))
    _keep_down_at_boot(old, True)
    try:
        Runtime(old["runtime"]).stop(old["id"])
    except HostError:
        if _exists(old):  # With --rm, a container goes as soon as another replica has stopped it.
            raise


def _start(old: Replaced) -> None:
    if _exists(old):
        _keep_down_at_boot(old, False)
        if old["was_active"]:
            Runtime(old["runtime"]).call("start", old["id"], timeout=300)
    _forget(old)


def _forget(old: Replaced) -> None:
    with locked(ROOT.parent), contextlib.suppress(OSError):
        _record(old["id"]).unlink()
        _RECORDS.rmdir()
        remove_root_if_empty()


def _wait_for(old: Replaced, deadline: float) -> OrderResult:
    """An engine opens its port when it has loaded. We know too little of a foreign engine to send it a request."""
    if old["no_way_back"]:
        return order_result("failed", f"the container {old['name']} does not serve again: {old['no_way_back']}")
    while True:
        foreign = Foreign(old["runtime"], old["id"])
        if not foreign.main:
            return order_result("failed", f"the container {old['name']} was started again, and has stopped")
        if foreign.listeners().keys() >= set(old["ports"]):
            return order_result("done")
        if time.monotonic() >= deadline:
            return order_result("waiting", f"the container {old['name']} is loading")
        time.sleep(0.5)


def _keep_down_at_boot(old: Replaced, is_kept_down: bool) -> None:
    if old["restart_policy"] == "no":
        return
    drop_in = _PODMAN_AT_BOOT / f"npufleet-ascend-{old['id'][:12]}.conf"
    try:
        Runtime(old["runtime"]).call(
            "update", f"--restart={'no' if is_kept_down else old['restart_policy']}", old["id"]
        )
    except HostError:
        if old["runtime"] != "podman":
            raise
        # Before 5.1 Podman cannot change a policy, so its unit has to stop the container again.
        if is_kept_down:
            _PODMAN_AT_BOOT.mkdir(parents=True, exist_ok=True)
            text = f"[Service]\nExecStartPost=-{find_program('podman')} stop {old['id']}\n"
            write_file(drop_in, FileState(text, 0o644, 0))
    if not is_kept_down:
        with contextlib.suppress(FileNotFoundError):
            drop_in.unlink()


def _exists(old: Replaced) -> bool:
    return old["id"] in Runtime(old["runtime"]).call("ps", "--all", "--quiet", "--no-trunc").split()


def _record(container_id: str) -> Path:
    return _RECORDS / f"{container_id}.json"
