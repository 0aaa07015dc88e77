"""Judges a wave by what its members reported: which replicas are verified, and which failed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils import _readiness
from . import diagnosis, log_report
from .contact import Result, reason
from .report import printable

Wave = Mapping[str, Mapping[str, list[dict[str, Any]]]]


def judge(wave: Wave, reports: Mapping[str, Sequence[Result]]) -> dict[str, Any]:
    """From each host's results of starting and watching. A replica still loading when another fails is left to load."""
    states: dict[str, list[str]] = {}
    causes: dict[str, list[str]] = {}
    for host, orders in wave["watch"].items():
        for order in orders:
            state, detail = _member_state(order["replica"], *reports[host])
            states.setdefault(order["replica"], []).append(state)
            if state == _readiness.FAILED:
                causes.setdefault(order["replica"], []).append(f"{host}: {detail}")
    verdicts = {replica: "verified" for replica, found in states.items() if set(found) == {_readiness.READY}}
    verdicts.update(dict.fromkeys(causes, "failed"))
    settle = {
        host: [dict(order, state=verdicts[order["replica"]]) for order in orders if order["replica"] in verdicts]
        for host, orders in wave["watch"].items()
    }
    return {"settle": {host: orders for host, orders in settle.items() if orders}, "causes": causes}


def _member_state(replica: str, started: Result, watched: Result) -> tuple[str, str]:
    if replica in started.get("problems", {}):
        return _readiness.FAILED, started["problems"][replica]
    if "replicas" not in watched:
        return _readiness.FAILED, reason(watched)
    return watched["replicas"][replica]["state"], watched["replicas"][replica]["detail"]


def describe_failures(causes: Mapping[str, list[str]], settled: Mapping[str, Result]) -> tuple[str, str] | None:
    """A report with each first cause and the members' last log lines, and a summary; None if the wave succeeded."""
    all_causes = {replica: list(found) for replica, found in causes.items()}
    for host, result in settled.items():
        if "problems" not in result:
            all_causes.setdefault(f"the work on {host}", []).append(reason(result))
        for replica, problem in result.get("problems", {}).items():
            all_causes.setdefault(replica, []).append(f"{host}: {problem}")
    if not all_causes:
        return None
    logs, lines, summaries = log_report.by_replica(settled), [], []
    for replica, found in all_causes.items():
        by_host = logs.get(replica, {})
        lines += [f"ERROR [replica.failed] {replica} did not become ready", *(f"    {cause}" for cause in found)]
        lines += [*diagnosis.last_lines(by_host), *diagnosis.explain(by_host)]
        first = diagnosis.earliest_cause(by_host)
        known = first and first.signature.pattern and f"{first.host}: {first.signature.cause}"
        summaries.append(f"{replica} failed ({known or found[0]})")
    summary = f"{'; '.join(summaries)}. No further replica was touched; logs.yml saves the whole logs."
    return printable("\n".join(lines)), printable(summary)
