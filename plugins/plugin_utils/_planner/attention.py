"""Checks whether tp divides a model's attention heads, for the engines that do not pad them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from .._words import listed
from .model import Model

# The code and the message of each rule that a tp breaks.
Faults = Iterator[tuple[str, str]]


def attention_faults(tp: int, model: Model) -> Faults:
    kv_heads = 1 if model.has_mla else model.kv_heads or 1
    if model.heads and model.heads % tp:
        yield "parallel.heads", f"tp {tp} does not divide the {model.heads} attention heads"
    # With fewer KV heads than devices, each is copied to the same number of them.
    elif kv_heads % tp and tp % kv_heads:
        yield "parallel.kv_heads", f"tp {tp} is neither a divisor nor a multiple of the {kv_heads} KV heads"


def attention_suits(tp: int, model: Model) -> bool:
    return not any(attention_faults(tp, model))


def usable_sizes(tp: int, model: Model, suits: Callable[[int, Model], bool] = attention_suits) -> str:
    """Lists the values of tp that would suit the model, as text for a finding."""
    return listed((size for size in divisors(model.heads or tp) if suits(size, model)), "or")


def divisors(number: int) -> list[int]:
    small = [candidate for candidate in range(1, math.isqrt(number) + 1) if number % candidate == 0]
    return sorted({*small, *(number // divisor for divisor in small)})
