"""Gets a model onto the controller, from a local directory or through a hub's official client."""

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
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ...module_utils._findings import Findings
from ...module_utils._host.commands import HostError
from ...module_utils._weights.copy import size_text
from ...module_utils._weights.manifest import list_source, model_problem
from ...module_utils._weights.messages import Manifest
from .._inventory.sources import CONTROLLER, HUGGING_FACE, MODELSCOPE, Source
from .hugging_face import Repository

Say = Callable[[str], None]

_CLIENTS = {HUGGING_FACE: "huggingface_hub", MODELSCOPE: "modelscope"}
_TOKEN_VARIABLES = {HUGGING_FACE: "HF_TOKEN", MODELSCOPE: "MODELSCOPE_API_TOKEN"}
_PROGRESS_SECONDS = 15


class Fetched(NamedTuple):
    directory: str
    manifest: Manifest
    # Only Hugging Face says which commit a download is.
    commit: str | None = None


def check(source: Source, findings: Findings) -> bool:
    """Checks that the hub's client is installed, or that the local directory holds a model. It uses no network."""
    client = _CLIENTS.get(source.kind)
    if client and not importlib.util.find_spec(client):
        fix = f"run `{sys.executable} -m pip install {client}`, or add it to the execution environment"
        findings.refuse("model.client", f"{source.name} needs the Python package {client} on the controller", fix)
        return False
    problem = source.kind == CONTROLLER and model_problem(Path(source.location))
    if problem:
        fix = "name a directory on the controller that holds the whole model; a hub's id is org/name"
        findings.refuse("model.source", f"model_source cannot be used: {problem}", fix)
    return not problem


def fetch(source: Source, commit: str | None, findings: Findings, say: Say) -> Fetched | None:
    """Downloads the model if it is on a hub, and takes its checksums. Returns None after reporting a failure."""
    if not check(source, findings):
        return None
    token = source.token or os.environ.get(_TOKEN_VARIABLES.get(source.kind, ""), "").strip() or None
    try:
        if source.kind == HUGGING_FACE:
            return _from_hugging_face(source, commit or source.revision, token, say)
        directory = _from_modelscope(source, token, say) if source.kind == MODELSCOPE else source.location
        return Fetched(directory, _listed(directory, source, say))
    except Exception as error:  # Each version of each client has exceptions of its own.
        said = str(error).replace(token, "********") if token else str(error)
        said = re.sub(r"(?<=://)[^/\s]*@|\?\S{20,}", "", " ".join(said.split()))[:500]
        fix = "correct model_source"
        if source.kind in _CLIENTS:
            fix = f"check the id, revision, endpoint and token (or {_TOKEN_VARIABLES[source.kind]}), and the room in "
            fix += "the controller's cache; the next run resumes"
        findings.refuse("model.source", f"cannot get {source.name}: {said or type(error).__name__}", fix)
        return None


def _from_hugging_face(source: Source, revision: str | None, token: str | None, say: Say) -> Fetched:
    repository = Repository(source, token)
    for __ in range(2):
        with _downloading(source, repository.cache, say):
            snapshot = repository.download(revision)
        manifest = _listed(str(snapshot), source, say)
        damaged = repository.discard_damaged(snapshot, manifest)
        if not damaged:
            return Fetched(str(snapshot), manifest, snapshot.name)
        say(f"{source.name}: damaged in the controller's cache, and removed from it: {', '.join(damaged)}")
    raise HostError(f"{damaged[0]} does not have the checksum that the hub states")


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
    """Puts the token in a cookie for a mirror, to which clients older than modelscope_hub do not send it."""
    host = urlsplit(endpoint).hostname or ""
    jar = importlib.import_module("requests.cookies").RequestsCookieJar()
    jar.set("m_session_id", token, domain=host if "." in host else f"{host}.local")
    return jar


def _listed(directory: str, source: Source, say: Say) -> Manifest:
    sizes: list[int] = []
    with _reporting_progress(lambda: f"{source.name}: checksums of {size_text(sum(sizes))} taken", say):
        return list_source(directory, source.exclude, sizes.append)


@contextmanager
def _downloading(source: Source, cache: Path, say: Say) -> Iterator[None]:
    before = _bytes_in(cache)
    say(f"{source.name}: fetching into {cache} on the controller")
    with _reporting_progress(lambda: f"{source.name}: {size_text(max(_bytes_in(cache) - before, 0))} fetched", say):
        yield


def _bytes_in(directory: Path) -> int:
    total = 0
    for parent, __, names in os.walk(directory):
        with suppress(OSError):
            total += sum(os.lstat(os.path.join(parent, name)).st_size for name in names)
    return total


@contextmanager
def _reporting_progress(line: Callable[[], str], say: Say) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(_PROGRESS_SECONDS):
            say(line())

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
