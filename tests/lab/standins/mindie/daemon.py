"""The stand-in for mindieservice_daemon and mindie_llm_server."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import signal
import sys
import time
from typing import NoReturn

from .. import cann, hccl, host_network, model
from ..channel import Channel, hang
from ..driver import Device, Driver
from ..failure import CannFailure, StartFailure
from ..group import Follower, Leader, Member
from . import files, workers
from .config import Config
from .endpoint import open_endpoint
from .install import LAYOUTS, Layout
from .rank_table import RankTable

SLAVE_PATIENCE_SECONDS = 120
# The real daemon takes 5 to 20 seconds to stop.
STOP_SECONDS = 0.2


def main(layout_name: str) -> NoReturn:
    parser = argparse.ArgumentParser()
    parser.add_argument("--config-file")
    config_file = parser.parse_args().config_file
    try:
        os.setpgid(0, 0)
    except PermissionError:
        sys.exit("[ERROR] Failed to set the process group (setpgrp): Operation not permitted")
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: _abort())
    try:
        _start(LAYOUTS[layout_name], config_file)
    except StartFailure as failure:
        for line in (*str(failure).splitlines(), "Failed to init endpoint! Please check the service log."):
            print(f"[{time.strftime('%F %T')}] [{os.getpid()}] [ERROR] {line}", file=sys.stderr, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    hang()


def _abort() -> NoReturn:
    os.write(1, b"Daemon is killing, please wait about 20 seconds...\n")
    time.sleep(STOP_SECONDS)
    # The status of abort(), without its core file.
    os._exit(128 + signal.SIGABRT)


def _info(message: str) -> None:
    line = f"[{time.strftime('%F %T')}] [{os.getpid()}] [INFO] {message}"
    if os.environ.get("MINDIE_LOG_TO_STDOUT", "0").lower() in ("1", "true"):
        print(line, flush=True)
    directory = os.path.expanduser("~/mindie/log/debug")
    if os.environ.get("MINDIE_LOG_TO_FILE", "1").lower() in ("1", "true") and os.access(
        os.path.expanduser("~"), os.W_OK
    ):
        os.makedirs(directory, exist_ok=True)
        with open(f"{directory}/mindie-server_{os.getpid()}.log", "a") as log:
            print(line, file=log)


def _start(layout: Layout, config_file: str | None) -> None:
    cann.require_library("libmindie_llm_manager.so", layout.libraries)
    driver = cann.load_driver()
    if os.path.realpath(os.environ.get("ATB_SPEED_HOME_PATH", "/")) != layout.models:
        raise StartFailure("ModuleNotFoundError: No module named 'atb_llm' (ATB_SPEED_HOME_PATH does not name it)")
    config = _read_config(config_file or os.environ.get("MIES_CONFIG_JSON_PATH") or layout.default_config, layout)
    _refuse_what_is_not_imitated(config)
    files.check_model_directory(config.model["modelWeightPath"])
    if not os.access(".", os.W_OK):
        raise StartFailure(f"PermissionError: cannot create kernel_meta in the working directory {os.getcwd()}")
    hccl.check_environment()
    workers.check_plugins(config)
    group = _form_group(config, driver, layout) if config.is_multi_node else _stand_alone(config, driver)
    model.read_config(config.model["modelWeightPath"])
    model.load_weights(config.model["modelWeightPath"], driver)
    group.finish_loading()
    if isinstance(group, Leader):
        open_endpoint(config, group)
    else:
        _info("Multi Nodes infer slave instance need not init")
    print("Daemon start success!", flush=True)
    if isinstance(group, Follower):
        group.take_part()


def _read_config(path: str, layout: Layout) -> Config:
    try:
        return Config(json.loads(files.read_guarded(path, layout.major_version)), layout.major_version)
    except ValueError as error:
        raise StartFailure(f"{path} is not JSON: {error}\nChecking Config Failed") from None


def _refuse_what_is_not_imitated(config: Config) -> None:
    if config.server["httpsEnabled"] or (config.is_multi_node and config.backend["interNodeTLSEnabled"]):
        raise StartFailure("Check path: security/ca/ca.pem failed: TLS is on, and the stand-in loads no certificate")
    if config.server["inferMode"] == "dmi" or config.server["distDPServerEnabled"]:
        raise StartFailure("The stand-in has no prefill/decode split (inferMode dmi, distDPServerEnabled)")


def _open_devices(config: Config, driver: Driver, devices: list[Device], world: int, per_node: int) -> dict[str, int]:
    sizes = workers.parallel_sizes(config.model, world, per_node)
    workers.check_shared_memory(sizes["dp"])
    try:
        fraction = float(os.environ.get("NPU_MEMORY_FRACTION", "0.8"))
    except ValueError:
        fraction = 0
    if not 0 < fraction <= 1:
        raise StartFailure("ValueError: NPU_MEMORY_FRACTION should be in the range (0, 1]")
    cann.open_devices(driver, devices, fraction)
    return sizes


def _stand_alone(config: Config, driver: Driver) -> Leader:
    if os.environ.get("RANK_TABLE_FILE"):
        raise CannFailure("Config_Error_Ranktable(EI0014): RANK_TABLE_FILE is set, but this is a single node")
    indexes = [index for instance in config.backend["npuDeviceIds"] for index in instance]
    devices = cann.pick(cann.visible_devices(driver), indexes)
    _open_devices(config, driver, devices, config.model["worldSize"], config.model["worldSize"])
    return Leader(Member(driver.host, [0], list(map(vars, devices)), {}))


def _form_group(config: Config, driver: Driver, layout: Layout) -> Leader | Follower:
    table = _read_rank_table(layout)
    own = table.own_server()
    devices = table.check_for_hccl(driver, cann.visible_devices(driver))
    sizes = _open_devices(config, driver, devices, table.world_size, len(devices))
    hccl.check_ports(driver, devices)
    if config.model["backendType"] == "torch":
        hccl.require_gloo_interface()
    checksum = hashlib.sha256(json.dumps(table.content, sort_keys=True).encode()).hexdigest()[:8]
    agreement = {"rank table checksum": checksum, **sizes}
    member = Member(driver.host, [table.servers.index(own)], list(map(vars, devices)), agreement)
    master = table.master["container_ip"]
    if own is not table.master:
        _info(f"Connecting to master {host_network.endpoint(master, config.group_port)}")
        channel = Channel.dial(master, config.group_port, SLAVE_PATIENCE_SECONDS)
        if channel is None:
            raise StartFailure("Failed to establish connection to master after maximum retries")
        return Follower(channel, member)
    try:
        listener = host_network.listen(master, config.group_port)
    except OSError as error:
        raise StartFailure(f"Socket bind failed: {error.strerror}") from None
    _info("wait slave connecting")
    leader = Leader(member)
    leader.gather(listener, len(table.servers), timeout=None)
    leader.connect_devices(from_rank_table=True)
    return leader


def _read_rank_table(layout: Layout) -> RankTable:
    path = os.environ.get("RANK_TABLE_FILE", "")
    if not os.path.lexists(path):
        raise StartFailure("Ranktable file is not exist")
    table = RankTable(files.read_guarded(path, layout.major_version))
    if not path.endswith(".json") or path.count(".json") > 1:
        raise CannFailure(f"Config_Error_Ranktable(EI0014): the first .json in {path} must be its ending")
    return table
