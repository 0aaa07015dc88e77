"""The rank table, as checked first by MindIE and then by HCCL."""

from __future__ import annotations

import json
import os
import socket
from typing import Any

from .. import host_network
from ..channel import hang
from ..driver import Device, Driver
from ..failure import CannFailure, StartFailure

Server = dict[str, Any]


class RankTable:
    def __init__(self, text: str, fewest_servers: int = 2) -> None:
        try:
            self.content: dict[str, Any] = json.loads(text)
            self.servers: list[Server] = self.content["server_list"]
            self._check_for_mindie(fewest_servers)
        except (ValueError, TypeError, KeyError) as error:
            raise StartFailure(f"Ranktable file is invalid: {error!r}") from None
        self.world_size = sum(len(server["device"]) for server in self.servers)

    @property
    def master(self) -> Server:
        for server in self.servers:
            if any(entry["rank_id"] == "0" for entry in server["device"]):
                return server
        raise _hccl_refusal("there is no rank 0")

    def own_server(self) -> Server:
        address = os.environ.get("MIES_CONTAINER_IP") or _hostname_address()
        for server in self.servers:
            if address == server["container_ip"] or os.environ.get("HOST_IP") == server["server_id"]:
                return server
        raise StartFailure(f"Ranktable has no entry for this node ({address}), so it has no device")

    def check_for_hccl(self, driver: Driver, visible: list[Device]) -> list[Device]:
        """Returns this node's devices."""
        self._check_header()
        entries = [entry for server in self.servers for entry in server["device"]]
        if sorted(int(entry["rank_id"]) for entry in entries) != list(range(self.world_size)):
            raise _hccl_refusal(f"the rank_ids are not 0 to {self.world_size - 1}")
        _require_unique("server_id", self.servers)
        _require_unique("device_ip", entries)
        if len({host_network.family_of(entry["device_ip"]) for entry in entries}) > 1:
            raise _hccl_refusal("device_ip mixes IPv4 and IPv6")
        own = self.own_server()["device"]
        _require_unique("device_id", own)
        devices = [_true_device(entry, visible) for entry in own]
        if self.content["version"] == "1.2" and driver.hardware == "a3" and "super_pod_list" in self.content:
            self._check_super_pods(driver, own, devices)
        return devices

    def _check_for_mindie(self, fewest_servers: int) -> None:
        if not fewest_servers <= _decimal(self.content, "server_count", 60) == len(self.servers):
            raise ValueError(f"server_count must be {fewest_servers} to 60 and equal the length of server_list")
        sizes = {len(server["device"]) for server in self.servers}
        if len(sizes) > 1 or not 1 <= min(sizes) <= 32:
            raise ValueError("every server must have the same number of devices, 1 to 32")
        for server in self.servers:
            _address(server, "server_id")
            _address(server, "container_ip")
            for entry in server["device"]:
                _decimal(entry, "device_id", 63)
                _decimal(entry, "rank_id", min(511, min(sizes) * len(self.servers) - 1))
                _address(entry, "device_ip")

    def _check_header(self) -> None:
        if not _has_only_strings(self.content):
            raise _hccl_refusal("every value must be a string")
        if self.content.get("version") not in ("1.0", "1.2") or "status" not in self.content:
            raise _hccl_refusal("version must be 1.0 or 1.2, and status must be present")
        if self.content["status"] != "completed":
            print("[INFO] HCCL: waiting for the status of the rank table to become completed", flush=True)
            hang()

    def _check_super_pods(self, driver: Driver, entries: list[dict[str, str]], devices: list[Device]) -> None:
        pods = self.content["super_pod_list"]
        _require_unique("super_pod_id", pods)
        in_pods = sorted(str(server.get("server_id")) for pod in pods for server in pod.get("server_list", []))
        if in_pods != sorted(server["server_id"] for server in self.servers):
            raise _hccl_refusal("super_pod_list must name every server once")
        for entry, device in zip(entries, devices):
            if entry.get("super_device_id") != str(driver.super_device_id(device)):
                raise _hccl_refusal(f"super_device_id of device {device.id} is not {driver.super_device_id(device)}")


def _true_device(entry: dict[str, str], visible: list[Device]) -> Device:
    device = next((device for device in visible if device.id == int(entry["device_id"])), None)
    if device is None:
        raise _hccl_refusal(f"device_id {entry['device_id']} is not the physical id of a device of this process")
    if device.address != entry["device_ip"]:
        raise CannFailure(f"HcclCommPrepare fail, ret: 0x9. Device {device.id} cannot listen on {entry['device_ip']}")
    return device


def _decimal(holder: dict[str, Any], key: str, highest: int) -> int:
    value = holder[key]
    if not isinstance(value, str) or not value.isdigit() or int(value) > highest:
        raise ValueError(f"{key} must be a string that holds a number from 0 to {highest}")
    return int(value)


def _address(holder: dict[str, Any], key: str) -> None:
    if not host_network.is_address(holder.get(key)) or holder[key] == "0.0.0.0":
        raise ValueError(f"{key} is invalid in ranktable file")


def _require_unique(key: str, holders: list[dict[str, Any]]) -> None:
    values = [holder.get(key) for holder in holders]
    if None in values or len(set(values)) != len(values):
        raise _hccl_refusal(f"{key} is missing or repeated")


def _has_only_strings(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(_has_only_strings, value.values()))
    if isinstance(value, list):
        return bool(value) and all(map(_has_only_strings, value))
    return isinstance(value, str)


def _hostname_address() -> str:
    try:
        return socket.gethostbyname(socket.gethostname())
    except OSError:
        return ""


def _hccl_refusal(reason: str) -> CannFailure:
    return CannFailure(f"Config_Error_Ranktable(EI0014): The ranktable is invalid: {reason}")
