"""Carries out the orders for the gateways on a host. An order about a replica holds for each gateway of its service.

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
from typing import TYPE_CHECKING

from .._containers import probing
from .._formats import ENDPOINT, Route
from .._host import sockets
from .._host.changes import Changes
from .._host.commands import HostError
from .._messages import Secrets, order_result
from . import state as states
from .formats import GatewayState
from .gateway import Gateway, stored_names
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
        names = {ENDPOINT, *stored_names(self._owner), *(order["service"] for order in self._orders.values())}
        gateways = {name: Gateway(self._owner, name) for name in names}
        self._take_over(gateways)
        by_gateway: dict[str, dict[int, Order]] = {}
        for position, order in self._orders.items():
            for name in self._gateways_of(order, gateways) if self._is_still_valid(position) else ():
                by_gateway.setdefault(name, {})[position] = order
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda name: self._act(name, gateways[name], by_gateway[name]), by_gateway))

    def wait(self, deadline: float) -> None:
        for position, order in self._orders.items():
            while self.results[position]["state"] == "done" and self._has_requests(order):
                if time.monotonic() >= deadline:
                    self.results[position] = order_result("waiting", "it still has requests")
                time.sleep(0.1 if order["action"] == "take out" else 0.5)
        if any(result["state"] == "doubtful" for result in self.results.values()):
            time.sleep(1)  # Without this pause the controller would try again at once.

    def _has_requests(self, order: Order) -> bool:
        """Idle connections close within seconds. The kernel also counts those of workers from before a reload."""
        if order["action"] == "take out":
            return not sockets.connected_peers().isdisjoint(map(api_address, order["route"]["servers"]))
        is_own = order["action"] == "configure" and not order["at_endpoint"]
        return is_own and not Gateway(self._owner, order["service"]).drain_old_container()

    def _judge_replicas(self) -> None:
        unready = set()
        for position, order in self._orders.items():
            if order["action"] == "admit" and not self._changes.check_mode:
                problem = _why_unusable(order["route"], order["generation"])
                if problem:
                    self.results[position] = order_result("doubtful", problem)
                    unready.add(order["service"])
        for position, order in self._orders.items():
            # The next replica may leave only when the replica before it is back.
            if order["action"] == "take out" and order["service"] in unready:
                self.results[position] = order_result("doubtful", "another replica cannot be admitted")
            elif order["action"] == "take out if dead" and not _why_unusable(order["route"], None):
                self.results[position] = order_result("done", "it still serves, so it stays in rotation")

    def _is_still_valid(self, position: int) -> bool:
        return self.results[position] == order_result("done")

    def _take_over(self, gateways: dict[str, Gateway]) -> None:
        for position, order in self._orders.items():
            if order["action"] == "configure" and order["takes_over"] in gateways:
                try:
                    gateways[order["service"]].take_over(gateways[str(order["takes_over"])], self._changes)
                except (HostError, OSError) as error:
                    self.results[position] = order_result("failed", str(error))

    def _gateways_of(self, order: Order, gateways: dict[str, Gateway]) -> list[str]:
        """A renamed service's replicas are at the gateway that has taken over from the old service's gateway."""
        service = order["service"]
        having = [name for name, own in gateways.items() if own.state and service in own.state["services"]]
        if order["action"] == "configure" or order["action"] == "retire":
            if order["at_endpoint"]:
                return [ENDPOINT]
            is_own = gateways[service].state or (order["action"] == "configure" and order["change"]["settings"])
            return [service] if is_own else [name for name in having if name != ENDPOINT] or [service]
        configuring = (
            own for own in self._orders.values() if own["action"] == "configure" and own["service"] == service
        )
        coming = [name for own in configuring for name in self._gateways_of(own, gateways)]
        return sorted({*having, *coming}) or [service]

    def _act(self, name: str, gateway: Gateway, orders: dict[int, Order]) -> None:
        try:
            state = self._next_state(name, gateway, list(orders.values()))
            if state:
                gateway.apply(state, self._changes)
            else:
                self._changes.note(f"{gateway.name}: absent")
                if not self._changes.check_mode:
                    gateway.remove()
        except (HostError, OSError) as error:
            self.results.update({position: order_result("failed", str(error)) for position in orders})

    def _next_state(self, name: str, gateway: Gateway, orders: list[Order]) -> GatewayState | None:
        """None if the gateway is to go."""
        state = gateway.state
        for order in (order for order in orders if order["service"] == name):
            if order["action"] == "retire":
                return None
            if order["action"] == "configure" and order["change"]["settings"]:
                state = gateway.configured(order["change"]["settings"], self._secrets["gateways"][name])
        if state is None:
            raise HostError(f"{gateway.directory}/state.json is missing or damaged; deploy.yml writes it again")
        # A replica that leaves in a step may also come back in it, as in check mode.
        for order in sorted(orders, key=lambda order: (order["action"] != "configure", order["action"] == "admit")):
            state = self._after(order, state)
        state = states.without_old_keys(state, [order["service"] for order in orders if order["action"] == "configure"])
        may_end = any(order["action"] == "retire" and order["may_end_endpoint"] for order in orders)
        return None if may_end and not state["services"] else state

    def _after(self, order: Order, state: GatewayState) -> GatewayState:
        service = order["service"]
        if order["action"] == "retire":
            return states.without_service(state, service)
        if order["action"] == "admit":
            return states.with_routes(
                state, [{**order["route"], "generation": order["generation"]}], order["displaces"]
            )
        if order["action"] != "configure":
            return states.with_routes(state, (), [order["route"]["key"]])
        if order["at_endpoint"] and order["change"]["settings"]:
            state = states.with_service(state, service, self._secrets["gateways"][ENDPOINT]["services"][service])
        is_known = service in state["services"]
        return states.with_routes(state, order["change"]["add"], order["change"]["drop"]) if is_known else state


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
