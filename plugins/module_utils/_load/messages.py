"""The requests and results of the gate and the benchmark."""

from __future__ import annotations

from .._messages import MemberRef
from .._typing import TypedDict


class GateCheck(TypedDict):
    prompt: str
    expect: str | None


class GateSpec(TypedDict):
    # In percent. None where speed is not to be compared.
    max_slowdown: float | None
    checks: list[GateCheck]


class Counts(TypedDict):
    """How the answers to one check came out. A weak model is wrong; an error is a fault of the server."""

    passed: int
    wrong: int
    errors: int


class Baseline(TypedDict):
    """What the gate found in the old version. The controller only carries it. It holds no secret and no answer."""

    # Why nothing was found, or nothing.
    problem: str
    # The route on which it answered. Figures of another route cannot be compared.
    path: str
    # By the name of a sample.
    counts: dict[str, Counts]
    # By what was timed, the usual milliseconds.
    speed: dict[str, float]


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
