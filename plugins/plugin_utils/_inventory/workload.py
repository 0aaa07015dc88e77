"""Reads `ascend_benchmark` and `ascend_evaluate`: what those playbooks ask of a running service."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, cast

from ...module_utils._findings import Findings
from ...module_utils._load.messages import CHECK_NAMES, OWN_REQUESTS, Target
from . import values
from .fields import read_fields, section
from .values import RawMapping

# The limits are far above any real load. They catch a slip of the keyboard before it reaches a service.
MOST_STREAMS = 2048
_MOST_LEVELS = 32
_MOST_REQUESTS = 100_000
_LONGEST_PROMPT = 1 << 20
_LONGEST_ANSWER = 1 << 17
# The check of long prompts hides a number in filler, which needs some room.
_SHORTEST_LONG_PROMPT = 256
_HOUR_MS = 3_600_000


@dataclass(frozen=True)
class Workload:
    concurrency: tuple[int, ...] = (1, 8, 32)
    # None leaves the number to the benchmark.
    requests: int | None = None
    input_tokens: int = 512
    output_tokens: int = 128
    target: Target | None = None
    # In requests a second.
    rate: float | None = None
    requests_file: str | None = None
    show_text: bool = False


@dataclass(frozen=True)
class Questionnaire:
    samples: int = 50
    checks: tuple[str, ...] = ()
    concurrency: int = 32
    input_tokens: int = 8000
    # None has each run ask new questions, which no cache has seen.
    seed: int | None = None
    requests_file: str | None = None
    show_text: bool = False


def _levels(value: Any) -> tuple[int, ...]:
    levels = tuple(dict.fromkeys(map(values.integer(1, MOST_STREAMS), values.items(value))))
    if not 0 < len(levels) <= _MOST_LEVELS:
        raise values.BadValue(f"has {len(levels)} numbers", f"give from 1 to {_MOST_LEVELS}", "value.range")
    return levels


def _milliseconds(value: Any) -> float:
    with_unit = re.fullmatch(r"(.+?) ?(m?s)", values.tidy(str(value)))
    number = values.positive_number(_HOUR_MS)(with_unit[1] if with_unit else value)
    return number * 1000 if with_unit and with_unit[2] == "s" else number


def _check_names(value: Any) -> tuple[str, ...]:
    return tuple(values.choice(CHECK_NAMES)(name.replace("-", "_")) for name in values.names(value))


_OWN_REQUESTS_KEYS: dict[str, values.Parser] = {"requests_file": values.text, "show_text": values.boolean}
KEYS: dict[str, values.Parser] = {
    "concurrency": _levels,
    "requests": values.integer(1, _MOST_REQUESTS),
    "input_tokens": values.integer(1, _LONGEST_PROMPT),
    "output_tokens": values.integer(1, _LONGEST_ANSWER),
    "target": section,
    "rate": values.positive_number(1e9),
    **_OWN_REQUESTS_KEYS,
}
TARGET_KEYS: dict[str, values.Parser] = {"tpot_ms": _milliseconds, "ttft_ms": _milliseconds}
EVALUATE_KEYS: dict[str, values.Parser] = {
    "samples": values.integer(1, _MOST_REQUESTS),
    "checks": _check_names,
    "concurrency": values.integer(1, MOST_STREAMS),
    "input_tokens": values.integer(_SHORTEST_LONG_PROMPT, _LONGEST_PROMPT),
    "seed": values.integer(0),
    **_OWN_REQUESTS_KEYS,
}


def read_workload(raw: RawMapping, findings: Findings) -> Workload:
    given = read_fields(raw, KEYS, findings, "ascend_benchmark")
    fix = "give a target, such as {tpot_ms: 50, ttft_ms: 2000}"
    if "rate" in given:
        given.require(["target"], f"{fix}: the replicas for a rate follow from it", findings, "ascend_benchmark")
    if "target" in given:
        target = read_fields(given["target"], TARGET_KEYS, findings, "ascend_benchmark.target")
        if not target and not target.bad:
            findings.refuse("key.missing", "ascend_benchmark.target has no limit", fix)
        if "concurrency" in given:
            message = "ascend_benchmark has a target, so the benchmark chooses the concurrency itself"
            findings.warning("benchmark.target", message, "leave concurrency out")
        given["target"] = cast(Target, dict(target))
    return Workload(**given)


def read_questionnaire(raw: RawMapping, findings: Findings) -> Questionnaire:
    given = read_fields(raw, EVALUATE_KEYS, findings, "ascend_evaluate")
    if OWN_REQUESTS in given.get("checks", ()):
        given.require(["requests_file"], "name the file of your own requests", findings, "ascend_evaluate")
    return Questionnaire(**given)
