"""The labels by which a container says whose it is and what it belongs to. Every later release must read them."""

from __future__ import annotations

import json
from typing import Any, cast

from .._formats import Identity

FORMAT = 1

_TEXTS = ("owner", "service", "replica", "generation")
_JSON = ("members", "devices", "ports", "endpoints", "shared", "launcher")
# Left out where they have these values.
USUAL = {
    "role": "mixed",
    "front": True,
    "defaults": 1,
    "parallel": {},
    "version": "",
    "access": "",
    "origin": "",
    "moves": 0,
}


def encode(given: Identity) -> dict[str, str]:
    identity: dict[str, Any] = dict(given)
    labels = {"ascend_format": str(FORMAT)}
    labels.update({f"ascend_{key}": identity[key] for key in _TEXTS})
    as_json = (*_JSON, *(key for key, usual in USUAL.items() if identity[key] != usual))
    labels.update({f"ascend_{key}": json.dumps(identity[key], separators=(",", ":")) for key in as_json})
    return labels


def decode(labels: dict[str, str], container_name: str) -> Identity | None:
    """None for a container that this collection did not start, or that a later release did."""
    try:
        identity = {key: labels[f"ascend_{key}"] for key in _TEXTS}
        identity.update({key: json.loads(labels[f"ascend_{key}"]) for key in _JSON})
        identity.update({key: json.loads(labels.get(f"ascend_{key}", json.dumps(USUAL[key]))) for key in USUAL})
    except (KeyError, ValueError):
        return None
    # An image committed from one of our containers hands the labels on to other people's containers.
    is_named = container_name == name_for(identity["owner"], identity["replica"])
    return cast(Identity, identity) if is_named and labels.get("ascend_format") == str(FORMAT) else None


def pool_name(service: str, role: str) -> str:
    """A pool is the replicas that can stand in for each other: those of one service with one role."""
    return service if role == USUAL["role"] else f"{service} {role}"


def pool_of(identity: Identity) -> str:
    return pool_name(identity["service"], identity["role"])


def name_for(owner: str, replica: str) -> str:
    safe = "".join(c if c.isascii() and (c.isalnum() or c in "_.-") else f"_{ord(c):x}" for c in replica)
    return f"ascend-{safe}" if owner == "default" else f"ascend.{owner}.{safe}"
