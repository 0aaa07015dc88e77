"""The engines. Adding one takes a package that defines ENGINE, and a line here."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from .._inventory.values import choice
from . import signatures
from .interface import Engine

# A flag that several other engines have is said to be of the first.
_PACKAGES = (
    "mindie",
    "vllm",
    "sglang",
    "fastdeploy",
)

ENGINES: tuple[Engine, ...] = tuple(import_module(f".{name}", __name__).ENGINE for name in _PACKAGES)
DIALECTS = tuple(engine.dialect for engine in ENGINES)
SIGNATURES = (*(signature for engine in ENGINES for signature in engine.signatures), *signatures.COMMON)


def engine_named(value: Any) -> Engine:
    by_name = {name: engine for engine in ENGINES for name in (engine.name, *engine.other_names)}
    return by_name[choice(by_name)(value)]
