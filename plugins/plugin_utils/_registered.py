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


def _essentials(result: Mapping[str, Any]) -> dict[str, Any]:
    return dict(to_plain({key: result[key] for key in result if key not in ("invocation", "exception")}))
