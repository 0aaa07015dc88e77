"""Builds the files of MindIE Motor: the configs, with every key that they require, and the global rank table."""

from __future__ import annotations

import math

from ....module_utils._containers.generations import CONTAINER_DIRECTORY, STATE_DIRECTORY
from ....module_utils._findings import Findings
from ..._inventory import addresses
from ..._planner import rank_tables
from ..._planner.layout import Layout, Split
from . import daemons
from .config import config_of
from .sections import SERVER, Config

TABLE_PATH = f"{CONTAINER_DIRECTORY}/global_ranktable.json"
_MODEL_PATH = f"{CONTAINER_DIRECTORY}/digs_model.json"
_MACHINE_PATH = f"{CONTAINER_DIRECTORY}/digs_machine.json"

# The controller insists on these figures, to estimate a ratio of prefill to decode. The inventory has decided that.
ESTIMATOR_FILES: dict[str, Config] = {
    _MODEL_PATH: {
        "hidden_size": "8192",
        "initializer_range": "0.02",
        "intermediate_size": "28672",
        "max_position_embeddings": "4096",
        "num_attention_heads": "64",
        "num_hidden_layers": "80",
        "num_key_value_heads": "8",
        "torch_dtype": "float16",
    },
    _MACHINE_PATH: {
        **dict.fromkeys(("BWeff", "BW_RDMAeff", "TFLOPSeff"), "0.5"),
        "BW_GB": "392",
        "BW_RDMA_Gb": "200",
        "TFLOPS": "246",
        "MBW_TB": "0.8",
        "MBW_TBeff": "0.3",
        "alpha": "2",
        "MEMCapacity": "64",
        "eta_OOM": "0.9",
        "staticTransferDelay": "0.00001",
    },
}
_CONTROLLER_PLANES = (
    "request_coordinator request_server http_server external_coordinator cluster etcd_server alarm ccae"
)
_COORDINATOR_PLANES = (
    "controller_server request_server mindie_client mindie_mangment external status etcd_server alarm_client"
)

_PORT_NAMES = dict(zip(daemons.PORT_KEYS, ("predict_port", "mgmt_port", "metric_port", "inter_comm_port")))


def coordinator_ports(router: Layout) -> dict[str, int]:
    own = {key: router.internal_port(n) for n, key in enumerate(("manage_port", "external_port", "status_port"))}
    return {"predict_port": router.port, **own}


def controller_ports(controller: Layout) -> dict[str, int]:
    return {"http_server": controller.internal_port(0), "controller_alarm_port": controller.internal_port(1)}


def controller(layout: Layout, split: Split) -> Config:
    own, theirs = controller_ports(layout), coordinator_ports(split.router[0])
    prefill, decode = split.prefill[0], split.decode[0]
    prefill_rate, decode_rate = _rates(split)
    return {
        "deploy_mode": "pd_separate",
        "allow_all_zero_ip_listening": False,
        "http_server": {"ip": layout.leader.address, "port": own["http_server"]},
        "controller_alarm_port": own["controller_alarm_port"],
        "mindie_ms_coordinator_port": theirs["manage_port"],
        "mindie_ms_coordinator_external_port": theirs["external_port"],
        # The table has each server's own ports.
        "mindie_server_port": prefill.port,
        "mindie_server_control_port": prefill.internal_port(0),
        "mindie_server_metric_port": prefill.internal_port(1),
        "initial_dist_server_port": daemons.first_port(decode),
        "global_rank_table_file_path": TABLE_PATH,
        "multi_node_infer_config": {
            "multi_node_infer_enable": has_group_per_replica(split),
            "p_node_config": _side(prefill),
            "d_node_config": _side(decode),
        },
        "default_p_rate": prefill_rate,
        "default_d_rate": decode_rate,
        "is_heterogeneous": False,
        "role_decision_methods": "digs",
        "digs_periodic_role_decision": {
            "auto_pd_role_switching_enable": False,
            "role_decision_time_period": 86400,
            "tasks_end_wait_seconds": 300,
        },
        "digs_model_config_path": _MODEL_PATH,
        "digs_machine_config_path": _MACHINE_PATH,
        "digs_request_summary_input_length": 3000,
        "digs_request_summary_output_length": 200,
        "digs_prefill_slo": 1000,
        "digs_decode_slo": 50,
        "digs_pp": 1,
        "model_type": "llama2-70B",
        "transfer_type": "D2DTransfer",
        # Weights load only once a role is given, so this waits as long as a deploy does by default.
        "check_role_attempt_times": 720,
        "check_role_wait_seconds": 5,
        "init_role_attempt_times": 2,
        "server_online_attempt_times": 36,
        "server_online_wait_seconds": 5,
        "cluster_synchronization_seconds": 1,
        "rank_table_detecting_seconds": 5,
        "disappeared_server_waiting_seconds": 7200,
        "http_timeout_seconds": 5,
        "http_retries": 3,
        # The launcher heals, so no node manager runs.
        "node_manager_port": layout.internal_port(2),
        "fault_recovery_func_dict": dict.fromkeys(("lingqu_link", "oom", "hbm", "roce"), False),
        "scaling_rule_file_path": "./conf/elastic_scaling.json",
        # Without this file, a controller that starts beside servers with roles never gets going.
        "process_manager": {"to_file": True, "file_path": f"{STATE_DIRECTORY}/controller_process_status.json"},
        "cluster_status": {"to_file": False, "file_path": "./logs/cluster_status_output.json"},
        **_plain_and_logged("controller", _CONTROLLER_PLANES),
    }


def _side(layout: Layout) -> Config:
    return {
        "enable_dist_dp_server": daemons.is_distributed(layout),
        "node_machine_num": layout.nodes,
        **{f"{key}_size": layout.sizes[key] for key in ("tp", "dp", "sp", "cp")},
    }


def _rates(split: Split) -> tuple[int, int]:
    """Returns the ratio of prefill to decode daemons, or 0, 0 where the controller goes by host counts instead."""
    counts = {"prefill": 0, "decode": 0}
    for layout in listed_replicas(split):
        counts[layout.role] += layout.sizes["dp"] if daemons.is_distributed(layout) else 1
    if split.prefill[0].nodes != split.decode[0].nodes or not all(counts.values()):
        return 0, 0
    common = math.gcd(*counts.values())
    return counts["prefill"] // common, counts["decode"] // common


def coordinator(layout: Layout, split: Split) -> Config:
    listen = layout.listen(layout.slots[0])
    # In dmi mode a server ignores its own timeouts, so they are kept here.
    prefill, decode = config_of(split.prefill[0])[SERVER], config_of(split.decode[0])[SERVER]
    return {
        "http_config": {
            "allow_all_zero_ip_listening": addresses.is_wildcard(listen),
            "predict_ip": listen,
            "manage_ip": layout.leader.address,
            **{key: str(port) for key, port in coordinator_ports(layout).items()},
            # The coordinator does not listen there: it reports to the controller.
            "alarm_port": str(controller_ports(split.controller[0])["controller_alarm_port"]),
            "server_thread_num": 10,
            "client_thread_num": 10,
            "http_timeout_seconds": 600,
            "keep_alive_seconds": 180,
            "server_name": "MindIE-MS",
            "user_agent": "Coordinator/1.0",
        },
        "request_limit": {"single_node_max_requests": prefill["maxLinkNum"], "max_requests": 10000, "body_limit": 20},
        "exception_config": {
            "max_retry": 5,
            "schedule_timeout": 600,
            "first_token_timeout": prefill["tokenTimeout"],
            "infer_timeout": decode["e2eTimeout"],
            "tokenizer_timeout": 300,
        },
        "metrics_config": {"enable": False, "trigger_size": 100},
        "prometheus_metrics_config": {"reuse_time": 3},
        "digs_scheduler_config": {
            "deploy_mode": "pd_separate",
            "scheduler_type": "digs_scheduler",
            "algorithm_type": "load_balance",
            "cache_size": "100",
            "slots_thresh": "0.05",
            "block_thresh": "0.05",
            "max_schedule_count": "10000",
            "reordering_type": "1",
            "max_res_num": "5000",
            "res_limit_rate": "1.1",
            "select_type": "2",
            "load_cost_values": "1, 0",
            "load_cost_coefficient": "0, 0.22, 1024, 24, 6, 0, 1, 0, 1",
        },
        "string_token_rate": 4.02,
        **_plain_and_logged("coordinator", _COORDINATOR_PLANES),
    }


def _plain_and_logged(program: str, planes: str) -> Config:
    return {
        "tls_config": {f"{plane}_tls_enable": False for plane in planes.split()},
        "log_info": {
            "log_level": "INFO",
            "to_file": False,
            "to_stdout": True,
            "run_log_path": f"./logs/ms_{program}_run_log.txt",
            "operation_log_path": f"./logs/ms_{program}_operation_log.txt",
            "max_log_str_size": 4096,
            "max_log_file_size": 20,
            "max_log_file_num": 10,
        },
    }


def has_group_per_replica(split: Split) -> bool:
    """Whether the table needs MindIE's multi-node form, the only one that describes dp ranks and followers."""
    sides = (split.prefill[0], split.decode[0])
    return any(daemons.needs_rank_table(side) or side.sizes["dp"] > 1 or side.sizes["cp"] > 1 for side in sides)


def has_dp_daemons(split: Split) -> bool:
    return daemons.is_distributed(split.prefill[0]) or daemons.is_distributed(split.decode[0])


def listed_replicas(split: Split) -> list[Layout]:
    """Returns the replicas in service, prefill first, since the controller assigns roles in this order."""
    return [layout for layout in split.replicas if layout.in_service]


def global_table(split: Split, address: str) -> Config:
    """Builds the table that tells the controller about the coordinator and every server.

    A replica with unknown device addresses is left out; its own check reports that.
    """
    found = [(layout, _group(layout)) for layout in listed_replicas(split)]
    known = [(layout, group) for layout, group in found if group]
    if has_group_per_replica(split):
        servers = [{"deploy_server": _deploy_server(layout, split), **group} for layout, group in known]
    else:
        servers = [_joined([group for __, group in known])]
    pairing = {"server_list": [{"server_ip": address}]}
    groups = [
        {"group_id": str(number), "server_count": str(len(group["server_list"])), **group}
        for number, group in enumerate([pairing, pairing, *servers])
    ]
    return {"version": "1.0", "status": "completed", "server_group_list": groups}


def _deploy_server(layout: Layout, split: Split) -> str:
    """Returns deploy_server: 0 for a daemon per host, 1 for one per dp rank, 2 for prefill if both sides have 1."""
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
