"""One member of a replica on this host: its container and its generation directories."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Mapping, Sequence, cast

from .._formats import Identity, ProbeSpec, Spec, VerifySpec
from .._host.commands import HostError
from .._messages import Container, Damage, LauncherStatus, MemberRef
from . import boot, caches, history, labels, probing, reserve, reserved_ports
from .generations import CONTAINER_DIRECTORY, VERIFIED, GenerationDirectory, has_generations, remove_generations
from .runtime import Runtime

if TYPE_CHECKING:
    from .._load.messages import Baseline

_LAUNCHER_START_SECONDS = 120


class LocalMember:
    """The methods that change something return whether they did, or in check mode whether they would."""

    def __init__(self, reference: MemberRef, check_mode: bool = False) -> None:
        self.replica, self.owner, self.generation_id = reference["replica"], reference["owner"], reference["generation"]
        self.name = labels.name_for(self.owner, self.replica)
        self.generation = GenerationDirectory(self.name, self.generation_id)
        self.runtime = Runtime(reference["runtime"])
        self.check_mode = check_mode

    def container(self) -> Container | None:
        container = self.runtime.container(self.name)
        if container and not (container["identity"] and container["owner"] == self.owner):
            raise HostError(f"the container {self.name} is not ours; rename or remove it")
        return container

    def runs_this_generation(self, container: Container | None) -> bool:
        return bool(container and container["identity"] and container["identity"]["generation"] == self.generation_id)

    def spec(self) -> Spec:
        spec = self.generation.spec()
        if spec is None:
            raise HostError(f"{self.generation.directory} has no whole spec.json; run deploy.yml")
        return spec

    def damage(self, container: Container) -> Damage | None:
        """Of all that is stored for the container."""
        damage = self.generation.damage() or {"files": [], "can_repair": True}
        damage["files"] += [VERIFIED] if self.generation.has_damaged_mark() else []
        if self.generation.is_verified(container["id"]) and container["running"]:
            damage["files"] += boot.damaged_files(self.name, self.runtime.name)
        return damage if damage["files"] else None

    def start(self, launcher: Mapping[str, str], baseline: Baseline | None) -> bool:
        container = self.container()
        if self.check_mode:  # The container that an earlier order would have removed is still there.
            return True
        self.generation.mark_draining(False)
        if container and self.runs_this_generation(container) and not has_died(container):
            return False
        spec, damage = self.spec(), self.generation.damage()
        if damage and not damage["can_repair"]:
            raise HostError(f"{self.generation.directory} has damaged files: {', '.join(damage['files'])}")
        if damage:
            self.generation.repair(spec, launcher)
        self._discard(container)
        self._refuse_taken_devices(spec["identity"])
        if baseline:
            reserve.write_or_warn("the gate's baseline", lambda: self.generation.note_baseline(baseline))
        self.generation.note_adapters(spec["adapters"])
        wanted = spec["container"].copy()
        wanted["mounts"] = [*wanted["mounts"], *self.generation.mounts(spec), *caches.mounts(self.generation, spec)]
        if spec["identity"]["role"] == "controller":
            wanted["mounts"].append(self.generation.prepare_state())
        if spec["image_id"] and self.runtime.image_id(wanted["image"]) != spec["image_id"]:
            wanted["image"] = spec["image_id"]  # The tag has moved since this generation was made.
        self.runtime.run(wanted, labels.encode(spec["identity"]), ["python3", f"{CONTAINER_DIRECTORY}/launcher.py"])
        boot.want(self.name, self.runtime.name)
        reserved_ports.keep_free(spec["identity"]["ports"])
        self._wait_for_launcher(spec["identity"])
        return True

    def stop(self) -> bool:
        return self._stop(self.container())

    def discard(self) -> bool:
        """Removes the container and keeps the generations. MindIE must not restart in a used container."""
        return self._discard(self.container())

    def remove(self) -> bool:
        changed = self.discard() or has_generations(self.name)
        if not self.check_mode:
            history.clear_generations(self.name)
            remove_generations(self.name)
        return changed

    def forget_secrets(self) -> bool:
        """The container goes too, since an engine may have written a secret into its own files."""
        generations = (
            GenerationDirectory(self.name, path.name) for path in self.generation.directory.parent.glob("[!.]*")
        )
        files = [path for generation in generations for path in generation.secret_files()]
        changed = self.discard() or bool(files)
        if not self.check_mode:
            caches.remove_all(self.generation)
        for path in () if self.check_mode else files:
            path.unlink()
        return changed

    def mark_verified(self, container: Container) -> bool:
        changed = not self.generation.is_verified(container["id"])
        boot.want(self.name, self.runtime.name)  # The run that started it may have been killed before this.
        if changed:
            reserve.write_or_warn(f"the mark of {self.name}", lambda: self.generation.mark_verified(container["id"]))
        return changed

    def is_dead(self) -> bool:
        container = self.container()
        return container is None or has_died(container)

    def ask(self, verify: VerifySpec, timeout: float, probes: Sequence[ProbeSpec] | None = None) -> probing.Verdict:
        """The first bad verdict of the member's servers. A member that has none serves by running."""
        verdict = probing.Verdict(probing.SERVING)
        for probe in self.spec()["probes"] if probes is None else probes:
            verdict = probing.ask(self.client(probe), verify, timeout)
            if verdict.state != probing.SERVING:
                break
        return verdict._replace(detail=self.generation.masked(verdict.detail)[:400])

    def client(self, probe: ProbeSpec) -> probing.Client:
        return probing.Client(probe, self.generation.directory, self.generation.secrets())

    def last_log_line(self) -> str:
        return "".join(self.generation.masked(self.runtime.log(self.name, 5)).strip().splitlines()[-1:])[:200]

    def _stop(self, container: Container | None) -> bool:
        active = bool(container and container["active"])
        if not self.check_mode:
            boot.unwant(self.name)
            if active:
                self.runtime.stop(self.name)
        return active

    def _discard(self, container: Container | None) -> bool:
        # A container that was run with --rm goes when it stops.
        exists = bool(self.container() if self._stop(container) else container)
        if exists and not self.check_mode:
            self.runtime.remove(self.name)
        return exists

    def _refuse_taken_devices(self, identity: Identity) -> None:
        """Runs of different services have different locks, and may have seen the same devices free."""
        for other in self.runtime.containers() if identity["devices"] else ():
            theirs = other["identity"] if other["active"] else None
            if (
                theirs
                and not (identity["shared"] and theirs["shared"])
                and {*identity["devices"]} & {*theirs["devices"]}
            ):
                raise HostError(f"another run has started {other['name']} on the same devices")

    def _wait_for_launcher(self, identity: Identity) -> None:
        """Once this returns, the other members may take a closed launcher port for a death."""
        deadline = time.monotonic() + _LAUNCHER_START_SECONDS
        while not _answers_soon(identity) and not self.is_dead():
            if time.monotonic() > deadline:
                raise HostError("the image's entrypoint did not run the launcher")


def reference_to(identity: Identity, runtime: str) -> MemberRef:
    return {
        "owner": identity["owner"],
        "replica": identity["replica"],
        "generation": identity["generation"],
        "runtime": runtime,
    }


def _answers_soon(identity: Identity) -> bool:
    """Asking the launcher is cheap, while asking the runtime takes time from the start that it waits for."""
    deadline = time.monotonic() + 1
    while launcher_status(identity) is None:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def has_died(container: Container) -> bool:
    return not container["running"] or container["restarts"] > 0


def launcher_status(identity: Identity) -> LauncherStatus | None:
    """None unless the launcher of this generation answers."""
    try:
        status = probing.launcher_state(*identity["launcher"])
    except OSError:
        return None
    return cast(LauncherStatus, status) if status.get("generation") == identity["generation"] else None
