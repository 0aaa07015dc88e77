"""Generation directories: everything that one start of a member needs. Every later release must read them.

/var/lib/npufleet-ascend/CONTAINER/GENERATION/
    spec.json       the member as planned, with the format number
    launcher.py     the container's command, with the other *.py that it imports
    token           what the members know each other by
    secrets.json    the values of secret_env
    tls-*.pem       the operator's certificates and keys
    adapters.json   the LoRA adapters that the running engine was given
    draining        there while the routers are to send it nothing
    verified        the id of the container that was seen to answer
    NAME, overlay-N the engine's own files, and those laid over the model's
/var/lib/npufleet-ascend/CONTAINER/.state/
    what a controller keeps from one generation to the next
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from pathlib import Path, PurePosixPath
from typing import Any

from .._host.commands import HostError
from .._host.files import FileState, file_state, read_text, write_file

FORMAT = 1
ROOT = Path("/var/lib/npufleet-ascend")
CONTAINER_DIRECTORY = "/etc/ascend-serve"
STATE_DIRECTORY = "/var/lib/ascend-serve"
MASK = "********"

# The widest mode that MindIE accepts.
_FILE_MODE = 0o640


class Generation:
    def __init__(self, container_name: str, generation: str) -> None:
        if not all(part and "/" not in part and not part.startswith(".") for part in (container_name, generation)):
            raise HostError(f"{container_name!r} and {generation!r} do not name a generation")
        self.directory = ROOT / container_name / generation

    def spec(self) -> dict[str, Any] | None:
        return self._load("spec.json")

    def secrets(self) -> dict[str, str]:
        return self._load("secrets.json") or {}

    def masked(self, text: str) -> str:
        pieces = {piece for secret in self.secrets().values() for piece in _forms_in_logs(secret)}
        for piece in sorted(pieces, key=len, reverse=True):
            text = text.replace(piece, MASK)
        return text

    def stale_files(self, spec: dict[str, Any], launcher: dict[str, str], uid: int) -> dict[str, FileState]:
        texts = {name: spec["files"][path] for path, name in _stored_names(spec).items()}
        # The spec is written last, so that a directory that has one is whole.
        texts.update({**launcher, "spec.json": json.dumps(spec, indent=1, sort_keys=True) + "\n"})
        return self._stale({name: FileState(text, _FILE_MODE, uid) for name, text in texts.items()})

    def stale_secrets(self, secrets: dict[str, str], files: dict[str, str]) -> dict[str, FileState]:
        texts = {"secrets.json": json.dumps(secrets, sort_keys=True), **files}
        return self._stale({name: FileState(text, 0o600, self.owner()) for name, text in texts.items()})

    def owner(self) -> int:
        return self.directory.stat().st_uid if self.directory.exists() else 0

    def write(self, files: dict[str, FileState]) -> None:
        for name, file in files.items():
            ROOT.mkdir(mode=0o700, exist_ok=True)
            self.directory.mkdir(mode=0o750, parents=True, exist_ok=True)
            os.chown(self.directory, file.uid, -1)
            write_file(self.directory / name, file)

    def mounts(self, spec: dict[str, Any]) -> list[str]:
        overlays = {path: name for path, name in _stored_names(spec).items() if not _is_own_file(path)}
        return [
            f"{self.directory}:{CONTAINER_DIRECTORY}:ro",
            *(f"{self.directory / name}:{path}:ro" for path, name in overlays.items()),
        ]

    def prepare_state(self) -> str:
        """Returns its mount."""
        state = self.directory.with_name(".state")
        state.mkdir(mode=0o750, exist_ok=True)
        for path in (state, *state.iterdir()):
            os.chown(path, self.owner(), -1, follow_symlinks=False)
        return f"{state}:{STATE_DIRECTORY}"

    def adapters(self) -> dict[str, str]:
        return self._load("adapters.json") or {}

    def note_adapters(self, adapters: dict[str, str]) -> None:
        if adapters != self.adapters():
            self.write({"adapters.json": FileState(json.dumps(adapters), _FILE_MODE, self.owner())})

    def mark_draining(self, is_draining: bool) -> None:
        with contextlib.suppress(FileNotFoundError):
            (Path.touch if is_draining else Path.unlink)(self.directory / "draining")

    def is_verified(self, container_id: str) -> bool:
        return read_text(self.directory / "verified") == container_id

    def mark_verified(self, container_id: str) -> None:
        """From now on this is the generation to come back to, so the others can go."""
        write_file(self.directory / "verified", FileState(container_id, _FILE_MODE, os.geteuid()))
        for sibling in self.directory.parent.iterdir():
            if sibling != self.directory and not sibling.name.startswith("."):
                shutil.rmtree(sibling)

    def _stale(self, files: dict[str, FileState]) -> dict[str, FileState]:
        return {name: file for name, file in files.items() if file_state(self.directory / name) != file}

    def _load(self, name: str) -> dict[str, Any] | None:
        try:
            return dict(json.loads(read_text(self.directory / name)))
        except ValueError:
            return None


def stored_generations() -> dict[str, dict[str, Any]]:
    """By container name, whether or not it exists: the last verified generation, else any."""
    stored = {}
    for path in sorted(ROOT.glob("[!.]*/[!.]*"), key=lambda path: ((path / "verified").exists(), path)):
        spec = Generation(path.parent.name, path.name).spec()
        if spec:
            summary = {key: spec[key] for key in ("identity", "runtime", "verify")}
            stored[path.parent.name] = dict(summary, verified=(path / "verified").exists())
    return stored


def has_generations(container_name: str) -> bool:
    return ROOT.is_dir() and container_name in os.listdir(ROOT)


def remove_generations(container_name: str) -> None:
    if has_generations(container_name):
        shutil.rmtree(ROOT / container_name)
    remove_root_if_empty()


def remove_root_if_empty() -> None:
    with contextlib.suppress(OSError):
        ROOT.rmdir()


def _is_own_file(path: str) -> bool:
    return str(PurePosixPath(path).parent) == CONTAINER_DIRECTORY


def _stored_names(spec: dict[str, Any]) -> dict[str, str]:
    paths = sorted(spec["files"])
    return {path: PurePosixPath(path).name if _is_own_file(path) else f"overlay-{i}" for i, path in enumerate(paths)}


def _forms_in_logs(secret: str) -> list[str]:
    forms = [secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], *secret.splitlines()]
    return [form for form in forms if form.strip()]
