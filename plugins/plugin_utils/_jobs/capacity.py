"""Searches for the most streams that one replica carries within a target: it ramps up, and then bisects."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...module_utils._load.messages import Figures
from .._inventory.workload import MOST_STREAMS
from .._reports.benchmark import Capacity, meets_target

MOST_POINTS = 12
# The steps are large while the load is small. Later, a step must not overload a serving replica by much.
_RAMP = (1, 4, 16, 64, 128, 256, 512, 1024, MOST_STREAMS)
# A bisection ends when the load that missed is no more than this above the load that was carried.
_CLOSE_ENOUGH = 1.05
# 20 requests are the fewest of which 95% can be told. A few streams would take long over so many, and hardly vary.
_FEWEST_REQUESTS, _MOST_FOR_A_STREAM, _FEWEST_FOR_A_STREAM = 20, 8, 2


def next_concurrency(rows: Sequence[Figures]) -> int | None:
    """None when the search is over."""
    carried = max((row["concurrency"] for row in rows if meets_target(row)), default=0)
    missed = min((row["concurrency"] for row in rows if not meets_target(row)), default=None)
    if len(rows) >= MOST_POINTS:
        return None
    if missed is None:
        return next((streams for streams in _RAMP if streams > carried), None)
    if missed <= max(carried + 1, carried * _CLOSE_ENOUGH):
        return None
    return max(carried + 1, round(math.sqrt(carried * missed)))


def requests_for(streams: int, given: int | None) -> int:
    return max(given or min(_FEWEST_REQUESTS, _MOST_FOR_A_STREAM * streams), _FEWEST_FOR_A_STREAM * streams)


def ramp_seconds(rows: Sequence[Figures]) -> float:
    """About how long one request of the next point takes: as long as at the highest load that was carried."""
    best = _best(rows)
    return best["concurrency"] / best["requests_per_second"] if best and best["requests_per_second"] else 0


def capacity_of(rows: Sequence[Figures], rate: float | None) -> Capacity:
    best = _best(rows)
    carried = best["requests_per_second"] if best else 0
    return {
        "concurrency": best["concurrency"] if best else 0,
        "requests_per_second": carried,
        "replicas_needed": math.ceil(rate / carried) if rate and carried else None,
    }


def _best(rows: Sequence[Figures]) -> Figures | None:
    return max(filter(meets_target, rows), key=lambda row: row["concurrency"], default=None)
