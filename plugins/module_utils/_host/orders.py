"""Carries out one step of a rollout on this host, under the run's lock."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .._containers import history, reserve
from .._containers.orders import MemberOrders
from .._containers.runtime import all_containers
from .._gateway.orders import GatewayOrders
from .._messages import Order, OrderResult, Orders, OrdersResult, Secrets
from . import locks
from .changes import Changes


def carry_out(step: Orders, secrets: Secrets, changes: Changes) -> OrdersResult:
    if changes.check_mode:
        return {"results": _results(step, {}, secrets, changes), "refused": {}, "other_locks": []}
    with locks.Taken(step["lock"], step["dead_locks"]) as lock:
        refused = {service: locks.describe(other, service) for service, other in lock.conflicts.items()}
        refused = {**_changed_since_the_plan(step), **refused}
        for service in step["history"].keys() - refused.keys():
            write = partial(history.write, step["lock"]["owner"], service, step["history"][service])
            reserve.write_or_warn(f"the history of {service}", write)
        results = _results(step, refused, secrets, changes)
        waiting = (order for order, result in zip(step["orders"], results) if result and result["state"] == "waiting")
        lock.keep = {*step["keep_locked"], *(order["service"] for order in waiting)}
    return {"results": results, "refused": refused, "other_locks": list(lock.conflicts.values())}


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
    by_replica: dict[str | None, dict[int, Order]] = {}
    for position, order in enumerate(step["orders"]):
        if order["service"] not in refused:
            by_replica.setdefault(order["member"]["replica"] if "member" in order else None, {})[position] = order
    workers: list[MemberOrders | GatewayOrders] = [
        MemberOrders(orders, step["launcher"], secrets, changes)
        if replica
        else GatewayOrders(orders, step["lock"]["owner"], secrets, changes)
        for replica, orders in by_replica.items()
    ]
    with ThreadPoolExecutor(len(workers) or 1) as pool:
        with locks.alone():
            list(pool.map(lambda worker: worker.act(), workers))
        deadline = time.monotonic() + step["wait_seconds"]
        list(pool.map(lambda worker: worker.wait(deadline), [] if changes.check_mode else workers))
    results = {position: result for worker in workers for position, result in worker.results.items()}
    return [results.get(position) for position in range(len(step["orders"]))]
