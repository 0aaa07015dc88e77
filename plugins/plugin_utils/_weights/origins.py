"""The sources that the controller reads itself: its own directories, and the hubs through their official clients."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ...module_utils._findings import Findings
from ...module_utils._host.commands import HostError
from ...module_utils._weights.copy import amount
from ...module_utils._weights.manifest import Manifest, flaw, list_source
from .._inventory.sources import CONTROLLER, HUGGING_FACE, MODELSCOPE, Source

Say = Callable[[str], None]

_CLIENTS = {HUGGING_FACE: "huggingface_hub", MODELSCOPE: "modelscope"}
_TOKEN_VARIABLES = {HUGGING_FACE: "HF_TOKEN", MODELSCOPE: "MODELSCOPE_API_TOKEN"}
_PROGRESS_SECONDS = 15


def check(source: Source, findings: Findings) -> bool:
    """What can be known without the network, and without reading the weights."""
    client = _CLIENTS.get(source.kind)
    if client and not importlib.util.find_spec(client):
        fix = f"run `{sys.executable} -m pip install {client}`, or add it to the execution environment"
        findings.refuse("model.client", f"{source.name} needs the Python package {client} on the controller", fix)
        return False
    problem = source.kind == CONTROLLER and flaw(Path(source.location))
    if problem:
        fix = "name a directory on the controller that holds the whole model; a hub's id is org/name"
        findings.refuse("model.source", f"model_source cannot be used: {problem}", fix)
    return not problem


def fetch(source: Source, commit: str | None, findings: Findings, say: Say) -> dict[str, Any] | None:
    """The `directory` on the controller, its `manifest`, and the hub's `commit` if it tells one."""
    if not check(source, findings):
        return None
    token = source.token or os.environ.get(_TOKEN_VARIABLES.get(source.kind, ""), "").strip() or None
    try:
        if source.kind == HUGGING_FACE:
            return _from_hugging_face(source, commit or source.revision, token, say)
        directory = _from_modelscope(source, token, say) if source.kind == MODELSCOPE else source.location
        return {"directory": directory, "manifest": _listed(directory, source, say), "commit": None}
    except Exception as error:  # Each version of each client has exceptions of its own.
        said = str(error).replace(token, "********") if token else str(error)
        said = re.sub(r"(?<=://)[^/\s]*@|\?\S{20,}", "", " ".join(said.split()))[:500]
        fix = "correct model_source"
        if source.kind in _CLIENTS:
            fix = f"check the id, revision, endpoint and token (or {_TOKEN_VARIABLES[source.kind]}), and the room in "
            fix += "the controller's cache; the next run resumes"
        findings.refuse("model.source", f"cannot get {source.name}: {said or type(error).__name__}", fix)
        return None


def _from_hugging_face(source: Source, revision: str | None, token: str | None, say: Say) -> dict[str, Any]:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if not os.environ.get("HF_ENDPOINT"):  # A credential with an empty field sets it to nothing.
        os.environ.pop("HF_ENDPOINT", None)
    client = importlib.import_module(_CLIENTS[HUGGING_FACE])
    cache = os.path.expanduser(source.cache or importlib.import_module("huggingface_hub.constants").HF_HUB_CACHE)
    options = {"revision": revision, "token": token, "endpoint": source.endpoint, "cache_dir": cache}
    with _downloading(source, Path(cache), say):
        directory = Path(client.snapshot_download(source.location, ignore_patterns=list(source.exclude), **options))
    manifest = _listed(str(directory), source, say)
    damaged = _unlike_their_blobs(directory, manifest)
    for name in damaged:
        say(f"{name} is damaged in the controller's cache; fetching it again")
        client.hf_hub_download(source.location, name, force_download=True, **{**options, "revision": directory.name})
    manifest = _listed(str(directory), source, say) if damaged else manifest
    for name in _unlike_their_blobs(directory, manifest):
        raise HostError(f"{name} does not have the checksum that the hub states")
    return {"directory": str(directory), "manifest": manifest, "commit": directory.name}


def _unlike_their_blobs(directory: Path, manifest: Manifest) -> list[str]:
    """The client names a large file's blob by the SHA-256 that the hub states, but does not compare the two."""
    blobs = {
        name: os.path.basename(os.readlink(directory / name)) for name in manifest if (directory / name).is_symlink()
    }
    return [name for name, blob in blobs.items() if re.fullmatch("[0-9a-f]{64}", blob) and blob != manifest[name][1]]


def _from_modelscope(source: Source, token: str | None, say: Say) -> str:
    os.environ.setdefault("TQDM_DISABLE", "1")
    # Or the client asks Alibaba Cloud's metadata address for its region. The second is the name up to version 1.37.
    for variable in ("MODELSCOPE_DOWNLOAD_INTRA_CLOUD", "INTRA_CLOUD_ACCELERATION"):
        os.environ.setdefault(variable, "false")
    download = importlib.import_module("modelscope.hub.snapshot_download").snapshot_download
    cache = source.cache and os.path.expanduser(source.cache)
    options = {"revision": source.revision, "token": token, "endpoint": source.endpoint, "cache_dir": cache}
    options = {key: value for key, value in options.items() if value}
    if source.endpoint and token and not importlib.util.find_spec("modelscope_hub"):
        options["cookies"] = _session_cookie(source.endpoint, token)
    watched = Path(cache or os.environ.get("MODELSCOPE_CACHE") or "~/.cache/modelscope").expanduser()
    with _downloading(source, watched, say):
        return str(download(source.location, ignore_patterns=list(source.exclude) or None, **options))


def _session_cookie(endpoint: str, token: str) -> Any:
    """Before modelscope_hub, as on Python 3.9, the client shows the token only to its own hub and never to a mirror."""
    host = urlsplit(endpoint).hostname or ""
    jar = importlib.import_module("requests.cookies").RequestsCookieJar()
    jar.set("m_session_id", token, domain=host if "." in host else f"{host}.local")
    return jar


def _listed(directory: str, source: Source, say: Say) -> Manifest:
    sizes: list[int] = []
    with _saying(lambda: f"{source.name}: checksums of {amount(sum(sizes))} taken", say):
        return list_source(directory, source.exclude, sizes.append)


@contextmanager
def _downloading(source: Source, cache: Path, say: Say) -> Iterator[None]:
    before = _bytes_in(cache)
    say(f"{source.name}: fetching into {cache} on the controller")
    with _saying(lambda: f"{source.name}: {amount(max(_bytes_in(cache) - before, 0))} fetched", say):
        yield


def _bytes_in(directory: Path) -> int:
    total = 0
    for parent, _, names in os.walk(directory):
        with suppress(OSError):
            total += sum(os.lstat(os.path.join(parent, name)).st_size for name in names)
    return total


@contextmanager
def _saying(line: Callable[[], str], say: Say) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(_PROGRESS_SECONDS):
            say(line())

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
