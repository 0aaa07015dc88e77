"""Builds what a MindIE member runs: its daemons, files, ports and probes."""

from __future__ import annotations

import json
from pathlib import Path

from ....module_utils._findings import Findings
from ....module_utils._npu import rank_table
from ..._inventory import addresses, values
from ..._planner import rank_tables
from ..._planner.engine import Demand, Launch, Port, Probe, Process
from ..._planner.layout import Layout, Slot
from ..variables import hccl_ports
from . import (
    config_rules,
    daemons,
    environment,
    links,
    lora,
    model_rules,
    overlays,
    plugins,
    replica_rules,
    split_rules,
    tls,
)
from .config import build_config
from .sections import BACKEND, DEPLOY, MODEL, SERVER, Config, sections

_ON_ONE_HOST = ("/usr/local/Ascend/driver", "/usr/local/Ascend/firmware", "/usr/local/sbin")
DRIVER_PATHS = (*_ON_ONE_HOST, "/etc/hccn.conf")

_PREPARE = Path(__file__).with_name("prepare.sh").read_text(encoding="utf-8")


def members(layout: Layout, findings: Findings) -> list[Launch]:
    replica_rules.check(layout, findings)
    tls.check(layout, findings)
    if daemons.is_side(layout):
        split_rules.check_side(layout, findings)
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
    replaced_files = overlays.files(layout, service.model, chosen, findings)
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
    fraction = values.or_none(values.positive_number(1), env.get(environment.FRACTION)) or 1.0  # A bad one is reported.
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
        progress_metrics="prompt_tokens_total|generation_tokens_total|npu_cache_usage_perc",
        adapter_calls=lora.calls(config, layout, management_url),
    )
    return links.with_status_checks(probe, management_url) if daemons.is_side(layout) else probe


def _listeners(layout: Layout, config: Config) -> list[Port]:
    server, is_side = config[SERVER], daemons.is_side(layout)
    # MindIE lets its three listeners share a port.
    listeners = {server["metricsPort"]: "metrics", server["managementPort"]: "management", server["port"]: "API"}
    ports = [Port(*listener, for_peers=is_side) for listener in listeners.items()]
    return [*ports, Port(server["interCommPort"], "interCommPort", for_peers=True)] if is_side else ports


def _leader_ports(config: Config, env: dict[str, str]) -> list[Port]:
    ports, backend = [], config[BACKEND]
    # A clash with the API is refused even on one host.
    if backend["multiNodesInferEnabled"] or backend["multiNodesInferPort"] == config[SERVER]["port"]:
        ports.append(Port(backend["multiNodesInferPort"], "multiNodesInferPort", for_peers=True))
    if env.get("MASTER_PORT", "").isdecimal():
        ports.append(Port(int(env["MASTER_PORT"][:9]), "MASTER_PORT", for_peers=True))
    return ports
