"""Helpers that network.yml and discover.yml share."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

from ...module_utils._facts import Npu
from ...module_utils._findings import Findings
from ...module_utils._npu.device_network import describe_unread
from ...module_utils._npu.messages import NetworkedDevice
from .._inventory.hosts import read_variables
from .._inventory.settings import SETTINGS
from .._inventory.snapshot import Inventory, Snapshot, read_inventory
from .._printing import headline, printable
from .._state.observations import Contact
from .._words import counted


def without_services(snapshot: Snapshot) -> Inventory:
    """Reads the inventory without its services, which may still be missing or wrong at this stage."""
    settings = {name: variants for name, variants in snapshot.shared.items() if name in SETTINGS}
    return read_inventory(replace(snapshot, shared={**settings, "ascend_services": []}), engines=())


def report_silent_hosts(snapshot: Snapshot, contact: Contact, consequence: str, findings: Findings) -> None:
    for host, reason in {**contact.unreachable, **contact.unreadable}.items():
        about, python = findings.about(hosts=[host]), contact.old_pythons.get(host)
        excused = read_variables(snapshot.hosts[host], Findings()).get("ascend_maintenance")
        report = about.warning if excused else about.refuse
        if host in contact.unreachable:
            fix = f"{consequence}; mend the connection, or set ascend_maintenance: true"
            report("host.unreachable", f"the host cannot be reached: {reason}", fix)
        elif python:
            message = f"the host has Python {python['found']}, and this controller needs {python['needed']}"
            report("host.python", message, f"{consequence}; set ansible_python_interpreter to a newer one")
        else:
            fix = f"{consequence}; a host needs root (ansible_become), and a driver that answers `npu-smi info`"
            report("host.unreadable", f"cannot read the host's devices: {reason}", fix)


def networked_devices(npu: Npu, findings: Findings) -> dict[int, NetworkedDevice]:
    """Returns the devices that have a network port by id, and warns of hccn_tool output that was not understood."""
    devices = {device["id"]: cast(NetworkedDevice, device) for device in npu["devices"] if "settings" in device}
    unread = [(number, *entry) for number, device in devices.items() for entry in device["settings"]["unread"].items()]
    if unread:
        more = f", nor {counted(len(unread) - 1, 'more answer')}" if len(unread) > 1 else ""
        fix = "/etc/hccn.conf is believed in its place; check this by hand"
        findings.warning("host.unread_output", describe_unread(*unread[0]) + more, fix)
    return devices


def failure(lead: str, findings: Findings) -> str:
    errors = findings.errors()
    more = f" (and {len(errors) - 3} more above)" if len(errors) > 3 else ""
    return printable(f"{lead}: {'; '.join(map(headline, errors[:3]))}{more}") if errors else ""
