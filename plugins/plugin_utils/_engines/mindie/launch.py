"""Puts a MindIE member together: the daemon, its files, its ports and its probe."""

from __future__ import annotations

import json
from pathlib import Path

from ....module_utils import _rank_table
from ....module_utils._findings import Findings
from ..._inventory import addresses
from ..._planner import rank_tables
from ..._planner.layout import Layout, Slot
from ..._planner.memory import Demand
from ..interface import Launch, Port, Probe, Process
from ..variables import hccl_ports
from . import config as config_json
from . import environment, model_rules, overlays, plugin_rules, raw_config, rules
from .config import Config
from .options import BACKEND, DEPLOY, MODEL, SERVER, with_defaults

_ON_ONE_HOST = ("/usr/local/Ascend/driver", "/usr/local/Ascend/firmware", "/usr/local/sbin")
DRIVER_PATHS = (*_ON_ONE_HOST, "/etc/hccn.conf")

_DAEMON = "/usr/local/Ascend/mindie/latest/mindie-service/bin/mindieservice_daemon"
_PREPARE = Path(__file__).with_name("prepare.sh").read_text(encoding="utf-8")


def members(layout: Layout, findings: Findings) -> list[Launch]:
    rules.check_replica(layout, findings)
    files = {}
    # Unlike HCCL, MindIE wants every device's address even inside a super pod.
    if layout.nodes > 1 and all([rank_tables.has_device_ips(slot, findings) for slot in layout.slots]):  # noqa: C419
        table = rank_tables.build(layout.slots, findings)
        if table:
            files[environment.RANK_TABLE_PATH] = _rank_table.render(table)
    if any(layout.service.on(host).options != layout.service.on(layout.leader.name).options for host in layout.hosts):
        message = "host_overrides gives the members of one replica different options, which MindIE cannot reconcile"
        findings.error("replica.mixed_overrides", message, "override them for all hosts of the replica")
    return [_member(layout, slot, files, findings) for slot in layout.slots]


def _member(layout: Layout, slot: Slot, shared_files: dict[str, str], findings: Findings) -> Launch:
    service = layout.service.on(slot.host.name)
    raw = service.engine_keys.get("mindie_config", {})
    chosen = with_defaults({**service.options, **raw_config.as_options(raw)}, layout.model.context_length)
    config = config_json.build(layout, slot, chosen)
    raw_config.apply(config, raw, layout.sizes, findings)
    rules.check_config(config, layout, service.version, findings)
    plugin_rules.check(config, layout, chosen, findings)
    model_rules.check(layout, config, chosen, findings)
    env = environment.build(layout, slot, config, chosen, findings)
    leads = slot is layout.slots[0]
    return Launch(
        # The launcher replaces the program by the one that it finds in the image.
        processes=[Process(["mindie_llm_server" if service.version >= (3, 0, 0) else _DAEMON], env)],
        # A follower opens no HTTP port.
        probes=[_probe(layout, config)] if leads else [],
        ports=[*(_ports(layout, config, env) if leads else []), *hccl_ports(layout, slot, env)],
        driver_paths=DRIVER_PATHS if layout.nodes > 1 else _ON_ONE_HOST,
        prepare=_PREPARE,
        # The vendor's table: 2, 3, 5 and 9 GB for dp 2, 4, 8 and 16.
        shm_size=f"{1 if layout.sizes['dp'] == 1 else (layout.sizes['dp'] + 3) // 2}g",
        files={
            environment.CONFIG_PATH: json.dumps(config, indent=2) + "\n",
            **shared_files,
            **overlays.files(layout, service.model, chosen, findings),
        },
        unset=environment.unwanted(layout),
        log_directories=["mindie/log"],
        demand=_demand(layout, config, env),
        advised_driver=((23, 0, 7), "it is the oldest that MindIE supports"),
    )


def _demand(layout: Layout, config: Config, env: dict[str, str]) -> Demand:
    parts = config_json.sections(config)
    # With npuMemSize the cache has a size of its own, and the weights may fill the rest of the device.
    sizes_itself = parts[MODEL]["npuMemSize"] == -1
    return Demand(
        fraction=environment.memory_fraction(env) if sizes_itself else 1.0,
        context=parts[DEPLOY]["maxSeqLen"] if sizes_itself else None,
        fixed_cache_gib=max(parts[MODEL]["npuMemSize"], 0),
        cache_split=layout.sizes["cp"] * layout.sizes["sp"],
        fraction_option="--npu-memory-fraction",
        context_option="--max-seq-len",
    )


def _probe(layout: Layout, config: Config) -> Probe:
    server, own = config[SERVER], layout.leader.address
    management = addresses.reachable(server["managementIpAddress"], own)
    return Probe(
        url=addresses.url(own if layout.nodes > 1 else addresses.reachable(server["ipAddress"], own), server["port"]),
        model=config_json.sections(config)[MODEL]["modelName"],
        health_url=addresses.url(management, server["managementPort"], "/v2/health/ready"),
        healthy_statuses=(200, 503),  # 503 means busy.
        metrics_url=addresses.url(management, server["metricsPort"], "/metrics"),
        progress_metrics="prompt_tokens_total|generation_tokens_total|npu_cache_usage_perc",
    )


def _ports(layout: Layout, config: Config, env: dict[str, str]) -> list[Port]:
    server = config[SERVER]
    # MindIE lets its three listeners share a port.
    listeners = {server["metricsPort"]: "metrics", server["managementPort"]: "management", server["port"]: "API"}
    ports = [Port(*listener) for listener in listeners.items()]
    if layout.nodes > 1 or config[BACKEND]["multiNodesInferPort"] == server["port"]:  # Refused even on one host.
        ports.append(Port(config[BACKEND]["multiNodesInferPort"], "multiNodesInferPort", for_peers=True))
    if env.get("MASTER_PORT", "").isdecimal():
        ports.append(Port(int(env["MASTER_PORT"][:9]), "MASTER_PORT", for_peers=True))
    return ports
