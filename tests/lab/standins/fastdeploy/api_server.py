"""The stand-in for `python -m fastdeploy.entrypoints.openai.api_server`."""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
from argparse import Namespace
from typing import NoReturn

from .. import cann, hccl, host_network, model
from ..answers import Parsers
from ..channel import Channel, hang
from ..driver import Driver
from ..failure import StartFailure
from ..group import Follower, Leader, Member
from ..http_server import Routes, serve_in_background
from ..openai_api import OpenAiApi
from . import flags as command_line
from . import rules
from .splitwise import Scheduler

MEETING_SECONDS = 300


class Api(OpenAiApi):
    def _refusal(self, body: object, is_chat: bool) -> tuple[int, str] | None:
        """Any name will do for the model, and only the master takes requests."""
        if isinstance(self._group, Follower):
            return 400, "Only master node can accept completion request, please send request to master node"
        if isinstance(body, dict):
            body = {**body, "model": self._names[0]} if body.setdefault("model", "default") else body
        return super()._refusal(body, is_chat)


def main() -> int:
    flags = command_line.parse(sys.argv[1:])
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    try:
        _serve(flags)
    except StartFailure as failure:
        print(f"{failure}\nERROR Failed to initialize FastDeploy LLM engine, service exit now!", file=sys.stderr)
        return 1


def host_ip() -> str:
    try:
        return socket.gethostbyname(socket.gethostname())
    except OSError as error:
        raise StartFailure(f"socket.gaierror: {error}") from None


def take_port(name: str, port: int, address: str = "0.0.0.0") -> socket.socket:
    try:
        return host_network.listen(address, port)
    except OSError:
        raise StartFailure(f"Exception: The parameter `{name}`:{port} is already in use.") from None


def _serve(flags: Namespace) -> NoReturn:
    driver = cann.load_driver()
    hccl.check_environment()
    rules.check(flags, model.read_config(flags.model))
    queue = take_port("engine_worker_queue_port", flags.engine_worker_queue_port)
    held = [take_port("cache_queue_port", flags.cache_queue_port)]
    held += [take_port("rdma_comm_ports", int(port)) for port in flags.rdma_comm_ports or ()]
    group = _form_group(flags, driver, queue)
    model.load_weights(flags.model, driver)
    group.finish_loading()
    api = Api("FastDeploy", [flags.model], group)
    api.parsers = Parsers(bool(flags.tool_call_parser), bool(flags.reasoning_parser))
    if isinstance(group, Follower):
        threading.Thread(target=group.take_part, daemon=True).start()
    elif flags.scheduler_name != "local":
        scheduler = Scheduler(flags, host_ip())
        scheduler.start(take_port("pd_comm_port", int(flags.pd_comm_port[0])) if flags.pd_comm_port else None)
        api.hand_over = scheduler.hand_over
    metrics: Routes = {"GET /metrics": lambda request: request.reply(200, api.metrics(prefix="fastdeploy:"))}
    serve_in_background(take_port("metrics_port", flags.metrics_port), metrics)
    routes = {name: route for name, route in api.routes().items() if name.startswith("POST")}
    routes["GET /health"] = lambda request: request.reply(200)
    serve_in_background(take_port("port", flags.port, flags.host), routes)
    print(f"INFO Launching chat completion service at http://{flags.host}:{flags.port}/v1/chat/completions", flush=True)
    hang()


def node_rank(ips: list[str] | None, own: str) -> int:
    rules.require(not ips or own in ips, f"this node's name resolves to {own}, which is not in --ips")
    return ips.index(own) if ips else 0


def _form_group(flags: Namespace, driver: Driver, queue: socket.socket) -> Leader | Follower:
    devices = cann.pick(cann.visible_devices(driver), list(range(rules.workers_of_a_node(flags))))
    cann.open_devices(driver, devices, flags.gpu_memory_utilization)
    rank = node_rank(flags.ips, host_ip()) if flags.ips else 0
    shared = ("ips", "tensor_parallel_size", "data_parallel_size", "enable_expert_parallel", "max_model_len")
    agreement = {name: getattr(flags, name) for name in shared}
    member = Member(driver.host, [rank], list(map(vars, devices)), agreement)
    if len(flags.ips or ()) > 1:
        hccl.check_ports(driver, devices)
    if rank:
        channel = Channel.dial(flags.ips[0], flags.engine_worker_queue_port, MEETING_SECONDS)
        if channel is None:
            raise StartFailure(f"ConnectionError: TaskQueue cannot connect {flags.ips[0]}")
        return Follower(channel, member)
    leader = Leader(member)
    rules.require(leader.gather(queue, len(flags.ips or [None]), MEETING_SECONDS), "the other nodes did not come")
    leader.connect_devices(from_rank_table=False)
    return leader
