"""Builds what MindIE Motor runs: the controller, which assigns roles, and the coordinator, which clients call."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ....module_utils._containers.generations import CONTAINER_DIRECTORY
from ....module_utils._findings import Findings
from ..._inventory import addresses
from ..._planner.engine import Closed, Launch, Port, Probe, Process
from ..._planner.layout import Layout, Split
from ..writing import Computed, variables
from . import daemons, environment, motor_config
from .config import config_of
from .launch import PROGRESS, status_url
from .sections import SERVER, Config

_PREPARE, _PREPARE_KEEPER, _KEEPER = (
    Path(__file__).with_name(name).read_text(encoding="utf-8")
    for name in ("prepare_motor.sh", "prepare_keeper.sh", "role_keeper.py")
)
# The coordinator's API, metrics and readiness. Motor's other ports can change which servers get requests.
_CLOSED = dict.fromkeys(("predict_port", "external_port", "status_port"), Closed.WITH_THE_API)
_LOGGING = {"MINDIE_LOG_LEVEL": "INFO", "MINDIE_LOG_TO_FILE": "0", "MINDIE_LOG_TO_STDOUT": "1"}


def controller(layout: Layout, split: Split, findings: Findings) -> Launch:
    address, ports = layout.leader.address, motor_config.controller_ports(layout)
    url = addresses.url(address, ports["http_server"])
    path = f"{CONTAINER_DIRECTORY}/ms_controller.json"
    files = {
        path: motor_config.controller(layout, split),
        motor_config.TABLE_PATH: motor_config.global_table(split, address),
        **motor_config.ESTIMATOR_FILES,
    }
    paths = {"MINDIE_MS_CONTROLLER_CONFIG_FILE_PATH": path, "GLOBAL_RANK_TABLE_FILE_PATH": motor_config.TABLE_PATH}
    probe = Probe(url, layout.service.served_name, f"{url}/v1/health", "", "", task="health")
    launch = _launch(layout, "controller", [], paths, files, ports, probe, findings)
    return _with_keeper(launch, split) if motor_config.has_dp_daemons(split) else launch


def _with_keeper(launch: Launch, split: Split) -> Launch:
    urls = {
        layout.name: [status_url(addresses.url(*found)) for found in _management_ports(layout)]
        for layout in motor_config.listed_replicas(split)
    }
    files = {
        f"{CONTAINER_DIRECTORY}/servers.json": json.dumps(urls, indent=2) + "\n",
        f"{CONTAINER_DIRECTORY}/role_keeper.py": _KEEPER,
    }
    return replace(launch, prepare=launch.prepare + _PREPARE_KEEPER, files={**launch.files, **files})


def _management_ports(layout: Layout) -> Iterator[tuple[str, int]]:
    for slot in layout.slots if daemons.is_distributed(layout) else layout.slots[:1]:
        for config in daemons.configs(layout, slot, config_of(layout, slot)):
            yield slot.host.address, config[SERVER]["managementPort"]


def coordinator(layout: Layout, split: Split, findings: Findings) -> Launch:
    address, listen = layout.leader.address, layout.listen(layout.slots[0])
    ports, path = motor_config.coordinator_ports(layout), f"{CONTAINER_DIRECTORY}/ms_coordinator.json"
    probe = Probe(
        url=layout.api_url(layout.slots[0], layout.port),
        model=layout.service.served_name,
        # The coordinator answers 503 until the controller has told it of a prefill and a decode server.
        health_url=addresses.url(address, ports["status_port"], "/v1/readiness"),
        metrics_url=addresses.url(address, ports["external_port"], "/metrics"),
        progress_metrics=PROGRESS,  # The coordinator adds up its servers' counters.
    )
    files, paths = {path: motor_config.coordinator(layout, split)}, {"MINDIE_MS_COORDINATOR_CONFIG_FILE_PATH": path}
    return _launch(layout, "coordinator", [listen, address], paths, files, ports, probe, findings)


def _launch(
    layout: Layout,
    part: str,
    arguments: list[str],
    paths: dict[str, str],
    files: dict[str, Config],
    ports: dict[str, int],
    probe: Probe,
    findings: Findings,
) -> Launch:
    computed = {name: Computed(path, "prefill and decode") for name, path in paths.items()}
    computed["POD_IP"] = Computed(layout.leader.address, "ascend_address")
    program = daemons.program(layout.service.version, f"mindie_motor_{part}", f"ms_{part}")
    return Launch(
        processes=[Process([program, *arguments], variables(layout.service, _LOGGING, computed, findings))],
        probes=[probe],
        ports=[
            Port(
                number,
                f"the {part}'s {key}",
                closed=_CLOSED.get(key, Closed.BY_DEFAULT),
            )
            for key, number in ports.items()
        ],
        prepare=f"part={part}\n{_PREPARE}",
        files={path: json.dumps(content, indent=2) + "\n" for path, content in files.items()},
        # With the first two the controller would ask Kubernetes' ClusterD for the table.
        unset=["MINDX_TASK_ID", "MINDX_SERVER_IP", *environment.PROXIES],
        log_directories=["mindie/log"],
    )
