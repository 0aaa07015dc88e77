"""Tells a hung engine from a busy one: a busy one may not answer us either, but its counters move."""

from __future__ import annotations

import time
from typing import Any

import probe as probes

_ROUND_SECONDS = 2
# An engine whose counters have stood still for this long is sent a request.
_IDLE_SECONDS = 6
_FIRST_ANSWER_SECONDS = 300
_ANSWERS = (probes.SERVING, probes.BUSY, probes.WRONG_ANSWER)


class Watchdog:
    def __init__(self, client: probes.Client, spec: dict[str, Any]) -> None:
        self._client = client
        self._verify = dict(spec["verify"], expect=None, tokens=1)
        if spec.get("pairing") and spec["identity"]["front"]:  # Its answers depend on other replicas.
            self._verify["request"] = False
        self._hung_after: int = spec["hung_after"]

    def wait_for_first_answer(self, deadline: float) -> bool:
        while self._ask(_FIRST_ANSWER_SECONDS).state not in _ANSWERS:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.5)
        return True

    def wait_for_hang(self) -> str:
        """Returns only when the engine has neither answered nor worked for `hung_after` seconds."""
        counters, last_sign = None, time.monotonic()
        while True:
            time.sleep(_ROUND_SECONDS)
            current, quiet = probes.counters(self._client), time.monotonic() - last_sign
            if current is not None and current != counters:
                counters, last_sign = current, time.monotonic()
            elif quiet >= _IDLE_SECONDS:
                verdict = self._ask(max(self._hung_after - quiet, _ROUND_SECONDS))
                # With its metrics switched off, an engine that keeps us waiting may be busy.
                if verdict.state in _ANSWERS or (verdict.state == probes.SILENT and current == []):
                    last_sign = time.monotonic()
                elif time.monotonic() - last_sign >= self._hung_after and self._stands_still(counters, current):
                    return f"the engine has neither answered nor worked for {self._hung_after} s"

    def _stands_still(self, counters: list[str] | None, before_asking: list[str] | None) -> bool:
        """Counters that could not be read before our request were tried again by the request itself."""
        return before_asking is None or probes.counters(self._client) in (None, counters)

    def _ask(self, timeout: float) -> probes.Verdict:
        return probes.ask(self._client, self._verify, timeout)
