"""The registry of engines. To add one, write a package that defines ENGINE and name it here."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

from .._inventory.engine import engine_parser
from .._planner.engine import Engine

# A finding about another engine's flag names the first engine here that has it.
_PACKAGES = ("mindie", "vllm", "sglang", "fastdeploy")

ENGINES: tuple[Engine, ...] = tuple(import_module(f".{name}", __name__).ENGINE for name in _PACKAGES)
SIGNATURE_FILES = tuple(Path(__file__).parent / package / "signatures.yml" for package in (*_PACKAGES, "."))
ACTIVITY_FILE = Path(__file__).with_name("activities.yml")
engine_named = engine_parser(ENGINES)
