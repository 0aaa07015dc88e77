"""The requests and results of the gate and the benchmark."""

from __future__ import annotations

from .._messages import MemberRef
from .._typing import TypedDict


class GateCheck(TypedDict):
    prompt: str
    expect: str | None


class GateSpec(TypedDict):
    # In percent.
    max_slowdown: float
    checks: list[GateCheck]


class Load(TypedDict):
    member: MemberRef
    urls: list[str]
    concurrency: int
    requests: int
    input_tokens: int
    output_tokens: int


class Percentiles(TypedDict):
    p50: float
    p99: float


class Figures(TypedDict):
    """One row of the benchmark file."""

    concurrency: int
    requests: int
    failed: int
    requests_per_second: float
    output_tokens_per_second: float
    ttft_ms: Percentiles
    tpot_ms: Percentiles


class Loaded(TypedDict):
    figures: Figures
    # Why the first request that failed did so.
    problem: str
