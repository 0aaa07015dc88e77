"""The stand-in for `python3 -m sglang.launch_server`."""

from __future__ import annotations

import os
import sys
import threading
import time
import urllib.request
from argparse import Namespace
from typing import NoReturn

from .. import cann, hccl, host_network, model
from ..answers import Parsers
from ..channel import Channel, hang
from ..driver import Device, Driver
from ..failure import StartFailure
from ..group import Follower, Leader, Member
from ..http_server import Request, Route, Routes, serve_in_background
from ..openai_api import OpenAiApi
from . import flags as command_line
from . import sockets, transfer

RENDEZVOUS_SECONDS = 600
HEALTH_SECONDS = 20
_AGREED = ("tp_size", "pp_size", "attn_dp_size", "attn_cp_size", "ep_size", "nnodes", "disaggregation_mode")
_ATTENTION_DP_OFFSETS = (1, 2, 4, 5, 6, 13)


def main() -> int:
    try:
        _serve(command_line.parse(sys.argv[1:]))
    except StartFailure as failure:
        _log(f"Scheduler hit an exception: {failure}")
        return 1


def _log(message: str) -> None:
    print(f"[{time.strftime('%F %T')}] {message}", flush=True)


def _serve(flags: Namespace) -> NoReturn:
    # Releases before 1.0 do not hide the keys here.
    _log(f"server_args={flags}")
    driver = cann.load_driver()
    command_line.check(flags, model.read_config(flags.model_path))
    hccl.check_environment()
    if driver.hardware == "310p":
        raise StartFailure("RuntimeError: the Ascend attention backend does not support this device")
    if not host_network.is_own_address(os.environ.get("SGLANG_HOST_IP", "127.0.0.1")):
        raise StartFailure("zmq.error.ZMQError: Cannot assign requested address (SGLANG_HOST_IP)")
    count = flags.tp_size * flags.pp_size * flags.dp_size // flags.nnodes
    devices = cann.pick(cann.visible_devices(driver), [flags.base_gpu_id + rank for rank in range(count)])
    cann.open_devices(driver, devices, flags.mem_fraction_static)
    if flags.nnodes > 1:
        hccl.require_gloo_interface()
        hccl.check_ports(driver, devices)
    if flags.disaggregation_mode == "prefill" and flags.node_rank == 0:
        transfer.offer_store()
    group = meet(flags, driver, devices)
    model.load_weights(flags.model_path, driver)
    if flags.disaggregation_mode != "null":
        transfer.join_store(flags, driver)
    group.finish_loading()
    if isinstance(group, Follower):
        threading.Thread(target=group.take_part, daemon=True).start()
        routes: Routes = dict.fromkeys(("GET /health", "GET /health_generate"), lambda request: request.reply(200))
    else:
        api = OpenAiApi("SGLang", [flags.served_model_name or flags.model_path], group)
        api.parsers = Parsers(bool(flags.tool_call_parser), bool(flags.reasoning_parser))
        if flags.disaggregation_mode == "prefill":
            api.hand_over = transfer.Prefill(flags, transfer.describe(flags, driver, devices)).hand_over
        elif flags.disaggregation_mode == "decode":
            api.hand_over = transfer.Decode(transfer.describe(flags, driver, devices)).hand_over
        routes = _routes(flags, api, group)
    serve_in_background(sockets.listen(flags.host, flags.port, "port"), routes)
    if not flags.node_rank:
        _warm_up(flags)
    _log("Dummy health check server started" if flags.node_rank else "The server is fired up and ready to roll!")
    hang()


def _warm_up(flags: Namespace) -> None:
    """SGLang calls itself with `requests`, which follows http_proxy and no_proxy, and ends if it gets no answer."""
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(flags.host, flags.host)
    if "http" in urllib.request.getproxies() and not urllib.request.proxy_bypass(address):
        raise StartFailure("Initialization failed. warmup error: requests.exceptions.ProxyError")


def meet(flags: Namespace, driver: Driver, devices: list[Device]) -> Leader | Follower:
    agreement = {name: getattr(flags, name) for name in _AGREED}
    member = Member(driver.host, [flags.node_rank], list(map(vars, devices)), agreement)
    return _follow(flags, member) if flags.node_rank else _lead(flags, member)


def _lead(flags: Namespace, member: Member) -> Leader:
    leader = Leader(member)
    address, port = sockets.split(flags.dist_init_addr or f"127.0.0.1:{flags.port + 233}")
    for offset in _ATTENTION_DP_OFFSETS if flags.attn_dp_size > 1 else ():
        serve_in_background(sockets.listen(address, port + offset, "port_base"), {})
    if flags.nnodes > 1:
        if not leader.gather(sockets.listen(address, port, "dist_init_port"), flags.nnodes, RENDEZVOUS_SECONDS):
            raise StartFailure("torch.distributed.DistStoreError: Timed out waiting for clients")
        leader.connect_devices(from_rank_table=False)
    return leader


def _follow(flags: Namespace, member: Member) -> Follower:
    channel = Channel.dial(*sockets.split(flags.dist_init_addr or ""), RENDEZVOUS_SECONDS)
    if channel is None:
        raise StartFailure(f"DistNetworkError: The client socket has timed out connecting to {flags.dist_init_addr}")
    return Follower(channel, member)


def _routes(flags: Namespace, api: OpenAiApi, group: Leader) -> Routes:
    def health(request: Request) -> None:
        """It generates a token."""
        step = threading.Thread(target=group.step, daemon=True)
        step.start()
        step.join(HEALTH_SECONDS)
        request.reply(503 if step.is_alive() else 200)

    def with_key(route: Route) -> Route:
        return lambda request: (
            route(request)
            if request.headers.get("Authorization") == f"Bearer {flags.api_key}"
            else request.reply_json(401, {"error": "Unauthorized"})
        )

    routes = api.pooling_routes() if flags.is_embedding else api.routes()
    if flags.is_embedding:
        routes["POST /v1/rerank"] = lambda request: request.reply_json(200, [{"index": 0, "score": 0.5}])
    if flags.api_key:
        routes = {name: with_key(route) for name, route in routes.items()}
    if flags.enable_metrics:
        routes["GET /metrics"] = lambda request: request.reply(200, api.metrics(prefix="sglang:"))
    return {**routes, "GET /health": health, "GET /health_generate": health}
