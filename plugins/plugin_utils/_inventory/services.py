"""Reads the definition of one service."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import fields as dataclass_fields
from dataclasses import replace
from typing import Any, NamedTuple

from ...module_utils._findings import Findings
from ...module_utils._formats import ENDPOINT
from .._words import shown
from . import args, gateways, rollouts, sections, service_keys, tls
from .command_line import CommandLine, Options
from .engine import EngineInfo
from .fields import Fields, key_name, read_fields, read_value
from .patterns import HostChoice, Patterns
from .service import Service
from .service_keys import KEYS, SetBy
from .values import Version

_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}"
_PARALLEL = "parallel."
# A shorter secret would be found by chance in other text.
_SHORTEST_TRACED_SECRET = 8


class ServiceContext(NamedTuple):
    """What the definition of a service may refer to: hosts, PEM files on the controller, and engines."""

    patterns: Patterns
    pem_files: Mapping[str, str | None]
    engines: Sequence[EngineInfo]


def read_service(name: str, raw: Any, context: ServiceContext, findings: Findings) -> Service | None:
    """Reads a service and reports every fault in it. Returns None if it is too faulty to be placed."""
    patterns, pem_files, engines = context
    if not re.fullmatch(_NAME, name):
        fix = "use up to 63 letters, digits, dots, - and _; served_name can hold any other name"
        findings.refuse("service.name", f"{shown(name)} cannot be part of a container's name", fix)
    elif name == ENDPOINT:
        findings.refuse("service.name", f"{name} is the name of the fleet's endpoint", "use another name")
    keys = read_fields(raw, service_keys.parsers(patterns, engines), findings)
    if "hosts" not in keys and "hosts" not in keys.bad:
        keys.read("hosts", KEYS["hosts"].default, patterns.choose, findings)
    if "spares" in keys:
        _set_spares_aside(keys, findings)
    _read_sections(keys, findings)
    keys["gateway"] = gateways.read_gateway(keys.get("gateway", False), pem_files, findings)
    keys["kv_pool"] = sections.read_kv_pool(keys.get("kv_pool", False), patterns, findings)
    if "tls" in keys:
        keys["tls"] = tls.read(keys["tls"], pem_files, findings)
    if keys.get("tls") and "hosts" in keys:
        for host in sorted(keys["tls"].by_host.keys() - set(keys["hosts"].names)):
            findings.warning("hosts.override_unused", f"tls.hosts.{host} is no host of the service", "correct the name")
    for key in ("connector", "router"):
        if keys.pop(key, None) is not None:
            findings.refuse("split.incomplete", f"{key} is given without prefill and decode", "add both, or remove it")
    engine: EngineInfo | None = keys.get("engine")
    options = _read_engine_parts(engine, engines, keys, findings) if engine else {}
    missing = keys.require(("engine", "image", "model"), "give model, and either recipe or engine and image", findings)
    if engine is None:
        return None
    version = keys.get("engine_version") or engine.version_in(keys.get("image", ""))
    own_options = args.own_options(options, engine, engines, version, findings)
    bad = {key.partition(".")[0] for key in keys.bad}
    if missing or any(KEYS[key].shapes_layout for key in bad & KEYS.keys()):
        return None
    service = _build(name, keys, version, own_options)
    return replace(service, overridden=_read_overrides(service, keys, options, context, findings))


def _set_spares_aside(keys: Fields, findings: Findings) -> None:
    """Takes the spares out of `hosts`, since a pattern such as the whole group matches them too."""
    keys["spares"], hosts = keys["spares"].names, keys.get("hosts")
    if hosts and not set(hosts.names).isdisjoint(keys["spares"]):
        keys["hosts"] = HostChoice(tuple(name for name in hosts.names if name not in keys["spares"]))
        if hosts.groups or not keys["hosts"].names:
            keys.bad.add("hosts")
            findings.refuse("spare.busy", "spares names hosts that the replicas need", "name idle hosts as spares")


def _read_sections(keys: Fields, findings: Findings) -> None:
    keys["env"] = sections.read_variables(keys.get("env", {}), "env", findings)
    keys["secret_env"] = sections.read_variables(keys.get("secret_env", {}), "secret_env", findings)
    args.take_variables(keys.get("args", CommandLine()), keys["env"], findings)
    for variable in sorted(keys["env"].keys() & keys["secret_env"].keys()):
        del keys["env"][variable]
        findings.refuse("key.duplicate", f"{variable} is in both env and secret_env", "keep one of them")
    shares_devices = keys.get("share_devices", False)
    keys["container"] = sections.read_container(keys.get("container", {}), shares_devices, findings)
    keys["loras"] = sections.read_loras(keys.get("loras", {}), findings)
    keys["verify"] = sections.read_verify(keys.get("verify", True), findings)
    keys["rollout"] = rollouts.read_rollout(keys.get("rollout", {}), findings)


def _read_engine_parts(engine: EngineInfo, engines: Sequence[EngineInfo], keys: Fields, findings: Findings) -> Options:
    """Completes `keys` from `parallel` and `args`, and returns the options that are the engine's own."""
    for other in engines:
        for key in (other.own_keys.keys() - engine.own_keys.keys()) & keys.keys():
            findings.refuse("key.other_engine", f"{key} is a key of {other.name}, not of {engine.name}", "remove it")
    for key, declared in KEYS.items():
        if declared.if_unsupported and keys.get(key) and key not in engine.optional_keys:
            del keys[key]
            findings.refuse("key.unsupported", f"{key} is not supported with {engine.name}", declared.if_unsupported)
    given_sizes = keys.pop("parallel", {})
    if given_sizes == "auto":
        keys["is_auto"], given_sizes = True, {}
    for key in [key for key in given_sizes if key_name(key) not in engine.sizes]:
        keys.bad.add("parallel")
        fix = f"{engine.name} takes {', '.join(engine.sizes)}"
        findings.refuse("parallel.unknown", f"parallel.{key} is not a size of {engine.name}", fix)
    known_sizes = {key: value for key, value in given_sizes.items() if key_name(key) in engine.sizes}
    sizes = read_fields(known_sizes, engine.sizes, findings, "parallel")
    keys.update({_PARALLEL + key: value for key, value in sizes.items()})
    keys.bad.update(_PARALLEL + key for key in sizes.bad)
    options = args.named_options(keys.get("args", CommandLine()), engine, keys["env"], findings)
    args.take_keys(options, engine, keys, findings)
    keys.update({**engine.implied_keys(options), **keys})
    for variable in set(engine.secret_flags.values()) & keys["env"].keys():  # An API key in env is a secret too.
        keys["secret_env"][variable] = keys["env"].pop(variable)
    args.take_secrets(options, engine, keys["secret_env"], findings)
    _keep_secrets_apart(keys, options, findings)
    return options


def _keep_secrets_apart(keys: Fields, options: Options, findings: Findings) -> None:
    """Keeps secrets out of `env`, `args` and `setup`."""
    secrets = {name: value for name, value in keys["secret_env"].items() if len(value) >= _SHORTEST_TRACED_SECRET}
    for name, secret in secrets.items():
        for variable in [variable for variable, value in keys["env"].items() if secret in value]:
            keys["secret_env"][variable] = keys["env"].pop(variable)
        flags = [flag for flag, value in options.items() if secret in str(value)]
        for place in (*(f"--{flag}" for flag in flags), *(["setup"] if secret in keys.get("setup", "") else [])):
            message = f"{place} holds the value of secret_env.{name}, which would show in the plan"
            findings.refuse("secret.exposed", message, f"remove it; setup can read ${name}")
            keys.pop("setup", None)
        for flag in flags:
            del options[flag]


def _build(name: str, keys: Fields, version: Version, options: Options) -> Service:
    same_names = {field.name: keys[field.name] for field in dataclass_fields(Service) if field.name in keys}
    return Service(
        **{"served_name": name, **same_names},
        name=name,
        version=version,
        parallel={key.removeprefix(_PARALLEL): value for key, value in keys.items() if key.startswith(_PARALLEL)},
        options=options,
        engine_keys={key: keys[key] for key in keys["engine"].own_keys if key in keys},
    )


def _read_overrides(
    service: Service, keys: Fields, options: Options, context: ServiceContext, findings: Findings
) -> dict[str, Service]:
    """Returns, by host, the service with `host_overrides` applied. Later patterns win over earlier patterns."""
    engine, overridden = service.engine, dict[str, Service]()
    options_by_host: dict[str, Options] = {}
    parsers = service_keys.parsers(context.patterns, context.engines, SetBy.OVERRIDE)
    for pattern, raw in keys.get("host_overrides", {}).items():
        within = f"host_overrides.{pattern}"
        matched = read_value(pattern, context.patterns.match, findings, "host_overrides")
        changes = read_fields(raw, parsers, findings, within)
        line = changes.get("args", CommandLine())
        env = sections.read_variables({**line.variables, **changes.get("env", {})}, f"{within}.env", findings)
        more = args.named_options(line, engine, {**service.env, **env}, findings)
        for flag in [flag for flag in more if flag in engine.flag_keys or flag in engine.secret_flags]:
            del more[flag]
            message = f"{within} gives --{flag}, which holds for the whole service"
            findings.refuse("args.conflict", message, "move it up")
        for variable in sorted(env.keys() & {*service.secret_env, *engine.secret_flags.values()}):
            del env[variable]
            findings.refuse("args.conflict", f"{within} sets the secret {variable}", "set it in secret_env")
        hosts = [host for host in matched or () if host in service.hosts.names]
        if matched and not hosts:
            findings.warning("hosts.override_unused", f"{within} matches no host of the service", "remove it")
        for host in hosts:
            before = overridden.get(host, service)
            image = changes.get("image", before.image)
            version = keys.get("engine_version") or engine.version_in(image)
            options_by_host[host] = {**options_by_host.get(host, options), **more}
            overridden[host] = replace(
                before,
                image=image,
                version=version,
                model=changes.get("model", before.model),
                # These describe the service's model, so another model does not inherit them.
                model_config=None if "model" in changes else before.model_config,
                model_source=changes.get("model_source", None if "model" in changes else before.model_source),
                weights_gib=None if "model" in changes else before.weights_gib,
                env={**before.env, **env},
                options=args.own_options(options_by_host[host], engine, context.engines, version, findings),
            )
    return overridden
