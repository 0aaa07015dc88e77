"""The results that the roles register, as the action plugins that follow read them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ._plain import to_plain


def results_of(task_vars: Mapping[str, Any], hosts: Iterable[str], *names: str) -> dict[str, list[dict[str, Any]]]:
    """Read raw: going through Jinja would walk every host's variables. A skipped task gives an empty result."""
    by_host = {}
    for host in hosts:
        variables = task_vars["hostvars"].raw_get(host)
        results = (variables.get(name, {}) for name in names)
        by_host[to_plain(host)] = [{} if result.get("skipped") else _essentials(result) for result in results]
    return by_host


def at_path(variables: Mapping[str, Any], path: str, *keys: str) -> Any:
    """One part of a registered result, or an empty list. A path that starts with no __name is within plan_result."""
    value: Any = variables
    for key in (*(() if path.startswith("__") else ("plan_result",)), *path.split("."), *keys):
        value = value[int(key)] if isinstance(value, list) else value.get(key)
        if value is None:
            return []
    return to_plain(value, most_values=None)


def reason(result: Mapping[str, Any]) -> str:
    """Why a task failed, in a line. With -vvv, ssh's own chatter comes before the cause."""
    said = "\n".join(str(result.get(key) or "") for key in ("msg", "module_stdout", "module_stderr"))
    lines = [line.strip() for line in said.splitlines() if line.strip() and not line.startswith(("debug", "OpenSSH"))]
    return " ".join(dict.fromkeys([*lines[:1], *lines[-2:]]))[:600] or "no reason was given"


def _essentials(result: Mapping[str, Any]) -> dict[str, Any]:
    return dict(to_plain({key: result[key] for key in result if key not in ("invocation", "exception")}))
