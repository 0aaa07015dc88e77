"""One service's gateway on this host, or the fleet's endpoint. Every later release must read its directory.

/var/lib/npufleet-ascend/.gateways/CONTAINER/
    state.json  the settings, the files from the controller and the replicas in rotation, with the format number
    conf/       the files that HAProxy reads
    pending     there while HAProxy may not have loaded them
    leaving     there while a container with the image from before may still finish its requests
    run/        HAProxy's sockets
    worker/     what its workers write; see `counts`
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil

from .._containers import boot
from .._containers.generations import ROOT, remove_root_if_empty
from .._containers.runtime import Runtime, all_containers, default_runtime
from .._formats import ENDPOINT, GatewaySpec
from .._host import sockets
from .._host.changes import Changes
from .._host.commands import HostError
from .._host.files import FileState, file_state, read_text, write_file
from .._messages import Container
from . import counts
from . import state as states
from .formats import GatewaySecrets, GatewayState
from .haproxy import DIRECTORY, Haproxy, name_of
from .rotation import CONFIG, TEAMS, files_of, peers_in


def stored_names(owner: str) -> list[str]:
    """The services whose gateways have a directory here."""
    prefix = name_of(owner, "")
    return sorted(path.name[len(prefix) :] for path in DIRECTORY.glob(f"{prefix}*"))


class Gateway:
    def __init__(self, owner: str, service: str) -> None:
        self._owner, self._service, self.name = owner, service, name_of(owner, service)
        self.directory = DIRECTORY / self.name
        self.haproxy = Haproxy(self.name, owner, self.directory)
        # None if state.json is missing or damaged.
        self.state = states.read(self.directory)

    def container(self, runtime: str, name: str | None = None) -> Container | None:
        """The container with the gateway's name, whoever started it. Without the state, any runtime may have it."""
        if self.state and not name:
            return Runtime(self.state["runtime"]).container(self.name)
        return next((found for found in all_containers(runtime) if found["name"] == (name or self.name)), None)

    def leaving(self) -> Container | None:
        """The container that ran before the present container, if it is still there."""
        is_there = (self.directory / "leaving").exists()
        return self.container(self.runtime(None).name, self.haproxy.leaving_name) if is_there else None

    def drain_old_container(self) -> bool:
        """Lets the container that ran before finish its requests. Returns whether that container is gone."""
        leaving, mark = self.leaving(), self.directory / "leaving"
        if leaving and leaving["active"]:
            # The mark says which start of the container has been asked to stop.
            if read_text(mark) != leaving["started_at"]:
                self.haproxy.drain(leaving)
                write_file(mark, _private(leaving["started_at"]))
            return False
        self.haproxy.discard(leaving)
        with contextlib.suppress(FileNotFoundError):
            mark.unlink()
        return True

    def runtime(self, stated: str | None) -> Runtime:
        return Runtime(stated or (self.state["runtime"] if self.state else default_runtime()))

    def configured(self, settings: GatewaySpec, given: GatewaySecrets) -> GatewayState:
        """The gateway's state with these settings. At the endpoint, each service has an order of its own."""
        runtime = self.runtime(settings["runtime"]).name
        state = self._renewed(
            states.with_settings(self.state, self._owner, self._service, runtime, settings, given), given
        )
        if self._service == ENDPOINT:
            return state
        return states.with_service(state, self._service, given["services"][self._service])

    def with_keys(self, settings: GatewaySpec, given: GatewaySecrets) -> GatewayState:
        """The gateway's state with these teams and keys, and all else as it is."""
        if self.state is None:
            raise HostError(f"{self.directory}/state.json is missing or damaged")
        state, own = self.state, self.state["settings"]
        if state["has_own_status_key"]:
            given = {**given, "files": {**state["files"], TEAMS: given["files"][TEAMS]}, "readers": state["readers"]}
            return self._renewed(
                states.with_settings(state, self._owner, self._service, state["runtime"], own, given), given
            )
        # The files of an earlier release cannot be mixed with today's.
        if CONFIG not in given["files"] or (own["port"], own["image"]) != (settings["port"], settings["image"]):
            raise HostError("an earlier release wrote its files, so its keys cannot change without its other settings")
        state = self.configured(settings, given)
        for service in state["services"].keys() & given["services"].keys():
            state = states.with_service(state, service, given["services"][service])
        return state

    def take_over(self, old: Gateway, changes: Changes) -> None:
        """Moves the directory of a renamed service's gateway here, with its replicas, keys and counts.

        The old container goes on serving from it, until `apply` replaces that container as for a new image.
        """
        if self.directory.exists() or old.state is None:
            return
        changes.note(f"{self.name}: takes over from {old.name}")
        self.state = old.state
        if not changes.check_mode:
            old.haproxy.discard(old.leaving())
            # A reload would not do, since the container would find no directory at its next start.
            old.haproxy.forbid_reload()
            old.directory.rename(self.directory)
            old.state = None

    def _adopt_container(self) -> None:
        """The second half of `take_over`. The state still names the old service, so a later run can finish it."""
        if self.state and self.state["service"] != self._service:
            old_name, runtime = name_of(self._owner, self.state["service"]), Runtime(self.state["runtime"])
            old = runtime.container(old_name)
            if old and old["owner"] == self._owner and not runtime.container(self.name):
                runtime.call("rename", old_name, self.name)
            boot.unwant(old_name)

    def is_stale(self) -> bool:
        """Whether the gateway has learnt that it missed the removal of a key, and so serves nothing."""
        mark = read_text(self.directory / "worker" / "stale")
        return self.state is not None and mark == str(self.state["key_history"]["changed"])

    def _renewed(self, state: GatewayState, given: GatewaySecrets) -> GatewayState:
        """A stale gateway needs a later time even if its keys are right again."""
        history = state["key_history"]
        if self.state and self.is_stale() and history == self.state["key_history"]:
            return {**state, "key_history": {**history, "changed": max(given["time"], history["changed"] + 1)}}
        return state

    def is_current(self, state: GatewayState, container: Container | None) -> bool:
        """Whether the gateway runs as `state` says, and all of its files are whole."""
        is_loaded = (
            state == self.state and not (self.directory / "pending").exists() and not self._differing_files(state)
        )
        will_boot = not boot.damaged_files(self.name, state["runtime"]) and not boot.stale_files()
        return is_loaded and will_boot and self._is_reload_enough(state, container)

    def apply(self, state: GatewayState, changes: Changes) -> None:
        if not changes.check_mode:
            self._adopt_container()
        container = self.container(state["runtime"])
        if container and container["owner"] != self._owner:
            raise HostError(f"the container {self.name} is not ours; rename or remove it")
        if self.is_current(state, container):
            return
        before, runs = read_text(self.directory / "conf" / CONFIG), self._is_reload_enough(state, container)
        notes = [f"# new {name}\n" for name in self._differing_files(state) if name != CONFIG] + (
            [] if runs else ["# started\n"]
        )
        if not changes.check_mode:
            self._change(state, container, runs)
        changes.compare(self.name, before, files_of(state)[CONFIG] + "".join(notes))

    def remove(self) -> None:
        boot.unwant(self.name)
        self.haproxy.discard(self.leaving())
        self.haproxy.discard(self.container(self.runtime(None).name))
        counts.put_aside(self.directory / "worker", self.name)
        shutil.rmtree(self.directory, ignore_errors=True)
        with contextlib.suppress(OSError):
            DIRECTORY.rmdir()
        if not stored_names(self._owner):  # The address must not lead to a host with no gateway.
            from .floating import FloatingAddress

            FloatingAddress(self._owner).apply(None, Changes(check_mode=False))
        remove_root_if_empty()

    def _differing_files(self, state: GatewayState) -> list[str]:
        conf = self.directory / "conf"
        return [name for name, text in files_of(state).items() if file_state(conf / name) != _private(text)]

    def _is_reload_enough(self, state: GatewayState, container: Container | None) -> bool:
        if not container or not container["running"] or not self.haproxy.can_reload():
            return False
        image_id = Runtime(state["runtime"]).image_id(state["settings"]["image"])
        return container["runtime"] == state["runtime"] and container["image_id"] == image_id

    def _change(self, state: GatewayState, container: Container | None, runs: bool) -> None:
        runtime, image, port = Runtime(state["runtime"]), state["settings"]["image"], state["settings"]["port"]
        is_own_port = port == self.state["settings"]["port"] if self.state else container is not None
        if not is_own_port and port in sockets.listening_ports():
            raise HostError(f"something already listens on the gateway's port {port}")
        if not runs and not runtime.image_id(image):
            raise HostError(f"the gateway's image {image} is not on the host; deploy.yml brings it")
        is_first = container is None and self.state is None
        ROOT.mkdir(mode=0o700, exist_ok=True)
        (self.directory / "run").mkdir(mode=0o700, parents=True, exist_ok=True)
        # The workers pass through this directory but can list nothing, and the host's own users stop at ROOT.
        self.directory.chmod(0o711)
        counts.prepare(self.directory / "worker", self.name)
        try:
            self._write("next", files_of(state))
            self.haproxy.check(runtime, None if runs else image, "next")
        except HostError as error:
            if is_first:
                self.remove()
            message = f"HAProxy refuses the new configuration of {self._service}, so the old one stays: {error}"
            raise HostError(message) from None
        finally:
            shutil.rmtree(self.directory / "next", ignore_errors=True)
        earlier_peers = peers_in(read_text(self.directory / "conf" / CONFIG))
        counts.note_former_hosts(self.directory / "worker", earlier_peers - peers_in(state["files"][CONFIG]))
        write_file(self.directory / "pending", _private(""))
        write_file(self.directory / "state.json", _private(json.dumps(state, indent=1, sort_keys=True)))
        self.state = state
        self._write("conf", files_of(state))
        if runs:
            self.haproxy.reload(runtime)
        else:
            leaving = self.leaving()
            if container and container["running"]:
                write_file(self.directory / "leaving", _private(""))
            self.haproxy.start(runtime, image, container, leaving)
        (self.directory / "pending").unlink()

    def _write(self, directory: str, files: dict[str, str]) -> None:
        path = self.directory / directory
        path.mkdir(mode=0o700, exist_ok=True)
        for name, text in files.items():
            if file_state(path / name) != _private(text):
                write_file(path / name, _private(text))
        for name in set(os.listdir(path)) - set(files):
            (path / name).unlink()


def _private(text: str) -> FileState:
    return FileState(text, 0o600, 0)
