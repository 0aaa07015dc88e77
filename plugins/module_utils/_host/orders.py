"""Carries out one step of a rollout on this host, under the run's lock."""

from __future__ import annotations

import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, cast

from .._containers import boot, history, reserve
from .._containers.orders import MemberOrders
from .._containers.runtime import all_containers
from .._messages import OrderResult, Orders, OrdersResult, Secrets, order_result
from . import locks
from .changes import Changes
from .files import write_file

if TYPE_CHECKING:
    from .._gateway.orders import GatewayOrders
    from .._orders import GatewayOrder, MemberOrder


def carry_out(step: Orders, secrets: Secrets, changes: Changes) -> OrdersResult:
    if changes.check_mode:
        return {"results": _results(step, {}, secrets, changes), "refused": {}, "other_locks": [], "unwritten": []}
    with warnings.catch_warnings(record=True) as raised, locks.Taken(step["lock"], step["dead_locks"]) as lock:
        warnings.simplefilter("always", reserve.NotWritten)
        refused = {service: locks.describe(other, service) for service, other in lock.conflicts.items()}
        refused = {**_changed_since_the_plan(step), **refused}
        for service in step["history"].keys() - refused.keys():
            write = partial(history.write, step["lock"]["owner"], service, step["history"][service])
            reserve.write_or_warn(f"the history of {service}", write)
        results = _results(step, refused, secrets, changes)
        waiting = (order for order, result in zip(step["orders"], results) if result and result["state"] == "waiting")
        lock.keep = {*step["keep_locked"], *(order["service"] for order in waiting)}
    unwritten = [str(warning.message) for warning in raised if warning.category is reserve.NotWritten]
    return {
        "results": results,
        "refused": refused,
        "other_locks": list(lock.conflicts.values()),
        "unwritten": unwritten,
    }


def _changed_since_the_plan(step: Orders) -> dict[str, str]:
    if not step["expected"] or not step["runtime"]:
        return {}
    with locks.alone():
        now = [(container["id"], container["identity"]) for container in all_containers(step["runtime"])]
    ours = [
        (id_, identity["service"]) for id_, identity in now if identity and identity["owner"] == step["lock"]["owner"]
    ]
    return {
        service: f"another run changed {service} while this one was preparing"
        for service, ids in step["expected"].items()
        if set(ids) != {id_ for id_, name in ours if name == service}
    }


def _results(step: Orders, refused: dict[str, str], secrets: Secrets, changes: Changes) -> list[OrderResult | None]:
    """Members and gateways are worked on side by side. First each acts, then each waits for a short time."""
    by_replica: dict[str, dict[int, MemberOrder]] = {}
    at_gateways: dict[int, GatewayOrder] = {}
    results: dict[int, OrderResult] = {}
    for position, order in enumerate(step["orders"]):
        if order["service"] in refused:
            continue
        if order["action"] == "refresh":
            results[position] = _refresh(step["lock"]["owner"], changes)
        elif "member" in order:
            for_member = cast("MemberOrder", order)
            by_replica.setdefault(for_member["member"]["replica"], {})[position] = for_member
        else:
            at_gateways[position] = order
    workers: list[MemberOrders | GatewayOrders] = [
        MemberOrders(orders, step["launcher"], secrets, changes) for orders in by_replica.values()
    ]
    if at_gateways:
        from .._gateway import orders as gateway_orders  # Only here, since a host compiles it on every call.

        workers.append(gateway_orders.GatewayOrders(at_gateways, step["lock"]["owner"], secrets, changes))
    with ThreadPoolExecutor(len(workers) or 1) as pool:
        with locks.alone():
            list(pool.map(lambda worker: worker.act(), workers))
        deadline = time.monotonic() + step["wait_seconds"]
        list(pool.map(lambda worker: worker.wait(deadline), [] if changes.check_mode else workers))
    for worker in workers:
        results.update(worker.results)
    return [results.get(position) for position in range(len(step["orders"]))]


def _refresh(owner: str, changes: Changes) -> OrderResult:
    try:
        for path, file in boot.stale_files().items():
            changes.note(f"{path}: written again")
            if not changes.check_mode:
                write_file(path, file)
        for path in history.surplus_files(owner):
            changes.note(f"{path}: deleted")
            if not changes.check_mode:
                path.unlink()
    except OSError as error:
        return order_result("failed", str(error))
    return order_result("done")
