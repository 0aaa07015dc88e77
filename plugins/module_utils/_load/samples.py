"""Asks many questions of a check at once, counts how they came out, and says what such counts can prove."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import Callable, Sequence

from .checks import BUSY, DEGENERATE, ERRORS, PASSED, REFUSED, UNANSWERED, UNUSED, WRONG, Check, Outcome, ServedModel
from .messages import TOOL_PARSER, Counts

# So many questions show whether a server is set up for a check.
TRIAL = 8
_WORST_FIRST = (*ERRORS, DEGENERATE, WRONG, UNUSED)


def ask_all(
    model: ServedModel,
    questions: Sequence[tuple[Check, str]],
    at_once: int,
    on_answer: Callable[[], None] = lambda: None,
) -> list[Outcome]:
    """Each question is a check with its seed."""

    def ask(question: tuple[Check, str]) -> Outcome:
        check, seed = question
        outcome = check(model, Random(seed))
        on_answer()
        return outcome

    with ThreadPoolExecutor(at_once) as pool:
        outcomes = list(pool.map(ask, questions))
    # An engine may limit its requests. It is at fault only if it also turns away a request that comes alone.
    with_second_tries = []
    for question, outcome in zip(questions, outcomes):
        with_second_tries.append(ask(question) if outcome.kind == BUSY else outcome)
        if with_second_tries[-1].kind == BUSY:
            return outcomes
    return with_second_tries


def shows_no_feature(model: ServedModel, outcomes: Sequence[Outcome]) -> bool:
    """Whether the server is not set up for the check: it refuses the questions, or answers as if they were plain."""
    kinds = {outcome.kind for outcome in outcomes}
    # A router may turn the refusal of an engine without a parser into an error of its own.
    refusals = {REFUSED, UNANSWERED} if model.is_router and TOOL_PARSER not in model.parsers else {REFUSED}
    return kinds <= {*refusals, UNUSED, DEGENERATE} and kinds != {DEGENERATE}


def worst(outcomes: Sequence[Outcome]) -> Outcome | None:
    failures = (outcome for outcome in outcomes if outcome.kind != PASSED)
    return min(failures, key=lambda outcome: _WORST_FIRST.index(outcome.kind), default=None)


def count(outcomes: Sequence[Outcome]) -> Counts:
    kinds = [outcome.kind for outcome in outcomes]
    return {
        "passed": kinds.count(PASSED),
        "wrong": kinds.count(WRONG) + kinds.count(UNUSED),
        "degenerate": kinds.count(DEGENERATE),
        "errors": sum(map(kinds.count, ERRORS)),
    }


def failed(counts: Counts) -> int:
    return counts["wrong"] + counts["degenerate"] + counts["errors"]


def total(counts: Counts) -> int:
    return counts["passed"] + failed(counts)


def chance_of_luck(old_failed: int, old_total: int, new_failed: int, new_total: int) -> float:
    """How often an equal version would fail so many times or more: Fisher's exact test, on one side."""
    both = old_failed + new_failed
    all_ways = _log_ways(old_total + new_total, both)
    return sum(
        math.exp(_log_ways(new_total, share) + _log_ways(old_total, both - share) - all_ways)
        for share in range(new_failed, min(both, new_total) + 1)
    )


def _log_ways(among: int, chosen: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)
