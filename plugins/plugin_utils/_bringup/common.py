"""What both jobs start from and end with."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._findings import Findings
from ...module_utils._npu.device_network import describe_unread
from .._inventory.hosts import read_variables
from .._inventory.settings import SETTINGS
from .._inventory.snapshot import Inventory, Snapshot, read_inventory
from .._printing import headline, printable
from .._state.observations import Contact
from .._words import counted


def without_services(snapshot: Snapshot) -> Inventory:
    """Services may be missing or wrong: neither job needs them."""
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


def networked_devices(seen: Mapping[str, Any], findings: Findings) -> dict[int, Mapping[str, Any]]:
    """By id, the devices that have a network port. Answers that could not be read are reported."""
    devices = {device["id"]: device for device in seen["npu"]["devices"] if "settings" in device}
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
