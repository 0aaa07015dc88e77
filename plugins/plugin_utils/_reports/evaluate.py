"""The results of evaluate.yml: the counts of each check over a service's replicas, and what they can prove."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...module_utils._findings import Findings
from ...module_utils._load.messages import CHECK_NAMES, CheckResult, Evaluation
from .._printing import columns, report_of
from .._words import counted, listed

FORMAT = 1
# A bound holds with a confidence of 95%.
_DOUBT = 0.05
# Each step halves the interval, so the bound is far more exact than it is shown.
_BISECTIONS = 30


class _ServerResult(NamedTuple):
    """What one server did in one check."""

    replica: str
    host: str
    result: CheckResult


class _CheckRow(NamedTuple):
    check: str
    passed: int
    wrong: int
    errors: int
    # The server whose failure is shown, and all that had errors.
    example: _ServerResult | None
    with_errors: Sequence[_ServerResult]

    @property
    def failed(self) -> int:
        return self.wrong + self.errors

    @property
    def asked(self) -> int:
        return self.passed + self.failed


@dataclass
class ServiceAnswers:
    service: str
    seed: int
    was_asked: bool = False
    input_tokens: int = 0
    # Both by check.
    _parts: dict[str, list[_ServerResult]] = field(default_factory=dict)
    _not_asked: dict[str, str] = field(default_factory=dict)

    def add(self, replica: str, host: str, evaluation: Evaluation) -> None:
        self.was_asked, self.input_tokens = True, max(self.input_tokens, evaluation["input_tokens"])
        for check, result in evaluation["checks"].items():
            self._parts.setdefault(check, []).append(_ServerResult(replica, host, result))

    def leave_out(self, check: str, why: str) -> None:
        self._not_asked[check] = why

    def left_out(self) -> dict[str, str]:
        """By check, why. What only some replicas lack is not left out: those replicas fail it."""
        reasons = {
            check: parts[0].result["left_out"]
            for check, parts in self._parts.items()
            if all(part.result["left_out"] for part in parts)
        }
        return {**reasons, **self._not_asked}

    def rows(self) -> list[_CheckRow]:
        left_out = self.left_out()
        return [_row(check, self._parts[check]) for check in CHECK_NAMES if check in self._parts.keys() - left_out]

    def lines(self) -> Iterator[str]:
        rows = self.rows()
        long_prompts = f", and long prompts of about {self.input_tokens} tokens" if self.input_tokens else ""
        yield f"{self.service}, with seed {self.seed}{long_prompts}:"
        table = [("CHECK", "PASSED", "WRONG", "ERRORS", "FAILS LESS THAN")]
        for row in rows:
            bound = f"{math.ceil(1000 * upper_bound(row.failed, row.asked)) / 10:g}%" if row.passed else "-"
            table.append((row.check, str(row.passed), str(row.wrong), str(row.errors), bound))
        if rows:
            yield from columns(table, indent=2)
            yield "  The last column is what the sample proves, with 95% confidence. Rarer faults need more samples."
        else:
            yield "  None of the checks suits this service."
        yield from (f"  {row.check} on {row.example.replica}: {_one_line(row.example)}" for row in rows if row.example)
        by_reason: dict[str, list[str]] = {}
        for check, why in self.left_out().items():
            by_reason.setdefault(why, []).append(check)
        for why, checks in by_reason.items():
            yield f"  Left out, as the service is not set up for it: {listed(checks)} ({why})"

    def report_failures(self, findings: Findings) -> None:
        rows = self.rows()
        for row in (row for row in rows if row.errors):
            replicas = listed(dict.fromkeys(part.replica for part in row.with_errors), most=4)
            message = f"{row.check}: {row.errors} of {row.asked} answers are of no use to a client, on {replicas}"
            fix = "look at the answer above; try without speculative decoding, with another parser, or another image"
            findings.about(hosts=[part.host for part in row.with_errors]).error("evaluate.errors", message, fix)
        if wrong := [f"{row.wrong} of {row.asked} in {row.check}" for row in rows if row.wrong]:
            fix = "a small model is often wrong; compare the rates with those of another version, or another replica"
            findings.warning("evaluate.wrong", f"answers are wrong: {listed(wrong)}", fix)


def _row(check: str, parts: Sequence[_ServerResult]) -> _CheckRow:
    counts = [part.result["counts"] for part in parts]
    with_errors = [part for part in parts if part.result["counts"]["errors"]]
    return _CheckRow(
        check,
        passed=sum(count["passed"] for count in counts),
        wrong=sum(count["wrong"] + count["degenerate"] for count in counts),
        errors=sum(count["errors"] for count in counts),
        example=next((part for part in (*with_errors, *parts) if part.result["example"]), None),
        with_errors=with_errors,
    )


def _one_line(part: _ServerResult) -> str:
    return " ".join(part.result["example"].split())


def upper_bound(failed: int, asked: int) -> float:
    """The highest rate of failure that could well have given so few: the exact bound of Clopper and Pearson."""
    if failed == asked:
        return 1.0
    low, high = failed / asked, 1.0
    # The binomial coefficients are too large for floats, so these are their logarithms.
    ways = [math.lgamma(asked + 1) - math.lgamma(k + 1) - math.lgamma(asked - k + 1) for k in range(failed + 1)]
    for __ in range(_BISECTIONS):
        rate = (low + high) / 2
        logs = (log_ways + k * math.log(rate) + (asked - k) * math.log1p(-rate) for k, log_ways in enumerate(ways))
        chance_of_so_few = sum(map(math.exp, logs))
        if chance_of_so_few > _DOUBT:
            low = rate
        else:
            high = rate
    return high


def render(results: Sequence[ServiceAnswers], findings: Findings) -> str:
    return report_of((result.lines() for result in results), findings, counted(len(results), "service"))


def as_file(results: Sequence[ServiceAnswers]) -> str:
    """The file has counts only, and no answer."""
    services = {
        result.service: [
            {"check": row.check, "passed": row.passed, "failed": row.failed, "errors": row.errors}
            for row in result.rows()
        ]
        for result in results
    }
    left_out = {result.service: list(result.left_out()) for result in results}
    return json.dumps({"format": FORMAT, "services": services, "left_out": left_out}, indent=1) + "\n"
