"""Copies the collection's variables out of Ansible into a `Snapshot`. The caller evaluates the Jinja."""

from __future__ import annotations

import codecs
import contextlib
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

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
from .recipes.catalogue import needed_files
from .service import SIDES
from .settings import SETTINGS
from .snapshot import LocalModel, Snapshot, is_services_variable
from .values import RawMapping, Variables, mapping, or_none

# Evaluates one piece of text, or opens one vault value, with a host's variables. Raises CannotEvaluate.
# If the third argument is true, a result that looks like JSON or a boolean must stay text.
Evaluate = Callable[[Any, Variables, bool], Any]

# The settings that count even in an inventory without hosts.
_WITHOUT_HOSTS = ("ascend_plan_file", "ascend_only", "ascend_recipe_paths", "ascend_recipes_file")
_JINJA = re.compile(r"\{[{%#]")
# Besides the private keys, these keys may hold a secret.
_MAY_HOLD_SECRETS = ("args", "password", "model_source", "teams")
_LONGEST_REASON = 300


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

    def as_a_gateway_host(variables: Variables) -> RawMapping:
        return {name: reader.read(variables[name], variables) for name in GATEWAY_VARIABLES if name in variables}

    for host in sorted(snapshot.groups.get(GATEWAY_GROUP, ()), key=natural_order):
        variables = variables_of(host)
        snapshot.gateway_hosts[host] = as_a_gateway_host(variables)
        # These two may also be set for the gateways' group alone.
        for name in (name for name in (ENDPOINT, FLOATING_ADDRESS) if name in variables and host not in snapshot.hosts):
            snapshot.share(name, reader.read(variables[name], variables), host)
    for host in sorted(snapshot.groups.get(MONITORING_GROUP, ()) if snapshot.gateway_hosts else ()):
        snapshot.monitoring_hosts[host] = as_a_gateway_host(variables_of(host))
    for name in (name for name in _WITHOUT_HOSTS if name in run_variables and not snapshot.hosts):
        snapshot.share(name, reader.read(run_variables[name], run_variables), "")
    snapshot.other_variables = sorted(others)
    return snapshot


def add_files(snapshot: Snapshot, directories: Sequence[str]) -> None:
    """Reads the files on the controller that services name. A relative path is looked for in each directory in turn."""
    paths = _SearchPath(directories)
    mappings = (entry["value"] for name, entries in snapshot.shared.items() if name != ENDPOINT for entry in entries)
    services = [service for value in mappings if isinstance(value, dict) for service in value.values()]
    definitions = [*services, *(under(service, side) for service in services for side in SIDES)]
    for definition in definitions:
        _locate_model_sources(definition, paths)
        _default_model_config(definition)
        _add_model_and_archive(snapshot, definition, paths)
    _add_pem_files(snapshot, definitions, paths)
    _add_recipes(snapshot, paths)
    if "ascend_tasks" in snapshot.shared:
        tasks = os.path.abspath(paths.located(str(snapshot.shared["ascend_tasks"][0]["value"]).strip()))
        if os.path.isfile(tasks):
            snapshot.tasks_file = {"path": tasks, "checksum": hashlib.sha256(read_text(tasks).encode()).hexdigest()}


class _SearchPath(NamedTuple):
    directories: Sequence[str]

    def located(self, path: str) -> str:
        """Returns where the path exists, or else the path as it is."""
        candidates = (os.path.join(directory, os.path.expanduser(path)) for directory in self.directories)
        return next(filter(os.path.exists, candidates), path)

    def directory_at(self, path: str) -> str | None:
        found = self.located(path)
        return os.path.abspath(found) if os.path.isdir(found) else None


def _locate_model_sources(definition: Any, paths: _SearchPath) -> None:
    """Makes each model_source that is a directory on the controller absolute, also in `host_overrides`."""
    overrides = under(definition, "host_overrides")
    for level in (definition, *(overrides.values() if isinstance(overrides, dict) else ())):
        for key in level if isinstance(level, dict) else ():
            if key_name(key) == "model_source":
                level[key] = sources.with_directory(level[key], paths.directory_at)


def _add_model_and_archive(snapshot: Snapshot, definition: Any, paths: _SearchPath) -> None:
    config = under(definition, "model_config")
    if isinstance(config, str) and config.strip() not in snapshot.model_files:
        found = paths.located(config.strip())
        read = read_model_files(found)
        weights = inspect_weights(found if os.path.isdir(found) else os.path.dirname(found) or ".")
        snapshot.model_files[config.strip()] = LocalModel(files=read["files"], problem=read["problem"], weights=weights)
    archive = under(definition, "image_archive")
    if isinstance(archive, str) and archive.strip() not in snapshot.archives:
        snapshot.archives[archive.strip()] = describe_archive(paths.located(archive.strip()))


def _add_pem_files(snapshot: Snapshot, definitions: Sequence[Any], paths: _SearchPath) -> None:
    """Each text under a `tls` key is either PEM itself, or the path of a PEM file."""
    sections = [under(or_none(mapping, entry["value"]), "tls") for entry in snapshot.shared.get(ENDPOINT, ())]
    for definition in definitions:
        sections += [under(definition, "gateway", "tls"), under(definition, "tls")]
    for text in (text for section in sections for text in _texts_in(section)):
        if PEM_START not in text and os.path.isfile(paths.located(text.strip())):
            snapshot.pem_files[text.strip()] = read_text(paths.located(text.strip()))


def _add_recipes(snapshot: Snapshot, paths: _SearchPath) -> None:
    if "ascend_recipe_paths" in snapshot.shared:
        stated = or_none(recipe_files.directories, snapshot.shared["ascend_recipe_paths"][0]["value"]) or ()
        snapshot.recipe_paths = {path: paths.directory_at(path) for path in stated}
    entries = (entry for name, entries in snapshot.shared.items() if is_services_variable(name) for entry in entries)
    definitions = [definition for entry in entries for definition in (or_none(mapping, entry["value"]) or {}).values()]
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
    with contextlib.suppress(TooComplexError):  # That error is reported where the value is read.
        to_plain(raw, lambda text, _: texts.append(text))
    return texts


class _Reader:
    """Evaluates variables, reusing a result for every host on which the template's inputs are the same."""

    def __init__(self, evaluate: Evaluate) -> None:
        self._evaluate = evaluate
        # Both are keyed by id(). Each entry also holds its objects, or another object could get the same id.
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
            may_quote = len(path) > 1 and not any(is_private(key) or key_name(key) in _MAY_HOLD_SECRETS for key in path)
            reason = str(error)[:_LONGEST_REASON] if may_quote else "its template or vault value fails"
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
    """Whether the value at these keys is a variable or a secret, which must stay text whatever it looks like."""
    return len(path) > 1 and (
        key_name(path[-2]) in ("env", "secret_env") or key_name(path[-1]) in ("password", "token")
    )
