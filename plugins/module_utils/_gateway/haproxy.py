"""Runs HAProxy in a container: checks its files, starts it, reloads it, and replaces it while it serves."""

from __future__ import annotations

import contextlib
import os
import re
import socket
import time
from pathlib import Path

from .._containers import boot
from .._containers.generations import ROOT
from .._containers.runtime import NO_SECCOMP, Runtime
from .._host.commands import HostError
from .._messages import Container
from .rotation import CONFIG

DIRECTORY = ROOT / ".gateways"

_INSIDE = "/etc/ascend-gateway"
HANDOVER_SOCKET = f"{_INSIDE}/run/handover"
# The workers drop root for this user, and can write only in this directory.
WORKER_ID, WORKER_DIRECTORY = 65534, f"{_INSIDE}/worker"
# glibc gives blocks above the first bound back at once, and keeps smaller ones up to the second. So HAProxy's buffers
# cost no page faults, and the pieces of large bodies do not stay in memory.
ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(384 << 10), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
_LOAD_SECONDS = 30
_LONGEST_REQUEST_SECONDS = 24 * 60 * 60
# HAProxy then takes no new connection, and ends when its last connection has ended.
_SOFT_STOP = "SIGUSR1"


def name_of(owner: str, service: str) -> str:
    """A gateway's container and directory. The dots keep it apart from every replica's container."""
    return f"ascend-gateway..{owner}.{service}"


class Haproxy:
    def __init__(self, name: str, owner: str, directory: Path) -> None:
        self._name, self._owner, self._directory = name, owner, directory
        # The name of a container that has been replaced, and finishes its requests.
        self.leaving_name = name.replace("..", "-leaving..", 1)

    def can_reload(self) -> bool:
        """A container whose directory was deleted cannot be told to reload."""
        return (self._directory / "run" / "master").exists()

    def forbid_reload(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            (self._directory / "run" / "master").unlink()

    def check(self, runtime: Runtime, image: str | None, directory: str) -> None:
        """Has a configuration checked by the HAProxy of that image, or else by the running HAProxy."""
        check = ["-c", "-f", f"{_INSIDE}/{directory}/{CONFIG}"]
        if image:
            runtime.call("run", "--rm", "--network", "none", *self._options(), image, *check)
        else:
            runtime.call("exec", self._name, "haproxy", *check)

    def reload(self, runtime: Runtime) -> None:
        """The old worker hands its sockets on, and finishes its requests."""
        old_worker = self._worker()
        self._tell_master("reload")
        self._await_worker(runtime, old_worker)

    def start(self, runtime: Runtime, image: str, old: Container | None, leaving: Container | None) -> None:
        """An old container serves until the new container does."""
        if old and old["running"]:
            self.discard(leaving)
            Runtime(old["runtime"]).call("rename", old["name"], self.leaving_name)
            leaving = {**old, "name": self.leaving_name}
        else:
            self.discard(old)
        self.forbid_reload()
        options = ["--detach", "--name", self._name, "--network", "host", "--stop-signal", _SOFT_STOP]
        options += [*runtime.lasting_options(), *([NO_SECCOMP] if runtime.old_docker() else []), *self._options()]
        options += ["--label", f"ascend_owner={self._owner}"]
        options += [word for name, value in ENVIRONMENT.items() for word in ("--env", f"{name}={value}")]
        command = ["-W", "-db", "-S", f"{_INSIDE}/run/master", "-f", f"{_INSIDE}/conf/{CONFIG}"]
        try:
            runtime.call("run", *options, image, *command, *(["-x", HANDOVER_SOCKET] if leaving else []))
            self._await_worker(runtime, None)
        except HostError:
            if leaving:
                self.discard(runtime.container(self._name))
                Runtime(leaving["runtime"]).call("rename", self.leaving_name, self._name)
            raise

    def drain(self, leaving: Container) -> None:
        """Has a replaced container take no new connection, and end with its last request."""
        Runtime(leaving["runtime"]).begin_to_stop(leaving["name"], _LONGEST_REQUEST_SECONDS)

    def discard(self, container: Container | None) -> None:
        if container and container["owner"] == self._owner:
            Runtime(container["runtime"]).stop(container["name"])
            Runtime(container["runtime"]).remove(container["name"])

    def failing_servers(self) -> set[str]:
        """The names of the servers that HAProxy takes for down."""
        states = self._tell_master("@1 show servers state")
        # The columns are the backend's id and name, and the server's id, name, address and state.
        return set(re.findall(r"^\d+ \S+ \d+ (\S+) \S+ 0 ", states, re.MULTILINE))

    def _await_worker(self, runtime: Runtime, old_worker: str | None) -> None:
        boot.want(self._name, runtime.name)
        deadline = time.monotonic() + _LOAD_SECONDS
        while self._worker() in (None, old_worker):
            if time.monotonic() > deadline:
                raise HostError(f"HAProxy did not load its configuration: {runtime.log(self._name, 10)}")
            time.sleep(0.05)

    def _options(self) -> list[str]:
        """The master reads the files as root; its workers drop that."""
        mount = f"type=bind,source={self._directory},target={_INSIDE}"
        return ["--user", "0", "--entrypoint", "haproxy", "--mount", mount]

    def _worker(self) -> str | None:
        current = re.search(r"^# workers\n(\d+)", self._tell_master("show proc"), re.MULTILINE)
        return current.group(1) if current else None

    def _tell_master(self, command: str) -> str:
        # Through a descriptor, since the directory's own path may be too long for a socket.
        directory = os.open(self._directory / "run", os.O_RDONLY)
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(10)
                connection.connect(f"/proc/self/fd/{directory}/master")
                connection.sendall(f"{command}\n".encode())
                connection.shutdown(socket.SHUT_WR)
                return connection.makefile(errors="replace").read()
        except OSError:  # The master is starting, or executing itself anew.
            return ""
        finally:
            os.close(directory)
