"""A wave as the serve role runs it: its orders by host, the verdict on each replica, and what follows a failure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._containers import readiness
from .._printing import printable
from .._registered import reason
from .._reports import diagnosis
from .._reports.logs import by_replica
from .._state.observations import Result

Step = Mapping[str, Any]


def step_of(changes: Sequence[Mapping[str, Any]], failures: Sequence[str] = ()) -> dict[str, Any]:
    """`failures` are those of the steps that led to this one."""
    step: dict[str, Any] = {"quiesce": {}, "leave": {}, "start": {}, "watch": {}}
    for change in changes:
        for name, by_host in step.items():
            for host, order in change[name]:
                by_host.setdefault(host, []).append(order)
    # Past this a host has gone dark: one last slow request may begin just before the time is up.
    longest = max((order["verify"]["timeout"] for change in changes for _, order in change["watch"]), default=0)
    return {
        **step,
        "drain": [change["drain"] for change in changes if change["drain"]],
        "patience": min(longest + min(longest, readiness.FIRST_ANSWER_SECONDS) + 60, 2**31 - 1),
        "must_drain": not failures and any(change["disrupts"] for change in changes),
        "watches": bool(step["watch"]),
        "changes": list(changes),
        "failures": list(failures),
    }


def judge(step: Step, reports: Mapping[str, Sequence[Result]]) -> dict[str, Any]:
    """From each host's results of starting and watching. A replica that is still loading gets no verdict."""
    verdicts, causes = {}, {}
    watched = [change for change in step["changes"] if change["watch"]]
    for change in watched:
        states = {host: _member_state(change["replica"], *reports[host]) for host, _ in change["watch"]}
        failed = [f"{host}: {detail}" for host, (state, detail) in states.items() if state == readiness.FAILED]
        if failed:
            verdicts[change["replica"]], causes[change["replica"]] = "failed", failed
        elif all(state == readiness.READY for state, _ in states.values()):
            verdicts[change["replica"]] = "verified"
    # A replica that goes back needs the devices again that it had left to others.
    going_back = {change["replica"] for change in watched if change["fallback"] and change["replica"] in causes}
    for change in watched:
        if change["replica"] not in causes and going_back.intersection(change["needs"]):
            verdicts[change["replica"]] = "failed"
    settle: dict[str, list[dict[str, Any]]] = {}
    for change in (change for change in watched if change["replica"] in verdicts):
        for host, order in change["watch"]:
            settle.setdefault(host, []).append(dict(order, state=verdicts[change["replica"]]))
    admit = [change["admit"] for change in watched if verdicts.get(change["replica"]) == "verified"]
    admit = [entry for entry in admit if entry]
    is_done = step.get("is_last", False) and all(verdicts.get(change["replica"]) == "verified" for change in watched)
    return {"verdicts": verdicts, "causes": causes, "settle": settle, "admit": admit, "is_done": is_done}


def _member_state(replica: str, started: Result, watched: Result) -> tuple[str, str]:
    if replica in started.get("problems", {}):
        return readiness.FAILED, started["problems"][replica]
    if "replicas" not in watched:
        return readiness.FAILED, reason(watched)
    return watched["replicas"][replica]["state"], watched["replicas"][replica]["detail"]


def conclude(step: Step, verdict: Mapping[str, Any], settled: Mapping[str, Result]) -> tuple[str, dict[str, Any]]:
    """A report of the failures, and the step that follows.

    That step takes each failed replica back, and sees through those that took a serving replica away and still load.
    """
    causes = {replica: list(found) for replica, found in verdict["causes"].items()}
    for host, result in settled.items():
        for order in verdict["settle"][host]:
            problem = result["problems"].get(order["replica"]) if "problems" in result else reason(result)
            if problem:
                causes.setdefault(order["replica"], []).append(f"{host}: {problem}")
    logs, lines, failures = by_replica(settled), [], list(step["failures"])
    for replica, found in causes.items():
        by_host = logs.get(replica, {})
        lines += [f"ERROR [replica.failed] {replica} did not become ready", *(f"    {cause}" for cause in found)]
        lines += [*diagnosis.last_lines(by_host), *diagnosis.explain(by_host)]
        first = diagnosis.earliest_cause(by_host)
        known = first and first.signature.pattern and f"{first.host}: {first.signature.cause}"
        failures.append(printable(f"{replica} failed ({known or found[0]})"))
    following = []
    for change in (change for change in step["changes"] if change["watch"]):
        state = verdict["verdicts"].get(change["replica"])
        if state == "failed" and change["fallback"]:
            following.append(dict(change["fallback"], goes_back=True))
        elif state is None and change["disrupts"]:
            following.append(dict(change, quiesce=[], leave=[], start=[], drain=None))
        elif state == "verified" and change.get("goes_back"):
            failures.append(f"{change['replica']} was rolled back, and serves its last verified generation")
    return printable("\n".join(lines)), step_of(following, failures)
