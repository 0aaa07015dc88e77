"""The stand-in for mindieservice_daemon and mindie_llm_server."""

from __future__ import annotations

import argparse
import os
import signal
import sys
import time
from typing import NoReturn

from .. import cann, hccl
from ..channel import hang
from ..driver import Driver
from ..failure import StartFailure
from ..group import Follower
from . import files, links, process, replica, tls, workers
from .api import Api
from .config import Config
from .dmi import DmiServer
from .endpoint import open_endpoint
from .install import LAYOUTS, Layout
from .lora import Adapters
from .roles import Role

# The real daemon takes 5 to 20 seconds to stop.
STOP_SECONDS = 0.2


def main(layout_name: str) -> NoReturn:
    parser = argparse.ArgumentParser()
    parser.add_argument("--config-file")
    parser.add_argument("--expert-parallel")
    config_file = parser.parse_args().config_file
    try:
        os.setpgid(0, 0)
    except PermissionError:
        sys.exit("[ERROR] Failed to set the process group (setpgrp): Operation not permitted")
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: _abort())
    with process.killed_by_failure("Failed to init endpoint! Please check the service log."):
        _start(LAYOUTS[layout_name], config_file)
    hang()


def _abort() -> NoReturn:
    os.write(1, b"Daemon is killing, please wait about 20 seconds...\n")
    time.sleep(STOP_SECONDS)
    # The status of abort(), without its core file.
    os._exit(128 + signal.SIGABRT)


def _start(layout: Layout, config_file: str | None) -> None:
    cann.require_library("libmindie_llm_manager.so", layout.libraries)
    if os.path.realpath(os.environ.get("ATB_SPEED_HOME_PATH", "/")) != layout.models:
        raise StartFailure("ModuleNotFoundError: No module named 'atb_llm' (ATB_SPEED_HOME_PATH does not name it)")
    path = config_file or os.environ.get("MIES_CONFIG_JSON_PATH") or layout.default_config
    # The daemon checks its configuration before it opens a device.
    print(f"ConfigManager: Load Config from {path}.", flush=True)
    config = Config(files.read_json(path, layout.major_version), layout.major_version)
    print("[ConfigManager::InitConfigManager] Successfully init config manager", flush=True)
    driver = cann.load_driver()
    planes = tls.http_planes(config, layout)
    files.check_model_directory(config.model["modelWeightPath"])
    if not os.access(".", os.W_OK):
        raise StartFailure(f"PermissionError: cannot create kernel_meta in the working directory {os.getcwd()}")
    hccl.check_environment()
    workers.check_plugins(config)
    share = _load_at_start(config, driver, layout)
    if share and isinstance(share.group, Follower):
        process.info("Multi Nodes infer slave instance need not init")
        print("Daemon start success!", flush=True)
        share.group.take_part()
        return
    if config.is_dmi:
        server = DmiServer(config, Role(config, driver, layout, share))
        open_endpoint(config, planes, server.business_routes(), server.management_routes(), server.api)
    elif share:
        api = Api(config, share.group)
        open_endpoint(config, planes, api.routes(), Adapters(config, api).routes(), api)
    print("Daemon start success!", flush=True)


def _load_at_start(config: Config, driver: Driver, layout: Layout) -> replica.Share | None:
    """None for a server that learns its devices from its first role call."""
    if config.is_multi_node:
        share = replica.form_group(config, driver, layout)
    elif config.is_dmi:
        return None
    else:
        share = replica.stand_alone(config, driver, [index for ids in config.backend["npuDeviceIds"] for index in ids])
    replica.load(config, driver, share)
    if config.is_dmi:
        links.open_device_ports(config, share)
    return share
