"""The engines. Adding one takes a package and a line here."""

from __future__ import annotations

from typing import Any

from .._inventory.values import BadValue, choice
from . import sglang_dialect, signatures
from .interface import Engine
from .mindie import MindIE
from .vllm import Vllm

ENGINES: tuple[Engine, ...] = (MindIE(), Vllm())
DIALECTS = (*(engine.dialect for engine in ENGINES), sglang_dialect.DIALECT)
SIGNATURES = (*(signature for engine in ENGINES for signature in engine.signatures), *signatures.COMMON)

_NOT_BUILT = ("sglang", "fastdeploy")


def engine_named(value: Any) -> Engine:
    by_name = {name: engine for engine in ENGINES for name in (engine.name, *engine.other_names)}
    if str(value).strip().lower() in _NOT_BUILT:
        raise BadValue(f"{value} is not supported by this release", f"use {' or '.join(by_name)}", "key.unsupported")
    return by_name[choice(by_name)(value)]
