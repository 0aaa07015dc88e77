"""Reads and changes the network settings of a host's devices."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator, Mapping, Sequence, cast

from .._containers.runtime import all_containers, default_runtime, installed_runtimes
from .._facts import Npu
from .._findings import Findings, describe_errors
from .._host import sockets
from .._host.changes import Changes
from .._host.commands import HostError, require_root
from .._host.files import locked
from .._messages import Container
from . import driver
from .device_settings import check, completed, differing, is_on_subnet
from .hardware import has_ports
from .hccn import Tool
from .messages import (
    CurrentSettings,
    DeviceObservation,
    DeviceQuestions,
    DeviceSettings,
    NetworkedDevice,
    SettingsResult,
)


def observe_devices(questions: DeviceQuestions, check_mode: bool) -> DeviceObservation:
    npu, addresses = _gather(super_pod=questions["discovering"]), sockets.interfaces_by_address()
    holders, tool = holders_of(npu), Tool(driver.driver_prefix())
    for found in npu["devices"] if has_ports(npu["hardware"]) else ():
        device = cast(NetworkedDevice, found)
        now = tool.settings(device["id"], tls=True, read_only=check_mode or questions["discovering"])
        device.update({"settings": now, "ip": now["live"]["address"], "ipv6": now["ipv6"]})
        device["holder"] = holders.get(device["id"])
        if questions["discovering"]:
            link = tool.link(device["id"])
            device.update({"link": link["link"], "unread": link["unread"]})
    return {
        "npu": npu,
        "addresses": addresses,
        "main_address": sockets.main_address(addresses),
        "runtime": default_runtime(),
    }


def set_devices(by_id: Mapping[str, DeviceSettings], changes: Changes) -> None:
    wanted = {int(device): by_id[device] for device in sorted(by_id, key=int)}
    configure(wanted, changes.check_mode, {"diff": changes.diffs, "warnings": [], "settings": {}})


def configure(wanted: Mapping[int, DeviceSettings], check_mode: bool, result: SettingsResult) -> None:
    """Applies the settings once all pass the checks. `result` is filled in step by step, to outlast an error."""
    # Keeps a second run on this host from setting the same devices meanwhile.
    with locked(Path("/dev")):
        npu, tool, findings = _gather(super_pod=False), Tool(driver.driver_prefix()), Findings()
        _require_ports(npu, wanted)
        now = {device: tool.settings(device, "tls" in given, check_mode) for device, given in wanted.items()}
        for device, given in wanted.items():
            check(device, given, now[device], findings)
            result["warnings"] += [describe_unread(device, *unread) for unread in now[device]["unread"].items()]
        if findings.errors():
            raise HostError(describe_errors(findings))
        result["warnings"] += [finding.message for finding in findings]
        targets = {device: _target(given, now[device]) for device, given in wanted.items()}
        result["settings"] = {device: {**now[device]["live"], **target} for device, target in targets.items()}
        pending = {device: target for device, target in targets.items() if differing(target, now[device])}
        if pending:
            _require_idle(npu, pending)
            _require_unused_addresses(npu, pending, tool)
        for device in pending if check_mode else _in_turn(pending, now, tool):
            result["diff"].append(_diff(device, pending[device], now[device]))
            if not check_mode:
                _set(device, pending[device], tool)


def describe_unread(device: int, subject: str, said: str) -> str:
    return f"cannot read what `hccn_tool -i {device} {subject} -g` said: {said!r}"


def _gather(super_pod: bool) -> Npu:
    require_root()
    return driver.gather(network=False, super_pod=super_pod)


def holders_of(npu: Npu) -> dict[int, str]:
    """Finds the devices that are or may be in use, each with a phrase that says why."""
    holders = {}
    for device in npu["devices"]:
        if device["pids"]:
            holders[device["id"]] = f"process {device['pids'][0]} runs on it"
        elif device["memory_used_mb"] > driver.IDLE_MB:  # Old drivers list no processes.
            holders[device["id"]] = f"{device['memory_used_mb']} MB of its memory are taken"
    try:
        active = [container for container in list_containers() if container["active"]]
    except HostError as error:
        return {**{device["id"]: f"a container may hold it, since {error}" for device in npu["devices"]}, **holders}
    for container in active:
        holders.update(dict.fromkeys(container["devices"], f"the container {container['name']} holds it"))
    return holders


def list_containers() -> list[Container]:
    """Lists the host's containers, passing over a runtime that is installed but does not answer."""
    runtimes = installed_runtimes()
    for runtime in runtimes:
        try:
            return all_containers(runtime)
        except HostError:
            if runtime == runtimes[-1]:
                raise
    return []


def _require_ports(npu: Npu, wanted: Mapping[int, DeviceSettings]) -> None:
    if not has_ports(npu["hardware"]):
        raise HostError(f"{str(npu['hardware']).upper()} devices have no network port to set with hccn_tool")
    present = [device["id"] for device in npu["devices"]]
    for device in wanted.keys() - set(present):
        raise HostError(f"there is no device {device}; the host has {', '.join(map(str, present))}")


def _require_idle(npu: Npu, pending: Mapping[int, DeviceSettings]) -> None:
    busy = [f"device {device} is in use: {why}" for device, why in sorted(holders_of(npu).items()) if device in pending]
    if busy:
        raise HostError(f"{'; '.join(busy)}. Nothing was set; stop what is serving first")


def _require_unused_addresses(npu: Npu, pending: Mapping[int, DeviceSettings], tool: Tool) -> None:
    claimed = {target["address"]: device for device, target in pending.items() if "address" in target}
    for other in (device["id"] for device in npu["devices"] if claimed and device["id"] not in claimed.values()):
        address = tool.network(other)["ip"]
        if address in claimed:
            raise HostError(f"device {claimed[address]} cannot have {address}, which is the address of device {other}")


def _target(wanted: DeviceSettings, now: CurrentSettings) -> DeviceSettings:
    target, gateway = completed(wanted, now), now["live"]["gateway"]
    moves = "address" in target and target["address"] != now["live"]["address"]
    # A temporary address during a swap drops the gateway, so it has to be set again.
    return {"gateway": gateway, **target} if moves and gateway and is_on_subnet(gateway, target) else target


def _in_turn(pending: Mapping[int, DeviceSettings], now: Mapping[int, CurrentSettings], tool: Tool) -> Iterator[int]:
    """Yields each device once its new address is free. In a swap, a device gets a link-local address meanwhile."""
    waiting = list(pending)
    held = {device: now[device]["live"]["address"] for device in pending if now[device]["live"]["address"]}

    def in_the_way(device: int) -> list[int]:
        return [
            other for other, address in held.items() if other != device and address == pending[device].get("address")
        ]

    while waiting:
        device = min(waiting, key=lambda candidate: len(in_the_way(candidate)))
        for other in in_the_way(device):
            tool.change(other, "-ip", "address", f"169.254.1.{other + 1}", "netmask", now[other]["live"]["netmask"])
            del held[other]
        yield device
        waiting.remove(device)
        held.pop(device, None)


def _set(device: int, target: DeviceSettings, tool: Tool) -> None:
    def still_differing() -> Sequence[str]:
        return differing(target, tool.settings(device, "tls" in target, read_only=False))

    names = still_differing()
    if "address" in names or "netmask" in names:
        tool.change(device, "-ip", "address", target["address"], "netmask", target["netmask"])
        names = still_differing()  # A new address may have taken the gateway with it.
    if "gateway" in names:
        tool.change(device, "-gateway", "gateway", target["gateway"])
    if "netdetect" in names:
        tool.change(device, "-netdetect", "address", target["netdetect"])
    if "tls" in names:
        tool.change(device, "-tls", "enable", "1" if target["tls"] else "0")
    names = still_differing() if names else []
    if names:
        raise HostError(f"hccn_tool reported no error, but did not set the {' and '.join(names)} of device {device}")


def _diff(device: int, target: DeviceSettings, now: CurrentSettings) -> dict[str, str]:
    def spelt(name: str, value: object) -> str:
        if value is None:
            return "not known" if name == "tls" else "none"
        return ("on" if value else "off") if name == "tls" else str(value)

    before = after = ""
    for name in differing(target, now):
        live, saved = now["live"][name], now["saved"][name]
        note = f" (/etc/hccn.conf has {spelt(name, saved)})" if live == target[name] else ""
        before += f"{name}: {spelt(name, live)}{note}\n"
        after += f"{name}: {spelt(name, target[name])}\n"
    return {"before_header": f"device {device}", "after_header": f"device {device}", "before": before, "after": after}
