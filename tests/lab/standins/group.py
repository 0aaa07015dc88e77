"""The processes of one replica: they meet at the leader, agree, load, and then all take part in every request.

Nobody reconnects. Once a member is lost the others live on and requests hang, as with the real engines.
"""

from __future__ import annotations

import queue
import socket
import threading
from dataclasses import asdict, dataclass
from typing import Any, Callable

from . import hccl
from .channel import Channel, hang
from .driver import Device
from .failure import StartFailure


@dataclass
class Member:
    host: str
    # The engine's units of membership that this process covers: nodes, or data-parallel ranks.
    ranks: list[int]
    devices: list[dict[str, Any]]
    # What must be the same on every member.
    agreement: dict[str, Any]


class Leader:
    def __init__(self, member: Member) -> None:
        self.members = [member]
        self.followers: list[Channel] = []
        self._one_step_at_a_time = threading.Lock()

    def gather(self, listener: socket.socket, size: int, timeout: float | None) -> bool:
        """Waits for ranks 0 to size - 1. False if they did not come in time."""
        arrivals: queue.Queue[tuple[Channel, Member]] = queue.Queue()
        threading.Thread(target=self._accept, args=(listener, arrivals), daemon=True).start()
        while len(self._ranks()) < size:
            try:
                channel, member = arrivals.get(timeout=timeout)
            except queue.Empty:
                return False
            self.followers.append(channel)
            self._fail_together(self._admit, member, size)
        return True

    def connect_devices(self, from_rank_table: bool) -> None:
        devices_of_host: dict[str, list[Device]] = {}
        for member in self.members:
            devices_of_host.setdefault(member.host, []).extend(map(Device.from_fields, member.devices))
        self._fail_together(hccl.check_links, devices_of_host, from_rank_table)
        for follower in self.followers:
            follower.send(nodes=self.nodes, devices=self.devices)

    def finish_loading(self) -> None:
        for follower in self.followers:
            report = follower.receive_or_hang()
            if "error" in report:
                raise StartFailure(report["error"])
        with self._one_step_at_a_time:
            for follower in self.followers:
                follower.send(loaded=True)

    def step(self) -> None:
        with self._one_step_at_a_time:
            for follower in self.followers:
                follower.send(step=True)
            for follower in self.followers:
                follower.receive_or_hang()

    @property
    def nodes(self) -> int:
        return len({member.host for member in self.members})

    @property
    def devices(self) -> int:
        return sum(len(member.devices) for member in self.members)

    def _ranks(self) -> set[int]:
        return {rank for member in self.members for rank in member.ranks}

    def _admit(self, member: Member, size: int) -> None:
        for name, value in self.members[0].agreement.items():
            if member.agreement.get(name) != value:
                raise StartFailure(
                    f"RuntimeError: Configuration mismatch detected for {member.host}: "
                    f"its {name} is {member.agreement.get(name)}, the leader's is {value}"
                )
        for rank in member.ranks:
            if rank in self._ranks() or rank >= size:
                raise StartFailure(f"RuntimeError: Message from engine with unexpected rank: {rank} ({member.host})")
        self.members.append(member)

    def _fail_together(self, check: Callable[..., None], *arguments: object) -> None:
        try:
            check(*arguments)
        except StartFailure as failure:
            for follower in self.followers:
                follower.send(error=str(failure))
            raise

    def _accept(self, listener: socket.socket, arrivals: queue.Queue[tuple[Channel, Member]]) -> None:
        while True:
            channel = Channel(listener.accept()[0])
            threading.Thread(target=self._greet, args=(channel, arrivals), daemon=True).start()

    def _greet(self, channel: Channel, arrivals: queue.Queue[tuple[Channel, Member]]) -> None:
        message = channel.receive() or {}
        if "join" in message:
            arrivals.put((channel, Member(**message["join"])))
            return
        if "step" in message:
            self.step()
            channel.send(done=True)
        channel.close()


class Follower:
    def __init__(self, channel: Channel, member: Member) -> None:
        """Returns when the whole group has met."""
        self._channel = channel
        self._leader_endpoint = channel.connection.getpeername()[:2]
        channel.send(join=asdict(member))
        welcome = channel.receive_or_hang()
        if "error" in welcome:
            raise StartFailure(welcome["error"])
        self.nodes: int = welcome["nodes"]
        self.devices: int = welcome["devices"]

    def finish_loading(self) -> None:
        self._channel.send(loaded=True)
        self._channel.receive_or_hang()

    def take_part(self) -> None:
        """Returns when the leader is gone."""
        while self._channel.receive():
            self._channel.send(done=True)

    def step(self) -> None:
        """For a follower that takes requests itself."""
        channel = Channel.dial(self._leader_endpoint[0], self._leader_endpoint[1], seconds=0) or hang()
        channel.send(step=True)
        channel.receive_or_hang()
        channel.close()
