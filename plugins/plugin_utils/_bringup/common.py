"""Helpers that network.yml and discover.yml share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ...module_utils._facts import HostFacts, Npu
from ...module_utils._findings import Findings
from ...module_utils._npu.device_network import describe_unread
from ...module_utils._npu.messages import NetworkedDevice
from .._checks.device_health import ports_of
from .._inventory.hosts import Host, read_variables
from .._inventory.settings import SETTINGS
from .._inventory.snapshot import Inventory, Snapshot, read_inventory
from .._state.calls import NoAnswer
from .._words import counted


def without_services(snapshot: Snapshot) -> Inventory:
    """Reads the inventory without its services, which may still be missing or wrong at this stage."""
    settings = {name: variants for name, variants in snapshot.shared.items() if name in SETTINGS}
    return read_inventory(replace(snapshot, shared={**settings, "ascend_services": []}), engines=())


@dataclass(frozen=True)
class DeviceReadings:
    """By host that was asked: what it said of its devices, or why it said nothing."""

    seen: Mapping[str, HostFacts]
    silent: Mapping[str, NoAnswer]
    # The hosts outside --limit that were only read, since they share an address pool.
    neighbours: Mapping[str, HostFacts] = field(default_factory=dict)

    def report_silent(self, snapshot: Snapshot, consequence: str, findings: Findings) -> None:
        needs = "a host needs root (ansible_become), and a driver that answers `npu-smi info`"
        for host, silence in self.silent.items():
            is_excused = read_variables(snapshot.hosts[host], Findings()).get("ascend_maintenance", False)
            silence.report(findings.about(hosts=[host]), consequence, is_excused, needs)


def networked_devices(npu: Npu, findings: Findings) -> dict[int, NetworkedDevice]:
    """Returns the devices that have a network port by id, and warns of hccn_tool output that was not understood."""
    devices = ports_of(npu)
    unread = [(number, *entry) for number, device in devices.items() for entry in device["settings"]["unread"].items()]
    if unread:
        more = f", nor {counted(len(unread) - 1, 'more answer')}" if len(unread) > 1 else ""
        fix = "/etc/hccn.conf is believed in its place; check this by hand"
        findings.warning("host.unread_output", describe_unread(*unread[0]) + more, fix)
    return devices


def refuse_unknown_fabric(host: Host, verb: str, findings: Findings) -> None:
    if files := host.family.fabric_files:
        message = f"the fabric of Ascend {host.hardware} cannot be {verb}, since nothing is published on how to do that"
        fix = f"supply {', '.join(files)} yourself; leave the host out with --limit, or ignore this finding"
        findings.error("fabric.unsupported", message, fix)
