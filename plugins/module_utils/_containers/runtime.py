"""Docker and Podman through their commands, with only the flags that Docker 18.09 has."""

from __future__ import annotations

import base64
import contextlib
import json
import re
import tempfile
from pathlib import Path
from typing import IO, Any, ContextManager, Sequence

from .._formats import ContainerSpec
from .._host.commands import HostError, find_program, run, stream
from .._host.detaching import detach
from .._messages import Container
from . import limits
from .labels import decode

RUNTIMES = ("docker", "podman")
NO_SECCOMP = "--security-opt=seccomp=unconfined"

# MindIE takes up to 20 s to leave after SIGTERM.
_STOP_SECONDS = 30
# openEuler's Docker stays at 18.09.0, and counts its builds.
_DOCKER_WITH_CLONE3, _EULER_WITH_CLONE3 = (20, 10, 10), (18, 9, 0, 117)
# Podman knows no registry to search, or would have to ask which one.
_UNRESOLVED = r"short.name .*(no (unqualified-)?search registries|cannot prompt)"


def default_runtime() -> str:
    return (installed_runtimes() or ["docker"])[0]


def installed_runtimes() -> list[str]:
    return [name for name in RUNTIMES if find_program(name)]


def plain_user(user: str | None) -> str:
    """A container's user without its group, and root as 0."""
    name = (user or "0").partition(":")[0]
    return "0" if name == "root" else name


def all_containers(chosen: str) -> list[Container]:
    """The other runtime's containers hold devices too. Where `docker` is Podman's alias, the ids are the same."""
    containers = {container["id"]: container for container in Runtime(chosen).containers()}
    for other in set(installed_runtimes()) - {chosen}:
        with contextlib.suppress(HostError):
            containers = {**{container["id"]: container for container in Runtime(other).containers()}, **containers}
    return list(containers.values())


class Runtime:
    def __init__(self, name: str) -> None:
        self.name = name

    def containers(self) -> list[Container]:
        return self._inspect_containers(self.call("ps", "--all", "--quiet", "--no-trunc").split())

    def container(self, name: str) -> Container | None:
        output = run([self.name, "container", "inspect", name])
        for entry in json.loads(output.stdout) if output.status == 0 else ():
            if entry["Name"].lstrip("/") == name:
                return _summary(self.name, entry)
        if "no such container" in output.stderr.lower():
            return None
        # Listing tells a missing container from a runtime that does not answer, in whatever words it fails.
        ids = self.call("ps", "--all", "--quiet", "--no-trunc", "--filter", f"name={name}").split()
        return next((found for found in self._inspect_containers(ids) if found["name"] == name), None)

    def inspect_at_once(
        self, names: Sequence[str], images: Sequence[str]
    ) -> tuple[list[Container], dict[str, dict[str, Any]]] | None:
        """The containers, and by reference the images, with one command. None unless the runtime has them all."""
        output = run([self.name, "inspect", *names, *images])
        entries = json.loads(output.stdout) if output.status == 0 else []
        # A name may stand for a container as well as for an image.
        if ["State" in entry for entry in entries] != [True] * len(names) + [False] * len(images):
            return None
        return [_summary(self.name, entry) for entry in entries[: len(names)]], dict(zip(images, entries[len(names) :]))

    def image_id(self, reference: str) -> str | None:
        image = self.inspect_image(reference)
        return str(image["Id"]).rpartition(":")[2] if image else None

    def pull(self, reference: str, login: list[str] | None) -> None:
        """The login is a registry, a user and a password. It is in a private file, and only while the pull lasts."""
        if login is None:
            self._pull(reference, None)
            return
        registry, user, password = login
        is_hub = registry == "docker.io" and self.name == "docker"
        entry = {"auth": base64.b64encode(f"{user}:{password}".encode()).decode()}
        with tempfile.TemporaryDirectory(dir="/run", prefix="npufleet-login-") as directory:
            path = Path(directory, "config.json")
            path.write_text(json.dumps({"auths": {"https://index.docker.io/v1/" if is_hub else registry: entry}}))
            self._pull(reference, {"DOCKER_CONFIG": directory, "REGISTRY_AUTH_FILE": str(path)})

    def _pull(self, reference: str, variables: dict[str, str] | None) -> None:
        """A name without a registry means Docker Hub, unless Podman's own settings say what it means."""
        try:
            self.call("pull", reference, timeout=None, variables=variables)
        except HostError as error:
            if not re.search(_UNRESOLVED, str(error)):
                raise
            self.call("pull", f"docker.io/{reference}", timeout=None, variables=variables)

    def uid_of(self, image: str, user: str | None) -> int:
        """The uid that a container of this image runs as."""
        user = user or ((self.inspect_image(image) or {}).get("Config") or {}).get("User") or "0"
        name = plain_user(user)
        if name.isdecimal():
            return int(name)
        return int(self.call("run", "--rm", "--network", "none", "--user", user, "--entrypoint", "id", image, "-u"))

    def run(self, container: ContainerSpec, labels: dict[str, str], command: list[str]) -> None:
        *arguments, image = run_arguments(self.name, container, labels)
        is_ours_to_set = not container["privileged"] and not limits.sets(arguments, "--security-opt=seccomp")
        if is_ours_to_set and self.old_docker() and not self._starts_threads(image):
            arguments.append(NO_SECCOMP)
        self.call(*arguments, image, *command, timeout=300)

    def old_docker(self) -> str | None:
        """The version of a Docker that forbids clone3, with which glibc starts threads from 2.34 on."""
        if self.name != "docker":
            return None
        # Where `docker` is Podman's alias, there is no server.
        server = json.loads(run([self.name, "version", "--format", "{{json .Server}}"]).stdout.strip() or "null")
        for engine in (part for part in (server or {}).get("Components") or () if part["Name"] == "Engine"):
            own_build = (engine.get("Details") or {}).get("EulerVersion")
            version, fixed = (own_build, _EULER_WITH_CLONE3) if own_build else (engine["Version"], _DOCKER_WITH_CLONE3)
            if (17,) <= tuple(map(int, re.findall(r"\d+", version))) < fixed:
                return str(version)
        return None

    def _starts_threads(self, image: str) -> bool:
        """An older image does, and so does any under a Docker to which a distribution has added the fix."""
        trial = ["--entrypoint", "python3", image, "-c", "import threading; threading.Thread().start()"]
        return run([self.name, "run", "--rm", "--network", "none", *trial]).status == 0

    def lasting_options(self, own: Sequence[str] = ()) -> list[str]:
        """For a container that is to run for months. `own` are the operator's flags."""
        options = ["--restart", "unless-stopped", "--stop-timeout", str(_STOP_SECONDS), *limits.options(self.name, own)]
        options += ["--log-driver", "json-file", "--log-opt", "max-size=100m"]
        return options + (["--log-opt", "max-file=3"] if self.name == "docker" else [])

    def stop(self, name: str) -> None:
        self.call("stop", "-t", str(_STOP_SECONDS), name, timeout=_STOP_SECONDS + 120)

    def begin_to_stop(self, name: str, seconds: int) -> None:
        """Returns at once. After a mere signal, Podman would start the container again when it ends."""
        detach(lambda: self.call("stop", "-t", str(seconds), name, timeout=None), keeping=())

    def remove(self, name: str) -> None:
        self.call("rm", "--force", "--volumes", name, timeout=300)

    def log(self, name: str, lines: int, times: bool = False) -> str:
        options = ["--tail", str(lines), *(["--timestamps"] if times else [])]
        return run([self.name, "logs", *options, name], merge_streams=True).stdout

    def archive(self, name: str, path: str) -> ContextManager[IO[bytes]]:
        """A path in a container, as a tar stream."""
        return stream([self.name, "cp", f"{name}:{path}", "-"])

    def storage_directory(self) -> str:
        """Where the images are. From Docker 29 containerd keeps them, wherever Docker's data-root may be."""
        fields = "{{.DockerRootDir}}\n{{.DriverStatus}}" if self.name == "docker" else "{{.Store.GraphRoot}}"
        root, __, driver = run([self.name, "info", "--format", fields]).stdout.strip().partition("\n")
        # A containerd that Docker itself has started keeps them under the data-root.
        if "io.containerd.snapshotter" in driver and not Path(root, "containerd/daemon").is_dir():
            settings = run(["containerd", "config", "dump"]).stdout
            return str(next(iter(re.findall(r"^root = .(.+).$", settings, re.MULTILINE)), root))
        return root

    def _inspect_containers(self, ids: list[str]) -> list[Container]:
        if not ids:
            return []
        # The status is not checked: a container that went since the listing makes it 1, and the rest are printed.
        output = run([self.name, "container", "inspect", *ids])
        try:
            return [_summary(self.name, entry) for entry in json.loads(output.stdout)]
        except ValueError as error:
            raise HostError(f"{self.name} inspect failed: {output.stderr.strip()}") from error

    def inspect_image(self, reference: str) -> dict[str, Any] | None:
        output = run([self.name, "image", "inspect", reference])
        return dict(json.loads(output.stdout)[0]) if output.status == 0 else None

    def call(self, *arguments: str, timeout: float | None = 60, variables: dict[str, str] | None = None) -> str:
        output = run([self.name, *arguments], timeout=timeout, variables=variables)
        if output.status != 0:
            raise HostError(f"{self.name} {arguments[0]} failed: {(output.stderr.strip() or output.text)[-600:]}")
        return output.stdout


def run_arguments(runtime: str, container: ContainerSpec, labels: dict[str, str]) -> list[str]:
    arguments = [
        "run",
        "--detach",
        "--name",
        container["name"],
        "--network",
        "host",
        *Runtime(runtime).lasting_options(container["extra_args"]),
    ]
    if not any(argument.startswith("--ipc") for argument in container["extra_args"]):
        arguments += ["--ipc", "private", "--shm-size", container["shm_size"]]
    if container["privileged"]:
        arguments.append("--privileged")
    if container["user"]:
        arguments += ["--user", container["user"]]
    for device in container["devices"]:
        arguments += ["--device", device]
    for mount in container["mounts"]:
        source, target, *mode = mount.split(":")
        arguments += ["--mount", f"type=bind,source={source},target={target}" + (",readonly" if mode == ["ro"] else "")]
    for key, value in labels.items():
        arguments += ["--label", f"{key}={value}"]
    return [*arguments, *container["extra_args"], container["image"]]


def _summary(runtime: str, entry: dict[str, Any]) -> Container:
    name, state, config = entry["Name"].lstrip("/"), entry["State"], entry.get("Config") or {}
    # An image committed from one of our containers hands the labels on to containers with other names.
    labels = (config.get("Labels") or {}) if name.startswith(("ascend-", "ascend.")) else {}
    identity = decode(labels, name)
    return {
        "runtime": runtime,
        "id": entry["Id"],
        "name": name,
        "image": config.get("Image") or entry.get("ImageName") or "",
        "image_id": entry["Image"].rpartition(":")[2],
        # To Podman, a container that has been asked to stop is no longer running.
        "active": any(map(state.get, ("Running", "Restarting", "Paused"))) or state["Status"] == "stopping",
        "running": state["Status"] == "running",
        "restarts": entry.get("RestartCount") or 0,
        "started_at": state.get("StartedAt") or "",
        "owner": labels.get("ascend_owner"),
        "format": labels.get("ascend_format"),
        "identity": identity,
        "devices": identity["devices"] if identity else _mapped_devices(entry),
    }


def _mapped_devices(entry: dict[str, Any]) -> list[int]:
    """The devices given to a foreign container, by --device or through Ascend Docker Runtime."""
    mappings = (entry.get("HostConfig") or {}).get("Devices") or []
    paths = " ".join(f"{mapping.get('PathOnHost')} {mapping.get('PathInContainer')}" for mapping in mappings)
    devices = {int(number) for number in re.findall(r"/dev/davinci(\d+)", paths)}
    for variable in (entry.get("Config") or {}).get("Env") or []:
        if variable.startswith("ASCEND_VISIBLE_DEVICES="):
            for first, last in re.findall(r"[=,](?:Ascend\w+-)?(\d{1,2})(?:-(\d{1,2}))?(?=,|$)", variable):
                devices.update(range(int(first), int(last or first) + 1))
    return sorted(devices)
