"""The gate's test of speed. Noise only ever adds time, so the new version's best round meets the old median."""

from __future__ import annotations

import statistics
import threading
import time
from functools import partial
from typing import Mapping, NamedTuple

from . import streams
from .checks import ServedModel
from .client import Reply
from .worker import Tell

_INPUT_TOKENS, _OUTPUT_TOKENS, _STREAMS = 192, 24, 8
_MEASURED_ROUNDS, _MEASURING_SECONDS = 3, 10
# A slow round is tried again for this long, and at least once.
_JUDGING_SECONDS = 30
# Noise does not make a version this many times slower than is allowed, round after round. So the gate stops sooner.
_HOPELESS_FACTOR, _HOPELESS_ROUNDS = 4, 3
_NAP_SECONDS = 0.005


class _Slack(NamedTuple):
    """The difference in a figure that means nothing."""

    milliseconds: float
    # How often a process has to wake up within the figure. On a crowded host each waking comes late.
    wakings: int


_TOKEN, _FIRST_TOKEN, _TOKEN_IN_STREAMS = "a token", "the first token", f"a token in {_STREAMS} streams"
_REQUEST, _REQUEST_AMONG_OTHERS = "a request", f"a request among {_STREAMS}"
# Not a figure of the engine: how many milliseconds late a sleeping thread woke up during a round, on average.
_LATENESS = "lateness"
_SLACKS = {
    _TOKEN: _Slack(1, 1),
    _FIRST_TOKEN: _Slack(50, 20),
    _TOKEN_IN_STREAMS: _Slack(2, _STREAMS),
    _REQUEST: _Slack(20, 20),
    _REQUEST_AMONG_OTHERS: _Slack(50, 10 * _STREAMS),
}


class _Timing(NamedTuple):
    # By what was timed, the milliseconds. Empty if a request failed.
    figures: dict[str, float]
    problem: str = ""
    is_refused: bool = False


def usual_speed(model: ServedModel, tell: Tell) -> dict[str, float]:
    """Empty if the replica cannot be timed."""
    rounds: list[dict[str, float]] = []
    end = time.monotonic() + _MEASURING_SECONDS
    for number in range(1, _MEASURED_ROUNDS + 1):
        tell(f"speed, round {number}")
        rounds += filter(None, [_time_round(model).figures])
        if time.monotonic() > end:
            break
    if not rounds:
        return {}
    return {what: round(statistics.median(figures[what] for figures in rounds), 3) for what in rounds[0]}


def of_one_stream(speed: Mapping[str, float]) -> dict[str, float]:
    """For figures that were taken through a router, which spreads several streams over its replicas."""
    return {what: figure for what, figure in speed.items() if what != _TOKEN_IN_STREAMS}


def compare(model: ServedModel, usual: Mapping[str, float], max_slowdown: float, tell: Tell) -> tuple[bool, str]:
    """Whether the replica is fast enough, and the figures that show it."""
    allowed = {
        what: max(old * (1 + max_slowdown / 100), old + _SLACKS[what].milliseconds)
        for what, old in usual.items()
        if what != _LATENESS
    }
    best: dict[str, float] = {}
    too_slow, end, rounds = list(allowed), time.monotonic() + _JUDGING_SECONDS, 0
    while too_slow:
        rounds += 1
        tell(f"speed, round {rounds}")
        now = _time_round(model)
        if now.is_refused:  # Its context may have been made shorter.
            return True, "its answers only, since it refuses the requests that are timed"
        # The old figures hold the delays of their own time, so only a host that is more crowded now is an excuse.
        lateness = max(now.figures.get(_LATENESS, 0) - usual.get(_LATENESS, 0), 0)
        for what, figure in now.figures.items():
            best[what] = min(figure, best.get(what, figure))
            if what in too_slow and figure <= allowed[what] + lateness * _SLACKS[what].wakings:
                too_slow.remove(what)
        is_hopeless = all(best.get(what, float("inf")) > _HOPELESS_FACTOR * allowed[what] for what in too_slow[:1])
        if too_slow and ((rounds > 1 and time.monotonic() > end) or (is_hopeless and rounds >= _HOPELESS_ROUNDS)):
            if not best:
                return False, f"while it is timed, a request fails: {now.problem}"
            what = too_slow[0]
            change = f"{best[what] / usual[what] - 1:.0%} slower, and max_slowdown is {max_slowdown:g}%"
            return False, f"{what} takes {best[what]:.1f} ms, against {usual[what]:.1f} ms before; that is {change}"
    what = _TOKEN if model.generates else _REQUEST
    return True, f"{best[what]:.1f} ms {what}, against {usual[what]:.1f} ms before"


def _time_round(model: ServedModel) -> _Timing:
    """Whole requests are timed, since a late reader shortens a gap, and a chunk may hold several tokens."""
    is_over, naps = threading.Event(), [0.0]

    def nap() -> None:
        began = time.perf_counter()
        while not is_over.wait(_NAP_SECONDS):
            naps.append(time.perf_counter() - began - _NAP_SECONDS)
            began = time.perf_counter()

    def run(count: int) -> list[Reply]:
        request = partial(streams.fresh_request, model.path, _INPUT_TOKENS, _OUTPUT_TOKENS)
        return streams.run([model.server], count, count, lambda __: request())[0]

    threading.Thread(target=nap, daemon=True).start()
    (alone,), together = run(1), run(_STREAMS)
    is_over.set()
    # An engine that limits its requests is timed by the requests that it takes. Failures are judged apart.
    together = [reply for reply in together if not reply.problem] or together
    failed = next((reply for reply in (alone, *together) if reply.problem), None)
    if failed:
        return _Timing({}, failed.problem_in_full, failed.is_refusal)
    lone, *others = (reply.last / max(reply.tokens, 1) for reply in (alone, *together))
    if model.generates:
        seconds = {_TOKEN: lone, _FIRST_TOKEN: alone.first, _TOKEN_IN_STREAMS: statistics.median(others)}
    else:
        seconds = {_REQUEST: lone, _REQUEST_AMONG_OTHERS: statistics.median(others)}
    seconds[_LATENESS] = statistics.mean(naps)
    return _Timing({what: 1000 * figure for what, figure in seconds.items()})
