"""The role of a server in dmi mode, and its links to the other side."""

from __future__ import annotations

import threading

from ..driver import Driver
from ..failure import StartFailure
from ..group import Follower
from . import links, process, replica
from .api import Api
from .config import Config
from .install import Layout
from .role_call import DP_RANKS_PER_INSTANCE, End, RoleCall

LINK_PATIENCE_SECONDS = 1080
OK, LINK_ERROR, PULL_ERROR = "ok", "failed : 2001", "failed : pull kv failed."


class Role:
    def __init__(self, config: Config, driver: Driver, layout: Layout, share: replica.Share | None) -> None:
        """Without a share, the model is loaded on the first role call."""
        self._config = config
        self._driver = driver
        self._share = share
        self._table = replica.read_rank_table(layout, fewest_servers=1) if config.is_one_dp_rank else None
        self._call = RoleCall(1, {}, {})
        self._loading = threading.Lock()
        self._changing = threading.Lock()
        self.api = Api(config, share.group if share else None)
        self.host = driver.host
        self.name = "none"
        # By peer. One that is still being linked has no entry.
        self.links: dict[int, str] = {}

    @property
    def status(self) -> str:
        if self.name == "none":
            return "RoleUnknown"
        states = self.links
        return "RoleReady" if OK in states.values() and len(states) == len(self._call.peers) else "RoleSwitching"

    @property
    def own_ends(self) -> list[int]:
        return list(self._call.local)

    def instance_links(self) -> dict[int, str]:
        """As in MindIE's /v2/status, every link that has ended counts as ok, even one that failed."""
        unfinished = {peer // DP_RANKS_PER_INSTANCE for peer in self._call.peers if peer not in self.links}
        return dict.fromkeys({peer // DP_RANKS_PER_INSTANCE for peer in self.links} - unfinished, OK)

    def assign(self, name: str, call: RoleCall) -> None:
        with self._changing:
            kept = {peer for peer, end in call.peers.items() if name == self.name and self._call.peers.get(peer) == end}
            self.links = {peer: OK for peer in kept if self.links.get(peer) == OK}
            self.name, self._call = name, call
        threading.Thread(target=self._take_up, args=(call,), daemon=True).start()

    def pull_kv(self, candidates: list[int]) -> None:
        """From the first of a prefill's ends that is linked."""
        call = self._call
        peer = next((peer for peer in candidates if self.links.get(peer) == OK), None)
        if peer is None:
            raise links.LinkFailure(f"no link to any of {candidates} is up")
        try:
            self._connect(call, call.peers[peer], seconds=0)
        except links.LinkFailure:
            self._record(call, peer, PULL_ERROR)
            raise

    def _take_up(self, call: RoleCall) -> None:
        with self._loading, process.killed_by_failure("[InferInstance::InitPDNode] llmManager init fail!"):
            self._share = self._share or self._load(call)
            self._check_own_devices(call)
        for peer, end in call.peers.items():
            if peer not in self.links:
                threading.Thread(target=self._link, args=(call, peer, end), daemon=True).start()

    def _load(self, call: RoleCall) -> replica.Share:
        config, devices = self._config, call.local_devices
        if len(devices) != config.model["worldSize"]:
            raise StartFailure(
                f"The role call names {len(devices)} devices, but worldSize is {config.model['worldSize']}"
            )
        if self._table:
            ranks = [int(device.get("rank_id", -1)) for device in devices]
            share = replica.join_dp_ranks(config, self._driver, self._table, ranks)
        else:
            share = replica.stand_alone(config, self._driver, [int(device["device_logical_id"]) for device in devices])
        opened, named = [device.id for device in share.devices], [int(device["device_id"]) for device in devices]
        if opened != named:
            raise StartFailure(f"The role call says device_id {named}, but its other ids lead to the devices {opened}")
        replica.load(config, self._driver, share)
        if isinstance(share.group, Follower):
            threading.Thread(target=share.group.take_part, daemon=True).start()
        links.open_device_ports(config, share)
        self.api.attach(share.group)
        return share

    def _check_own_devices(self, call: RoleCall) -> None:
        if self._config.is_multi_node and self._share and len(call.local_devices) != self._share.sizes["world"]:
            raise StartFailure(f"The role call names {len(call.local_devices)} devices, not those of RANK_TABLE_FILE")

    def _link(self, call: RoleCall, peer: int, end: End) -> None:
        try:
            self._connect(call, end, LINK_PATIENCE_SECONDS)
        except links.LinkFailure as failure:
            process.error(f"Link failed for instance id: {peer} with error code: 2001 ({failure})")
            self._record(call, peer, LINK_ERROR)
        else:
            process.info(f"Link succeeded for instance id: {peer}")
            self._record(call, peer, OK)

    def _connect(self, call: RoleCall, end: End, seconds: float) -> None:
        own = [truth for local in call.local.values() for truth in links.inspect(local, call.version, min(seconds, 5))]
        links.connect(own, links.inspect(end, call.version, seconds))

    def _record(self, call: RoleCall, peer: int, state: str) -> None:
        with self._changing:
            if call is self._call:
                self.links = {**self.links, peer: state}
