"""Answers one request of the controller.

A host compiles every file that it imports, on every call. So each kind of request imports only what it needs.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from . import first_call

if TYPE_CHECKING:
    from .._messages import Secrets
    from .._requests import Request, Result
    from .changes import Changes


def answer(request: Request, secrets: Secrets, changes: Changes) -> Result:  # noqa: C901 (a branch for each request)
    result = cast("Result", first_call.answer(request, secrets))
    if "access" in request:
        from .._gateway import access

        result["access"] = access.carry_out(request["access"], secrets, changes)
    if "usage" in request:
        from .._gateway.counts import hosts_known_since, usage_of
        from .._gateway.haproxy import DIRECTORY

        result["usage"] = usage_of(DIRECTORY, request["usage"])
        result["gateway_hosts"] = hosts_known_since(DIRECTORY, request["usage"])
    if "inspect" in request:
        from .inspection import inspect

        result["inspect"] = inspect(request["inspect"])
    if "pull" in request:
        from .._containers.pulling import pull

        result["pull"] = pull(request["pull"], secrets, changes)
    if "logs" in request:
        from .._containers.log_files import collect
        from .._containers.member import LocalMember

        result["logs"] = {member["replica"]: collect(LocalMember(member)) for member in request["logs"]}
    if "orders" in request:
        from .orders import carry_out

        result["orders"] = carry_out(request["orders"], secrets, changes)
    if "measurement" in request:
        from .._load.measurements import follow

        result["measurement"] = follow(request["measurement"])
    if "weights" in request:
        from .._weights.copy_steps import answer_order

        result["weights"] = answer_order(request["weights"], secrets["transfer_key"], changes)
    if "observe_devices" in request:
        from .._npu.device_network import observe_devices

        result["observe_devices"] = observe_devices(request["observe_devices"], changes.check_mode)
    if "set_devices" in request:
        from .._npu.device_network import set_devices

        set_devices(request["set_devices"], changes)
        result["set_devices"] = None
    if "maintenance" in request:
        from . import maintenance

        result["maintenance"] = maintenance.answer(request["maintenance"], changes)
    if "health" in request:
        from .._npu.health import read_health

        result["health"] = read_health()
    if "ping" in request:
        from .._npu.health import ping

        result["ping"] = ping(request["ping"])
    if "load_test" in request:
        from .._npu import load_test

        result["load_test"] = load_test.measure(request["load_test"])
    if "evidence" in request:
        from .evidence import collect_evidence

        result["evidence"] = collect_evidence(request["evidence"])
    if "survey" in request:
        from .._containers.survey import survey

        result["survey"] = survey(request["survey"])
    return result
