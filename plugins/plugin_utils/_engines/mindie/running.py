"""Reads a MindIE daemon that somebody else started, from its config.json and its rank table."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ....module_utils._containers.survey import FoundProcess, ProcessSearch
from ....module_utils._findings import Findings, describe_errors
from ....module_utils._npu import rank_table
from ..._inventory import addresses, values
from ..._inventory.command_line import Options
from ..._inventory.engine import EngineInfo
from ..._inventory.values import RawMapping
from ..._planner.layout import device_count
from ..._planner.running import NotUnderstood, ProcessReading
from .. import running
from . import environment, lccl
from .options import OPTIONS, SIZE_FLAGS, with_defaults
from .sections import BACKEND, DEPLOY, LOG, MODEL, SCHEDULE, SERVER, Config, sections

_CONFIG, _TABLE = "config.json", "rank table"
# The wheel's daemon goes by MINDIE_LLM_HOME_PATH. Older installs set that too, to a directory that is no package.
_WHEEL_CONFIG, _WHEEL_PACKAGE = "config.json of the wheel", "package"
_NAMED_CONFIG = ("--config-file", "$MIES_CONFIG_JSON_PATH")
_HOME = "/usr/local/Ascend/mindie/latest/mindie-service"
SEARCH = ProcessSearch(
    pattern=rf"{running.SCRIPT}(mindieservice_daemon_?|mindie_llm_server)( |$)",
    files={
        _CONFIG: [*_NAMED_CONFIG, "$MIES_INSTALL_PATH/conf/config.json", f"{_HOME}/conf/config.json"],
        _WHEEL_CONFIG: [*_NAMED_CONFIG, "$MINDIE_LLM_HOME_PATH/conf/config.json"],
        _WHEEL_PACKAGE: ["$MINDIE_LLM_HOME_PATH/__init__.py"],
        _TABLE: ["$RANK_TABLE_FILE", "$RANKTABLEFILE"],
    },
)
# What its set_env.sh exports. The plan has its own reasons for the logs.
SCRIPT_VARIABLES = {
    "ASCEND_GLOBAL_EVENT_ENABLE": "0",
    "ASCEND_GLOBAL_LOG_LEVEL": "3",
    "ASCEND_SLOG_PRINT_TO_STDOUT": "0",
    "GRPC_POLL_STRATEGY": "poll",
    "HCCL_BUFFSIZE": "120",
    "TASK_QUEUE_ENABLE": "1",
}
_PLACING_VARIABLES = (
    *("MIES_CONFIG_JSON_PATH", "MIES_CONTAINER_IP", "MIES_CONTAINER_MANAGEMENT_IP", "RANK_TABLE_FILE", "RANKTABLEFILE"),
    *("WORLD_SIZE", "HOST_IP", "MASTER_IP", "MASTER_PORT", "MINDIE_LOG_TO_FILE", "MINDIE_LOG_TO_STDOUT"),
    lccl.VARIABLE,
)
# Keys of config.json that follow from keys of the service, or that matter only with TLS or prefill and decode.
_NOT_COPIED = re.compile(
    "Version|ipAddress|managementIpAddress|allowAllZeroIpListening|npuDeviceIds|worldSize|modelWeightPath|"
    f"multiNodesInfer.*|interComm.*|(?i:.*(tls|kmc).*)|{'|'.join(SIZE_FLAGS.values())}"
)


def read(engine: EngineInfo, process: FoundProcess, beside: Sequence[FoundProcess]) -> ProcessReading:
    is_wheel = _WHEEL_PACKAGE in process["files"]
    config, env = {LOG: {}, **_json(process, _WHEEL_CONFIG if is_wheel else _CONFIG)}, process["env"]
    parts = sections(config)
    server, backend, model = parts[SERVER], parts[BACKEND], parts[MODEL]
    if server.get("inferMode") == "dmi":
        raise NotUnderstood(running.IS_A_SIDE)
    if server.get("httpsEnabled"):
        raise NotUnderstood("serves HTTPS, which has to be described by hand with the key tls")
    if len(backend["npuDeviceIds"]) > 1 or len(parts[DEPLOY][MODEL]) > 1:
        raise NotUnderstood("runs several model instances in one daemon")
    keys = {
        "model": model["modelWeightPath"],
        "served_name": model["modelName"],
        "listen": env.get("MIES_CONTAINER_IP") or server["ipAddress"],
        "port": server["port"],
        "args": _options(parts),
    }
    reading = ProcessReading(keys, running.without(env, _PLACING_VARIABLES), model["worldSize"])
    if reading.env.get("MINDIE_LOG_LEVEL", "").lower() == "info":
        del reading.env["MINDIE_LOG_LEVEL"]
    if backend.get("multiNodesInferEnabled"):
        _find_peers(reading, _json(process, _TABLE), env, backend)
    else:
        reading.positions = backend["npuDeviceIds"][0]
    sizes = {size: model[size] for size in SIZE_FLAGS.values() if model.get(size, 0) > 0}
    keys["parallel"] = {"tp": (reading.devices or 1) // device_count({**sizes, "tp": 1}), **sizes}
    management = env.get("MIES_CONTAINER_MANAGEMENT_IP") or server.get("managementIpAddress") or server["ipAddress"]
    if not addresses.is_loopback(management):
        reading.notes.append(f"its management and metrics ports move from {management} to loopback")
    reading.more_keys = partial(_the_rest, config)
    return reading


def _json(process: FoundProcess, name: str) -> Any:
    if name not in process["files"]:
        raise NotUnderstood(f"has no {name} where its variables say")
    try:
        return json.loads(process["files"][name]["text"].lstrip("\ufeff"))
    except ValueError:
        raise NotUnderstood(f"has a {name} that is no longer JSON") from None


def _find_peers(reading: ProcessReading, table: Any, env: Mapping[str, str], backend: Config) -> None:
    findings = Findings()
    rank_table.check(table, findings)
    if findings.errors():
        raise NotUnderstood(f"has a faulty rank table: {describe_errors(findings)}")
    servers = sorted(table["server_list"], key=lambda server: min(int(d["rank_id"]) for d in server["device"]))
    own = [
        rank
        for rank, server in enumerate(servers)
        if server.get("container_ip") == env.get("MIES_CONTAINER_IP", "") or server["server_id"] == env.get("HOST_IP")
    ]
    if not own:
        raise NotUnderstood("has neither a MIES_CONTAINER_IP nor a HOST_IP that is in its rank table")
    reading.devices, reading.processes, reading.rank = sum(len(s["device"]) for s in servers), len(servers), own[0]
    reading.meets_at = servers[0].get("container_ip") or servers[0]["server_id"], backend["multiNodesInferPort"]
    reading.device_ids = [int(device["device_id"]) for device in servers[own[0]]["device"]]
    if backend.get("interNodeTLSEnabled"):
        reading.notes.append("it had TLS between its hosts, which needs the key tls")


def _options(parts: Mapping[str, Config]) -> Options:
    """Returns the options that would write these sections of config.json. Needless options are left out."""
    given = {
        name: parts[option.lands[0]][option.lands[1]]
        for name, option in OPTIONS.items()
        if isinstance(option.lands, tuple) and not option.needs and option.lands[1] in parts[option.lands[0]]
    }
    given = {name: value for name, value in given.items() if values.or_none(OPTIONS[name].parser, value) is not None}
    wanted = with_defaults(given, None)
    # The default of max-seq-len depends on the model.
    for name in [name for name in given if name != "max-seq-len"]:
        fewer = {other: value for other, value in given.items() if other != name}
        given = fewer if with_defaults(fewer, None) == wanted else given
    return given


def _the_rest(config: Config, files: Mapping[str, str]) -> RawMapping:
    """Returns as `mindie_config` what the daemon's config.json has, and the planned config.json lacks."""
    rest = _beyond(config, json.loads(files[environment.config_path(0)]))
    return {"mindie_config": rest} if rest else {}


def _beyond(seen: Config, planned: Config) -> Config:
    rest: Config = {}
    for key, value in seen.items():
        if key == MODEL:
            rest[key] = list(filter(None, [_beyond(value[0], planned[key][0])]))
        elif key in (SERVER, BACKEND, DEPLOY, SCHEDULE, LOG):
            rest[key] = _beyond(value, planned[key])
        elif value != planned.get(key) and key not in ("port", "modelName") and not _NOT_COPIED.fullmatch(key):
            rest[key] = value
    return {key: value for key, value in rest.items() if value not in ({}, [])}
