"""Copies the collection's variables out of Ansible into a `Snapshot`. The caller evaluates the Jinja."""

from __future__ import annotations

import codecs
import contextlib
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ...module_utils._formats import ENDPOINT
from ...module_utils._host.files import read_text
from ...module_utils._weights.model_files import read_model_files
from ...module_utils._weights.shards import inspect_weights
from .._plain import TooComplexError, to_plain
from .._words import natural_order
from . import sources
from .certificates import PEM_START
from .fields import UNRESOLVED, is_private, key_name, under
from .gateways import FLOATING_ADDRESS, GATEWAY_GROUP, GATEWAY_VARIABLES, MONITORING_GROUP
from .hosts import VARIABLES
from .images import describe_archive
from .limits import LONGEST_TEXT, TOO_LONG
from .patterns import FLEET_GROUP
from .recipes import files as recipe_files
from .recipes.gathering import needed_files
from .service import SIDES
from .settings import SETTINGS
from .snapshot import LocalModel, Snapshot, is_services_variable
from .values import Variables, mapping, or_none

# Evaluates one piece of text, or opens one vault value, with a host's variables. Raises CannotEvaluate.
# If the third argument is true, a result that looks like JSON or a boolean must stay text.
Evaluate = Callable[[Any, Variables, bool], Any]

_WITHOUT_HOSTS = ("ascend_plan_file", "ascend_only", "ascend_recipe_paths", "ascend_recipes_file")
_JINJA = re.compile(r"\{[{%#]")


class CannotEvaluate(Exception):
    pass


def take_snapshot(
    groups: Mapping[str, Sequence[str]],
    variables_of: Callable[[str], Variables],
    evaluate: Evaluate,
    run_variables: Variables,
) -> Snapshot:
    """Evaluates each host's variables. With no hosts, the settings that still count are taken from `run_variables`."""
    snapshot, reader = Snapshot(groups=to_plain(groups)), _Reader(evaluate)
    others: set[str] = set()
    for host in sorted(snapshot.groups.get(FLEET_GROUP, ())):
        variables, snapshot.hosts[host] = variables_of(host), {}
        for name in (to_plain(name) for name in variables if str(name).lower().startswith(("ascend_", "ansible_host"))):
            if name in SETTINGS or name == ENDPOINT or is_services_variable(name):
                snapshot.share(name, reader.read(variables[name], variables), host)
            elif name in VARIABLES or name == "ansible_host":
                snapshot.hosts[host][name] = reader.read(variables[name], variables)
            else:
                others.add(name)
    for host in sorted(snapshot.groups.get(GATEWAY_GROUP, ()), key=natural_order):
        variables = variables_of(host)
        own = (name for name in GATEWAY_VARIABLES if name in variables)
        snapshot.gateway_hosts[host] = {name: reader.read(variables[name], variables) for name in own}
        for name in (name for name in (ENDPOINT, FLOATING_ADDRESS) if name in variables and host not in snapshot.hosts):
            snapshot.share(name, reader.read(variables[name], variables), host)
    for host in sorted(snapshot.groups.get(MONITORING_GROUP, ()) if snapshot.gateway_hosts else ()):
        variables = variables_of(host)
        own = (name for name in GATEWAY_VARIABLES if name in variables)
        snapshot.monitoring_hosts[host] = {name: reader.read(variables[name], variables) for name in own}
    for name in (name for name in _WITHOUT_HOSTS if name in run_variables and not snapshot.hosts):
        snapshot.share(name, reader.read(run_variables[name], run_variables), "")
    snapshot.other_variables = sorted(others)
    return snapshot


def add_files(snapshot: Snapshot, directories: Sequence[str]) -> None:
    """Reads the files on the controller that services name. A relative path is looked for in each directory in turn."""

    def located(path: str) -> str:
        candidates = (os.path.join(directory, os.path.expanduser(path)) for directory in directories)
        return next(filter(os.path.exists, candidates), path)

    def directory_at(path: str) -> str | None:
        return os.path.abspath(located(path)) if os.path.isdir(located(path)) else None

    mappings = (variant["value"] for name, found in snapshot.shared.items() if name != ENDPOINT for variant in found)
    certificates = [under(or_none(mapping, variant["value"]), "tls") for variant in snapshot.shared.get(ENDPOINT, ())]
    services = [service for value in mappings if isinstance(value, dict) for service in value.values()]
    for definition in (*services, *(under(service, side) for service in services for side in SIDES)):
        overrides = under(definition, "host_overrides")
        for level in (definition, *(overrides.values() if isinstance(overrides, dict) else ())):
            for key in (key for key in (level if isinstance(level, dict) else ()) if key_name(key) == "model_source"):
                level[key] = sources.with_directory(level[key], directory_at)
        _default_model_config(definition)
        config = under(definition, "model_config")
        if isinstance(config, str) and config.strip() not in snapshot.model_files:
            found = located(config.strip())
            files = read_model_files(found)
            weights = inspect_weights(found if os.path.isdir(found) else os.path.dirname(found) or ".")
            snapshot.model_files[config.strip()] = LocalModel(
                files=files["files"], problem=files["problem"], weights=weights
            )
        archive = under(definition, "image_archive")
        if isinstance(archive, str) and archive.strip() not in snapshot.archives:
            snapshot.archives[archive.strip()] = describe_archive(located(archive.strip()))
        certificates += [under(definition, "gateway", "tls"), under(definition, "tls")]
    for pem in (text for place in certificates for text in _texts_in(place)):
        if PEM_START not in pem and os.path.isfile(located(pem.strip())):
            snapshot.pem_files[pem.strip()] = read_text(located(pem.strip()))
    _add_recipes(snapshot, directory_at)
    for variant in snapshot.shared.get("ascend_tasks", ())[:1]:
        if os.path.isfile(tasks := os.path.abspath(located(str(variant["value"]).strip()))):
            snapshot.tasks_file = {"path": tasks, "checksum": hashlib.sha256(read_text(tasks).encode()).hexdigest()}


def _add_recipes(snapshot: Snapshot, directory_at: Callable[[str], str | None]) -> None:
    for variant in snapshot.shared.get("ascend_recipe_paths", ())[:1]:
        paths = or_none(recipe_files.directories, variant["value"]) or ()
        snapshot.recipe_paths = {path: directory_at(path) for path in paths}
    variants = (variant for name, found in snapshot.shared.items() if is_services_variable(name) for variant in found)
    definitions = [one for variant in variants for one in (or_none(mapping, variant["value"]) or {}).values()]
    snapshot.recipe_files = needed_files(definitions, snapshot.recipe_directories)


def _default_model_config(definition: Any) -> None:
    """Uses a model_source on the controller as model_config, so that the model is checked before it is copied."""
    directory = under(definition, "model_source", sources.CONTROLLER)
    is_local = isinstance(directory, str) and not under(definition, "model_source", sources.HOST)
    sides_differ = any(under(definition, side, key) for side in SIDES for key in ("model", "model_source"))
    is_stated = is_local and "model_config" in map(key_name, definition)
    if is_local and not is_stated and not sides_differ and not read_model_files(directory)["problem"]:
        definition["model_config"] = directory


def with_byte_order_mark(sources: Iterable[str]) -> list[str]:
    def is_marked(path: str) -> bool:
        with open(path, "rb") as file:
            return file.read(3).startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))

    return [path for path in sources if os.path.isfile(path) and os.access(path, os.R_OK) and is_marked(path)]


def _texts_in(raw: Any) -> list[Any]:
    texts: list[Any] = []
    with contextlib.suppress(TooComplexError):  # It is reported where the value is read.
        to_plain(raw, lambda text, _: texts.append(text))
    return texts


class _Reader:
    """Evaluates variables, reusing a result for every host on which the template's inputs are the same."""

    def __init__(self, evaluate: Evaluate) -> None:
        self._evaluate = evaluate
        # Both are keyed by id(), so they keep the objects alive.
        self._names: dict[int, tuple[Any, frozenset[str]]] = {}
        self._results: dict[tuple[int, ...], tuple[Any, Any]] = {}

    def read(self, raw: Any, variables: Variables) -> Any:
        inputs = [raw, *self._inputs(raw, variables)]
        key = tuple(map(id, inputs))
        if key not in self._results:
            try:
                self._results[key] = inputs, to_plain(raw, lambda text, path: self._text(text, path, variables))
            except TooComplexError as error:
                self._results[key] = inputs, {UNRESOLVED: str(error)}
        return self._results[key][1]

    def _text(self, text: Any, path: tuple[str, ...], variables: Variables) -> Any:
        if isinstance(text, str) and len(text) > LONGEST_TEXT:  # Neither Jinja nor the later tasks need to see it.
            return {UNRESOLVED: TOO_LONG}
        if isinstance(text, str) and not _JINJA.search(text):
            return to_plain(text)
        try:
            return self._evaluate(text, variables, _is_literal(path))
        except CannotEvaluate as error:
            # The message of a syntax error quotes the text, which may hold a secret.
            undefined = re.search(r"'[\w.]+' is undefined|has no attribute '[\w.]+'", str(error))
            private = ("args", "password", "model_source", "teams")
            may_quote = len(path) > 1 and not any(is_private(key) or key_name(key) in private for key in path)
            reason = str(error)[:300] if may_quote else "its template or vault value fails"
            return {UNRESOLVED: undefined[0] if undefined else reason}

    def _inputs(self, raw: Any, variables: Variables) -> list[Any]:
        """Returns the raw value of each variable that the templates in `raw` mention, directly or indirectly."""
        names = sorted(self._names_in(raw))
        known = set(names)
        for name in names:
            if name in variables and name not in ("hostvars", "groups", "vars"):
                more = sorted(self._names_in(variables[name]) - known)
                known.update(more)
                names += more
        return [variables if name == "vars" else variables.get(name) for name in names]

    def _names_in(self, raw: Any) -> frozenset[str]:
        if id(raw) not in self._names:
            templates = (text for text in _texts_in(raw) if isinstance(text, str) and _JINJA.search(text))
            self._names[id(raw)] = raw, frozenset(re.findall(r"[A-Za-z_]\w*", " ".join(templates)))
        return self._names[id(raw)][1]


def _is_literal(path: tuple[str, ...]) -> bool:
    return len(path) > 1 and (
        key_name(path[-2]) in ("env", "secret_env") or key_name(path[-1]) in ("password", "token")
    )
