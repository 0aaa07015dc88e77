"""The stand-in for `vllm serve`."""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
import time
from argparse import Namespace
from typing import Any, NoReturn

from .. import cann, hccl, host_network, model
from ..answers import Parsers
from ..channel import Channel, hang
from ..driver import Device, Driver
from ..failure import StartFailure
from ..group import Follower, Leader, Member
from ..http_server import Request, Route, Routes, serve_in_background
from ..openai_api import OpenAiApi
from . import features, kv_config, kv_pool, kv_transfer, lora, ray_executor, rules, topology
from . import flags as command_line
from .topology import Role

# Only the choice of KV connectors follows it.
VERSION = os.environ.get("STANDIN_VLLM_VERSION", "0.23.0")
HANDSHAKE_SECONDS = 300
ONLY_TRANSCRIBES = "WhisperForConditionalGeneration"


def main() -> int:
    if sys.argv[1:] in (["--version"], ["-v"]):
        print(VERSION)
        return 0
    flags = command_line.parse(sys.argv[1:])
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))
    try:
        _serve(flags)
    except StartFailure as failure:
        print(f"ERROR {time.strftime('%m-%d %T')} [core.py] {failure}", file=sys.stderr)
        print("RuntimeError: Engine core initialization failed. See root cause above.", file=sys.stderr)
        return 1


def _info(message: str) -> None:
    print(f"INFO {time.strftime('%m-%d %T')} [serve.py] {message}", flush=True)


def _serve(flags: Namespace) -> NoReturn:
    driver = cann.load_driver()
    directory = flags.model_tag or flags.model or ""
    _info(f"vLLM stand-in version {VERSION}, model {directory}")
    rules.check_sizes(flags)
    config = model.read_config(directory)
    rules.check_model(flags, config, driver.hardware)
    model.check_quantisation(config, flags.quantization, flags.kv_cache_dtype, driver.hardware == "950")
    features.check(flags, config)
    rules.check_weights(flags, config)
    rules.check_environment(flags, driver.hardware)
    rules.require(not flags.ssl_certfile, "The stand-in has no TLS.")
    adapters = lora.at_start(flags)
    _check_host_network()
    store, flags.kv_transfer_config = (
        kv_pool.split_off(flags.kv_transfer_config) if flags.kv_transfer_config else (None, None)
    )
    pool = store and kv_pool.Pool(store, driver)
    transfer = _open_transfer(flags, config, driver) if flags.kv_transfer_config else None
    api_socket = None if flags.headless else _reserve_api_port(flags.host, flags.port)
    group: Leader | Follower
    if _uses_ray(flags):
        group = ray_executor.start_workers(flags, directory, driver)
    else:
        group = _form_group(flags, topology.role_of(flags), driver)
        model.load_weights(directory, driver)
    group.finish_loading()
    if isinstance(group, Follower):
        threading.Thread(target=group.take_part, daemon=True).start()
    if api_socket:
        api_socket.listen(512)
        api = OpenAiApi("vLLM", flags.served_model_name or [directory], group)
        api.parsers = Parsers(bool(flags.enable_auto_tool_choice), bool(flags.reasoning_parser))
        api.adapters.update(adapters)
        if transfer:
            api.hand_over = transfer.hand_over
        if pool:
            api.from_the_pool = pool.remark
        serve_in_background(api_socket, all_routes(flags, config, api))
        _info(f"Starting vLLM server on http://{host_network.endpoint(flags.host, flags.port)}")
        print("INFO:     Application startup complete.", flush=True)
    else:
        _info("Engine is ready in headless mode.")
    hang()


def _uses_ray(flags: Namespace) -> bool:
    return "ray" in (flags.distributed_executor_backend, flags.data_parallel_backend)


def _open_transfer(flags: Namespace, config: dict[str, Any], driver: Driver) -> kv_transfer.KvTransfer:
    rules.require(not _uses_ray(flags), "The stand-in has no KV transfer with Ray.")
    rules.require(driver.hardware != "310p", "KV cache transfer is not supported for 310P.")
    settings, role = kv_config.read(flags, config, VERSION), topology.role_of(flags)
    kv_transfer.require_transport(settings.connector)
    counts_locally = settings.connector == kv_config.DATADIST and role.mode != "external"
    offset = 0 if counts_locally else role.ranks[0] * role.devices // len(role.ranks)
    return kv_transfer.KvTransfer(settings, config, driver.host, _devices(role, driver), offset)


def _devices(role: Role, driver: Driver) -> list[Device]:
    return cann.pick(cann.visible_devices(driver), list(range(role.devices)))


def _check_host_network() -> None:
    hccl.check_environment()
    address = os.environ.get("VLLM_HOST_IP")
    if address and not host_network.is_own_address(address):
        raise StartFailure(f"zmq.error.ZMQError: Cannot assign requested address (addr='tcp://{address}')")


def _reserve_api_port(address: str, port: int) -> socket.socket:
    """Bound at once and opened last, so a clash shows early and clients are refused during the load."""
    reserved = socket.socket(host_network.family_of(address))
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        reserved.bind((address, port))
    except (OSError, OverflowError) as error:
        raise StartFailure(f"OSError: {error}") from None
    return reserved


def _form_group(flags: Namespace, role: Role, driver: Driver) -> Leader | Follower:
    devices = _devices(role, driver)
    cann.open_devices(driver, devices, flags.gpu_memory_utilization)
    shared = (
        "tensor_parallel_size",
        "pipeline_parallel_size",
        "data_parallel_size",
        "enable_expert_parallel",
        "nnodes",
    )
    agreement = {"launch mode": role.mode, **{name: getattr(flags, name) for name in shared}}
    member = Member(driver.host, role.ranks, list(map(vars, devices)), agreement)
    group = _lead(role, member) if role.leads else _follow(role, member)
    # Only now does a member know whether its peers are on other servers.
    if group.nodes > 1:
        hccl.require_gloo_interface()
        hccl.check_ports(driver, devices)
    return group


def _lead(role: Role, member: Member) -> Leader:
    leader = Leader(member)
    if len(role.ranks) == role.group_size:
        return leader
    endpoint = host_network.endpoint(*role.meeting_point)
    try:
        listener = host_network.listen(*role.meeting_point)
    except OSError as error:
        raise StartFailure(f"zmq.error.ZMQError: {os.strerror(error.errno or 0)} (addr='tcp://{endpoint}')") from None
    _info(f"Waiting for {role.group_size - len(role.ranks)} remote core engine proc(s) to connect to {endpoint}.")
    if not leader.gather(listener, role.group_size, float(os.environ.get("VLLM_ENGINE_READY_TIMEOUT_S", "600"))):
        raise StartFailure("TimeoutError: Timed out waiting for engines to send initial message on input socket.")
    leader.connect_devices(from_rank_table=False)
    return leader


def _follow(role: Role, member: Member) -> Follower:
    _info(f"Joining {host_network.endpoint(*role.meeting_point)} with rank(s) {role.ranks}.")
    channel = Channel.dial(*role.meeting_point, HANDSHAKE_SECONDS)
    if channel is None:
        raise StartFailure("RuntimeError: Did not receive response from front-end process within 5 minutes")
    return Follower(channel, member)


def all_routes(flags: Namespace, config: dict[str, Any], api: OpenAiApi) -> Routes:
    keys = flags.api_key or list(filter(None, [os.environ.get("VLLM_API_KEY")]))

    def guarded(route: Route) -> Route:
        def check_key(request: Request) -> None:
            if keys and request.headers.get("Authorization") not in [f"Bearer {key}" for key in keys]:
                request.reply_json(401, {"error": "Unauthorized"})
            else:
                route(request)

        return check_key

    def metrics(request: Request) -> None:
        awake = api.awake.is_set()
        states = {"awake": awake, "weights_offloaded": not awake, "discard_all": False}
        lines = (
            f'vllm:engine_sleep_state{{engine="0",sleep_state="{name}"}} {on:.1f}\n' for name, on in states.items()
        )
        request.reply(200, "" if flags.disable_log_stats else api.metrics(prefix="vllm:") + "".join(lines))

    generating = api.transcription_routes() if ONLY_TRANSCRIBES in config.get("architectures", ()) else api.routes()
    routes = {
        **(api.pooling_routes() if flags.runner == "pooling" else generating),
        **lora.routes(flags, api.adapters),
    }
    return {
        **{name: guarded(route) for name, route in routes.items()},
        "GET /health": lambda request: request.reply(200),
        "GET /version": lambda request: request.reply_json(200, {"version": VERSION}),
        "GET /metrics": metrics,
        **(_sleep_routes(api) if os.environ.get("VLLM_SERVER_DEV_MODE") == "1" else {}),
    }


def _sleep_routes(api: OpenAiApi) -> Routes:
    def switch(request: Request) -> None:
        (api.awake.set if request.path.startswith("/wake_up") else api.awake.clear)()
        request.reply(200)

    return {
        "POST /sleep": switch,
        "POST /wake_up": switch,
        "GET /is_sleeping": lambda request: request.reply_json(200, {"is_sleeping": not api.awake.is_set()}),
    }
