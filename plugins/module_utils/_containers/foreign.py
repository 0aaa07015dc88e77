"""Looks into a container that is not ours: what it uses, and whether starting it again would bring that back."""

from __future__ import annotations

import json
import re
from typing import Any, Iterable

from .._facts import Npu
from .._host import processes
from .._host.processes import HostProcess
from .._messages import Container
from .runtime import Runtime

# A shell with no script reads what somebody types.
_BARE_SHELL = re.compile(r"(\S*/|-)?(ba|da|z)?sh( --?[\w-]+)*")


class Foreign:
    def __init__(self, runtime: str, container_id: str) -> None:
        self.entry: dict[str, Any] = json.loads(Runtime(runtime).call("container", "inspect", container_id))[0]
        self.settings: dict[str, Any] = self.entry.get("HostConfig") or {}
        self.processes = processes.in_container(self.entry["State"]["Pid"])
        self.main = self.processes.get(self.entry["State"]["Pid"])

    @classmethod
    def of(cls, container: Container) -> Foreign:
        return cls(container["runtime"], container["id"])

    @property
    def restart_policy(self) -> str:
        policy = self.settings.get("RestartPolicy") or {}
        tries = policy.get("MaximumRetryCount")
        return f"{policy.get('Name') or 'no'}{f':{tries}' if tries else ''}"

    @property
    def is_deleted_on_stop(self) -> bool:
        return bool(self.settings.get("AutoRemove"))

    @property
    def published(self) -> dict[str, tuple[str, int]] | None:
        """By its own TCP port, the host's address and port. None if it has the host's network."""
        if self.settings.get("NetworkMode") == "host":
            return None
        ports = (self.entry.get("NetworkSettings") or {}).get("Ports") or {}
        return {
            port.partition("/")[0]: (bound[0]["HostIp"] or "0.0.0.0", int(bound[0]["HostPort"]))
            for port, bound in ports.items()
            if bound and port.endswith("/tcp")
        }

    def listeners(self) -> dict[int, HostProcess]:
        """By port of the host, the process that answers there."""
        own, published = processes.listeners(self.processes.values()), self.published
        if published is None:
            return own
        return {published[str(port)][1]: process for port, process in own.items() if str(port) in published}

    def device_users(self, npu: Npu | None) -> dict[int, list[HostProcess]]:
        """By device that it uses, its processes there."""
        pids = {device["id"]: device["pids"] for device in npu["devices"]} if npu else {}
        users = {device: [self.processes[pid] for pid in own if pid in self.processes] for device, own in pids.items()}
        return {device: own for device, own in users.items() if own}

    def why_no_way_back(self, engines: Iterable[HostProcess]) -> str | None:
        """Why stopping and starting the container would not bring these processes back, if it would not."""
        if self.is_deleted_on_stop:
            return "it was run with --rm, so it is deleted when it stops"
        if any(map(self._was_typed, engines)):
            return "its engine was started by hand, and not by the container's command"
        return None

    def _was_typed(self, process: HostProcess) -> bool:
        line = [process, *processes.ancestors(process, self.processes)]
        if line[-1] != self.main or any(_BARE_SHELL.fullmatch(" ".join(parent.argv)) for parent in line[1:]):
            return True
        # What `docker exec` leaves in the background becomes a child of the first process, but keeps its session.
        return len(line) > 1 and line[-2].session != line[-1].session
