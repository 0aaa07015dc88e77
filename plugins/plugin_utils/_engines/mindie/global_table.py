"""Builds the global rank table, which tells MindIE's controller about the coordinator and every server."""

from __future__ import annotations

from ....module_utils._findings import Findings
from ..._planner import rank_tables
from ..._planner.layout import Layout, Split
from . import daemons
from .config import config_of
from .sections import SERVER, Config

_PORT_NAMES = dict(zip(daemons.PORT_KEYS, ("predict_port", "mgmt_port", "metric_port", "inter_comm_port")))


def has_group_per_replica(split: Split) -> bool:
    """Whether the table needs MindIE's multi-node form, the only one that describes dp ranks and followers."""
    sides = (split.prefill[0], split.decode[0])
    return any(daemons.needs_rank_table(side) or side.sizes["dp"] > 1 or side.sizes["cp"] > 1 for side in sides)


def has_dp_daemons(split: Split) -> bool:
    return daemons.is_distributed(split.prefill[0]) or daemons.is_distributed(split.decode[0])


def listed_replicas(split: Split) -> list[Layout]:
    """Returns the replicas in service, prefill first, since the controller assigns roles in this order."""
    return [layout for layout in split.replicas if layout.in_service]


def build(split: Split, address: str) -> Config:
    """Builds the table. A replica with unknown device addresses is left out; its own check reports that."""
    found = [(layout, _group(layout)) for layout in listed_replicas(split)]
    known = [(layout, group) for layout, group in found if group]
    if has_group_per_replica(split):
        servers = [{"deploy_server": _deploy_server(layout, split), **group} for layout, group in known]
    else:
        servers = [_joined([group for _, group in known])]
    pairing = {"server_list": [{"server_ip": address}]}
    groups = [
        {"group_id": str(number), "server_count": str(len(group["server_list"])), **group}
        for number, group in enumerate([pairing, pairing, *servers])
    ]
    return {"version": "1.0", "status": "completed", "server_group_list": groups}


def _deploy_server(layout: Layout, split: Split) -> str:
    """Returns deploy_server: 0 for one daemon a host, 1 for one a dp rank, 2 for prefill if both sides have that."""
    if not daemons.is_distributed(layout):
        return "0"
    return "2" if layout.role == "prefill" and daemons.is_distributed(split.decode[0]) else "1"


def _group(layout: Layout) -> Config | None:
    table = rank_tables.build(layout.slots, Findings(), with_every_address=True)
    if table is None:
        return None
    servers = []
    for slot, server in zip(layout.slots, table["server_list"]):
        config = config_of(layout, slot)
        ports = {name: str(config[SERVER][key]) for key, name in _PORT_NAMES.items()}
        devices = zip(server["device"], layout.logical_ids(slot))
        servers.append(
            {
                "server_id": server["server_id"],
                "server_ip": slot.host.address,
                **({} if daemons.is_distributed(layout) else ports),
                "device": [{**device, "device_logical_id": str(logical)} for device, logical in devices],
            }
        )
    return {
        "server_list": servers,
        **({"super_pod_list": table["super_pod_list"]} if "super_pod_list" in table else {}),
    }


def _joined(groups: list[Config]) -> Config:
    pods: dict[str, Config] = {}
    for pod in (pod for group in groups for pod in group.get("super_pod_list", ())):
        pods.setdefault(pod["super_pod_id"], {}).update({host["server_id"]: host for host in pod["server_list"]})
    pod_list = [{"super_pod_id": pod, "server_list": list(hosts.values())} for pod, hosts in pods.items()]
    servers = [server for group in groups for server in group["server_list"]]
    return {"server_list": servers, **({"super_pod_list": pod_list} if pods else {})}
