"""Answers the requests with which a run begins. Most runs ask most hosts for nothing else."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._messages import ObservationRequest, ObservationResult, Secrets


def answer(request: ObservationRequest, secrets: Secrets) -> ObservationResult:
    result: ObservationResult = {}
    if "observe" in request:
        from .observation import observe

        result["observe"] = observe(request["observe"])
    if "history" in request:
        from .._containers.history import of_owner

        result["history"] = of_owner(request["history"])
    if "observe_gateways" in request:
        from .._gateway.observation import observe_gateways

        result["observe_gateways"] = observe_gateways(request["observe_gateways"], secrets)
    return result
