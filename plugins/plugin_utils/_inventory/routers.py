"""Reads `router`: the process that pairs prefill with decode, as a service without devices."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils._findings import Findings
from . import command_line, service_keys, values
from .fields import Fields, read_fields
from .patterns import HostChoice, Patterns
from .service import DEFAULT_PORT, Service

_INHERITED = (
    *("name", "engine", "version", "model", "served_name", "pull", "image_archive", "listen", "engine_keys"),
    *("secret_env", "revision", "verify", "rollout", "gateway", "tls", "connector"),
)


def read_router(prefill: Service, whole: Fields, patterns: Patterns, findings: Findings) -> Service | None:
    """`whole` has the keys that belong to neither side."""
    engine = prefill.engine
    if "router" in whole and not engine.pairing_roles:
        findings.refuse("key.unsupported", f"{engine.name} pairs prefill and decode without a router", "remove router")
    parsers = {
        "hosts": patterns.choose,
        "args": _router_words,
        **{key: service_keys.KEYS[key] for key in ("image", "env", "setup", "container")},
    }
    given = read_fields(whole.get("router", {}), parsers, findings, "router")
    if given.bad:
        return None
    return Service(
        **{key: getattr(prefill, key) for key in _INHERITED},
        image=given.get("image", prefill.image),
        hosts=given.get("hosts", HostChoice(prefill.hosts.names[:1])),
        port=whole.get("port", DEFAULT_PORT),
        router_args=given.get("args", ()),
        env=service_keys.read_variables(given.get("env", {}), "router.env", findings),
        setup=given.get("setup", ""),
        container=service_keys.read_container(given.get("container", {}), False, findings),
    )


def _router_words(value: Any) -> tuple[str, ...]:
    words = tuple(command_line.as_words(value))
    for flag in (word for word in words if re.fullmatch(r"--[\w-]*(api-keys?|password|hf-token)", word)):
        raise values.BadValue(f"holds {flag}, which would show in the plan", "use gateway.api_keys", "secret.exposed")
    return words
