"""Builds the environment of a MindIE daemon."""

from __future__ import annotations

from ....module_utils._containers.generations import CONTAINER_DIRECTORY
from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.command_line import Options
from ..._inventory.fields import read_value
from ..._planner.layout import Layout, Slot
from ..writing import Computed, hccl_defaults, socket_variables, variables
from . import daemons, lccl
from .model_rules import is_deepseek
from .plugins import SPECULATION_PLUGINS, plugins_in
from .sections import DEPLOY, MODEL, SCHEDULE, SERVER, Config, sections

RANK_TABLE_PATH = f"{CONTAINER_DIRECTORY}/ranktable.json"

DEFAULTS = {
    "ATB_CONVERT_NCHW_TO_ND": "1",
    "ATB_LAYER_INTERNAL_TENSOR_REUSE": "1",
    "ATB_OPERATION_EXECUTE_ASYNC": "1",
    "ATB_WORKSPACE_MEM_ALLOC_ALG_TYPE": "3",
    "ATB_WORKSPACE_MEM_ALLOC_GLOBAL": "1",
    "CPU_AFFINITY_CONF": "1",
    "INF_NAN_MODE_ENABLE": "0",
    "MINDIE_LLM_RECOMPUTE_THRESHOLD": "0.5",
    "MINDIE_LOG_TO_FILE": "0",
    "MINDIE_LOG_TO_STDOUT": "1",
    "OMP_NUM_THREADS": "1",
    "PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True",
    "SAFETENSORS_FAST_GPU": "1",
    "TASK_QUEUE_ENABLE": "1",
}
DEFAULTS_ACROSS_HOSTS = {
    "ATB_LLM_HCCL_ENABLE": "1",
    "HCCL_CONNECT_TIMEOUT": "7200",
    "HCCL_EXEC_TIMEOUT": "0",
    "HCCL_OP_EXPANSION_MODE": "AIV",
    "HCCL_RDMA_PCIE_DIRECT_POST_NOSTRICT": "TRUE",
}
DEFAULTS_OF_SIDES = {"HCCL_EXEC_TIMEOUT": "60", "HCCL_RDMA_RETRY_CNT": "7", "HCCL_RDMA_TIMEOUT": "18"}
DEFAULTS_OF_DP_RANKS = {"DP_MOVE_UP_ENABLE": "1", "DP_PARTITION_UP_ENABLE": "1", "MINDIE_ENABLE_DP_DISTRIBUTED": "1"}
PROXIES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_EAGER = {"TASK_QUEUE_ENABLE": "0", "ATB_OPERATION_EXECUTE_ASYNC": "0", "ASCEND_LAUNCH_BLOCKING": "1"}
_LOG_LEVELS = {"Verbose": "DEBUG", "Warning": "WARN"}
FRACTION = "NPU_MEMORY_FRACTION"
_ASYNC = "MINDIE_ASYNC_SCHEDULING_ENABLE"
_INF_NAN = "INF_NAN_MODE_ENABLE"


def config_path(daemon: int) -> str:
    return f"{CONTAINER_DIRECTORY}/config{daemon or ''}.json"


def build(layout: Layout, slot: Slot, config: Config, chosen: Options, findings: Findings) -> dict[str, str]:
    service = layout.service.on(slot.host.name)
    speculates = any(plugin in SPECULATION_PLUGINS for plugin in plugins_in(config))
    env = variables(service, _defaults(layout, config, chosen, speculates), _computed(layout, slot, config), findings)
    env.update(lccl.variables(layout, service.env))
    if FRACTION in service.env:
        given = read_value(service.env[FRACTION], values.positive_number(1), findings, FRACTION)
        if given and service.options.get("npu-memory-fraction", given) != given:
            findings.refuse("args.conflict", f"--npu-memory-fraction and {FRACTION} differ", "keep one of them")
    if speculates and env.get(_ASYNC) == "1":
        message = "lookahead and memory decoding fail with asynchronous scheduling"
        findings.error("mindie.plugins", message, f"remove {_ASYNC} from env")
    if sections(config)[DEPLOY].get("LoraModules") and env.get(_ASYNC) == "1":
        findings.error("mindie.lora", "LoRA does not work with asynchronous scheduling", f"remove {_ASYNC} from env")
    return env


def variables_to_unset(layout: Layout) -> list[str]:
    """Lists the variables to unset: a stale rank table breaks a single host, and a proxy breaks gRPC."""
    tables = ["RANK_TABLE_FILE", "RANKTABLEFILE"]
    if daemons.is_side(layout):
        return ["ASCEND_RT_VISIBLE_DEVICES", *PROXIES, *(() if daemons.needs_rank_table(layout) else tables)]
    return [
        "ASCEND_RT_VISIBLE_DEVICES",
        "MIES_CONTAINER_MANAGEMENT_IP",
        *(PROXIES if layout.nodes > 1 else [*tables, "MIES_CONTAINER_IP"]),
    ]


def _defaults(layout: Layout, config: Config, chosen: Options, speculates: bool) -> dict[str, str]:
    parts = sections(config)
    in_step = speculates or chosen["enforce-eager"] or parts[DEPLOY].get("LoraModules") or layout.role == "prefill"
    schedules_ahead = parts[SCHEDULE]["maxBatchSize"] > 50 and not in_step
    defaults = {
        **DEFAULTS,
        **hccl_defaults(layout),
        **(DEFAULTS_ACROSS_HOSTS if daemons.needs_rank_table(layout) else {}),
        **(DEFAULTS_OF_SIDES if daemons.is_side(layout) else {}),
        **(DEFAULTS_OF_DP_RANKS if daemons.is_distributed(layout) else {}),
        **(_EAGER if chosen["enforce-eager"] else {}),
        _ASYNC: str(int(schedules_ahead)),
        "ATB_LLM_ENABLE_AUTO_TRANSPOSE": "0" if is_deepseek(layout) else "1",
        "MIES_SERVICE_MONITOR_MODE": "0" if chosen["no-metrics"] else "1",
        "MIES_USE_MB_SWAPPER": "1" if parts[MODEL]["cpuMemSize"] else "0",
        "MINDIE_LOG_LEVEL": _LOG_LEVELS.get(chosen["log-level"], chosen["log-level"].upper()),
        FRACTION: str(chosen["npu-memory-fraction"]),
    }
    if parts[MODEL]["backendType"] == "atb":
        defaults["MINDIE_LLM_FRAMEWORK_BACKEND"] = "ATB"
    elif layout.service.defaults >= 3:
        # On A2 and A3 torch_npu takes 0 only with a second variable, which the ATB backend sets by itself.
        del defaults[_INF_NAN]
        if any(layout.service.on(host).env.get(_INF_NAN) == "0" for host in layout.hosts):
            defaults["INF_NAN_MODE_FORCE_DISABLE"] = "1"
    if daemons.is_distributed(layout):  # The vendor's start script takes it away from these daemons.
        del defaults["HCCL_OP_EXPANSION_MODE"]
    if _needs_master(layout, config):
        defaults["MASTER_PORT"] = str(layout.internal_port(4))
    return defaults


def _computed(layout: Layout, slot: Slot, config: Config) -> dict[str, Computed]:
    across, is_side, server = daemons.needs_rank_table(layout), daemons.is_side(layout), sections(config)[SERVER]
    address = slot.host.address if across else server["ipAddress"]
    rank_table = Computed(RANK_TABLE_PATH if across else None, "hosts and ascend_device_ips", across)
    # A privileged container sees every device, and npuDeviceIds counts them all.
    visible = range(len(slot.host.present_devices if layout.service.container.privileged else slot.devices))
    return {
        "MIES_CONFIG_JSON_PATH": Computed(config_path(0), "args and mindie_config"),
        # The name changed in 2.1.
        "RANKTABLEFILE": rank_table,
        "RANK_TABLE_FILE": rank_table,
        "WORLD_SIZE": Computed(layout.world, "parallel", across),
        "MIES_CONTAINER_IP": Computed(address, "ascend_address", across or is_side),
        "MIES_CONTAINER_MANAGEMENT_IP": Computed(server["managementIpAddress"], "mindie_config", is_side),
        "HOST_IP": Computed(slot.host.address, "ascend_address", across),
        "MASTER_IP": Computed(layout.leader.address, "the order of hosts", _needs_master(layout, config)),
        "ASCEND_RT_VISIBLE_DEVICES": Computed(",".join(map(str, visible)), "devices", False),
        **(socket_variables(slot, "GLOO_SOCKET_IFNAME", "HCCL_SOCKET_IFNAME") if across else {}),
    }


def _needs_master(layout: Layout, config: Config) -> bool:
    is_torch = sections(config)[MODEL]["backendType"] == "torch"
    return daemons.needs_rank_table(layout) or layout.sizes["pp"] > 1 or is_torch
