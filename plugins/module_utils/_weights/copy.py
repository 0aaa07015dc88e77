"""One host's copy of a model. Files arrive in a work directory, and move into place once all are verified."""

from __future__ import annotations

import errno
import fcntl
import hashlib
import json
import os
import shutil
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Iterator, NamedTuple

from .._host.files import FileState, read_text, write_file
from .manifest import (
    BLOCK_BYTES,
    MARKER,
    MARKER_FORMAT,
    WORK_DIRECTORY,
    FileRecord,
    Marker,
    checksum,
    in_parallel,
    is_untouched,
    known_checksum,
    read_marker,
)
from .messages import Manifest, Order, Range, WeightsResult
from .model_files import CONFIG
from .shards import read_header

if TYPE_CHECKING:
    from .messages import ProblemKind

# Left free, for the marker and for whatever else lives on the disk.
_SPARE_BYTES = 1 << 20
# The files of a model that operators edit on purpose: settings, chat templates and the model's own code.
_EDITABLE_ENDINGS = (".json", ".jinja", ".py")
# How long to wait for another host to write its name into the claim that it has just created.
_CLAIM_LOOKS, _CLAIM_PAUSE_SECONDS = 50, 0.1


class Busy(Exception):
    """Another process is writing to the copy."""


class CopyError(Exception):
    def __init__(self, kind: ProblemKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class CopyLock(NamedTuple):
    # A detached process that keeps this descriptor keeps the lock.
    descriptor: int
    # False on a file system that has no locks.
    is_held: bool


def as_problem(error: Exception) -> WeightsResult:
    if isinstance(error, CopyError):
        return {"problem": str(error), "kind": error.kind}
    is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return {"problem": str(error), "kind": "space" if is_full else "host"}


class Copy:
    def __init__(self, order: Order) -> None:
        self.directory = Path(order["directory"])
        self.work = self.directory / WORK_DIRECTORY
        self.manifest = order.get("manifest") or {}
        self._edits = order.get("edits") or {}
        # What each file is to be when it has arrived.
        self._expected = {**self.manifest, **self._edits}
        self._order = order

    def claim(self) -> str:
        """Returns which of the hosts that share the directory is to write it: the first that asks in this run."""
        is_new = not self.directory.exists()
        _make_directory(self.work)
        # Unless it runs as root, MindIE refuses a directory that is another user's, or that everyone may read.
        if is_new and self._order["uid"]:
            with suppress(PermissionError):
                os.chown(self.directory, self._order["uid"], -1)
                self.directory.chmod(0o750)
        path = self.work / f"claim-{self._order['run']}"
        with suppress(FileExistsError), path.open("x", encoding="utf-8") as file:
            file.write(self._order["claimant"])
        for __ in range(_CLAIM_LOOKS):
            if read_text(path):
                break
            time.sleep(_CLAIM_PAUSE_SECONDS)
        return read_text(path) or self._order["claimant"]

    def remove_claims(self) -> None:
        with suppress(OSError):
            for path in self.work.glob("claim-*"):
                path.unlink()
            self.work.rmdir()

    @contextmanager
    def lock(self) -> Iterator[CopyLock]:
        """Locks the copy, or raises Busy."""
        # NFS locks only files that are open for writing.
        with (self.work / "lock").open("a") as file:
            is_locked = False
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_locked = True
            except BlockingIOError:
                raise Busy from None
            except OSError as error:  # Some cluster file systems have no locks; the claim still holds there.
                if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                    raise
            yield CopyLock(file.fileno(), is_locked)

    def wanted(self, verify_all: bool) -> list[str]:
        """Lists the files that are absent or differ. Without `verify_all`, it trusts recorded sizes and times."""
        marker = read_marker(self.directory)
        records = marker["files"] if marker.get("complete") and not verify_all else {}

        def is_right(name: str) -> bool:
            path, (size, digest) = self.directory / name, self.manifest[name]
            try:
                return path.stat().st_size == size and known_checksum(path, records.get(name)) == digest
            except OSError:
                return False

        edited = self.edited()
        return [name for name, right in in_parallel(is_right, self.manifest).items() if not (right or name in edited)]

    def edited(self) -> Manifest:
        """Describes the files of this version that the operator has edited, if the order says that edits stay."""
        records = self._records() if self._order.get("keeps_edits") else {}
        return {
            name: (_size(self.directory / name), checksum(self.directory / name))
            for name, record in records.items()
            if self.manifest.get(name, (0, ""))[1] == record["sha256"] and _is_edited(self.directory / name, record)
        }

    def refuse_another_version(self, wanted: list[str]) -> None:
        """A replica reads the directory again whenever it heals, and would then serve a model that nobody checked."""
        records = self._records()
        if not self._order.get("is_in_use") or not any(record["ours"] for record in records.values()):
            return
        changing = [name for name in wanted if name not in records or records[name]["sha256"] != self.manifest[name][1]]
        changing += self._surplus(records)
        if changing:
            raise CopyError("in use", f"the source has another version, which differs in {', '.join(changing[:3])}")

    def refuse_foreign(self, wanted: list[str]) -> None:
        ours = {name for name, record in self._records().items() if record["ours"]}
        foreign = [
            name
            for name in wanted
            if name not in ours and os.path.exists(self.directory / name) and not _is_broken(self.directory / name)
        ]
        if foreign:
            message = f"{self.directory} holds files that differ from the source and were not put there by a run"
            raise CopyError("foreign", f"{message}: {', '.join(foreign[:3])}")

    def note_damage(self, wanted: list[str]) -> None:
        """Marks the copy as incomplete if a recorded file is damaged, in case this run cannot repair it."""
        marker, records = read_marker(self.directory), self._records()
        if any(name in records and records[name]["sha256"] == self.manifest[name][1] for name in wanted):
            self._write_marker({**marker, "complete": False})

    def ranges(self, wanted: list[str]) -> list[Range]:
        """Lists the parts of the wanted files that have not arrived yet."""
        found = ((name, _size(self._part(name)), self._expected[name][0]) for name in wanted)
        return [(name, have, size - have) for name, have, size in found if have < size]

    def bytes_left(self, wanted: list[str]) -> int:
        return sum(length for *__, length in self.ranges(wanted))

    def make_room(self, wanted: list[str]) -> None:
        for part in set(self.work.glob("*.part")) - {self._part(name) for name in wanted}:
            part.unlink()
        needed, free = self.bytes_left(wanted) + _SPARE_BYTES, shutil.disk_usage(self.work).free
        if needed > free:
            message = f"{self.directory} has {size_text(free)} free, and the weights need {size_text(needed)}"
            raise CopyError("space", message)

    def append(self, ranges: list[Range], read: Callable[[int], bytes]) -> None:
        for name, offset, length in ranges:
            with self._part(name).open("ab") as part:
                if part.tell() != offset:
                    raise CopyError("link", f"another run is also writing {name}")
                while part.tell() < offset + length:
                    block = read(min(offset + length - part.tell(), BLOCK_BYTES))
                    if not block:
                        raise CopyError("link", f"the transfer ended in the middle of {name}")
                    part.write(block)

    def finish(self, wanted: list[str]) -> WeightsResult:
        """Verifies the files that have arrived, moves them into place, and writes the marker."""
        before, records = read_marker(self.directory), self._records()
        bad = [name for name, is_good in in_parallel(self._verify_part, wanted).items() if not is_good]
        if bad:
            raise CopyError("checksum", f"{', '.join(bad[:3])} arrived with the wrong checksum")
        origin: Marker = {"source": self._order["source"], "commit": self._order["commit"]}
        surplus, edited = self._surplus(records), set(self.edited()).difference(wanted)
        kept = []
        if wanted or surplus:
            # Record the new version first, so that an interrupted run is finished with that version.
            coming: dict[str, FileRecord] = {}
            for name, (size, digest) in self.manifest.items():
                new: FileRecord = {"size": size, "sha256": digest, "mtime_ns": 0, "ours": name in wanted}
                coming[name] = {**records.get(name, new), "size": size, "sha256": digest}
            self._write_marker({**origin, "files": coming, "complete": False})
        # config.json goes last, so that nothing mistakes a partial directory for a model.
        for name in sorted([*surplus, *wanted], key=lambda name: name == CONFIG):
            path, record = self.directory / name, records.get(name)
            if os.path.lexists(path) and not (record and record["ours"] and is_untouched(path, record)):
                kept.append(self._set_aside(name))
            if name in self.manifest:
                _make_directory(path.parent)
                os.replace(self._part(name), path)
            elif os.path.lexists(path):
                path.unlink()
        files = {name: self._record(name, name in wanted, records.get(name)) for name in self.manifest}
        # An edited file keeps the record of its original, so that the next run knows of the edit too.
        files.update({name: records[name] for name in edited})
        after: Marker = {**origin, "files": files, "complete": True}
        if after != before:
            self._write_marker(after)
        return {"done": True, "changed": after != before, "kept": kept}

    def _records(self) -> dict[str, FileRecord]:
        return read_marker(self.directory).get("files", {})

    def _surplus(self, records: dict[str, FileRecord]) -> list[str]:
        """Lists the files that a run has brought, and that this version no longer has."""
        return [name for name, record in records.items() if name not in self.manifest and record["ours"]]

    def _record(self, name: str, is_new: bool, before: FileRecord | None) -> FileRecord:
        path, (size, digest) = self.directory / name, self.manifest[name]
        ours = is_new or bool(before and before["ours"] and before["sha256"] == digest)
        # With no time in its record, a file that has arrived with edits counts as edited here too.
        mtime_ns = 0 if name in self._edits else path.stat().st_mtime_ns
        return {"size": size, "sha256": digest, "mtime_ns": mtime_ns, "ours": ours}

    def _part(self, name: str) -> Path:
        return self.work / f"{hashlib.sha256(json.dumps([name, self._expected[name]]).encode()).hexdigest()[:32]}.part"

    def _verify_part(self, name: str) -> bool:
        part = self._part(name)
        with part.open("ab") as file:
            os.fchmod(file.fileno(), 0o644)
            # MindIE refuses a config.json that is another user's, or that everyone may read.
            if name == CONFIG and self._order["uid"] is not None:
                with suppress(PermissionError):
                    os.fchown(file.fileno(), self._order["uid"], -1)
                    os.fchmod(file.fileno(), 0o640)
            os.fsync(file.fileno())
        is_good = checksum(part) == self._expected[name][1]
        if not is_good:
            part.unlink()
        return is_good

    def _set_aside(self, name: str) -> str:
        place = self.work / "kept" / f"{name}.{time.time_ns()}"
        _make_directory(place.parent)
        os.rename(self.directory / name, place)
        return str(place)

    def _write_marker(self, marker: Marker) -> None:
        text = json.dumps({"format": MARKER_FORMAT, **marker}, indent=1, sort_keys=True)
        write_file(self.directory / MARKER, FileState(text, 0o644, -1))


def size_text(size: float) -> str:
    return f"{size / (1 << 30):.1f} GiB" if size >= 1 << 30 else f"{size / (1 << 20):.1f} MiB"


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _is_edited(path: Path, record: FileRecord) -> bool:
    """Whether somebody has written other content into a file. A file that is empty, or no longer JSON, is damaged."""
    if not path.name.endswith(_EDITABLE_ENDINGS) or not _size(path) or is_untouched(path, record):
        return False
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        return checksum(path) != record["sha256"]
    except (OSError, ValueError, RecursionError):
        return False


def _is_broken(path: Path) -> bool:
    """Whether a file is empty or a damaged shard, as an interrupted manual copy leaves it."""
    try:
        read_header(path)
    except ValueError:
        return True
    return not _size(path)


def _make_directory(path: Path) -> None:
    """Creates a directory and its parents with mode 755 whatever the umask, since the engine need not be root."""
    if not path.is_dir():
        _make_directory(path.parent)
        with suppress(FileExistsError):
            path.mkdir()
            path.chmod(0o755)
