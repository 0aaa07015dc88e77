"""Asks many questions of a check at once, counts how they came out, and compares the counts of two versions."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import Sequence

from .checks import BUSY, ERRORS, PASSED, WRONG, Check, Model, Outcome
from .messages import Counts


def ask_all(model: Model, questions: Sequence[tuple[Check, str]], at_once: int) -> list[Outcome]:
    """Each question is a check with its seed."""

    def ask(question: tuple[Check, str]) -> Outcome:
        check, seed = question
        return check(model, Random(seed))

    with ThreadPoolExecutor(at_once) as pool:
        outcomes = list(pool.map(ask, questions))
    # An engine may limit its requests. It is at fault only if it also turns away a request that comes alone.
    with_second_tries = []
    for question, outcome in zip(questions, outcomes):
        with_second_tries.append(ask(question) if outcome.kind == BUSY else outcome)
        if with_second_tries[-1].kind == BUSY:
            return outcomes
    return with_second_tries


def count(outcomes: Sequence[Outcome]) -> Counts:
    kinds = [outcome.kind for outcome in outcomes]
    return {"passed": kinds.count(PASSED), "wrong": kinds.count(WRONG), "errors": sum(map(kinds.count, ERRORS))}


def total(counts: Counts) -> int:
    return counts["passed"] + counts["wrong"] + counts["errors"]


def chance_of_luck(old_failed: int, old_total: int, new_failed: int, new_total: int) -> float:
    """How often an equal version would fail so many times or more: Fisher's exact test, on one side."""
    failed = old_failed + new_failed
    all_ways = _log_ways(old_total + new_total, failed)
    return sum(
        math.exp(_log_ways(new_total, share) + _log_ways(old_total, failed - share) - all_ways)
        for share in range(new_failed, min(failed, new_total) + 1)
    )


def _log_ways(among: int, chosen: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)
