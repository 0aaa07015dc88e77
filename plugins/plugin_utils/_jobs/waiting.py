"""Keeps the clock while one host's members load: when to report progress, and when to give up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._containers.readiness import DOUBTFUL, FAILED, LOADING, READY

# How long an engine that is up may fail requests, or a member be out of reach.
_DOUBT_SECONDS = 30
_QUIET_SECONDS = 60


class Waiting:
    def __init__(self, orders: Sequence[Mapping[str, Any]]) -> None:
        self._orders = {order["replica"]: order for order in orders}
        self._doubtful_since: dict[str, float] = {}
        self._last_said: dict[str, tuple[float, str]] = {}
        self.results = {replica: {"state": LOADING, "detail": ""} for replica in self._orders}

    @property
    def pending(self) -> list[Mapping[str, Any]]:
        return [
            self._orders[replica] for replica, result in self.results.items() if result["state"] not in (READY, FAILED)
        ]

    @property
    def has_failure(self) -> bool:
        return any(result["state"] == FAILED for result in self.results.values())

    def update(self, results: Mapping[str, Mapping[str, str]], elapsed: float) -> list[str]:
        """Takes in what the host saw, and returns the lines of progress to show."""
        lines = []
        for replica, result in results.items():
            state, detail = result["state"], result["detail"]
            timeout = self._orders[replica]["verify"]["timeout"]
            if state != DOUBTFUL:
                self._doubtful_since.pop(replica, None)
            elif elapsed - self._doubtful_since.setdefault(replica, elapsed) >= _DOUBT_SECONDS:
                state = FAILED
            if state in (LOADING, DOUBTFUL) and elapsed >= timeout:
                state, detail = FAILED, f"no answer within verify.timeout of {timeout} s; last seen: {detail}"
            self.results[replica] = {"state": state, "detail": detail}
            if state == READY and not detail:  # A follower: it only has to run.
                continue
            said_at, said = self._last_said.get(replica, (-_QUIET_SECONDS, ""))
            if state in (READY, FAILED) or detail != said or elapsed - said_at >= _QUIET_SECONDS:
                self._last_said[replica] = (elapsed, detail)
                word = LOADING if state == DOUBTFUL else state
                lines.append(f"{replica}: {word} after {elapsed:.0f} s" + (f": {detail}" if detail else ""))
        return lines
