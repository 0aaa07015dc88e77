"""One member of a replica on this host: its container and its generation directories."""

from __future__ import annotations

import time
from typing import Any
from urllib.parse import urlsplit

from .._host import sockets
from .._host.commands import HostError
from . import boot, labels, probing
from .generations import CONTAINER_DIRECTORY, Generation, has_generations, remove_generations
from .runtime import Runtime

_LAUNCHER_START_SECONDS = 120
# How long a router may take to drop a replica, and to hand on a request that it has just accepted.
_ROUTER_SECONDS = 3


class Member:
    """The methods that change something return whether they did, or in check mode whether they would."""

    def __init__(self, reference: dict[str, Any], check_mode: bool = False) -> None:
        self.replica: str = reference["replica"]
        self.owner: str = reference["owner"]
        self.name = labels.name_for(self.owner, self.replica)
        self.generation_id: str = reference["generation"]
        self.generation = Generation(self.name, self.generation_id)
        self.runtime = Runtime(reference["runtime"])
        self.check_mode = check_mode

    def container(self) -> dict[str, Any] | None:
        container = self.runtime.container(self.name)
        if container and (container["identity"] or {}).get("owner") != self.owner:
            raise HostError(f"the container {self.name} is not ours; rename or remove it")
        return container

    def spec(self) -> dict[str, Any]:
        spec = self.generation.spec()
        if spec is None:
            raise HostError(f"{self.generation.directory} holds no spec.json; run deploy.yml")
        return spec

    def start(self) -> bool:
        container = self.container()
        if self.check_mode:  # The container that an earlier step would have removed is still there.
            return True
        if container and container["running"] and container["identity"]["generation"] == self.generation_id:
            return False
        spec = self.spec()
        self._discard(container)
        self.generation.mark_draining(False)
        self.generation.note_adapters(spec.get("adapters", {}))
        wanted: dict[str, Any] = dict(
            spec["container"], mounts=[*spec["container"]["mounts"], *self.generation.mounts(spec)]
        )
        if spec["identity"].get("role") == "controller":
            wanted["mounts"].append(self.generation.prepare_state())
        if self.runtime.image_id(wanted["image"]) != spec["image_id"]:
            wanted["image"] = spec["image_id"]  # The tag has moved since this generation was made.
        self.runtime.run(wanted, labels.encode(spec["identity"]), ["python3", f"{CONTAINER_DIRECTORY}/launcher.py"])
        boot.want(self.name, self.runtime.name)
        self._wait_for_launcher(spec)
        return True

    def stop(self) -> bool:
        return self._stop(self.container())

    def discard(self) -> bool:
        """Removes the container and keeps the generations. MindIE must not restart in a used container."""
        return self._discard(self.container())

    def remove(self) -> bool:
        changed = self.discard() or has_generations(self.name)
        if not self.check_mode:
            remove_generations(self.name)
        return changed

    def mark_verified(self) -> bool:
        container = self.container()
        if container is None or has_died(container):
            raise HostError("its container has stopped")
        changed = not self.generation.is_verified(container["id"])
        if changed and not self.check_mode:
            boot.want(self.name, self.runtime.name)  # The run that started it may have been killed before this.
            self.generation.mark_verified(container["id"])
        return changed

    def is_dead(self) -> bool:
        container = self.container()
        return container is None or has_died(container)

    def ask(self, verify: dict[str, Any], timeout: float, probes: list[Any] | None = None) -> probing.Verdict:
        """The first bad verdict of the member's servers. A member that has none serves by running."""
        verdict = probing.Verdict(probing.SERVING)
        for probe in self.spec()["probes"] if probes is None else probes:
            verdict = probing.ask(self.client(probe), verify, timeout)
            if verdict.state != probing.SERVING:
                break
        return verdict._replace(detail=self.generation.masked(verdict.detail)[:400])

    def client(self, probe: dict[str, Any]) -> probing.Client:
        return probing.Client(probe, self.generation.directory, self.generation.secrets())

    def drain(self, timeout: float) -> bool:
        """The routers' launchers see the mark and send no more. Then its connections end, the idle ones too."""
        if self.check_mode:
            return True
        ports = {urlsplit(url).port for url in self.spec()["identity"]["endpoints"]}
        began = time.monotonic()
        while True:
            self.generation.mark_draining(True)
            waited = time.monotonic() - began
            if waited >= timeout or (waited >= _ROUTER_SECONDS and ports.isdisjoint(sockets.connected_ports())):
                return True
            time.sleep(0.2)

    def last_log_line(self) -> str:
        return "".join(self.generation.masked(self.runtime.log(self.name, 5)).strip().splitlines()[-1:])[:200]

    def _stop(self, container: dict[str, Any] | None) -> bool:
        active = bool(container and container["active"])
        if not self.check_mode:
            boot.unwant(self.name)
            if active:
                self.runtime.stop(self.name)
        return active

    def _discard(self, container: dict[str, Any] | None) -> bool:
        # One that was run with --rm goes when it stops.
        exists = bool(self.container() if self._stop(container) else container)
        if exists and not self.check_mode:
            self.runtime.remove(self.name)
        return exists

    def _wait_for_launcher(self, spec: dict[str, Any]) -> None:
        """Once this returns, the other members may take a closed launcher port for a death."""
        deadline = time.monotonic() + _LAUNCHER_START_SECONDS
        while not _answers_soon(spec["identity"]) and not self.is_dead():
            if time.monotonic() > deadline:
                raise HostError("the image's entrypoint did not run the launcher")


def _answers_soon(identity: dict[str, Any]) -> bool:
    """Asking the launcher is cheap, while asking the runtime takes time from the start that it waits for."""
    deadline = time.monotonic() + 1
    while launcher_status(identity) is None:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def has_died(container: dict[str, Any]) -> bool:
    return not container["running"] or container["restarts"] > 0


def launcher_status(identity: dict[str, Any]) -> dict[str, Any] | None:
    try:
        status = probing.launcher_state(*identity["launcher"])
    except OSError:
        return None
    return status if status.get("generation") == identity["generation"] else None
