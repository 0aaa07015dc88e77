"""Builds what a MindIE member runs: its daemons, files, ports and probes."""

from __future__ import annotations

import json
from pathlib import Path

from ....module_utils._findings import Findings
from ....module_utils._formats import ConditionSpec
from ....module_utils._npu import rank_table
from ....module_utils._weights.model_files import CONFIG, GENERATION_CONFIG
from ..._inventory import addresses, values
from ..._inventory.command_line import Options
from ..._plain import merged
from ..._planner import rank_tables
from ..._planner.engine import Closed, Demand, Launch, Port, Probe, Process
from ..._planner.layout import Layout, Slot
from ..._planner.model import ModelJson
from ..writing import hccl_ports
from . import config_rules, daemons, environment, lccl, lora, model_rules, plugins, rules, tls
from .config import build_config
from .sections import BACKEND, DEPLOY, MODEL, SERVER, Config, sections

_ON_ONE_HOST = ("/usr/local/Ascend/driver", "/usr/local/Ascend/firmware", "/usr/local/sbin")
DRIVER_PATHS = (*_ON_ONE_HOST, "/etc/hccn.conf")

_PREPARE = Path(__file__).with_name("prepare.sh").read_text(encoding="utf-8")

_NETWORK = "run preflight.yml with ascend_ping_matrix=true"
# PDErrorCode of MindIE's workers.
_LINK_ERRORS = {
    "2000": "PD_UNLINK_ERROR: an earlier link could not be closed; restart both sides",
    "2001": f"PD_LINK_ERROR: the devices could not connect, or their TLS switches differ; {_NETWORK}",
    "2002": "PD_SWITCH_ROLE_ERROR: the server could not change its role; restart it",
    "2003": f"PD_PULL_KV_ERROR: decode could not fetch the KV cache; {_NETWORK}",
    "2004": "PD_PULL_KV_UNKNOWN_ERROR: fetching the KV cache failed for no known reason; see logs.yml",
    "2005": "PD_UNKNOWN_ERROR: MindIE gives no reason; see logs.yml",
    "2006": f"TRANSFER_KV_ERROR: the KV cache could not be sent; {_NETWORK}",
    "2007": "CLEAR_KV_ERROR: the KV cache could not be freed; restart the server",
    "2008": "PD_LINK_QUERY_ERROR: the state of the link could not be read; see logs.yml",
    "pull kv failed": f"decode could not fetch the KV cache; {_NETWORK}",
}
_FAILED_LINK = r'"target"\s*:\s*"?(?P<peer>\d+)"?\s*,\s*"link"\s*:\s*"failed\s*:\s*(?P<code>[^".]*)'
_LINK_FAILED = "its link to instance {peer} failed with {code} ({meaning})"

# The first two count each token as it is made. generation_tokens_total waits for the answer's end, and
# prompt_tokens_total is no sign of work: it rises when a request arrives.
PROGRESS = "time_(?:to_first|per_output)_token_seconds_count|generation_tokens_total|npu_cache_usage_perc"

_DTYPES = {"half": "float16", "float": "float32", "auto": None}


def members(layout: Layout, findings: Findings) -> list[Launch]:
    rules.check_replica(layout, findings)
    tls.check(layout, findings)
    if daemons.is_side(layout):
        rules.check_side(layout, findings)
    files = {}
    if daemons.needs_rank_table(layout) or daemons.is_side(layout):
        # Unlike HCCL, MindIE wants every device's address even inside a super pod.
        table = rank_tables.build(layout.slots, findings, with_every_address=True)
        if table and daemons.needs_rank_table(layout):
            files[environment.RANK_TABLE_PATH] = rank_table.render(table)
    return [_member(layout, slot, files, findings) for slot in layout.slots]


def _member(layout: Layout, slot: Slot, shared_files: dict[str, str], findings: Findings) -> Launch:
    service = layout.service.on(slot.host.name)
    config, chosen = build_config(layout, slot, findings)
    config_rules.check(config, layout, service.version, findings)
    plugins.check(config, layout, chosen, findings)
    model_rules.check(layout, config, chosen, findings)
    replaced_files = _overlays(layout, service.model, chosen, findings)
    model_rules.check_file_mode(layout, replaced_files, findings)
    lora.check(config, layout, findings)
    env = environment.build(layout, slot, config, chosen, findings)
    leads = slot is layout.slots[0]
    configs = {environment.config_path(n): own for n, own in enumerate(daemons.configs(layout, slot, config))}
    # A follower opens no HTTP port.
    listening = list(configs.values()) if leads or daemons.is_distributed(layout) else []
    program = daemons.program(service.version, "mindie_llm_server", "mindieservice_daemon")
    return Launch(
        processes=[Process([program], {**env, "MIES_CONFIG_JSON_PATH": path}) for path in configs],
        probes=[_probe(layout, slot, own) for own in listening],
        ports=[
            *(port for own in listening for port in _listeners(layout, own)),
            *(_leader_ports(config, env) if leads else []),
            *hccl_ports(layout, slot, env),
            *lccl.ports(layout, env),
        ],
        driver_paths=DRIVER_PATHS if layout.nodes > 1 or daemons.is_side(layout) else _ON_ONE_HOST,
        prepare=_PREPARE + (tls.PREPARE if service.tls else ""),
        shm_size=f"{_shm_gib(layout, len(configs))}g",
        files={
            **{path: json.dumps(own, indent=2) + "\n" for path, own in configs.items()},
            **shared_files,
            **replaced_files,
        },
        unset=environment.variables_to_unset(layout),
        log_directories=["mindie/log"],
        demand=_demand(layout, config, env),
        advised_driver=((23, 0, 7), "it is the oldest that MindIE supports"),
    )


def _shm_gib(layout: Layout, daemon_count: int) -> int:
    """Returns the shared memory in GiB. For one daemon the vendor gives 1, 2, 3, 5, 9 for dp 1, 2, 4, 8, 16."""
    if daemons.is_distributed(layout):
        return 2 * daemon_count
    return 1 if layout.sizes["dp"] == 1 else (layout.sizes["dp"] + 3) // 2


def _demand(layout: Layout, config: Config, env: dict[str, str]) -> Demand:
    parts = sections(config)
    # With npuMemSize the cache has a size of its own, and the weights may fill the rest of the device.
    sizes_itself = parts[MODEL]["npuMemSize"] == -1
    fraction = values.or_none(values.positive_number(1), env.get(environment.FRACTION)) or 1.0  # Checked elsewhere.
    return Demand(
        fraction=fraction if sizes_itself else 1.0,
        context=parts[DEPLOY]["maxSeqLen"] if sizes_itself else None,
        fixed_cache_gib=max(parts[MODEL]["npuMemSize"], 0),
        cache_split=layout.sizes["cp"] * layout.sizes["sp"],
    )


def _probe(layout: Layout, slot: Slot, config: Config) -> Probe:
    server, own, secure = config[SERVER], slot.host.address, config[SERVER]["httpsEnabled"]
    api = own if layout.nodes > 1 else addresses.reachable(server["ipAddress"], own)
    management = addresses.reachable(server["managementIpAddress"], own)
    management_url = addresses.url(management, server["managementPort"], secure=secure)
    probe = Probe(
        url=addresses.url(api, server["port"], secure=secure),
        model=sections(config)[MODEL]["modelName"],
        health_url=f"{management_url}/v2/health/ready",
        healthy_statuses=(200, 503),  # 503 means busy.
        metrics_url=addresses.url(management, server["metricsPort"], "/metrics", secure),
        progress_metrics=PROGRESS,
        adapter_calls=lora.calls(config, layout, management_url),
    )
    return _with_status_checks(probe, management_url) if daemons.is_side(layout) else probe


def _listeners(layout: Layout, config: Config) -> list[Port]:
    server, is_side = config[SERVER], daemons.is_side(layout)
    # MindIE lets its three listeners share a port.
    listeners = {server["metricsPort"]: "metrics", server["managementPort"]: "management", server["port"]: "API"}
    # A side's management port, with its /stopService, cannot be on loopback. Elsewhere only the operator moves it off.
    closed = {"management": Closed.BY_DEFAULT} if is_side else {}
    is_local = addresses.is_loopback(server["managementIpAddress"])
    usual = Closed.NEVER if is_local else Closed.WITH_THE_API
    ports = [Port(number, purpose, is_side, closed.get(purpose, usual)) for number, purpose in listeners.items()]
    return [*ports, Port(server["interCommPort"], "interCommPort", True, Closed.BY_DEFAULT)] if is_side else ports


def _leader_ports(config: Config, env: dict[str, str]) -> list[Port]:
    ports, backend = [], config[BACKEND]
    # A clash with the API is refused even on one host.
    if backend["multiNodesInferEnabled"] or backend["multiNodesInferPort"] == config[SERVER]["port"]:
        ports.append(Port(backend["multiNodesInferPort"], "multiNodesInferPort", for_peers=True))
    if env.get("MASTER_PORT", "").isdecimal():
        ports.append(Port(int(env["MASTER_PORT"][:9]), "MASTER_PORT", for_peers=True))
    return ports


def status_url(management_url: str) -> str:
    return f"{management_url}/v1/status"  # /v2/status calls a failed link "ok".


def _with_status_checks(probe: Probe, management_url: str) -> Probe:
    """Points a probe at the status page, since the health check fails on a broken link that no restart repairs.

    No request is sent: a prefill or decode server answers only the coordinator.
    """
    url = status_url(management_url)
    conditions = [
        ConditionSpec(url=url, pattern=_FAILED_LINK, message=_LINK_FAILED, meanings=_LINK_ERRORS, is_failure=True),
        _waiting(url, "RoleUnknown", "the controller has not given it a role"),
        _waiting(url, "RoleSwitching", "it is loading its weights or linking to its peers"),
    ]
    return probe._replace(task="health", health_url=url, healthy_statuses=(200,), conditions=conditions)


def _waiting(url: str, status: str, message: str) -> ConditionSpec:
    pattern = rf'"roleStatus"\s*:\s*"{status}"'
    return ConditionSpec(url=url, pattern=pattern, message=message, meanings={}, is_failure=False)


def _overlays(layout: Layout, directory: str, chosen: Options, findings: Findings) -> dict[str, str]:
    """Returns changed copies of a model's JSON files, to be mounted over the originals, which are never written."""
    model, result = layout.model, {}
    changes = {CONFIG: _model_config_changes(layout, chosen), GENERATION_CONFIG: chosen["override-generation-config"]}
    for name, change in changes.items():
        if not change:
            continue
        original = model.files.get(name)
        if original is None and model.from_host:
            message = f"there is no {directory}/{name} to lay the changes over, and the weights are mounted read-only"
            findings.refuse("model.file_missing", message, "create it, with {} as its content")
        elif original is None and not model.files and not layout.leader.seen:
            message = f"the model's {name} is not known here, so the plan shows only the changes to it"
            findings.warning("model.unknown", message, "set model_config to see the whole file")
        changed = merged(dict(original or {}), change)
        if changed != original:
            result[f"{directory}/{name}"] = json.dumps(changed, indent=2) + "\n"
    return result


def _model_config_changes(layout: Layout, chosen: Options) -> ModelJson:
    # 310P has no bfloat16.
    dtype = chosen["dtype"] or ("float16" if layout.leader.hardware == "310p" else "auto")
    dtype = _DTYPES.get(dtype, dtype)
    changes = {"torch_dtype": dtype, "rope_scaling": chosen["rope-scaling"], "rope_theta": chosen["rope-theta"]}
    if "dtype" in layout.model.config:  # The name that newer exports use.
        changes["dtype"] = dtype
    changes = {key: value for key, value in changes.items() if value}
    language = layout.model.config.get("text_config")
    if changes and isinstance(language, dict):  # A multimodal model's language part has its own, which win.
        changes["text_config"] = {**changes, **({"dtype": dtype} if dtype and "dtype" in language else {})}
    return changes
