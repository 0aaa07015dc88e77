"""Valid MindIE files, for tests to use or to spoil."""

from __future__ import annotations

from typing import Any

from ..standins.mindie.motor_config import shipped_files
from ..standins.mindie.shipped import shipped_config
from .harness import ADDRESS, DENSE


def valid_config(multi_node: bool = False) -> dict[str, Any]:
    config = shipped_config()
    config["ServerConfig"].update(httpsEnabled=False, managementIpAddress="127.0.0.1")
    backend = config["BackendConfig"]
    backend.update(interNodeTLSEnabled=False, npuDeviceIds=[[0, 1]], multiNodesInferEnabled=multi_node)
    backend["ModelDeployConfig"]["ModelConfig"][0].update(modelWeightPath=DENSE, worldSize=2)
    return config


def valid_rank_table() -> dict[str, Any]:
    """Devices 2 and 3 of the lab's first two A2 servers."""
    servers = [
        {
            "server_id": address,
            "container_ip": address,
            "device": [
                {
                    "device_id": f"{2 + n}",
                    "device_ip": f"198.51.100.{10 * index + 13 + n}",
                    "rank_id": f"{2 * index + n}",
                }
                for n in range(2)
            ],
        }
        for index, address in enumerate(ADDRESS.values())
    ]
    return {"version": "1.0", "status": "completed", "server_count": "2", "server_list": servers}


def spoil(content: Any, path: str, value: object) -> None:
    """Sets the key at a dotted path, or deletes it for None."""
    *parents, last = path.split(".")
    for parent in parents:
        content = content[int(parent) if parent.isdigit() else parent]
    if value is None:
        del content[last]
    else:
        content[last] = value


def valid_motor_config(program: str) -> dict[str, Any]:
    config = shipped_files()[f"conf/ms_{program}.json"]
    return {**config, "tls_config": dict.fromkeys(config["tls_config"], False)}


def valid_global_table(group_each: bool = False) -> dict[str, Any]:
    """The same servers, with the coordinator and the controller on the first."""
    servers = [
        {
            "server_id": server["server_id"],
            "server_ip": server["server_id"],
            "device": [{**device, "device_logical_id": f"{n}"} for n, device in enumerate(server["device"])],
        }
        for server in valid_rank_table()["server_list"]
    ]
    lists = [[{"server_ip": ADDRESS["npu-01"]}]] * 2 + ([[server] for server in servers] if group_each else [servers])
    groups = [{"group_id": f"{n}", "server_list": each, "deploy_server": "0"} for n, each in enumerate(lists)]
    return {"version": "1.0", "status": "completed", "server_group_list": groups}
