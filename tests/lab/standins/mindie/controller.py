"""The stand-in for ms_controller: it gives servers their roles, and tells the coordinator which can serve."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path
from typing import Any

from ..failure import StartFailure
from ..http_server import Routes, serve_in_background
from . import motor, motor_config, process
from .global_table import GlobalTable, Instance

ROUND_SECONDS = 0.5
ONLINE_ATTEMPTS = 60


def main(layout_name: str | None = None) -> int:
    return motor.run(layout_name, _serve)


def _serve() -> None:
    config = motor_config.read(os.environ.get("MINDIE_MS_CONTROLLER_CONFIG_FILE_PATH", "./conf/ms_controller.json"))
    motor_config.check_controller(config)
    address = os.environ.get("POD_IP", "")
    if motor_config.address_problems(address, config):
        address = config["http_server"]["ip"]
    probes: Routes = dict.fromkeys(("GET /v1/startup", "GET /v1/health"), lambda request: request.reply(200))
    serve_in_background(process.listen(address, config["http_server"]["port"]), probes)
    if config["multi_node_infer_config"]["multi_node_infer_enable"]:
        serve_in_background(process.listen(address, config["controller_alarm_port"]), {})
    controller = Controller(config)
    complaint = ""
    while True:
        # Like the real one, it stays up and healthy whatever is wrong with the table or the servers.
        try:
            controller.do_round()
            complaint = ""
        except StartFailure as failure:
            if complaint != str(failure):
                process.error(complaint := str(failure))
        time.sleep(ROUND_SECONDS)


class Controller:
    def __init__(self, config: dict[str, Any]) -> None:
        self._config = config
        self._started = time.monotonic()
        # By instance name, its id and role. This is what the process file keeps. None until all have been met.
        self._known: dict[str, tuple[int, str]] | None = None
        # By instance name: the last role call, and from when it may be repeated.
        self._sent: dict[str, tuple[Any, float]] = {}

    def do_round(self) -> None:
        path = os.environ.get("GLOBAL_RANK_TABLE_FILE_PATH") or self._config["global_rank_table_file_path"]
        table = GlobalTable(motor_config.read(path), self._config)
        asked = {
            each.name: motor.exchange(each.address, each.ports[1], f"/v{table.version}/status")
            for each in table.instances
        }
        statuses = {name: status for name, status in asked.items() if status}
        if self._known is None:
            self._known = self._meet(table, statuses)
        self._remember(table, self._known)
        for instance in table.instances:
            table.check_sizes(instance)
        for instance in table.instances:
            if instance.name in statuses:
                self._assign(table, instance, statuses[instance.name])
        self._tell_coordinators(table, statuses)

    def _meet(self, table: GlobalTable, statuses: dict[str, Any]) -> dict[str, tuple[int, str]]:
        absent = [instance.name for instance in table.instances if instance.name not in statuses]
        is_patient = time.monotonic() < self._started + ONLINE_ATTEMPTS * self._config["server_online_wait_seconds"]
        if absent and (is_patient or len(statuses) < 2):
            raise StartFailure(f"[NodeScheduler] Waiting for servers in dmi mode at {', '.join(absent)}")
        motor_config.check_simulation_files(self._config)
        if all(status["service"]["roleStatus"] == "RoleUnknown" for status in statuses.values()):
            return {}
        settings = self._config["process_manager"]
        if not settings["to_file"] or not os.path.exists(settings["file_path"]):
            raise StartFailure(
                "[NodeScheduler] Failed to recover the cluster: servers have roles, but there is no process file"
            )
        return {name: (number, role) for name, (number, role) in motor_config.read(settings["file_path"]).items()}

    def _remember(self, table: GlobalTable, known: dict[str, tuple[int, str]]) -> None:
        newcomers = [instance for instance in table.instances if instance.name not in known]
        for instance in newcomers:
            known[instance.name] = len(known), instance.role
        for instance in table.instances:
            instance.id, instance.role = known[instance.name]
        settings = self._config["process_manager"]
        if newcomers and settings["to_file"]:
            path = Path(settings["file_path"])
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(known))
                path.chmod(0o640)
            except OSError as error:
                process.error(f"[ProcessManager] Failed to save the process file: {error}")

    def _assign(self, table: GlobalTable, instance: Instance, status: Any) -> None:
        body = table.role_call(instance, [peer for peer in table.instances if peer.role != instance.role])
        last_body, again_from = self._sent.get(instance.name, (None, 0))
        if status["service"]["roleStatus"] == "RoleReady":
            self._sent[instance.name] = last_body, 0
        is_lost = status["service"]["roleStatus"] == "RoleUnknown" or (
            not _linked_peers(status) and time.monotonic() >= again_from
        )
        # With a side of dp servers, MindIE leaves one that lost its role to the cluster's manager.
        if body == last_body and (table.has_dp_servers or not is_lost):
            return
        path = f"/v{table.version}/role/{instance.role}"
        if motor.exchange(instance.address, instance.ports[1], path, body) is None:
            process.error(f"[ServerRequestHandler] {instance.name} refused {path}")
            return
        print(f"[NodeScheduler] Instance {instance.id} at {instance.name} is a {instance.role}", flush=True)
        patience = self._config["check_role_attempt_times"] * self._config["check_role_wait_seconds"]
        self._sent[instance.name] = body, time.monotonic() + patience

    def _tell_coordinators(self, table: GlobalTable, statuses: dict[str, Any]) -> None:
        usable = [
            {"id": each.id, "role": each.role, "ip": each.address, "ports": each.ports, "peers": _linked_peers(status)}
            for each in table.instances
            if (status := statuses.get(each.name)) and status["service"]["currentRole"] == each.role
        ]
        port = self._config["mindie_ms_coordinator_port"]
        for address in table.coordinators:
            if motor.exchange(address, port, "/v1/instances/refresh", {"instances": usable}) is None:
                raise StartFailure(f"[CoordinatorRequestHandler] No coordinator's manage_port is {port} at {address}")


def _linked_peers(status: Any) -> list[int]:
    return [peer["target"] for peer in status["linkStatus"]["peers"] if peer["link"] == "ok"]
