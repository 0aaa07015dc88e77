"""Gathers what a host's Ascend driver and tools say about its devices."""

from __future__ import annotations

import os
import re

from .._facts import Device, DeviceNetwork, FaultCodes, Npu, SmiDevice
from .._host.commands import HostError, run
from .._host.files import read_settings
from .hardware import family_of, has_ports
from .hccn import Tool
from .npu_smi import parse_fault_codes, parse_fields, parse_info

STANDARD_PREFIX = "/usr/local/Ascend"
# An idle device shows up to about 4200 MB in use.
IDLE_MB = 5000
# A faulty chip may never answer, and must not hold up the run for long.
_QUERY_SECONDS = 15


class UnknownOutput(HostError):
    """npu-smi succeeded, but printed something that we cannot read."""


def driver_prefix() -> str:
    return read_settings("/etc/ascend_install.info").get("Driver_Install_Path_Param", "").rstrip("/") or STANDARD_PREFIX


def relocated(path: str, prefix: str) -> str:
    """Where a file of the driver is on a host that installed it under another prefix."""
    return prefix + path[len(STANDARD_PREFIX) :] if path.startswith(f"{STANDARD_PREFIX}/") else path


def device_ids() -> list[int]:
    """The N of each /dev/davinciN."""
    return sorted(int(name[len("davinci") :]) for name in os.listdir("/dev") if re.fullmatch(r"davinci\d+", name))


def gather(network: bool = True, super_pod: bool = True, links: bool = True, trusts_file: bool = False) -> Npu:
    """Describes the host's devices. Addresses, links and super pod ids are optional: each costs a call a device."""
    prefix, output = driver_prefix(), run(["npu-smi", "info"])
    try:
        table = parse_info(output.text)
    except ValueError as error:
        raise (HostError if output.status else UnknownOutput)(str(error)) from error
    listed = _with_physical_ids(table["devices"])
    hardware, tool = family_of(listed[0]["name"]), Tool(prefix)
    devices: list[Device] = []
    for device in listed:
        slot = (device["card"], device["chip"])
        pids = [entry["pid"] for entry in table["processes"] if (entry["card"], entry["chip"]) == slot]
        unasked: DeviceNetwork = {
            "ip": None,
            "saved_ip": None,
            "netmask": None,
            "ipv6": None,
            "link": None,
            "unread": {},
        }
        port = tool.network(device["id"], links, trusts_file) if network and has_ports(hardware) else unasked
        devices.append({**device, **port, **_fault_codes(device), "pids": pids, "super_device_id": None})
    return {
        "hardware": hardware,
        "driver_version": read_settings(f"{prefix}/driver/version.info").get("Version"),
        "super_pod_id": _read_super_pod(devices) if super_pod and hardware == "a3" else None,
        "devices": devices,
    }


def query(device: SmiDevice, subject: str) -> str:
    """What `npu-smi info -t SUBJECT` says of one chip."""
    command = ["npu-smi", "info", "-t", subject, "-i", str(device["card"]), "-c", str(device["chip"])]
    return run(command, timeout=_QUERY_SECONDS).text


def describe_board(card: int) -> str:
    """What npu-smi says of a card, among it the versions of the driver and the firmware that run."""
    return run(["npu-smi", "info", "-t", "board", "-i", str(card)], timeout=_QUERY_SECONDS).text


def _fault_codes(device: SmiDevice) -> FaultCodes:
    return {} if device["health"].lower() == "ok" else {"fault_codes": parse_fault_codes(query(device, "health"))}


def _with_physical_ids(devices: list[SmiDevice]) -> list[SmiDevice]:
    """Replaces the logical ids that npu-smi shows on 310P, which count the device nodes in order."""
    devices = sorted(devices, key=lambda device: device["id"])
    if devices[0]["id_is_physical"]:
        return devices
    nodes = device_ids()
    if len(nodes) != len(devices):
        raise HostError(f"npu-smi shows {len(devices)} devices, but /dev holds {len(nodes)} davinci nodes")
    return [{**device, "id": node, "id_is_physical": True} for device, node in zip(devices, nodes)]


def _read_super_pod(devices: list[Device]) -> str | None:
    """Fills in each device's super device id, and returns the id of the pod."""
    pod = None
    for device in devices:
        fields = parse_fields(query(device, "spod-info"))
        device["super_device_id"] = fields.get("SDID")
        pod = fields.get("Super Pod ID", pod)
    return pod
