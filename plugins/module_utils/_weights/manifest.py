"""Which files make up a model, and the marker that says what a host's copy holds."""

from __future__ import annotations

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Callable, Iterable, Iterator, Sequence, TypeVar

from .._facts import CopyState
from .._host.commands import HostError
from .._host.files import read_text
from .._typing import TypedDict
from .messages import Manifest
from .model_files import CONFIG, read_model_files
from .shards import inspect_weights

T = TypeVar("T")

WORK_DIRECTORY = ".ascend-weights"
MARKER = f"{WORK_DIRECTORY}/marker.json"
MARKER_FORMAT = 1
BLOCK_BYTES = 4 << 20
SHARD_ENDINGS = (".safetensors", ".bin", ".pt", ".pth", ".gguf", ".pdparams")
# What Git and the hubs' clients keep for themselves.
_BOOKKEEPING = (WORK_DIRECTORY, ".git", ".cache", "._____temp", ".msc", ".mv", ".mdl", "lost+found")
_READERS = 8


class FileRecord(TypedDict):
    size: int
    sha256: str
    mtime_ns: int
    # Whether a run wrote the file, rather than the operator.
    ours: bool


class Marker(TypedDict, total=False):
    files: dict[str, FileRecord]
    complete: bool
    source: str
    commit: str | None


def checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for block in iter(lambda: file.read(BLOCK_BYTES), b""):
            digest.update(block)
    return digest.hexdigest()


def in_parallel(function: Callable[[str], T], names: Iterable[str]) -> dict[str, T]:
    ordered = list(names)
    with ThreadPoolExecutor(_READERS) as pool:
        return dict(zip(ordered, pool.map(function, ordered)))


class NewerFormat(HostError):
    """A marker was written by a later release. The one argument names the file and its format."""

    def __str__(self) -> str:
        return f"{self.args[0]}, which needs a later release"


def newer_format(location: str) -> str | None:
    """Names the marker of the model directory and its format, if that is newer than this release reads."""
    try:
        read_marker(Path(location))
    except NewerFormat as error:
        return str(error.args[0])
    return None


def read_marker(directory: Path) -> Marker:
    """Reads the directory's marker, which is empty if it is absent or damaged. Raises NewerFormat."""
    try:
        marker = json.loads(read_text(directory / MARKER))
        if marker["format"] != MARKER_FORMAT:
            raise NewerFormat(f"{directory / MARKER} has format {marker['format']}")
        files: dict[str, FileRecord] = {
            name: {"size": file["size"], "sha256": file["sha256"], "mtime_ns": file["mtime_ns"], "ours": file["ours"]}
            for name, file in marker["files"].items()
            if not name.startswith("/") and ".." not in name.split("/")
        }
        return {"files": files, "complete": marker["complete"], "source": marker["source"], "commit": marker["commit"]}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def is_untouched(path: Path, record: FileRecord | None) -> bool:
    try:
        status = path.stat()
    except OSError:
        return False
    return record is not None and (status.st_size, status.st_mtime_ns) == (record["size"], record["mtime_ns"])


def known_checksum(path: Path, record: FileRecord | None) -> str:
    """Returns the recorded SHA-256, and reads the file only if it has changed since."""
    return record["sha256"] if record and is_untouched(path, record) else checksum(path)


def model_problem(directory: Path) -> str | None:
    """Says why no engine could load the directory, judging by its config and the headers of its shards."""
    problem = read_model_files(str(directory))["problem"]
    if problem:
        return problem
    weights = inspect_weights(str(directory))
    if not weights:
        return f"{directory} is not a directory that can be read"
    problems = [f"{directory} lacks {name}" for name in weights["missing"]]
    problems += [f"{directory}/{name} is damaged: {why}" for name, why in weights["damaged"].items()]
    has_weights = weights["shards"] or weights["presharded"] or any(directory.glob("*.pdparams"))
    return problems[0] if problems else None if has_weights else f"{directory} holds no weights"


def state_of(location: str) -> CopyState:
    """Says what a model directory lacks and which source it came from, without reading the weights."""
    directory = Path(location)
    try:
        marker = read_marker(directory)
    except NewerFormat:  # newer_format() reports it.
        marker = {}
    if not marker:
        return {"lacks": model_problem(directory), "source": None}
    if marker["complete"] and not any(record["ours"] for record in marker["files"].values()):
        # The operator put it there, and may replace it.
        is_as_verified = all(is_untouched(directory / name, record) for name, record in marker["files"].items())
        return {
            "lacks": None if is_as_verified else model_problem(directory),
            "source": marker["source"] if is_as_verified else None,
        }
    # Operators edit config.json and the like on purpose.
    changed = [
        name
        for name, record in marker["files"].items()
        if not is_untouched(directory / name, record)
        and (name.endswith(SHARD_ENDINGS) or not os.path.exists(directory / name))
    ]
    lacks = f"{directory}/{changed[0]} is gone or has changed" if changed else read_model_files(location)["problem"]
    return {
        "lacks": lacks if marker["complete"] else f"the copy in {directory} is unfinished",
        "source": marker["source"],
    }


def list_source(location: str, exclude: Sequence[str], progress: Callable[[int], None] | None = None) -> Manifest:
    """Lists a model's files with their sizes and checksums. It follows links, which a hub's cache consists of."""
    directory = Path(location)
    marker, problem = read_marker(directory), model_problem(directory)
    if problem or not marker.get("complete", True):
        raise HostError(problem or f"the copy in {directory} is unfinished")

    def entry(name: str) -> tuple[int, str]:
        found = (directory / name).stat().st_size, known_checksum(directory / name, marker.get("files", {}).get(name))
        if progress:
            progress(found[0])
        return found

    present = _names_in(directory, "", {directory.resolve()})
    names = [name for name in present if not any(fnmatch(name, pattern) for pattern in exclude)]
    if exclude:
        _require_a_model(directory, names)
    return in_parallel(entry, names)


def _require_a_model(directory: Path, names: list[str]) -> None:
    shards = {name for name in names if name.endswith(SHARD_ENDINGS)}
    if CONFIG not in names or not shards:
        raise HostError(f"exclude leaves out {'all the weights' if CONFIG in names else CONFIG} of {directory}")
    for index in directory.glob("*.index.json"):
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            needed = set(json.loads(read_text(index))["weight_map"].values())
            if needed & shards and needed - shards:
                raise HostError(f"exclude leaves out {min(needed - shards)}, which {index} names")


def _names_in(directory: Path, prefix: str, above: set[Path]) -> Iterator[str]:
    for path in sorted(path for path in directory.iterdir() if path.name not in _BOOKKEEPING):
        if path.is_file():
            yield prefix + path.name
        elif not path.exists():
            raise HostError(f"{path} is a link that leads nowhere")
        elif path.is_dir() and path.resolve() not in above:
            yield from _names_in(path, f"{prefix}{path.name}/", {*above, path.resolve()})
