"""The requests and results of the gate, evaluate.yml and benchmark.yml."""

from __future__ import annotations

import re
from typing import Any

from .._formats import Command, ProbeSpec
from .._messages import MemberRef
from .._typing import TypedDict

CHAT, COMPLETIONS, EMBEDDINGS, RERANK = "/v1/chat/completions", "/v1/completions", "/v1/embeddings", "/v1/rerank"
# The tasks that can be asked and measured. A task that was taken from `--runner pooling` may embed or rerank.
PATHS_OF_TASKS = {"generate": (CHAT, COMPLETIONS), "embed": (EMBEDDINGS, RERANK), "rerank": (RERANK,)}
OWN_REQUESTS = "own_requests"
CHECK_NAMES = (
    *("plain_answer", "long_answer", "turns", "long_prompt", "reasoning", "json_schema", "tool_call"),
    *("tool_call_streamed", "tool_calls_at_once", "tool_call_in_long_prompt", "ranking", OWN_REQUESTS),
)
TOOL_PARSER, REASONING_PARSER = "tool parser", "reasoning parser"
# How the engines' flags and files spell these options.
_PARSERS = {
    TOOL_PARSER: r"tool.call.parser",
    "automatic tool choice": r"enable.auto.tool.choice",
    REASONING_PARSER: r"reasoning.parser|enable_reasoning\W+true",
}


def parsers_in(settings: str) -> list[str]:
    """The options for tool calls and reasoning that a command line or a configuration names."""
    return [name for name, pattern in _PARSERS.items() if re.search(pattern, settings)]


class GateCheck(TypedDict):
    prompt: str
    expect: str | None


class PrivateRouter(TypedDict):
    command: Command
    probe: ProbeSpec


class Routing(TypedDict):
    """For a prefill or decode replica that can be asked only through a router."""

    # The service's own router, if it serves, and among how many replicas of this side it chooses.
    shared: ProbeSpec | None
    replicas: int
    # A router that has only the new replica on this side. Without it, the new replica is asked through `shared`.
    private: PrivateRouter | None


class GateSpec(TypedDict):
    # In percent. None where speed is not to be compared.
    max_slowdown: float | None
    checks: list[GateCheck]
    routing: Routing | None


class Counts(TypedDict):
    """How the answers to one check came out. An error is a fault of the server; the rest may be a weak model."""

    passed: int
    wrong: int
    # Empty, or going round in a loop.
    degenerate: int
    errors: int


class Baseline(TypedDict):
    """What the gate found in the old version. The controller only carries it. It holds no secret and no answer."""

    # Why nothing was found, or nothing.
    problem: str
    # The route on which it answered. Figures of another route cannot be compared.
    path: str
    # The options for tool calls and reasoning that it was started with.
    parsers: list[str]
    # By the name of a sample.
    counts: dict[str, Counts]
    # By what was timed, the usual milliseconds.
    speed: dict[str, float]


class OwnRequest(TypedDict):
    """One line of an operator's requests_file."""

    line: int
    path: str
    body: dict[str, Any]


class Questioning(TypedDict):
    """One server's share of evaluate.yml."""

    # The names of the checks; all that suit the task if it is empty.
    checks: list[str]
    samples: int
    seed: str
    # Those of the replicas behind a router.
    parsers: list[str]
    concurrency: int
    input_tokens: int


class CheckResult(TypedDict):
    counts: Counts
    # Why the server does not seem set up for the check, or nothing.
    left_out: str
    # One answer that failed, and why. It is an error if there was any.
    example: str


class Evaluation(TypedDict):
    # By the name of a check.
    checks: dict[str, CheckResult]
    # About how long the long prompts were, once they fitted the context.
    input_tokens: int


class Target(TypedDict, total=False):
    ttft_ms: float
    tpot_ms: float


class Load(TypedDict):
    """One row of benchmark.yml."""

    concurrency: int
    requests: int
    input_tokens: int
    output_tokens: int
    # With a target the load is steady: its streams begin spread over `ramp_seconds`, and go on until the row ends.
    target: Target | None
    ramp_seconds: float


class Percentiles(TypedDict):
    p50: float
    p95: float
    p99: float


class _UsualFigures(TypedDict):
    concurrency: int
    requests: int
    failed: int
    requests_per_second: float
    output_tokens_per_second: float
    ttft_ms: Percentiles
    tpot_ms: Percentiles


class Figures(_UsualFigures, total=False):
    """One row of the benchmark file."""

    # How many of the requests met the target, where there is one.
    within_target: int


class MeasuredVersion(TypedDict):
    """What a member runs, without what only depends on its place."""

    image: str
    image_id: str | None
    parallel: dict[str, int]
    # By flag, variable or file, a checksum of its value.
    settings: dict[str, str]


class Loaded(TypedDict):
    figures: Figures
    # Why the first request that failed did so.
    problem: str
    version: MeasuredVersion


class _CommonMeasurement(TypedDict):
    # The same order with the same id asks for the news of the measurement that is under way.
    id: str
    # The member whose key and certificates are used, and the servers to ask.
    member: MemberRef
    urls: list[str]
    # A file on the host with a JSON list of OwnRequest, for the first call. The host deletes it.
    requests_file: str | None
    has_own_requests: bool
    # Whether the text of those requests, and of their answers, may be quoted.
    shows_text: bool
    wait_seconds: float


class Measurement(_CommonMeasurement, total=False):
    """It has one of these two."""

    questioning: Questioning
    load: Load


class MeasurementNews(TypedDict):
    is_over: bool
    # While it runs, its progress. Afterwards, why it has no result.
    detail: str
    evaluation: Evaluation | None
    loaded: Loaded | None
