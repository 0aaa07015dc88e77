"""Reads a `vllm serve` that somebody else started, and the Ray nodes beside it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ....module_utils._containers.survey import FoundProcess, ProcessSearch
from ..._inventory import command_line
from ..._inventory.command_line import Options
from ..._inventory.engine import EngineInfo
from ..._planner.layout import device_count
from ..._planner.running import NotUnderstood, ProcessReading
from .. import running
from ..running import PYTHON, SCRIPT, number
from .options import MORE_NAMES, PORT_FLAGS, as_mapping, is_on

_SERVER = rf"({SCRIPT}vllm serve|{PYTHON} -m vllm\.entrypoints\.(openai\.api_server|cli\.main serve))"
# Without --block, `ray start` ends and leaves its raylet.
_RAY = rf"({SCRIPT}ray start|\S*/raylet)"
SEARCH = ProcessSearch(pattern=rf"({_SERVER}|{_RAY})( |$)", files=running.OPTIONS_FILE)
_DP = "data-parallel-"
_PLACING_FLAGS = (
    *("node-rank", "master-addr", "headless", *PORT_FLAGS),
    *(_DP + name for name in ("backend", "size-local", "start-rank", "rank", "address", "external-lb")),
)
_PLACING_VARIABLES = ("VLLM_HOST_IP", "RAY_ADDRESS", "RAY_EXPERIMENTAL_NOSET_ASCEND_RT_VISIBLE_DEVICES")
_LOOPBACK = "127.0.0.1"


def read(engine: EngineInfo, process: FoundProcess, beside: Sequence[FoundProcess]) -> ProcessReading | None:
    if not _is_ray(process):
        return _server(engine, process, next(filter(_is_ray, beside), None))
    if not all(map(_is_ray, beside)):
        return None  # The server in this container speaks for it.
    return ProcessReading(
        {}, _ray_variables(process), devices=None, processes=None, meets_at=_ray_head(process), rank=1
    )


def _server(engine: EngineInfo, process: FoundProcess, ray: FoundProcess | None) -> ProcessReading:
    options = running.options_of(process, engine, _SERVER, "vllm serve")
    if as_mapping(options, "kv-transfer-config").get("kv_role") in ("kv_producer", "kv_consumer"):
        raise NotUnderstood(running.IS_A_SIDE)
    own = {name: value for name, value in options.items() if name not in _PLACING_FLAGS}
    keys = running.as_keys(own, engine, "0.0.0.0", 8000)
    if more_names := keys["args"].pop(MORE_NAMES, None):
        keys["args"]["served-model-name"] = [keys["served_name"], *more_names]
    reading = ProcessReading(keys, running.without(process["env"], _PLACING_VARIABLES), device_count(keys["parallel"]))
    if not keys["model"].startswith("/") and keys["model"] not in process["paths"]:
        _find_in_modelscope(reading)
    is_too_large = device_count(keys["parallel"]) > len(process["visible_devices"])
    if ray and ("ray" in (keys.get("executor"), options.get(_DP + "backend")) or is_too_large):
        keys["executor"], reading.processes, reading.meets_at = "ray", None, _ray_head(ray)
        reading.env = {**_ray_variables(ray), **reading.env}
    else:
        _find_peers(reading, options)
    return reading


def _find_peers(reading: ProcessReading, options: Options) -> None:
    dp = reading.keys["parallel"].get("dp", 1)
    local, first = number(options, _DP + "size-local", dp), number(options, _DP + "start-rank", 0)
    dp_leader = str(options.get(_DP + "address", _LOOPBACK)), number(options, _DP + "rpc-port", 29550)
    if number(options, "nnodes", 1) > 1:
        reading.processes, reading.rank = number(options, "nnodes", 1), number(options, "node-rank", 0)
        reading.meets_at = str(options.get("master-addr", _LOOPBACK)), number(options, "master-port", 29501)
    elif _DP + "rank" in options and dp > 1:
        reading.keys["executor"] = "external"
        reading.processes, reading.rank, reading.meets_at = dp, number(options, _DP + "rank", 0), dp_leader
    elif local != dp:
        if not local or dp % local or options.get(_DP + "hybrid-lb") or (first and not options.get("headless")):
            raise NotUnderstood("spreads its dp ranks unevenly, or has an API server on each host")
        reading.processes, reading.rank, reading.meets_at = dp // local, first // local, dp_leader


def _find_in_modelscope(reading: ProcessReading) -> None:
    """The vendor's first example names a model of the hub, and mounts the cache."""
    env, name = reading.env, reading.keys["model"]
    if is_on(env.get("VLLM_USE_MODELSCOPE", "")):
        cache = env.get("MODELSCOPE_CACHE") or f"{env.get('HOME', '/root')}/.cache/modelscope/hub"
        reading.keys["model"] = f"{cache}/models/{name.replace('.', '___')}"
        reading.notes.append(f"model is where ModelScope usually keeps {name}; preflight.yml tells whether it is there")


def _is_ray(process: FoundProcess) -> bool:
    return bool(re.match(rf"{_RAY}( |$)", " ".join(process["argv"])))


def _ray_head(process: FoundProcess) -> tuple[str, int]:
    flags = dict(command_line.parse(["ray", *process["argv"][1:]]).options)
    address = flags.get("gcs-address") or flags.get("address")
    return running.endpoint(str(address)) if address else (_LOOPBACK, number(flags, "port", 6379))


def _ray_variables(process: FoundProcess) -> dict[str, str]:
    """Ray gives its raylet variables of its own."""
    env = running.without(process["env"], _PLACING_VARIABLES)
    return {name: value for name, value in env.items() if not re.fullmatch(r"RAY_.*|.*_METRIC_PORT", name)}
