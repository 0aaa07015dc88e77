"""Carries out the orders for one member, in turn, until one fails or has to wait. `_orders.py` says what each means."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Mapping, cast
from urllib.parse import urlsplit

from .._host import sockets
from .._host.changes import Changes
from .._host.commands import HostError
from .._messages import OrderResult, Secrets, order_result
from . import caches, history, log_files, lora, readiness, reserve, staging
from .member import LocalMember

if TYPE_CHECKING:
    from .._orders import AwaitReplaced, ForReplaced, Judge, Measure, MemberOrder

# These may take long, so they come after all else that the host has to do.
_WAITING_ACTIONS = ("read ahead", "drain", "verify", "measure", "judge", "await replaced")
# How long a router may take to drop a replica, and to hand on a request that it has just accepted.
_ROUTER_SECONDS = 3


class MemberOrders:
    def __init__(
        self, orders: dict[int, MemberOrder], launcher: Mapping[str, str], secrets: Secrets, changes: Changes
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
                    self.results[position] = self._carry_out(
                        order, LocalMember(order["member"], self._changes.check_mode)
                    )
                except (HostError, OSError) as error:
                    self.results[position] = order_result("failed", str(error))
            if self.results[position]["state"] != "done":
                return

    def wait(self, deadline: float) -> None:
        self._deadline = deadline
        self.act()

    def _carry_out(self, order: MemberOrder, member: LocalMember) -> OrderResult:
        deadline, result = self._deadline or 0, order_result("done")
        if order["action"].endswith(" replaced"):
            from . import replaced  # Only here, since a host compiles it on every call.

            return replaced.carry_out(cast("ForReplaced | AwaitReplaced", order), deadline, self._changes)
        if order["action"] == "verify":
            return readiness.verify(member, order["check"], deadline, self._changes)
        if order["action"] == "measure" or order["action"] == "judge":
            result = _at_the_gate(order, member, deadline)
            self._note(member, order["action"] == "judge" and result["state"] == "done", "verified")
            return result
        if order["action"] == "adapt":
            return lora.adapt(member, order["adapters"], order["verify"], deadline, self._changes)
        if order["action"] == "read ahead":
            return _read_ahead(member, order["weights"], self._secrets["seed"], deadline)
        if order["action"] == "drain":
            return _drain(member, deadline)
        if order["action"] == "stage":
            result["changes"] = staging.stage(order["spec"], self._launcher, self._secrets, self._changes)
        elif order["action"] == "abandon":
            # Where the start got nowhere, the old container is still there, and may be serving.
            if member.runs_this_generation(member.container()):
                result["logs"] = log_files.collect(member)
                self._note(member, member.stop(), "stopped")
                caches.discard(member.generation)
        else:
            self._change(order, member)
        return result

    def _change(self, order: MemberOrder, member: LocalMember) -> None:
        if order["action"] == "start":
            self._note(member, member.start(self._launcher, order["baseline"]), "started")
        elif order["action"] == "stop":
            self._note(member, member.stop(), "stopped")
        elif order["action"] == "discard":
            self._note(member, member.discard(), "discarded")
        elif order["action"] == "remove":
            self._note(member, member.remove(), "absent")
        elif order["action"] == "resume":
            self._note(member, member.generation.mark_draining(False), "back in its routers")
        elif order["action"] == "forget secrets":
            self._note(member, member.forget_secrets(), "its old secrets deleted")
        elif order["action"] == "tidy":
            caches.remove_others(member.generation)
            reserve.write_or_warn("the shelf", lambda: history.clear_generations(member.name, member.generation_id))
        else:
            raise HostError(f"{order['action']} is no order for a member")

    def _note(self, member: LocalMember, changed: bool, words: str) -> None:
        if changed:
            self._changes.note(f"{member.name}: {words} (generation {member.generation_id})")


def _at_the_gate(order: Measure | Judge, member: LocalMember, deadline: float) -> OrderResult:
    from .._load import gate

    if order["action"] == "measure":
        return gate.measure(member, order["gate"], deadline)
    return gate.judge(member, order["gate"], order["baseline"] or member.generation.baseline(), deadline)


def _read_ahead(member: LocalMember, weights: str, run: str, deadline: float) -> OrderResult:
    from .._weights.read_ahead import read_ahead

    progress = read_ahead(Path(weights), member.generation.directory.with_name(".read-ahead"), run, deadline)
    return order_result("done" if progress.is_done else "waiting", progress.detail)


def _drain(member: LocalMember, deadline: float) -> OrderResult:
    """The routers' launchers see the mark and send no more. Then its connections end, the idle ones too."""
    ports = {urlsplit(url).port for url in member.spec()["identity"]["endpoints"]}
    if not member.generation.mark_draining(True):
        time.sleep(_ROUTER_SECONDS)
    while not ports.isdisjoint(sockets.connected_ports()):
        if time.monotonic() >= deadline:
            return order_result("waiting", "it still has requests")
        time.sleep(0.2)
    return order_result("done")
