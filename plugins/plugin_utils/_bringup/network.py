"""Compares the NPU network of the inventory with the hosts, and decides what to set."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

from ...module_utils._findings import Findings
from ...module_utils._npu import device_settings
from ...module_utils._npu.messages import CurrentSettings, DeviceSettings
from .._checks.host_checks import compare_with_inventory
from .._inventory import device_pool
from .._inventory.addresses import as_address
from .._inventory.hosts import Host, resolve_host, stated_network
from .._inventory.snapshot import Snapshot
from .._printing import report_of
from .._words import counted, id_ranges, listed, natural_order
from . import common


@dataclass
class NetworkDecision:
    findings: Findings
    # By host and device: all of its settings, for a device on which some differ.
    changes: dict[str, dict[str, DeviceSettings]]
    report: str


class _DeviceToSet(NamedTuple):
    host: str
    id: int
    wanted: DeviceSettings
    # None where the host was not asked or did not answer.
    now: CurrentSettings | None = None
    holder: str | None = None

    @property
    def differing(self) -> Sequence[str]:
        if not self.now:
            return []
        return device_settings.differing(device_settings.completed(self.wanted, self.now), self.now)

    @property
    def addresses(self) -> set[str]:
        """The address that the inventory gives the device, and its present address if that will stay."""
        given = self.wanted.get("address")
        kept = self.now["live"]["address"] if self.now and (self.holder or not given) else None
        return {address for address in (given, kept) if address}


def decide_network(snapshot: Snapshot, readings: common.DeviceReadings) -> NetworkDecision:
    inventory = common.without_services(snapshot)
    findings = inventory.findings
    if inventory.settings.only:
        message = "ascend_only picks services, and the network is set by host"
        findings.refuse("value.invalid", message, "remove it, and pick hosts with --limit")
    asked = {*readings.seen, *readings.silent}
    devices: list[_DeviceToSet] = []
    # A host outside --limit matters only for the addresses that it claims.
    about = {name: (findings if name in asked else Findings()).about(hosts=[name]) for name in snapshot.hosts}
    seen = {**readings.neighbours, **readings.seen}
    names = sorted(snapshot.hosts, key=natural_order)
    hosts = {name: resolve_host(name, snapshot.hosts[name], about[name], seen.get(name)) for name in names}
    for name, host in {**hosts, **_from_pools(hosts, readings, findings)}.items():
        devices += _devices_of(host if name in asked else replace(host, seen=None), about[name])
    _check_duplicates(devices, asked, findings)
    is_refused = bool(findings.errors())
    readings.report_silent(snapshot, "its devices are left as they are", findings)
    _report_busy([device for device in devices if device.holder and device.differing], findings)
    changing = [device for device in devices if device.differing and not device.holder and not is_refused]
    changes: dict[str, dict[str, DeviceSettings]] = {}
    for device in changing:
        changes.setdefault(device.host, {})[str(device.id)] = device.wanted
    report = report_of([_lines(changing)], findings, f"{counted(len(changing), 'device')} to set")
    return NetworkDecision(findings, changes, report)


def _from_pools(hosts: dict[str, Host], readings: common.DeviceReadings, findings: Findings) -> dict[str, Host]:
    """Only the hosts of this run get addresses, and only if the addresses of the pool's other hosts are known."""
    ports = (device for host in hosts.values() for device in common.networked_devices(host.npu, Findings()).values())
    live = [
        str(value)
        for device in ports
        for own in (device["settings"]["live"], device["settings"]["saved"])
        for value in own.values()
    ]
    given = device_pool.with_pool_addresses(hosts.values(), readings.seen, live, findings)
    unknown = [name for name, host in hosts.items() if device_pool.takes_from_a_pool(host) and not host.seen]
    if given and unknown:
        message = f"{listed(unknown, most=4)} could not be read, and may have addresses of the pool"
        findings.error("fabric.pool", message, "reach them; if they have none, ignore this finding")
    return given


def _devices_of(host: Host, findings: Findings) -> Iterator[_DeviceToSet]:
    wanted = cast("dict[int, DeviceSettings]", stated_network(host, findings))
    for number, address in host.from_pool.items():
        wanted[number] = {"netmask": device_pool.netmask_of(host), **wanted[number], "address": address}
    if host.seen:
        # The devices' addresses are not compared, since this run is about to set them.
        compare_with_inventory(replace(host, device_ips={}), host.seen, findings)
    if not host.family.has_ports:
        common.refuse_unknown_fabric(host, "set", findings)
        if "ascend_device_ips" in host.stated and not host.family.fabric_files:
            findings.warning("fabric.no_ports", "310P devices have no network port to set", "remove ascend_device_ips")
        return
    seen = common.networked_devices(host.seen["npu"], findings) if host.seen and host.seen["npu"] else {}
    without_address = []
    for number in sorted(seen or wanted):
        now = seen[number]["settings"] if seen else None
        given = wanted.get(number, {})
        if now and now["ipv6"] and given.get("address") == as_address(now["ipv6"]):
            given = _only_tls(given)
        elif now and not now["live"]["address"] and "address" not in given:
            given = _only_tls(given)
            if not now["ipv6"]:
                without_address.append(number)
        if not host.stated.bad and (now or ":" not in (given.get("address") or "")):
            device_settings.check(number, given, now, findings)
        yield _DeviceToSet(host.name, number, given, now, seen[number]["holder"] if seen else None)
    if without_address and not host.stated.bad:
        fix = "set ascend_device_ips, unless the host works alone"
        findings.warning(
            "fabric.no_address", f"devices {id_ranges(without_address)} have no address, and are given none", fix
        )


def _only_tls(settings: DeviceSettings) -> DeviceSettings:
    return {"tls": settings["tls"]} if "tls" in settings else {}


def _check_duplicates(devices: list[_DeviceToSet], asked: set[str], findings: Findings) -> None:
    users = defaultdict(list)
    for device in devices:
        for address in device.addresses:
            users[address].append(device)
    for address, sharing in users.items():
        about = findings.about(hosts=[device.host for device in sharing])
        is_given = any(device.host in asked and device.wanted.get("address") == address for device in sharing)
        if len(sharing) > 1 and any(device.host in asked for device in sharing):
            names = []
            for device in sharing:
                remark = "" if device.wanted.get("address") == address else " (which keeps it)"
                names.append(f"device {device.id} of {device.host}{remark}")
            report = about.error if is_given else about.warning
            report("fabric.duplicate", f"{address} is the address of {listed(names, most=4)}", "give each its own")


def _report_busy(devices: list[_DeviceToSet], findings: Findings) -> None:
    groups = defaultdict(list)
    for device in devices:
        groups[device.host, device.holder, listed(device.differing)].append(device.id)
    for (host, holder, names), ids in groups.items():
        message = f"the {names} of device {id_ranges(ids)} cannot be set while it is serving: {holder}"
        fix = "stop what uses it (stop.yml for a replica) and run again, or state what the device has"
        findings.about(hosts=[host]).refuse("device.busy", message, fix)


def _lines(changing: list[_DeviceToSet]) -> list[str]:
    groups = defaultdict(list)
    for device in changing:
        groups[device.host, listed(device.differing)].append(device.id)
    return [f"{host}: set the {names} of device {id_ranges(ids)}" for (host, names), ids in groups.items()]
