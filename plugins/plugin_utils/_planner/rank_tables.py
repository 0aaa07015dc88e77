"""Builds HCCL rank tables."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import TypedDict

from ...module_utils._findings import Findings
from ...module_utils._npu import rank_table
from .._words import id_ranges
from .layout import Slot


class TableServer(TypedDict, total=False):
    server_id: str
    container_ip: str
    host_ip: str
    device: list[dict[str, str]]


class SuperPod(TypedDict):
    super_pod_id: str | None
    server_list: list[TableServer]


class RankTable(TypedDict, total=False):
    version: str
    server_count: str
    server_list: list[TableServer]
    super_pod_list: list[SuperPod]
    status: str


def build(slots: Sequence[Slot], findings: Findings, with_every_address: bool = False) -> RankTable | None:
    """Builds the table, with ranks in slot order. Reports and returns None if an address or id is not known."""
    if unknown := [slot.host for slot in slots if slot.host.family.fabric_files]:
        message = f"too little is published to write a rank table for Ascend {unknown[0].hardware}"
        on_hosts = findings.about(hosts=[host.name for host in unknown])
        on_hosts.refuse("host.hardware", message, "use vLLM, which needs none")
        return None
    super_pod = any(slot.host.in_super_pod for slot in slots)
    # HCCL needs no NPU address on one server, nor inside one super pod.
    in_one_pod = super_pod and len({slot.host.super_pod_id for slot in slots}) == 1
    needs_ips = with_every_address or (len(slots) > 1 and not in_one_pod)
    complete = [_is_complete(slot, needs_ips, super_pod, findings.about(hosts=[slot.host.name])) for slot in slots]
    if not all(complete):
        return None
    ranks = count()
    table: RankTable = {
        "version": "1.2" if super_pod else "1.0",
        "server_count": str(len(slots)),
        "server_list": [_server(slot, ranks, super_pod) for slot in slots],
    }
    if super_pod:
        pods: dict[str | None, list[TableServer]] = {}
        for slot, server in zip(slots, table["server_list"]):
            pods.setdefault(slot.host.super_pod_id, []).append({"server_id": server["server_id"]})
        table["super_pod_list"] = [{"super_pod_id": pod, "server_list": servers} for pod, servers in pods.items()]
    table["status"] = "completed"
    rank_table.check(table, findings.about(hosts=[slot.host.name for slot in slots]))
    return table


def has_device_ips(slot: Slot, findings: Findings) -> bool:
    missing = [device for device in slot.devices if device not in slot.host.device_ips]
    if missing and slot.host.stated.bad.isdisjoint(("ascend_device_ips", "ascend_devices")):
        fix = "set ascend_device_ips; deploy.yml can also read them from the host"
        if slot.host.seen:
            fix = "give each an address with network.yml or `hccn_tool -i N -ip -s address A netmask M`"
        message = f"the rank table needs the addresses of devices {id_ranges(missing)}"
        findings.about(hosts=[slot.host.name]).refuse("rank_table.device_ip", message, fix)
    return not missing


def _is_complete(slot: Slot, needs_ips: bool, super_pod: bool, findings: Findings) -> bool:
    host = slot.host
    complete = not needs_ips or has_device_ips(slot, findings)
    if super_pod and (host.super_pod_id is None or not set(slot.devices) <= host.super_device_ids.keys()):
        if host.stated.bad.isdisjoint(("ascend_super_pod_id", "ascend_super_device_ids")):
            message = "a super pod's rank table needs ascend_super_pod_id and ascend_super_device_ids on every host"
            fix = "copy them from `npu-smi info -t spod-info -i CARD -c CHIP`"
            findings.refuse("rank_table.super_pod", message, fix)
        return False
    return complete


def _server(slot: Slot, ranks: count[int], super_pod: bool) -> TableServer:
    host = slot.host
    server: TableServer = {"server_id": host.name}
    if host.has_address:
        # MindIE finds its own entry by server_id and container_ip, and wants an address in both.
        server = {"server_id": host.address, "container_ip": host.address}
        # With host_ip but no device_ip, HCCL would go over to the host NICs.
        if super_pod and ":" not in host.address and slot.devices[0] in host.device_ips:
            server["host_ip"] = host.address
    server["device"] = [
        {
            "device_id": str(device),
            **({"device_ip": host.device_ips[device]} if device in host.device_ips else {}),
            **({"super_device_id": host.super_device_ids[device]} if super_pod else {}),
            "rank_id": str(next(ranks)),
        }
        for device in slot.devices
    ]
    return server
