"""Ends a run: shows its summary, and has Ansible's recap mark the hosts that failed, were unreachable or changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from ...module_utils._findings import Findings
from .._jobs.stage import End
from .._printing import printable, subject
from .._words import counted, listed
from . import store
from .connection import say

# It is marked for an error that is about no host.
_CONTROLLER = "localhost"


def hosts_at_work(task_vars: Mapping[str, Any]) -> list[str]:
    """Ansible no longer lists a host whose include has failed, though the host goes on after a rescue."""
    return [str.__str__(host) for host in task_vars["ansible_play_batch"] or [task_vars["inventory_hostname"]]]


def hosts_to_mark(end: End, hosts: Sequence[str], task_vars: Mapping[str, Any]) -> list[str]:
    """The hosts for the last play. The play needs a host that --limit does not take away."""
    known = set(map(str, task_vars["groups"]["all"]))
    blamed = {host if host in known else _CONTROLLER for error in end.errors for host in error.hosts or [_CONTROLLER]}
    changed = store.CHANGED.keys(known)
    marked = sorted({*blamed, *changed, *([_CONTROLLER] if end.problem else ())})
    is_sure = not set(marked).isdisjoint(hosts) or (marked and not task_vars.get("ansible_limit"))
    return marked if is_sure else [*hosts[:1], *marked]


def add_findings(findings: Findings, unreachable: Sequence[str], task_vars: Mapping[str, Any]) -> None:
    """For a task that calls a host after the last stage. Ansible would blame the host that only carries the task."""
    run = store.RUN.need()
    # In an operator's own play, no role has taken the end from the run yet.
    end = store.END.get() or cast(End, run.stage())
    end = replace(end, unreachable=[*end.unreachable, *unreachable]).with_findings(findings)
    store.END.put(end)
    store.MARKED.put(hosts_to_mark(end, run.hosts, task_vars))


def conclude(host: str, play_hosts: Sequence[str]) -> dict[str, object]:
    """The result of the last task on one host."""
    end = store.END.get()
    if end is None:  # The run goes on in a later role.
        return {"changed": False}
    is_first = host == play_hosts[0]
    if is_first and end.summary and store.SHOWN.get("summary") is None:
        store.SHOWN.put(0, "summary")
        say(f"\n{end.summary}")
    result: dict[str, object] = {"changed": bool(store.CHANGED.get(host))}
    own = [error for error in end.errors if host in (error.hosts or [_CONTROLLER])]
    if not own and (is_first or host == _CONTROLLER) and (end.errors or end.problem):
        # Someone has to fail, also where the play has none of the hosts that are to blame.
        blamed = {_CONTROLLER, *(name for error in end.errors for name in error.hosts)}
        if host == _CONTROLLER or blamed.isdisjoint(map(str, play_hosts)):
            return {**result, "failed": True, "msg": _message(end)}
    if not own:
        return result
    return {**result, "unreachable" if host in end.unreachable else "failed": True, "msg": _message(end)}


def _message(end: End) -> str:
    """Ansible repeats the message for each host, so it only names the errors that the summary has explained."""
    names = (f"{error.code} ({subject(error)})" if subject(error) else error.code for error in end.errors)
    codes = listed(dict.fromkeys(names), most=5)
    errors = f"{counted(len(end.errors), 'error')}, see above: {codes}." if end.errors else ""
    return printable(" ".join(filter(None, (errors, end.problem, end.remark))))
