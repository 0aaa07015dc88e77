"""Tells a hung engine from a busy engine, which may not answer us either, but whose counters move."""

from __future__ import annotations

import http.client
import time
from typing import Any

import probe as probes

_ROUND_SECONDS = 2
# An engine whose counters have stood still for this long is sent a request.
_IDLE_SECONDS = 6
_FIRST_ANSWER_SECONDS = 300
_ANSWERS = (probes.SERVING, probes.BUSY, probes.ASLEEP, probes.WRONG_ANSWER)


class Watchdog:
    def __init__(self, client: probes.Client, spec: dict[str, Any]) -> None:
        self._client = client
        self._verify = dict(spec["verify"], expect=None, tokens=1)
        if spec.get("pairing") and spec["identity"]["front"]:  # Its answers depend on other replicas.
            self._verify["request"] = False
        self._hung_after: int = spec["hung_after"]
        # For a server that fails or says nothing at all, which compiling does not explain. Older specs lack it.
        self._broken_after: int = spec.get("broken_after", self._hung_after)
        # Such as a KV cache pool's master. While that is away, requests may hang in an engine that is well.
        self._depends_on: str | None = spec.get("depends_on")
        self.is_asleep = False

    def wait_for_first_answer(self, deadline: float) -> bool:
        while self._ask(_FIRST_ANSWER_SECONDS).state not in _ANSWERS:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.5)
        return True

    def wait_for_hang(self) -> str:
        """Returns only when the engine has neither answered nor worked for too long."""
        counters, last_sign = None, time.monotonic()
        while True:
            time.sleep(_ROUND_SECONDS)
            current, quiet = probes.counters(self._client), time.monotonic() - last_sign
            if current is not None and current != counters:
                counters, last_sign = current, time.monotonic()
            elif quiet >= _IDLE_SECONDS:
                patience = self._broken_after if current is None else self._hung_after
                verdict = self._ask(max(patience - quiet, _ROUND_SECONDS))
                if verdict.state == probes.ASLEEP:
                    self._wait_until_woken()
                # With its metrics switched off, an engine that keeps us waiting may be busy.
                if (
                    verdict.state in _ANSWERS
                    or (verdict.state == probes.SILENT and current == [])
                    or self._is_dependency_down()
                    or self._has_just_recovered()
                ):
                    last_sign = time.monotonic()
                elif self._is_hung(verdict, counters, time.monotonic() - last_sign):
                    return f"the engine has neither answered nor worked for {time.monotonic() - last_sign:.0f} s"

    def _is_dependency_down(self) -> bool:
        try:
            return self._depends_on is not None and self._client.request(self._depends_on, None, 5)[0] != 200
        except (OSError, http.client.HTTPException):
            return True

    def _has_just_recovered(self) -> bool:
        """What the engine depends on may have come back only after the engine was asked."""
        return self._depends_on is not None and self._ask(_IDLE_SECONDS).state in _ANSWERS

    def _is_hung(self, verdict: probes.Verdict, counters: list[str] | None, quiet: float) -> bool:
        if quiet < self._broken_after:
            return False
        current = probes.counters(self._client)
        may_be_compiling = verdict.state == probes.SILENT and quiet < self._hung_after
        return current is None or (current == counters and not may_be_compiling)

    def _wait_until_woken(self) -> None:
        self.is_asleep = True
        while probes.is_asleep(self._client):
            time.sleep(1)
        self.is_asleep = False

    def _ask(self, timeout: float) -> probes.Verdict:
        return probes.ask(self._client, self._verify, timeout)
