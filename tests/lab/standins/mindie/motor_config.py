"""ms_controller.json and ms_coordinator.json: what is shipped, and what is accepted.

The controller's ports are integers and the coordinator's are strings.
"""

from __future__ import annotations

import os
from typing import Any

from .. import host_network
from ..failure import StartFailure
from . import files
from .schema import PORT, SWITCH, Key, key_problems, number, text

DEPLOY_MODE = text("pd_separate|pd_disaggregation|pd_disaggregation_single_container")
CONTROLLER_PLANES = ("request_coordinator", "request_server", "http_server", "external_coordinator")
COORDINATOR_PLANES = ("controller_server", "request_server", "mindie_client", "mindie_mangment", "external", "status")
MODEL_FILE, MACHINE_FILE = "conf/model_config/llama2-70B.json", "conf/machine_config/800IA2.json"
SIDES = {"prefill": "p_node_config", "decode": "d_node_config"}

_PATH, _COUNT = text(".+"), number(1, 65535)
_TEXT_PORT = text(r"\d{4,5}")


def _switches(*planes: str) -> dict[str, tuple[Key, bool]]:
    return {f"{plane}_tls_enable": (SWITCH, True) for plane in planes}


# Each leaf is the rule for a key, and its shipped value.
_SIDE = {
    "enable_dist_dp_server": (SWITCH, False),
    "node_machine_num": (number(1, 768), 2),
    "tp_size": (number(1, 16), 4),
    "dp_size": (number(1, 512), 4),
    "sp_size": (number(1, 16), 1),
    "cp_size": (number(1), 1),
}
CONTROLLER: dict[str, Any] = {
    "allow_all_zero_ip_listening": (SWITCH, False),
    "deploy_mode": (DEPLOY_MODE, "pd_separate"),
    "is_heterogeneous": (SWITCH, False),
    "default_p_rate": (number(0, 767), 0),
    "default_d_rate": (number(0, 767), 0),
    "http_server": {"ip": (text(), "127.0.0.1"), "port": (PORT, 1026)},
    "controller_alarm_port": (PORT, 1027),
    "node_manager_port": (PORT, 1028),
    "initial_dist_server_port": (PORT, 10000),
    "mindie_server_port": (PORT, 1025),
    "mindie_server_control_port": (PORT, 1026),
    "mindie_server_metric_port": (PORT, 1027),
    "mindie_ms_coordinator_port": (PORT, 1026),
    "mindie_ms_coordinator_external_port": (PORT, 1028),
    "global_rank_table_file_path": (_PATH, "./conf/global_rank_table_file.json"),
    "scaling_rule_file_path": (text(), "./conf/elastic_scaling.json"),
    "digs_model_config_path": (_PATH, f"./{MODEL_FILE}"),
    "digs_machine_config_path": (_PATH, f"./{MACHINE_FILE}"),
    "process_manager": {"to_file": (SWITCH, True), "file_path": (text(), "./logs/controller_process_status.json")},
    "cluster_status": {"to_file": (SWITCH, True), "file_path": (text(), "./logs/cluster_status_output.json")},
    "cluster_synchronization_seconds": (_COUNT, 1),
    "rank_table_detecting_seconds": (_COUNT, 5),
    "disappeared_server_waiting_seconds": (_COUNT, 7200),
    "server_online_attempt_times": (_COUNT, 36),
    "server_online_wait_seconds": (_COUNT, 5),
    "init_role_attempt_times": (_COUNT, 2),
    "check_role_attempt_times": (_COUNT, 300),
    "check_role_wait_seconds": (_COUNT, 5),
    "http_timeout_seconds": (_COUNT, 5),
    "http_retries": (number(0, 65535), 3),
    "role_decision_methods": (text("digs"), "digs"),
    "model_type": (text(".+"), "llama2-70B"),
    "transfer_type": (text("D2DTransfer"), "D2DTransfer"),
    "digs_request_summary_input_length": (_COUNT, 3000),
    "digs_request_summary_output_length": (_COUNT, 200),
    "digs_prefill_slo": (_COUNT, 1000),
    "digs_decode_slo": (_COUNT, 50),
    "digs_pp": (_COUNT, 1),
    "digs_periodic_role_decision": {
        "auto_pd_role_switching_enable": (SWITCH, True),
        "role_decision_time_period": (number(3600, 15 * 86400), 86400),
        "tasks_end_wait_seconds": (_COUNT, 300),
    },
    "multi_node_infer_config": {"multi_node_infer_enable": (SWITCH, False), **dict.fromkeys(SIDES.values(), _SIDE)},
    "tls_config": _switches(*CONTROLLER_PLANES),
}
COORDINATOR: dict[str, Any] = {
    "http_config": {
        "allow_all_zero_ip_listening": (SWITCH, False),
        "predict_ip": (text(), "127.0.0.1"),
        "manage_ip": (text(), "127.0.0.1"),
        **{
            f"{name}_port": (_TEXT_PORT, str(port))
            for port, name in enumerate(("predict", "manage", "alarm", "external", "status"), start=1025)
        },
        "server_thread_num": (number(1, 10000), 10),
        "client_thread_num": (number(1, 10000), 10),
        "http_timeout_seconds": (number(0, 3600), 600),
        "keep_alive_seconds": (number(0, 3600), 180),
        "server_name": (text(".+"), "MindIE-MS"),
        "user_agent": (text(".+"), "Coordinator/1.0"),
    },
    "request_limit": {
        "single_node_max_requests": (number(1, 15000), 1000),
        "max_requests": (number(1, 90000), 10000),
        "body_limit": (number(1, 20), 1),
    },
    "metrics_config": {"enable": (SWITCH, False), "trigger_size": (number(1, 10000), 100)},
    "prometheus_metrics_config": {"reuse_time": (number(1, 100), 3)},
    "exception_config": {
        "max_retry": (number(0, 10), 5),
        "schedule_timeout": (number(0, 3600), 600),
        "first_token_timeout": (number(0, 3600), 600),
        "infer_timeout": (number(0, 65535), 600),
        "tokenizer_timeout": (number(0, 3600), 300),
    },
    "digs_scheduler_config": {
        "deploy_mode": (DEPLOY_MODE, "pd_separate"),
        "scheduler_type": (text("digs_scheduler|default_scheduler"), "digs_scheduler"),
        "algorithm_type": (text("load_balance|round_robin"), "load_balance"),
    },
    "string_token_rate": (Key((float, int), 1, 100), 4.02),
    "tls_config": _switches(*COORDINATOR_PLANES, "etcd_server", "alarm_client"),
}
# What the controller's simulation of the best split needs, as numbers or as text.
MODEL_FIGURES = {
    "hidden_size": "8192",
    "initializer_range": "0.02",
    "intermediate_size": "28672",
    "max_position_embeddings": "4096",
    "num_attention_heads": "64",
    "num_hidden_layers": "80",
    "num_key_value_heads": "8",
}
MACHINE_FIGURES = {
    "BW_GB": "392",
    "BW_RDMA_Gb": "200",
    "TFLOPS": "246",
    "MBW_TB": "0.8",
    "MEMCapacity": "32",
    "alpha": "2",
    "BWeff": "0.5",
    "TFLOPSeff": "0.5",
    "MBW_TBeff": "0.3",
    "eta_OOM": "0.9",
    "staticTransferDelay": "0.00001",
}


def shipped_files() -> dict[str, dict[str, Any]]:
    return {
        "conf/ms_controller.json": _column(CONTROLLER, 1),
        "conf/ms_coordinator.json": _column(COORDINATOR, 1),
        MODEL_FILE: {**MODEL_FIGURES, "torch_dtype": "float16"},
        MACHINE_FILE: dict(MACHINE_FIGURES),
    }


def read(path: str) -> Any:
    """MINDIE_CHECK_INPUTFILES_PERMISSION=0 is obeyed in every version, as by the servers of version 2."""
    return files.read_json(path, major_version=2)


def check_controller(config: Any) -> None:
    _refuse(key_problems("ms_controller.json", config, _column(CONTROLLER, 0)))
    problems = _tls_problems(config, CONTROLLER_PLANES)
    rates = config["default_p_rate"], config["default_d_rate"]
    if rates.count(0) == 1 or sum(rates) > 768:
        problems.append("default_p_rate and default_d_rate should both be 0 or both above, and 768 at most in sum")
    nodes = config["multi_node_infer_config"]
    for side in SIDES.values() if nodes["multi_node_infer_enable"] else ():
        if nodes[side]["dp_size"] > 1 and nodes[side]["cp_size"] > 1:
            problems.append(f"{side}: dp_size and cp_size cannot both be above 1")
    _refuse(problems + address_problems(config["http_server"]["ip"], config))


def check_simulation_files(config: Any) -> None:
    figure = Key((str, int, float), 1, 2**31, r"[\d.e-]+")
    for key, rules in (
        ("digs_model_config_path", {**dict.fromkeys(MODEL_FIGURES, figure), "torch_dtype": text("b?float16")}),
        ("digs_machine_config_path", dict.fromkeys(MACHINE_FIGURES, figure)),
    ):
        # For these two nothing turns the check of owner and mode off.
        _refuse(key_problems(os.path.basename(config[key]), files.read_json(config[key], major_version=3), rules))


def check_coordinator(config: Any) -> None:
    _refuse(key_problems("ms_coordinator.json", config, _column(COORDINATOR, 0)))
    http, scheduler = config["http_config"], config["digs_scheduler_config"]
    problems = _tls_problems(config, COORDINATOR_PLANES)
    for key in COORDINATOR["http_config"]:
        if key.endswith("_port") and PORT.problem(int(http[key])):
            problems.append(f"http_config.{key} {PORT.problem(int(http[key]))}")
        elif key.endswith("_ip"):
            problems += address_problems(http[key], http)
    if (scheduler["scheduler_type"] == "digs_scheduler") != (scheduler["algorithm_type"] == "load_balance"):
        problems.append("digs_scheduler goes with load_balance, and default_scheduler with round_robin")
    _refuse(problems)


def address_problems(address: str, section: Any) -> list[str]:
    if address in ("0.0.0.0", "::") and not section["allow_all_zero_ip_listening"]:
        return [f"{address} is not allowed while allow_all_zero_ip_listening is false"]
    return [] if host_network.is_address(address) else [f"{address!r} is not an IPv4 or IPv6 address"]


def _tls_problems(config: Any, planes: tuple[str, ...]) -> list[str]:
    enabled = [switch for switch in _switches(*planes) if config["tls_config"][switch]]
    return [f"tls_config.{switch} is true, and the stand-in loads no certificate" for switch in enabled]


def _column(tree: dict[str, Any], index: int) -> dict[str, Any]:
    return {key: _column(node, index) if isinstance(node, dict) else node[index] for key, node in tree.items()}


def _refuse(problems: list[str]) -> None:
    if problems:
        raise StartFailure("\n".join(problems))
