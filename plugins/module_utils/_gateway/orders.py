"""Carries out the orders for the gateways on a host. An order about a replica holds for each one that has its service.

configure         starts a gateway, or gives it new settings and routes
admit             puts a replica into rotation, once the gateway can reach it
take out          takes a replica out of rotation, and waits for its requests to end
take out if dead  the same, but only if the replica's launcher does not answer
retire            removes a gateway, or a service from the endpoint
"""

from __future__ import annotations

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from .._containers import probing
from .._formats import ENDPOINT, Route
from .._host import sockets
from .._host.changes import Changes
from .._host.commands import HostError
from .._messages import Secrets, order_result
from . import state as states
from .formats import GatewayState
from .gateway import Gateway
from .rotation import api_address

if TYPE_CHECKING:
    from .._orders import GatewayOrder as Order


class GatewayOrders:
    def __init__(self, orders: dict[int, Order], owner: str, secrets: Secrets, changes: Changes) -> None:
        self._orders, self._owner, self._secrets, self._changes = orders, owner, secrets, changes
        # By the order's position in the step.
        self.results = {position: order_result("done") for position in orders}

    def act(self) -> None:
        """All orders for one gateway go into one reload."""
        self._judge_replicas()
        gateways = {name: Gateway(self._owner, name) for name in {ENDPOINT, *(o["service"] for __, o in self._with())}}
        by_gateway: dict[str, dict[int, Order]] = {}
        for position, order in self._with():
            for name in self._gateways_of(order, gateways) if self._stands(position) else ():
                by_gateway.setdefault(name, {})[position] = order
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda name: self._act(gateways[name], by_gateway[name]), by_gateway))

    def wait(self, deadline: float) -> None:
        for position, order in self._with("take out", "configure"):
            while self.results[position]["state"] == "done" and self._has_requests(order):
                if time.monotonic() >= deadline:
                    self.results[position] = order_result("waiting", "it still has requests")
                time.sleep(0.1 if order["action"] == "take out" else 0.5)
        if any(result["state"] == "doubtful" for result in self.results.values()):
            time.sleep(1)  # Or the next try would come at once.

    def _has_requests(self, order: Order) -> bool:
        """Idle connections close within seconds. The kernel also counts those of workers from before a reload."""
        if order["action"] == "take out":
            return not sockets.connected_peers().isdisjoint(map(api_address, order["route"]["servers"]))
        return not order.get("at_endpoint") and not Gateway(self._owner, order["service"]).see_off()

    def _judge_replicas(self) -> None:
        unready = set()
        for position, order in () if self._changes.check_mode else self._with("admit"):
            problem = _why_unusable(order["route"], order["generation"])
            if problem:
                self.results[position] = order_result("doubtful", problem)
                unready.add(order["service"])
        # The next replica may leave only when the one before it is back.
        for position, order in self._with("take out"):
            if order["service"] in unready:
                self.results[position] = order_result("doubtful", "another replica cannot be admitted")
        for position, order in self._with("take out if dead"):
            if not _why_unusable(order["route"], None):
                self.results[position] = order_result("done", "it still serves, so it stays in rotation")

    def _stands(self, position: int) -> bool:
        return self.results[position] == order_result("done")

    def _gateways_of(self, order: Order, gateways: dict[str, Gateway]) -> list[str]:
        service = order["service"]
        if order.get("at_endpoint") or order["action"] in ("configure", "retire"):
            return [ENDPOINT if order.get("at_endpoint") else service]
        coming = [self._gateways_of(o, gateways)[0] for __, o in self._with("configure") if o["service"] == service]
        states_here = ((name, gateways[name].state) for name in (service, ENDPOINT))
        found = [name for name, state in states_here if name in coming or (state and service in state["services"])]
        return found or [service]

    def _act(self, gateway: Gateway, orders: dict[int, Order]) -> None:
        try:
            state = self._next_state(gateway, list(orders.values()))
            if state:
                gateway.apply(state, self._changes)
            else:
                self._changes.note(f"{gateway.name}: absent")
                if not self._changes.check_mode:
                    gateway.remove()
        except (HostError, OSError) as error:
            self.results.update({position: order_result("failed", str(error)) for position in orders})

    def _next_state(self, gateway: Gateway, orders: list[Order]) -> GatewayState | None:
        """None if the gateway is to go."""
        state = gateway.state
        for order in (order for order in orders if not order.get("at_endpoint")):
            if order["action"] == "retire":
                return None
            settings = order["change"]["settings"] if order["action"] == "configure" else None
            state = gateway.configured(settings, self._secrets["gateways"][order["service"]]) if settings else state
        if state is None:
            raise HostError(f"{gateway.directory}/state.json is missing or damaged; deploy.yml writes it again")
        # A replica that leaves in a step may also come back in it, as in check mode.
        for order in sorted(orders, key=lambda order: (order["action"] != "configure", order["action"] == "admit")):
            state = self._after(order, state)
        configured = [order["service"] for order in orders if order["action"] == "configure"]
        state = states.without_old_keys(state, configured)
        return None if not state["services"] and any(order.get("may_end_endpoint") for order in orders) else state

    def _after(self, order: Order, state: GatewayState) -> GatewayState:
        service = order["service"]
        if order["action"] == "retire":
            return states.without_service(state, service)
        if order["action"] == "admit":
            return states.with_routes(state, [order["route"]], order["displaces"])
        if order["action"] != "configure":
            return states.with_routes(state, (), [order["route"]["key"]])
        if order.get("at_endpoint") and order["change"]["settings"]:
            state = states.with_service(state, service, self._secrets["gateways"][ENDPOINT]["services"][service])
        is_known = service in state["services"]
        return states.with_routes(state, order["change"]["add"], order["change"]["drop"]) if is_known else state

    def _with(self, *actions: str) -> list[tuple[int, Any]]:
        return [(at, order) for at, order in self._orders.items() if not actions or order["action"] in actions]


def _why_unusable(route: Route, generation: str | None) -> str | None:
    for server in route["servers"]:
        try:
            socket.create_connection(api_address(server), 3).close()
            launcher = probing.launcher_state(*server["launcher"])
            problem = launcher["state"] if generation in (None, launcher["generation"]) else "another generation runs"
        except OSError as error:
            problem = str(error)
        if problem not in (probing.SERVING, probing.ASLEEP):  # The gateway's own checks wait until it is woken.
            return f"the gateway cannot use {server['url']} and its launcher's port {server['launcher'][1]}: {problem}"
    return None
