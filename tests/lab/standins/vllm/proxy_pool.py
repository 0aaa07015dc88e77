"""The servers behind vllm-ascend's proxy, with the quirks that 0.23 has in adding and removing them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Pools:
    def __init__(self, servers: dict[str, list[str]]) -> None:
        # By side and server, the requests that it has in hand.
        self.loads = {side: dict.fromkeys(names, 0) for side, names in servers.items()}
        self.requests = 0
        self._waiting: dict[tuple[str, str], int] = {}
        self._draining: set[tuple[str, str]] = set()
        self._lock = threading.Lock()

    @contextmanager
    def request(self) -> Iterator[None]:
        with self._lock:
            self.requests += 1
        try:
            yield
        finally:
            with self._lock:
                self.requests -= 1

    @contextmanager
    def least_loaded(self, side: str) -> Iterator[str]:
        """It knows nothing of health: a dead server has no load, and so draws requests."""
        loads = self.loads[side]
        with self._lock:
            if not loads:
                raise ConnectionError(f"No available {side} servers")
            server = min(loads, key=lambda name: float("inf") if (side, name) in self._draining else loads[name])
            loads[server] += 1
        try:
            yield server
        finally:
            with self._lock:
                if server in loads:
                    loads[server] -= 1

    def add(self, side: str, server: str) -> None:
        """One that is still draining stays so, and goes at the next idle moment."""
        with self._lock:
            if server not in self.loads[side]:
                self._waiting.setdefault((side, server), 0)

    def remove(self, side: str, server: str) -> None:
        with self._lock:
            if self.requests:
                self._draining.add((side, server))
            else:
                self._draining.discard((side, server))
                self._waiting.pop((side, server), None)
                self.loads[side].pop(server, None)

    def tend(self, answers: Callable[[str], bool], most_tries: int) -> None:
        for (side, server), tries in list(self._waiting.items()):
            is_up = answers(server)
            with self._lock:
                self._waiting.pop((side, server), None)
                if is_up and (side, server) in self._draining:
                    raise KeyError(f"{server} was removed while absent; no instance will be added any more")
                if is_up:
                    self.loads[side].setdefault(server, 0)
                    print(f"Add {side} instance: {server}.", flush=True)
                elif tries + 1 < most_tries:
                    self._waiting[side, server] = tries + 1
        with self._lock:
            while self._draining and not self.requests:
                side, server = self._draining.pop()
                self.loads[side].pop(server, None)
