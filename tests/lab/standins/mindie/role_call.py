"""The body of a role call, in both versions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .schema import LIST, key_problems, number, optional, text

DP_RANKS_PER_INSTANCE = 10000
_ID = text(r"\d+")
_DEVICE = {"device_id": _ID, "device_logical_id": _ID, "device_ip": text(), **optional(super_device_id=_ID)}
_SERVER = {"server_ip": text(), "host_ip": text(), **optional(super_pod_id=_ID, sp_size=number(1), cp_size=number(1))}


@dataclass
class End:
    """What a link leads to: an instance in version 1, one of its data-parallel ranks in version 2."""

    # The sizes that the caller claims for it.
    sizes: dict[str, int]
    # Each with the server_ip and super_pod_id of its server.
    devices: list[dict[str, str]] = field(default_factory=list)


@dataclass
class RoleCall:
    version: int
    local: dict[int, End]
    peers: dict[int, End]

    @property
    def local_devices(self) -> list[dict[str, str]]:
        return [device for end in self.local.values() for device in end.devices]


def parse(body: Any, version: int) -> RoleCall:
    """Raises ValueError for a bad shape."""
    _require(body, {"peers": LIST, "local": LIST if version == 2 else {}})
    if version == 1:
        return RoleCall(1, _ends([body["local"]], 1), _ends(body["peers"], 1))
    if not body["local"] or not all(isinstance(instance, list) for instance in body["peers"]):
        raise ValueError("local must not be empty, and peers must be a list of lists")
    return RoleCall(2, _ends(body["local"], 2), _ends([node for peer in body["peers"] for node in peer], 2))


def _ends(servers: list[Any], version: int) -> dict[int, End]:
    ends: dict[int, End] = {}
    id_key = "id" if version == 1 else "dp_inst_id"
    for server in servers:
        _require(server, _SERVER if version == 1 else {**_SERVER, "dp_inst_list": LIST}, "server_ip", "host_ip")
        sizes = {name: server.get(f"{name}_size", 1) for name in ("sp", "cp") if version == 2}
        place = {key: server[key] for key in ("server_ip", "super_pod_id") if key in server}
        for holder in [server] if version == 1 else server["dp_inst_list"]:
            _require(holder, {id_key: number(0, 2**64), "device": LIST})
            for device in holder["device"]:
                _require(device, _DEVICE if version == 1 else {**_DEVICE, "rank_id": _ID}, "device_ip")
                ends.setdefault(holder[id_key], End(sizes)).devices.append({**device, **place})
    return ends


def _require(content: Any, keys: dict[str, Any], *addresses: str) -> None:
    problems = key_problems("body", content, keys, addresses)
    if problems:
        raise ValueError("; ".join(problems))
