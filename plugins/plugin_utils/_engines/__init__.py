"""The registry of engines. To add one, write a package that defines ENGINE and name it here."""

from __future__ import annotations

from importlib import import_module

from .._inventory.engine import engine_parser
from .._planner.engine import Engine
from . import signatures

# A finding about another engine's flag names the first engine here that has it.
_PACKAGES = ("mindie", "vllm", "sglang", "fastdeploy")

ENGINES: tuple[Engine, ...] = tuple(import_module(f".{name}", __name__).ENGINE for name in _PACKAGES)
SIGNATURES = (*(signature for engine in ENGINES for signature in engine.signatures), *signatures.COMMON)
engine_named = engine_parser(ENGINES)
