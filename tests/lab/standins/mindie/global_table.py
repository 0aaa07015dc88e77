"""The global rank table, and the instances, roles and role calls that the controller makes of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import host_network
from ..failure import StartFailure
from .motor_config import SIDES
from .role_call import DP_RANKS_PER_INSTANCE
from .schema import LIST, key_problems, optional, text

Entry = dict[str, Any]
PORT_KEYS = ("predict_port", "mgmt_port", "metric_port", "inter_comm_port")
_ID = text(r"\d+")
_SERVER = {"server_id": text(), "server_ip": text(), "device": LIST, **optional(**dict.fromkeys(PORT_KEYS, _ID))}
_DEVICE_IDS = ("device_id", "device_logical_id", "rank_id")
_DEVICE = {"device_ip": text(), **dict.fromkeys(_DEVICE_IDS, _ID), **optional(super_device_id=_ID)}


@dataclass
class Instance:
    """What takes one role call: a server, the master of several, or one data-parallel rank."""

    address: str
    # In the order of PORT_KEYS. The last may be empty.
    ports: list[str]
    servers: list[Entry]
    is_one_dp_rank: bool = False
    role: str = field(default="", compare=False)
    id: int = field(default=-1, compare=False)

    @property
    def name(self) -> str:
        return host_network.endpoint(self.address, int(self.ports[1]))


class GlobalTable:
    def __init__(self, content: Any, config: Entry) -> None:
        self._config = config
        self._nodes = config["multi_node_infer_config"]
        self.version = 2 if self._nodes["multi_node_infer_enable"] else 1
        self.has_dp_servers = self.version == 2 and any(self._side(role)["enable_dist_dp_server"] for role in SIDES)
        _require("table", content, {"server_group_list": LIST})
        groups = content["server_group_list"]
        if not 2 <= len(groups) <= (98 if self.version == 2 else 3):
            raise _invalid("without multi_node_infer_enable it has 2 or 3 groups, and with it 98 at most")
        for group in groups:
            _require("group", group, {"group_id": _ID, "server_list": LIST})
        coordinators = [server for group in groups if group["group_id"] == "0" for server in group["server_list"]]
        for server in coordinators:
            _require("coordinator", server, {"server_ip": text()}, "server_ip")
        self.coordinators: list[str] = [server["server_ip"] for server in coordinators]
        self.instances = [each for group in groups if int(group["group_id"]) >= 2 for each in self._instances(group)]
        if not 1 <= len(coordinators) <= 2 or len(self.instances) < 2:
            raise _invalid("it needs 1 or 2 coordinators in group 0, and at least 2 instances from group 2 on")
        if len({instance.name for instance in self.instances}) != len(self.instances):
            raise _invalid("two servers have the same server_ip and mgmt_port")
        self._deal_roles()

    def role_call(self, instance: Instance, peers: list[Instance]) -> Entry:
        return {"local": self._describe(instance), "peers": [self._describe(peer) for peer in peers]}

    def check_sizes(self, instance: Instance) -> None:
        if self.version == 1 or instance.is_one_dp_rank:
            return
        side = self._side(instance.role)
        devices = sum(len(server["device"]) for server in instance.servers)
        if devices != side["tp_size"] * side["cp_size"] * side["dp_size"]:
            raise _invalid(
                f"the {instance.role} {instance.name} has {devices} devices, not tp_size * cp_size * dp_size"
            )

    def _side(self, role: str) -> Any:
        return self._nodes[SIDES[role]]

    def _instances(self, group: Entry) -> list[Instance]:
        servers = [_checked(server, group) for server in group["server_list"]]
        if self.version == 1:
            return [self._led_by(server, [server]) for server in servers if group["group_id"] == "2"]
        _require("group", group, {"deploy_server": _ID})
        kind = int(group["deploy_server"])
        role = self._first_role(kind)
        if not kind:
            master = min(servers, key=lambda server: min(int(device["rank_id"]) for device in server["device"]))
            return [self._led_by(master, servers, role)]
        size = self._side(role)["tp_size"] * self._side(role)["cp_size"] if role else 1
        found = []
        for server in servers:
            for index, start in enumerate(range(0, len(server["device"]), size)):
                ports = [str(self._config["initial_dist_server_port"] + 4 * index + offset) for offset in range(4)]
                part = {**server, "device": server["device"][start : start + size]}
                found.append(Instance(server["server_ip"], ports, [part], is_one_dp_rank=True, role=role))
        return found

    def _led_by(self, master: Entry, servers: list[Entry], role: str = "") -> Instance:
        defaults = [str(self._config[f"mindie_server_{name}port"]) for name in ("", "control_", "metric_")]
        ports = [master.get(key, default) for key, default in zip(PORT_KEYS, [*defaults, ""])]
        return Instance(master["server_ip"], ports, servers, role=role)

    def _first_role(self, deploy_server: int) -> str:
        prefill, decode = (self._side(role)["enable_dist_dp_server"] for role in SIDES)
        if prefill == decode:
            return {2: "prefill", 1: "decode"}.get(deploy_server, "")
        return "prefill" if bool(deploy_server) == prefill else "decode"

    def _deal_roles(self) -> None:
        role_of_size = {self._side(role)["node_machine_num"]: role for role in SIDES}
        prefills = self._count_prefills()
        for position, instance in enumerate(self.instances):
            if self._config["is_heterogeneous"]:
                hardware = instance.servers[0].get("hardware_type", "")
                instance.role = {"800I A2(32G)": "prefill", "800I A2(64G)": "decode"}.get(hardware, "")
            elif self.version == 1 or len(role_of_size) == 1:
                instance.role = "prefill" if position < prefills else "decode"
            elif not self.has_dp_servers:
                instance.role = role_of_size.get(len(instance.servers), "")
            if not instance.role:
                raise _invalid(f"no role fits the hardware_type, deploy_server or server count of {instance.name}")

    def _count_prefills(self) -> int:
        """At rates of 0 MindIE simulates the best split, for which half and half stands in."""
        prefill_rate, decode_rate = self._config["default_p_rate"] or 1, self._config["default_d_rate"] or 1
        prefills = 0
        for dealt in range(len(self.instances)):
            prefills += prefills * decode_rate <= (dealt - prefills) * prefill_rate
        return prefills

    def _describe(self, instance: Instance) -> Any:
        if self.version == 1:
            return {**_place(instance.servers[0]), "id": instance.id, "device": instance.servers[0]["device"]}
        side = self._side(instance.role)
        described, position = [], 0
        for server in instance.servers:
            ranks: dict[int, list[Entry]] = {}
            for device in server["device"]:
                dp_rank = position // (side["tp_size"] * side["cp_size"])
                ranks.setdefault(instance.id * DP_RANKS_PER_INSTANCE + dp_rank, []).append(device)
                position += 1
            listed = [{"dp_inst_id": rank, "device": devices} for rank, devices in ranks.items()]
            sizes = {key: side[key] for key in ("sp_size", "cp_size")}
            described.append({**_place(server), **sizes, "dp_inst_list": listed})
        return described


def _place(server: Entry) -> Entry:
    pod = {"super_pod_id": server["super_pod_id"]} if "super_pod_id" in server else {}
    return {"server_ip": server["server_ip"], "host_ip": server["server_id"], **pod}


def _checked(server: Any, group: Entry) -> Entry:
    _require("server", server, _SERVER, "server_id", "server_ip")
    if not 1 <= len(server["device"]) <= 128:
        raise _invalid("a server has 1 to 128 devices")
    if not all(1024 <= int(server[key]) <= 65535 for key in PORT_KEYS if key in server):
        raise _invalid("ports range from 1024 to 65535")
    for device in server["device"]:
        _require("device", device, _DEVICE, "device_ip")
        if any(int(device[key]) > 2048 for key in _DEVICE_IDS):
            raise _invalid("the ids of a device range from 0 to 2048")
    for pod in group.get("super_pod_list", []):
        _require("super pod", pod, {"super_pod_id": _ID, "server_list": LIST})
        if any(member.get("server_id") == server["server_id"] for member in pod["server_list"]):
            return {**server, "super_pod_id": pod["super_pod_id"]}
    return dict(server)


def _require(name: str, content: Any, keys: Entry, *addresses: str) -> None:
    problems = key_problems(name, content, keys, addresses)
    if problems:
        raise _invalid("; ".join(problems))


def _invalid(reason: str) -> StartFailure:
    return StartFailure(f"[RankTableLoader] The global rank table is invalid: {reason}")
