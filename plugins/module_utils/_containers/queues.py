"""Reads from an engine's metrics how many requests it works on, and how many wait. This file knows no engine."""

from __future__ import annotations

import http.client
import math
import re
from typing import Sequence

from .._messages import QueueMetrics, RequestQueue
from . import probing
from .member import LocalMember

_METRICS_SECONDS = 5


class QueueReading:
    """The metrics of a member's servers. Read them before our own request is sent, or it would be counted."""

    def __init__(self, member: LocalMember, metrics: Sequence[QueueMetrics]) -> None:
        spec = member.spec()
        # A router has no queue of its own. At most it adds up the queues of its replicas.
        probes = spec["probes"] if spec["identity"]["devices"] else []
        # By URL, since servers that share their metrics must be counted once.
        self._clients = {probe["metrics_url"]: member.client(probe) for probe in probes if probe["metrics_url"]}
        self._pages = {url: _page(client) for url, client in self._clients.items()}
        queues = [queue_in(page, metrics) for page in self._pages.values()]
        self.queue = total_of([queue for queue in queues if queue])

    def excuse(self, verdict: probing.Verdict) -> probing.Verdict:
        """Behind a queue our request may run out of time, and so may a health check that generates a token.

        An engine that hangs has a queue too. So it is only busy if each server has worked since the reading.
        """
        is_late = verdict.state in (probing.SILENT, probing.NOT_READY)
        if is_late and self.queue and self.queue["waiting"] and all(map(self._has_worked, self._clients)):
            return verdict._replace(state=probing.BUSY)
        return verdict

    def _has_worked(self, url: str) -> bool:
        earlier_lines = self._pages[url].splitlines()
        counters = probing.counters(self._clients[url]) or []
        return bool(earlier_lines) and not set(counters).issubset(earlier_lines)


def queue_in(page: str, metrics: Sequence[QueueMetrics]) -> RequestQueue | None:
    """None if the page has the gauges of no engine, as when its metrics are switched off."""
    for names in metrics:
        waiting = _count(page, names["waiting"], names["scheduler_label"])
        if waiting is not None:
            return {"waiting": waiting, "running": _count(page, names["running"], names["scheduler_label"]) or 0}
    return None


def total_of(queues: Sequence[RequestQueue]) -> RequestQueue | None:
    if not queues:
        return None
    return {"waiting": sum(queue["waiting"] for queue in queues), "running": sum(queue["running"] for queue in queues)}


def _count(page: str, gauges: str, scheduler_label: str | None) -> int | None:
    """Adds up the gauges of all schedulers. A scheduler may repeat a gauge or split it, so its highest value counts."""
    highest: dict[tuple[str, str], float] = {}
    for gauge, labels, text in re.findall(rf"^({gauges})(\{{.*\}})? +(\S+)", page, re.MULTILINE):
        try:
            value = float(text)
        except ValueError:
            continue
        scheduler = re.search(rf'[{{,] ?{scheduler_label}="([^"]*)"', labels) if scheduler_label else None
        key = gauge, scheduler.group(1) if scheduler else ""
        if math.isfinite(value):
            highest[key] = max(highest.get(key, 0), value)
    return round(sum(highest.values())) if highest else None


def _page(client: probing.Client) -> str:
    try:
        status, page = client.request(client.probe["metrics_url"], None, _METRICS_SECONDS)
    except (OSError, ValueError, http.client.HTTPException):
        return ""
    return page if status == 200 else ""
