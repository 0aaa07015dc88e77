"""Generation directories: everything that one start of a member needs. Every later release must read them.

/var/lib/npufleet-ascend/CONTAINER/GENERATION/
    spec.json       the member as planned, with the format number
    launcher.py     the container's command, with the other *.py that it imports
    token           what the members know each other by
    secrets.json    the values of secret_env
    tls-*.pem       the operator's certificates and keys
    NAME, overlay-N the engine's own files, and those laid over the model's
    checksums.json  of all the files above
    adapters.json   the LoRA adapters that the running engine was given
    baseline.json   what the gate found of the version before
    draining        there while the routers are to send it nothing
    verified        the id of the container that passed its check
/var/lib/npufleet-ascend/CONTAINER/.state/
    what a prefill/decode controller keeps from one generation to the next
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import shutil
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, Iterator, Mapping, cast

from .._formats import Spec, newer_format
from .._host.commands import HostError
from .._host.files import FileState, file_state, read_json, read_text, write_file
from .._messages import Damage, StoredGeneration
from .labels import USUAL, name_for

if TYPE_CHECKING:
    from .._load.messages import Baseline

FORMAT = 1
ROOT = Path("/var/lib/npufleet-ascend")
CONTAINER_DIRECTORY = "/etc/ascend-serve"
STATE_DIRECTORY = "/var/lib/ascend-serve"
MASK = "********"
SPEC, SECRETS, TOKEN, VERIFIED = "spec.json", "secrets.json", "token", "verified"

# The widest mode that MindIE accepts.
_FILE_MODE = 0o640
_CHECKSUMS, _BASELINE = "checksums.json", "baseline.json"
# Release 0.1.0 wrote no checksums. These are those of its launcher.
_FIRST_LAUNCHER = {
    "children.py": "cc6707be56a48558",
    "group.py": "addddb3385ec1375",
    "journal.py": "78fac24196791391",
    "launcher.py": "6384ba6ee1761327",
    "metrics.py": "1d9439647250ebb8",
    "probe.py": "bf0fa1522802c1f0",
    "roster.py": "f77cb1cdb0868262",
    "watchdog.py": "179750617271a9e9",
}


class GenerationDirectory:
    def __init__(self, container_name: str, generation: str, root: Path = ROOT) -> None:
        if not all(part and "/" not in part and not part.startswith(".") for part in (container_name, generation)):
            raise HostError(f"{container_name!r} and {generation!r} do not name a generation")
        self.directory = root / container_name / generation

    def spec(self) -> Spec | None:
        """None if it is missing, damaged or of another format."""
        spec: dict[str, Any] = {"revision": None, **read_json(self.directory / SPEC)}
        is_whole = spec.get("format") == FORMAT and spec.keys() >= Spec.__annotations__.keys()
        return cast(Spec, {**spec, "identity": {**USUAL, **spec["identity"]}}) if is_whole else None

    def secrets(self) -> dict[str, str]:
        return read_json(self.directory / SECRETS)

    def masked(self, text: str) -> str:
        pieces = {piece for secret in self.secrets().values() for piece in _forms_in_logs(str(secret))}
        for piece in sorted(pieces, key=len, reverse=True):
            text = text.replace(piece, MASK)
        return text

    def stale_files(
        self, spec: Spec, launcher: Mapping[str, str], secrets: Mapping[str, str], uid: int
    ) -> dict[str, FileState]:
        """Those that differ from what is wanted. The spec comes last, so that a directory that has one is whole."""
        public = {**_engine_files(spec), **launcher, SPEC: json.dumps(spec, indent=1, sort_keys=True) + "\n"}
        checksums = {name: _checksum(text) for name, text in {**public, **secrets}.items()}
        private = {**secrets, _CHECKSUMS: json.dumps(checksums, indent=1, sort_keys=True)}
        wanted = {name: FileState(text, 0o600, uid) for name, text in private.items()}
        wanted.update({name: FileState(text, _FILE_MODE, uid) for name, text in public.items()})
        return {name: file for name, file in wanted.items() if file_state(self.directory / name) != file}

    def damage(self) -> Damage | None:
        """The files that are no longer as they were written."""
        spec = self.spec()
        if spec is None:
            return {"files": [SPEC], "can_repair": False}
        checksums = read_json(self.directory / _CHECKSUMS)
        unchecked = [] if checksums else list(self._implausible_secrets(spec))
        checksums = checksums or {**_FIRST_LAUNCHER, **{name: _checksum(t) for name, t in _engine_files(spec).items()}}
        files = [
            name for name, checksum in checksums.items() if _checksum(read_text(self.directory / name)) != checksum
        ]
        files += unchecked
        can_repair = all(name.endswith(".py") or name in _engine_files(spec) for name in files)
        return {"files": files, "can_repair": can_repair} if files else None

    def repair(self, spec: Spec, launcher: Mapping[str, str]) -> None:
        """Writes the launcher and the engine's files again, and keeps the secrets."""
        secrets = {path.name: read_text(path) for path in (*self.secret_files(), self.directory / TOKEN)}
        self.write(self.stale_files(spec, launcher, secrets, self.owner()))

    def secret_files(self) -> list[Path]:
        """The files with the operator's secrets."""
        return [*self.directory.glob(SECRETS), *self.directory.glob("tls-*")]

    def baseline(self) -> Baseline | None:
        return cast("Baseline", read_json(self.directory / _BASELINE)) or None

    def note_baseline(self, baseline: Baseline) -> None:
        write_file(self.directory / _BASELINE, FileState(json.dumps(baseline), 0o600, os.geteuid()))

    def owner(self) -> int:
        return self.directory.stat().st_uid if self.directory.exists() else 0

    def write(self, files: Mapping[str, FileState]) -> None:
        for name, file in files.items():
            ROOT.mkdir(mode=0o700, exist_ok=True)
            self.directory.mkdir(mode=0o750, parents=True, exist_ok=True)
            os.chown(self.directory, file.uid, -1)
            write_file(self.directory / name, file)

    def mounts(self, spec: Spec) -> list[str]:
        overlays = {path: name for path, name in _stored_names(spec).items() if not _is_own_file(path)}
        return [
            f"{self.directory}:{CONTAINER_DIRECTORY}:ro",
            *(f"{self.directory / name}:{path}:ro" for path, name in overlays.items()),
        ]

    def prepare_state(self) -> str:
        """Makes the directory .state for the container's user, and returns its mount."""
        state = self.directory.with_name(".state")
        state.mkdir(mode=0o750, exist_ok=True)
        for path in (state, *state.iterdir()):
            os.chown(path, self.owner(), -1, follow_symlinks=False)
        return f"{state}:{STATE_DIRECTORY}"

    def adapters(self) -> dict[str, str]:
        return read_json(self.directory / "adapters.json")

    def note_adapters(self, adapters: dict[str, str]) -> None:
        if adapters != self.adapters():
            self.write({"adapters.json": FileState(json.dumps(adapters), _FILE_MODE, self.owner())})

    def mark_draining(self, is_draining: bool) -> bool:
        """Returns whether the mark was there before."""
        was_draining = (self.directory / "draining").exists()
        with contextlib.suppress(FileNotFoundError):
            (Path.touch if is_draining else Path.unlink)(self.directory / "draining")
        return was_draining

    def hold_back(self) -> None:
        """Keeps the member out of its routers until it is resumed. Unlike a drain's empty mark, this never runs out."""
        self.write({"draining": FileState("at the gate", _FILE_MODE, self.owner())})

    def is_verified(self, container_id: str) -> bool:
        return read_text(self.directory / VERIFIED) == container_id

    def has_damaged_mark(self) -> bool:
        path = self.directory / VERIFIED
        return path.exists() and not re.fullmatch(r"[0-9a-f]{64}", read_text(path))

    def mark_verified(self, container_id: str) -> None:
        write_file(self.directory / VERIFIED, FileState(container_id, _FILE_MODE, os.geteuid()))

    def _implausible_secrets(self, spec: Spec) -> Iterator[str]:
        """Without checksums, a secret can be judged only by its form."""
        if read_text(self.directory / SECRETS) != json.dumps({n: self.secrets().get(n) for n in spec["secret_names"]}):
            yield SECRETS
        if not re.fullmatch(r"[0-9a-f]{64}", read_text(self.directory / TOKEN)):
            yield TOKEN
        yield from (path.name for path in self.directory.glob("tls-*") if not read_text(path).strip().endswith("-----"))


def stored_generations() -> dict[str, list[StoredGeneration]]:
    def verified_at(path: Path) -> float:
        return (path / VERIFIED).stat().st_mtime if (path / VERIFIED).exists() else 0

    stored: dict[str, list[StoredGeneration]] = {}
    for path in sorted(ROOT.glob("[!.]*/[!.]*"), key=lambda path: (verified_at(path), path)):
        generation = GenerationDirectory(path.parent.name, path.name)
        spec, damage = generation.spec(), generation.damage()
        if spec:
            verified = bool(verified_at(path)) and (not damage or damage["can_repair"])
            stored.setdefault(path.parent.name, []).append(
                {
                    "identity": spec["identity"],
                    "runtime": spec["runtime"],
                    "verify": spec["verify"],
                    "verified": verified,
                    "has_secrets": bool(generation.secret_files()),
                    "served_name": served_name_of(spec),
                }
            )
    return stored


def served_name_of(spec: Spec) -> str | None:
    """None for a follower, which takes no requests."""
    return next((probe["model"] for probe in spec["probes"]), None)


def newer_formats(owner: str) -> Iterator[str | None]:
    for path in ROOT.glob(f"{name_for(owner, '')}*/[!.]*/{SPEC}"):
        yield newer_format(path, read_json(path).get("format"), FORMAT)


def has_generations(container_name: str) -> bool:
    return ROOT.is_dir() and container_name in os.listdir(ROOT)


def remove_generations(container_name: str) -> None:
    if has_generations(container_name):
        shutil.rmtree(ROOT / container_name)
    remove_root_if_empty()


def remove_root_if_empty() -> None:
    with contextlib.suppress(OSError):
        ROOT.rmdir()


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _is_own_file(path: str) -> bool:
    return str(PurePosixPath(path).parent) == CONTAINER_DIRECTORY


def _stored_names(spec: Spec) -> dict[str, str]:
    paths = sorted(spec["files"])
    return {path: PurePosixPath(path).name if _is_own_file(path) else f"overlay-{i}" for i, path in enumerate(paths)}


def _engine_files(spec: Spec) -> dict[str, str]:
    return {name: spec["files"][path] for path, name in _stored_names(spec).items()}


def _forms_in_logs(secret: str) -> list[str]:
    forms = [secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], *secret.splitlines()]
    return [form for form in forms if form.strip()]
