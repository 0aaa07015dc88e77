"""One service's gateway on this host: HAProxy in a container. Every later release must read its directory.

/var/lib/npufleet-ascend/.gateways/CONTAINER/
    state.json  the settings, the secrets and the replicas in rotation, with the format number
    conf/       the files rendered from it
    pending     there while HAProxy may not have loaded them
    run/        HAProxy's master socket
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import socket
import time
from typing import Any

from .._containers import boot
from .._containers.generations import ROOT, remove_root_if_empty
from .._containers.runtime import Runtime, default_runtime
from .._host import sockets
from .._host.commands import HostError
from .._host.files import FileState, file_state, read_text, write_file
from .config import CONFIG, render

FORMAT = 1

_GATEWAYS = ROOT / ".gateways"
_INSIDE = "/etc/ascend-gateway"
_RELOAD_SECONDS = 30


class ImageMissing(HostError):
    """The controller knows where it comes from."""

    def __init__(self, service: str, image: str, runtime: str) -> None:
        super().__init__(f"the gateway of {service} needs the image {image}")
        self.need = {"service": service, "name": image, "runtime": runtime}


def stored_states(owner: str) -> list[dict[str, Any]]:
    states = (json.loads(read_text(path)) for path in sorted(_GATEWAYS.glob("*/state.json")))
    return [state for state in states if state["owner"] == owner]


class Gateway:
    def __init__(self, owner: str, service: str, check_mode: bool) -> None:
        self._owner, self._service, self._check_mode = owner, service, check_mode
        # The dots keep it apart from every replica's container.
        self.name = f"ascend-gateway..{owner}.{service}"
        self._directory = _GATEWAYS / self.name
        self.state: dict[str, Any] | None = json.loads(read_text(self._directory / "state.json") or "null")

    def describe(self, image: str, runtime_name: str | None) -> dict[str, Any]:
        """What could keep `apply` from starting it."""
        runtime = self._runtime(runtime_name)
        is_there = bool(runtime.container(self.name))
        return {
            "port": self.state and self.state["settings"]["port"],
            "has_image": bool(runtime.image_id(image)),
            "foreign_container": self.name if is_there and not self.state else None,
        }

    def apply(
        self, settings: dict[str, Any], secrets: dict[str, Any], replicas: dict[str, Any]
    ) -> dict[str, str] | None:
        """Returns the difference in the configuration, or None if the gateway already runs as wanted."""
        runtime = self._runtime(settings["runtime"])
        state = {"format": FORMAT, "owner": self._owner, "service": self._service, "runtime": runtime.name}
        state.update(settings=settings, secrets=secrets, replicas=replicas)
        files = render(settings, secrets, replicas)
        runs = self._runs(runtime, settings["image"])
        stale = [name for name, text in files.items() if file_state(self._directory / "conf" / name) != _private(text)]
        if runs and not stale and state == self.state and not (self._directory / "pending").exists():
            return None
        before = read_text(self._directory / "conf" / CONFIG)
        if not self._check_mode:
            self._change(runtime, state, files, runs)
        notes = "".join(f"# new {name}\n" for name in stale if name != CONFIG) + ("" if runs else "# started\n")
        return {"before_header": self.name, "after_header": self.name, "before": before, "after": files[CONFIG] + notes}

    def remove(self) -> None:
        if not self._check_mode:
            self._discard_container()
            shutil.rmtree(self._directory)
            with contextlib.suppress(OSError):
                _GATEWAYS.rmdir()
            remove_root_if_empty()

    def _runtime(self, stated: str | None) -> Runtime:
        return Runtime(stated or (self.state or {}).get("runtime") or default_runtime())

    def _runs(self, runtime: Runtime, image: str) -> bool:
        container = runtime.container(self.name)
        if container and not self.state:
            raise HostError(f"the container {self.name} is not ours; rename or remove it")
        return bool(container and container["running"] and container["image_id"] == runtime.image_id(image))

    def _change(self, runtime: Runtime, state: dict[str, Any], files: dict[str, str], runs: bool) -> None:
        image, port = state["settings"]["image"], state["settings"]["port"]
        if port != (self.state or {}).get("settings", {}).get("port") and port in sockets.listening_ports():
            raise HostError(f"something already listens on the gateway's port {port}")
        if not runs and not runtime.image_id(image):
            raise ImageMissing(self._service, image, runtime.name)
        ROOT.mkdir(mode=0o700, exist_ok=True)
        for name in ("conf", "run"):
            (self._directory / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        self._validate(runtime, image, files, runs)
        if not runs:
            self._discard_container()
        write_file(self._directory / "pending", _private(""))
        write_file(self._directory / "state.json", _private(json.dumps(state, indent=1, sort_keys=True)))
        self.state = state
        self._write("conf", files)
        self._load(runtime, image, runs)
        (self._directory / "pending").unlink()

    def _validate(self, runtime: Runtime, image: str, files: dict[str, str], runs: bool) -> None:
        self._write("next", files)
        check = ["-c", "-f", f"{_INSIDE}/next/{CONFIG}"]
        try:
            if runs:
                runtime.call("exec", self.name, "haproxy", *check)
            else:
                runtime.call("run", "--rm", "--network", "none", *self._container_options(), image, *check)
        except HostError as error:
            if self.state is None:
                self.remove()
            raise HostError(
                f"HAProxy refuses the new configuration of {self._service}, so the old one stays: {error}"
            ) from None
        finally:
            shutil.rmtree(self._directory / "next", ignore_errors=True)

    def _load(self, runtime: Runtime, image: str, runs: bool) -> None:
        """On a reload the old worker hands its sockets on, and finishes its requests."""
        old_worker = self._worker() if runs else None
        if runs:
            self._tell_master("reload")
        else:
            options = ["--detach", "--name", self.name, "--network", "host", "--stop-signal", "SIGUSR1"]
            options += [
                *runtime.lasting_options(),
                *self._container_options(),
                "--label",
                f"ascend_owner={self._owner}",
            ]
            runtime.call(
                "run", *options, image, "-W", "-db", "-S", f"{_INSIDE}/run/master", "-f", f"{_INSIDE}/conf/{CONFIG}"
            )
        boot.want(self.name, runtime.name)
        deadline = time.monotonic() + _RELOAD_SECONDS
        while self._worker() in (None, old_worker):
            if time.monotonic() > deadline:
                raise HostError(
                    f"HAProxy did not load the configuration of {self._service}: {runtime.log(self.name, 10)}"
                )
            time.sleep(0.05)

    def _container_options(self) -> list[str]:
        """The master reads the files as root; its workers drop that."""
        return [
            "--user",
            "0",
            "--entrypoint",
            "haproxy",
            "--mount",
            f"type=bind,source={self._directory},target={_INSIDE}",
        ]

    def _discard_container(self) -> None:
        boot.unwant(self.name)
        runtime = Runtime(self.state["runtime"]) if self.state else None
        if runtime and runtime.container(self.name):
            runtime.stop(self.name)
            runtime.remove(self.name)

    def _write(self, directory: str, files: dict[str, str]) -> None:
        path = self._directory / directory
        path.mkdir(mode=0o700, exist_ok=True)
        for name, text in files.items():
            write_file(path / name, _private(text))
        for name in set(os.listdir(path)) - set(files):
            (path / name).unlink()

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


def _private(text: str) -> FileState:
    return FileState(text, 0o600, 0)
