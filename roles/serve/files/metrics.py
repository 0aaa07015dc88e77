"""The page that Prometheus reads: how this member is, and its engine's metrics.

Relaying them lets MindIE keep its management address, and with it /stopService, on loopback.
"""

from __future__ import annotations

import contextlib
import http.client
import re
import threading
import time
from typing import Any
from urllib.parse import urlsplit

from probe import Client

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# Well under Prometheus's 10 s, or a slow engine would look like a member that is gone.
_PATIENCE_SECONDS = 4

_NAME = r"[a-zA-Z_:][a-zA-Z0-9_:]*"
_LABEL = r'[a-zA-Z_][a-zA-Z0-9_]*="(?:[^"\\]|\\.)*"'
_NUMBER = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf)|nan"
_SAMPLE = re.compile(rf"({_NAME})(?:\{{((?:{_LABEL}(?:, ?|(?=\}})))*)\}})? +((?i:{_NUMBER})(?: -?[0-9]+)?)")
_HEADING = re.compile(rf"# (?:HELP ({_NAME}) .*|TYPE ({_NAME}) (?:counter|gauge|histogram|summary|untyped))")

_OWN = {
    "ascend_member_whole": ("gauge", "Whether every member of the replica serves."),
    "ascend_member_draining": ("gauge", "Whether a rollout has asked the routers to send it nothing."),
    "ascend_member_restarts_total": ("counter", "How often the container has started again."),
    "ascend_member_failures": ("gauge", "Failures since the member last served for a minute."),
    "ascend_member_info": ("gauge", "The member's generation and state."),
    "ascend_engine_metrics_up": ("gauge", "Whether the server gave its metrics."),
}


class _Scrape(threading.Thread):
    """One request for a server's metrics."""

    def __init__(self, client: Client) -> None:
        super().__init__(daemon=True)
        self._client = client
        self.text: str | None = None
        self.start()

    def run(self) -> None:
        with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
            status, text = self._client.request(self._client.probe["metrics_url"], None, _PATIENCE_SECONDS)
            self.text = text if status == 200 else None


class Metrics:
    def __init__(self, clients: list[Client]) -> None:
        self._clients = {
            urlsplit(client.probe["url"]).port: client for client in clients if client.probe["metrics_url"]
        }
        self._readings: dict[int | None, _Scrape] = {}
        self._lock = threading.Lock()

    def page(self, status: dict[str, Any], is_whole: bool, engine_is_up: bool) -> str:
        texts = self._read() if engine_is_up else dict.fromkeys(self._clients)
        own = [
            f"ascend_member_whole {is_whole:d}",
            f"ascend_member_draining {status['state'] == 'draining':d}",
            f"ascend_member_restarts_total {status['starts'] - 1}",
            f"ascend_member_failures {status['failures']}",
            f'ascend_member_info{{generation="{status["generation"]}",state="{status["state"]}"}} 1',
            *(f'ascend_engine_metrics_up{{api_port="{port}"}} {text is not None:d}' for port, text in texts.items()),
        ]
        lines = [
            line
            for name, (kind, meaning) in _OWN.items()
            for line in (f"# HELP {name} {meaning}", f"# TYPE {name} {kind}", *(s for s in own if s.startswith(name)))
        ]
        return "".join(f"{line}\n" for line in [*lines, *_merged(texts)])

    def _read(self) -> dict[int | None, str | None]:
        """Callers share a request that is under way, so a server never has more than one of ours."""
        with self._lock:
            for port, client in self._clients.items():
                if port not in self._readings or not self._readings[port].is_alive():
                    self._readings[port] = _Scrape(client)
            readings = dict(self._readings)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for reading in readings.values():
            reading.join(max(deadline - time.monotonic(), 0))
        return {port: reading.text for port, reading in readings.items()}


def _merged(texts: dict[int | None, str | None]) -> list[str]:
    """The format wants each family once. What is not in the format is dropped, since it would fail the whole scrape."""
    headings: dict[str, dict[str, str]] = {}
    samples: dict[str, list[str]] = {}
    for port, text in texts.items():
        family = ""
        # After the last line break is nothing, or a line that was cut.
        for line in map(str.strip, (text or "").split("\n")[:-1]):
            heading, sample = _HEADING.fullmatch(line), _SAMPLE.fullmatch(line)
            if heading:
                family = heading.group(1) or heading.group(2)
                headings.setdefault(family, {}).setdefault(line.split()[1], line)
            elif sample:
                name, labels, value = sample.groups("")
                if name not in (f"{family}_bucket", f"{family}_count", f"{family}_sum"):
                    family = name
                labels = f'api_port="{port}",{labels}'.rstrip(", ")
                samples.setdefault(family, []).append(f"{name}{{{labels}}} {value}")
    return [line for family, own in samples.items() for line in (*headings.get(family, {}).values(), *own)]
