"""The rules that HCCL applies to rank tables of versions 1.0 and 1.2."""

from __future__ import annotations

import ipaddress
import json
import re
from collections import Counter
from itertools import groupby
from typing import Any, Iterable, Iterator

from .._findings import Findings
from . import rank_table_2

# HCCL's own limits.
_HIGHEST_DEVICE_ID = 31
_LONGEST_SERVER_ID = 64
_LONGEST_POD_ID = 127
_DEVICE_PORTS = ("device_port", "host_port", "backup_device_port")


def render(table: Any) -> str:
    return json.dumps(table, indent=2) + "\n"


def check(table: Any, findings: Findings) -> None:
    """Reports every fault of a table that is given as data or as JSON text."""
    if isinstance(table, str):
        try:
            table = json.loads(table)
        except (ValueError, RecursionError) as error:
            findings.error("rank_table.json", f"the table is not plain JSON: {error}", "comments are not allowed")
            return
    if isinstance(table, dict) and table.get("version") == "2.0":
        rank_table_2.check(table, findings)
        return
    if not _has_server_list(table, findings):
        return
    servers = table["server_list"]
    _check_header(table, findings)
    _check_servers(servers, findings)
    _check_ranks(servers, findings)
    _check_addresses(table, findings)
    for server in servers:
        _check_ports(server, findings)
        _check_backups(server, findings)
    if table.get("version") == "1.2" and "super_pod_list" in table:
        _check_super_pods(table["super_pod_list"], servers, findings)
    elif table.get("version") == "1.2":
        message = "without super_pod_list HCCL silently ignores the super pod ids"
        findings.warning("rank_table.super_pod", message, 'add it, or use "version": "1.0"')


def _has_server_list(table: Any, findings: Findings) -> bool:
    is_legacy = isinstance(table, dict) and "version" not in table and _is_object_list(table.get("group_list"))
    if is_legacy or (isinstance(table, dict) and table.get("version") == "1.1"):
        kind = "the legacy group_list format" if is_legacy else f"version {table['version']}"
        message = f"{kind} has another schema, and was not checked"
        findings.warning("rank_table.version", message, "A2, A3 and 310P use versions 1.0 and 1.2")
        return False
    servers = table.get("server_list") if isinstance(table, dict) else None
    if _is_object_list(servers) and all(_is_object_list(server.get("device")) for server in servers or ()):
        return True
    message = "the table needs a server_list, and each server a device list; neither may be empty"
    findings.error("rank_table.shape", message, "build the table with the rank_table filter")
    return False


def _check_header(table: dict[str, Any], findings: Findings) -> None:
    if table.get("status") != "completed":
        message = f"status is {table.get('status')!r}; HCCL waits up to 30 minutes for it to be completed"
        findings.error("rank_table.status", message, 'set "status": "completed"')
    if table.get("version") not in ("1.0", "1.2"):
        findings.error(
            "rank_table.version", f"version is {table.get('version')!r}", 'use "1.0", or "1.2" for super pods'
        )
    count = len(table["server_list"])
    if "server_count" in table and _number(table["server_count"]) != count:
        message = f"server_count is {table['server_count']!r}, but server_list has {count} entries"
        findings.error("rank_table.server_count", message, f'set it to "{count}"')
    elif "server_count" not in table and table.get("version") == "1.0":
        message = "server_count is missing, which HCCL's guide asks for and MindIE needs"
        findings.warning("rank_table.server_count", message, f'set it to "{count}"')
    unquoted = sorted(set(_keys_without_strings(table)))
    if unquoted:
        findings.error("rank_table.type", f"HCCL takes only strings in {', '.join(unquoted)}", "quote the values")


def _keys_without_strings(table: dict[str, Any]) -> Iterator[str]:
    """Only the keys that HCCL reads: it ignores the others, whatever they hold."""
    servers = table["server_list"]
    pods = table["super_pod_list"] if _is_object_list(table.get("super_pod_list")) else []
    for entries, keys in (
        ([table], ("server_count",)),
        (servers, ("server_id", "host_ip")),
        (_devices(servers), ("device_id", "device_ip", "rank_id", "super_device_id", *_DEVICE_PORTS)),
        (pods, ("super_pod_id",)),
        *((pod["server_list"], ("server_id",)) for pod in pods if _is_object_list(pod.get("server_list"))),
    ):
        yield from (key for entry in entries for key in keys if not isinstance(entry.get(key, ""), str))


def _check_servers(servers: list[dict[str, Any]], findings: Findings) -> None:
    names = [_text(server, "server_id") for server in servers]
    for name in [*_repeated(names), *(name for name in names if not _fits(name, _LONGEST_SERVER_ID))]:
        message = f"server_id {name!r} is empty, repeated or longer than {_LONGEST_SERVER_ID} bytes"
        findings.error("rank_table.server_id", message, "give each server its own address or name")
    for name, server in zip(names, servers):
        ids = [_number(device.get("device_id")) for device in server["device"]]
        if _repeated(ids) or not all(0 <= number <= _HIGHEST_DEVICE_ID for number in ids):
            message = f"server {name} has the device ids {[device.get('device_id') for device in server['device']]}"
            findings.error(
                "rank_table.device_id", message, f"use each N of /dev/davinciN once, 0 to {_HIGHEST_DEVICE_ID}"
            )


def _check_ports(server: dict[str, Any], findings: Findings) -> None:
    name = _text(server, "server_id")
    for key, port in ((key, device[key]) for device in server["device"] for key in _DEVICE_PORTS if key in device):
        if not 1 <= _number(port) <= 65535:
            findings.error("rank_table.port", f"server {name} has {key} {port!r}", "use 1 to 65535")
    for port in _repeated(_text(device, "host_port") for device in server["device"] if "host_port" in device):
        findings.warning("rank_table.port", f"devices of server {name} share host_port {port}", "give each its own")


def _check_backups(server: dict[str, Any], findings: Findings) -> None:
    """HCCL reads these only on A3 with operator retry on, which a table does not tell."""
    by_id = {_number(device.get("device_id")): device for device in server["device"]}
    for number, device in by_id.items():
        where = f"device {number} of server {_text(server, 'server_id')}"
        # The two chips of a card are devices 0 and 1, 2 and 3, and so on.
        partner_id = number ^ 1
        partner, backup = by_id.get(partner_id, {}), _text(device, "backup_device_ip")
        partner_ip = _text(partner, "device_ip") or backup
        if backup and (backup != partner_ip or backup == _text(device, "device_ip")):
            message = f"{where} has backup_device_ip {backup}, which is not the other chip of its card"
            findings.warning("rank_table.address", message, f"use the address of device {partner_id}")
        if "backup_device_port" in device and device["backup_device_port"] == partner.get("device_port"):
            message = f"the backup_device_port of {where} is the device_port of the other chip of its card"
            findings.warning("rank_table.port", message, "use another, such as 16667")


def _check_ranks(servers: list[dict[str, Any]], findings: Findings) -> None:
    owners = sorted(
        (_number(device.get("rank_id")), index) for index, server in enumerate(servers) for device in server["device"]
    )
    ranks = [rank for rank, __ in owners]
    fix = f"number the devices 0 to {len(ranks) - 1}, server by server"
    missing = sorted(set(range(len(ranks))) - set(ranks))
    if missing:
        repeats = f", and these are repeated: {_repeated(ranks)}" if _repeated(ranks) else ""
        findings.error("rank_table.ranks", f"these ranks are missing: {missing}{repeats}", fix)
    elif _is_interleaved(index for __, index in owners):
        findings.error("rank_table.interleaved", "the ranks of one server are not consecutive", fix)


def _check_addresses(table: dict[str, Any], findings: Findings) -> None:
    servers = table["server_list"]
    # A device may have several addresses, with commas between them.
    ip_lists = [_text(device, "device_ip") for device in _devices(servers) if _text(device, "device_ip")]
    device_ips = [ip.strip() for ip_list in ip_lists for ip in ip_list.split(",") if ip.strip()]
    host_ips = [_text(server, "host_ip") for server in servers if _text(server, "host_ip")]
    for key, texts in (("device_ip", device_ips), ("host_ip", host_ips)):
        parsed = []
        for text in texts:
            try:
                parsed.append(ipaddress.ip_address(text))
            except ValueError:
                findings.error("rank_table.address", f"{key} {text!r} is not an address", "use IPv4 or IPv6")
        if len(servers) > 1 and len({address.version for address in parsed}) > 1:
            findings.error("rank_table.address_family", f"{key} mixes IPv4 and IPv6", "use one family on all servers")
        for address in _repeated(parsed) if key == "device_ip" else ():
            findings.error("rank_table.duplicate_ip", f"device_ip {address} is given twice", "give each device its own")
    if len({ip_list.count(",") for ip_list in ip_lists}) > 1:
        findings.error("rank_table.address", "the device_ip lists differ in length", "give every device as many")
    _check_devices_can_be_reached(table, findings)


def _check_devices_can_be_reached(table: dict[str, Any], findings: Findings) -> None:
    servers, pods = table["server_list"], table.get("super_pod_list", [])
    without_addresses = [
        _text(server, "server_id")
        for server in servers
        if not all(_text(device, "device_ip") for device in server["device"])
    ]
    if len(servers) == 1 or not without_addresses:
        return
    inside_one_pod = table.get("version") == "1.2" and isinstance(pods, list) and len(pods) <= 1
    uses_host_nics = any(
        _text(server, "host_ip") and _number(device.get("rank_id")) == 0 and not _text(device, "device_ip")
        for server in servers
        for device in server["device"]
    )
    fix = "give every device the address that `hccn_tool -i N -ip -g` prints"
    if uses_host_nics and all(_text(server, "host_ip") for server in servers):
        findings.warning("rank_table.device_ip", "without device_ip HCCL uses the host NICs, which A2 refuses", fix)
    elif uses_host_nics:
        message = "rank 0 has host_ip but no device_ip, so HCCL uses the host NICs, and a server has no host_ip"
        findings.error("rank_table.device_ip", message, fix)
    elif not inside_one_pod:
        findings.error("rank_table.device_ip", f"devices of {', '.join(without_addresses)} have no device_ip", fix)


def _check_super_pods(pods: Any, servers: list[dict[str, Any]], findings: Findings) -> None:
    def fault(message: str) -> None:
        fix = "list each server in one pod, with the ids that `npu-smi info -t spod-info` prints"
        findings.error("rank_table.super_pod", message, fix)

    if not _is_object_list(pods) or not all(_is_object_list(pod.get("server_list")) for pod in pods):
        fault("super_pod_list needs pods, and each pod a server_list")
        return
    pod_ids = [_text(pod, "super_pod_id") for pod in pods]
    if _repeated(pod_ids) or not all(_fits(pod_id, _LONGEST_POD_ID) for pod_id in pod_ids):
        fault(f"the super_pod_id values {pod_ids} are empty, repeated or longer than {_LONGEST_POD_ID} bytes")
    listed = [(_text(entry, "server_id"), index) for index, pod in enumerate(pods) for entry in pod["server_list"]]
    names = [_text(server, "server_id") for server in servers]
    if sorted(name for name, __ in listed) != sorted(names):
        fault(f"the pods list the servers {[name for name, __ in listed]}, but the table has {names}")
        return
    pod_of = dict(listed)
    if _is_interleaved(pod_of[name] for name in names):
        message = "the servers of one super pod are not next to each other"
        findings.error("rank_table.interleaved", message, "order the hosts pod by pod")
    ids = [
        (pod_of[name], _number(device.get("super_device_id")))
        for name, server in zip(names, servers)
        for device in server["device"]
    ]
    if _repeated(ids) or any(number < 0 for __, number in ids):
        fault("every device needs a super_device_id that is unique in its pod")


def _devices(servers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [device for server in servers for device in server["device"]]


def _is_object_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(entry, dict) for entry in value)


def _text(entry: dict[str, Any], key: str) -> str:
    return "" if entry.get(key) is None else str(entry[key])


def _number(value: Any) -> int:
    """-1 for anything but a decimal number."""
    return int(value) if re.fullmatch(r"[0-9]{1,18}", str(value)) else -1


def _fits(name: str, most_bytes: int) -> bool:
    return 0 < len(name.encode(errors="replace")) <= most_bytes


def _repeated(values: Iterable[Any]) -> list[Any]:
    return [value for value, count in Counter(values).items() if count > 1]


def _is_interleaved(owners: Iterable[int]) -> bool:
    return bool(_repeated(owner for owner, __ in groupby(owners)))
