"""How a daemon takes its devices and meets the other daemons of its replica."""

from __future__ import annotations

import hashlib
import json
import os
from typing import NamedTuple

from .. import cann, hccl, host_network, model
from ..channel import Channel
from ..driver import Device, Driver
from ..failure import CannFailure, StartFailure
from ..group import Follower, Leader, Member
from . import files, lccl, process, tls, workers
from .config import Config
from .install import Layout
from .rank_table import RankTable

SLAVE_PATIENCE_SECONDS = 120
HCCL_BASE_PORT = 60000


class Share(NamedTuple):
    """One daemon's part of a replica."""

    group: Leader | Follower
    devices: list[Device]
    sizes: dict[str, int]


def _open_devices(config: Config, driver: Driver, devices: list[Device], world: int, per_node: int) -> dict[str, int]:
    sizes = workers.parallel_sizes(config.model, world, per_node)
    workers.check_shared_memory(sizes["dp"])
    try:
        fraction = float(os.environ.get("NPU_MEMORY_FRACTION", "0.8"))
    except ValueError:
        fraction = 0
    if not 0 < fraction <= 1:
        raise StartFailure("ValueError: NPU_MEMORY_FRACTION should be in the range (0, 1]")
    workers.check_overflow_mode(config, driver.hardware)
    cann.open_devices(driver, devices, fraction)
    return sizes


def stand_alone(config: Config, driver: Driver, indexes: list[int]) -> Share:
    if os.environ.get("RANK_TABLE_FILE"):
        raise CannFailure("Config_Error_Ranktable(EI0014): RANK_TABLE_FILE is set, but this is a single node")
    devices = cann.pick(cann.visible_devices(driver), indexes)
    sizes = _open_devices(config, driver, devices, config.model["worldSize"], config.model["worldSize"])
    return Share(Leader(Member(driver.host, [0], list(map(vars, devices)), {})), devices, sizes)


def form_group(config: Config, driver: Driver, layout: Layout) -> Share:
    """One daemon a node, of which only the master takes requests."""
    table = read_rank_table(layout)
    own = table.own_server()
    devices = table.check_for_hccl(driver, cann.visible_devices(driver))
    sizes = _open_devices(config, driver, devices, table.world_size, len(devices))
    hccl.check_ports(driver, devices)
    if config.model["backendType"] == "torch":
        hccl.require_gloo_interface()
    member = _member(driver, table, [table.servers.index(own)], devices, sizes)
    place = table.master["container_ip"], config.group_port
    security = tls.between_nodes(config, layout)
    if own is table.master:
        return Share(_lead(member, place, len(table.servers), security), devices, sizes)
    return Share(_follow(member, place, security), devices, sizes)


def join_dp_ranks(config: Config, driver: Driver, table: RankTable, ranks: list[int]) -> Share:
    """One daemon a data-parallel rank, each of which takes requests. Its role call names its ranks."""
    own = table.own_server()["device"]
    on_node = table.check_for_hccl(driver, cann.visible_devices(driver))
    devices = [device for entry, device in zip(own, on_node) if int(entry["rank_id"]) in ranks]
    if len(devices) != len(ranks):
        raise StartFailure(f"llmManager init fail! RANK_TABLE_FILE does not put the ranks {ranks} on this node")
    sizes = _open_devices(config, driver, devices, table.world_size, len(own))
    member = _member(driver, table, ranks, devices, sizes)
    place = table.master["container_ip"], int(os.environ.get("HCCL_IF_BASE_PORT", HCCL_BASE_PORT))
    group = _lead(member, place, table.world_size, None) if 0 in ranks else _follow(member, place, None)
    return Share(group, devices, sizes)


def load(config: Config, driver: Driver, share: Share) -> None:
    model.read_config(config.model["modelWeightPath"])
    with lccl.meeting(driver, config.model["backendType"], len(share.devices)):
        model.load_weights(config.model["modelWeightPath"], driver)
    share.group.finish_loading()


def _member(driver: Driver, table: RankTable, ranks: list[int], devices: list[Device], sizes: dict[str, int]) -> Member:
    checksum = hashlib.sha256(json.dumps(table.content, sort_keys=True).encode()).hexdigest()[:8]
    return Member(driver.host, ranks, list(map(vars, devices)), {"rank table checksum": checksum, **sizes})


def _lead(member: Member, place: tuple[str, int], size: int, security: tls.Plane | None) -> Leader:
    listener = process.listen(*place)
    process.info("wait slave connecting")
    leader = Leader(member)
    leader.gather(security.guard(listener) if security else listener, size, timeout=None)
    leader.connect_devices(from_rank_table=True)
    return leader


def _follow(member: Member, place: tuple[str, int], security: tls.Plane | None) -> Follower:
    process.info(f"Connecting to master {host_network.endpoint(*place)}")
    channel = Channel.dial(*place, SLAVE_PATIENCE_SECONDS)
    if channel is None:
        raise StartFailure("Failed to establish connection to master after maximum retries")
    return Follower(security.introduce(channel, place[0]) if security else channel, member)


def read_rank_table(layout: Layout, fewest_servers: int = 2) -> RankTable:
    path = os.environ.get("RANK_TABLE_FILE", "")
    if not os.path.lexists(path):
        raise StartFailure("Ranktable file is not exist")
    table = RankTable(files.read_guarded(path, layout.major_version), fewest_servers)
    if not path.endswith(".json") or path.count(".json") > 1:
        raise CannFailure(f"Config_Error_Ranktable(EI0014): the first .json in {path} must be its ending")
    return table
