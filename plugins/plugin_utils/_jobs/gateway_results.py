"""Reads the results of the tasks that go through the gateway hosts."""

from __future__ import annotations

from typing import Any

from .._registered import reason
from .._state.observations import Result


def silence(error: Exception) -> dict[str, Any]:
    """An unreachable result of a run_once task would end the play for every host, even if it is ignored."""
    return {"changed": False, "silent": True, "msg": str(error)}


def unreachable(*tasks: Result) -> list[str]:
    return list(dict.fromkeys(_named(r) for task in tasks for r in _by_host(task) if r.get("silent")))


def obstacles(synced: Result, stepped: Result, is_routed: bool) -> list[str]:
    """Why a rollout may not go on after a drain or an admission.

    A gateway that has not answered since the run began is taken to be down, as long as another one did answer.
    If the run starts nothing behind a gateway, none has to answer.
    """
    silent = {result["__gateway_host"] for result in _by_host(synced) if result.get("silent")}
    down = silent if len(silent) < len(_by_host(synced)) else set()
    return [
        _named(result)
        for result in _by_host(stepped)
        if (is_routed and result["__gateway_host"] not in down if result.get("silent") else result.get("failed"))
    ]


def _by_host(task: Result) -> list[Result]:
    return list(task.get("results", ()))


def _named(result: Result) -> str:
    return f"the gateway host {result['__gateway_host']}: {reason(result)}"
