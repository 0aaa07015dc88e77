"""Carries out the orders for one member, in turn, until one fails or has to wait.

stage    writes the generation directory       stop     stops the container
adapt    loads and unloads LoRA adapters       discard  also removes it
drain    takes it out of its routers           remove   also removes its generations
resume   puts it back into them                abandon  collects the logs of a start that failed, and stops it
start    runs the container                    tidy     puts the other generations on the shelf
enable   brings the boot unit up to date       verify   waits for a real answer, and records it
measure  takes the gate's figures of the old   shelve   removes the container, and puts its generations on the shelf
judge    has the gate judge the new            unshelve brings a generation back from there
"""

from __future__ import annotations

import time
from typing import Callable, Mapping
from urllib.parse import urlsplit

from .._host import sockets
from .._host.changes import Changes
from .._host.commands import HostError
from .._messages import Order, OrderResult, Secrets, order_result
from . import history, log_files, lora, readiness, reserve, staging
from .member import Member

_WAITING_ACTIONS = ("drain", "verify", "measure", "judge")
# How long a router may take to drop a replica, and to hand on a request that it has just accepted.
_ROUTER_SECONDS = 3


class MemberOrders:
    def __init__(
        self, orders: dict[int, Order], launcher: Mapping[str, str], secrets: Secrets, changes: Changes
    ) -> None:
        self._orders, self._launcher, self._secrets, self._changes = orders, launcher, secrets, changes
        self._deadline: float | None = None
        # By the order's position in the step.
        self.results: dict[int, OrderResult] = {}

    def act(self) -> None:
        """Goes as far as the first order that waits."""
        for position, order in self._orders.items():
            if position not in self.results:
                adapts = order["action"] == "adapt" and not self._changes.check_mode  # Check mode only compares.
                if (adapts or order["action"] in _WAITING_ACTIONS) and self._deadline is None:
                    return
                try:
                    self.results[position] = self._carry_out(order, Member(order["member"], self._changes.check_mode))
                except (HostError, OSError) as error:
                    self.results[position] = order_result("failed", str(error))
            if self.results[position]["state"] != "done":
                return

    def wait(self, deadline: float) -> None:
        self._deadline = deadline
        self.act()

    def _carry_out(self, order: Order, member: Member) -> OrderResult:
        if "replaced" in order:
            from . import replaced  # Only here, since a host compiles it on every call.

            return replaced.carry_out(order, self._deadline or 0, self._changes)
        action, result = order["action"], order_result("done")
        changing: dict[str, tuple[Callable[[], bool], str]] = {
            "start": (lambda: member.start(self._launcher), "started"),
            "enable": (member.enable, "new boot unit"),
            "stop": (member.stop, "stopped"),
            "discard": (member.discard, "discarded"),
            "remove": (lambda: member.remove(shelves=False), "absent"),
            "shelve": (lambda: member.remove(shelves=True), "absent"),
            "resume": (lambda: member.generation.mark_draining(False), "back in its routers"),
        }
        if action == "stage":
            result["changes"] = staging.stage(order["spec"], self._launcher, self._secrets, self._changes)
        elif action == "verify":
            result = readiness.verify(member, order["check"], self._deadline or 0, self._changes)
        elif action == "adapt":
            result = lora.adapt(member, order["adapters"], order["check"]["verify"], self._deadline or 0, self._changes)
        elif action in ("measure", "judge"):
            result = _at_the_gate(order, member, self._deadline or 0)
        elif action == "unshelve":
            from .going_back import unshelve

            result["changes"] = unshelve(member, self._changes)
        elif action == "drain":
            result = _drain(member, self._deadline or 0)
        elif action == "abandon":
            # Where the start got nowhere, the container is still the old one, and may be serving.
            if member.runs_this_generation(member.container()):
                result["logs"] = log_files.collect(member)
                self._note(member, member.stop(), "stopped")
        elif action == "tidy":
            reserve.write_or_warn("the shelf", lambda: history.shelve(member.name, but=member.generation_id))
        else:
            self._note(member, changing[action][0](), changing[action][1])
        return result

    def _note(self, member: Member, changed: bool, words: str) -> None:
        if changed:
            self._changes.note(f"{member.name}: {words} (generation {member.generation_id})")


def _at_the_gate(order: Order, member: Member, deadline: float) -> OrderResult:
    from .._load import gate

    if order["action"] == "measure":
        return gate.measure(Member(order["before"]), order["gate"], deadline)
    return gate.judge(member, order["gate"], order.get("baseline"), deadline)


def _drain(member: Member, deadline: float) -> OrderResult:
    """The routers' launchers see the mark and send no more. Then its connections end, the idle ones too."""
    ports = {urlsplit(url).port for url in member.spec()["identity"]["endpoints"]}
    if not member.generation.mark_draining(True):
        time.sleep(_ROUTER_SECONDS)
    while not ports.isdisjoint(sockets.connected_ports()):
        if time.monotonic() >= deadline:
            return order_result("waiting", "it still has requests")
        time.sleep(0.2)
    return order_result("done")
