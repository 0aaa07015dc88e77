"""Waits for a member to answer a real request, and records that it did."""

from __future__ import annotations

import contextlib
import threading
import time
from typing import TYPE_CHECKING, Sequence

from .._formats import Peer
from .._host.changes import Changes
from .._messages import OrderResult, order_result
from . import lora, probing
from .member import Member, has_died, launcher_status

if TYPE_CHECKING:
    from .._orders import Check

# The first request of a kind compiles graphs, which can take minutes.
_FIRST_ANSWER_SECONDS = 300
# How long a router's launcher takes to put a replica in.
_JOINING_SECONDS = 1


def verify(member: Member, check: Check, deadline: float, changes: Changes) -> OrderResult:
    watch = _Watch(member, check, deadline)
    result = watch.look()
    while result["state"] in ("waiting", "doubtful") and time.monotonic() < deadline:
        time.sleep(0.3)
        result = watch.look()
    if result["state"] == "waiting":
        result["detail"] = member.last_log_line()
    if result["state"] == "done":
        # It may have died since it answered.
        container = member.container()
        if container is None or not container["running"] or (check["is_new"] and has_died(container)):
            return order_result("failed", "its container stopped")
        if not check.get("awaits_gate") and member.mark_verified(container):
            changes.note(f"{member.name}: verified (generation {member.generation_id})")
    return result


class _Watch:
    def __init__(self, member: Member, check: Check, deadline: float) -> None:
        self._member, self._check, self._deadline, self._spec = member, check, deadline, member.spec()

    def look(self) -> OrderResult:
        if self._check.get("is_held_back"):  # The mark runs out, and a load may take longer.
            self._member.generation.mark_draining(True)
        if not self._spec["probes"]:  # A follower only has to run. Its leader answers for the replica, and watches it.
            return order_result("done")
        trouble = self._trouble()
        if trouble or (self._spec["identity"]["front"] and _any_loads(self._check.get("relies_on", ()))):
            return trouble or order_result("waiting")
        verdict = self._ask()
        if verdict.state == probing.SERVING and self._launcher_serves():
            verdict = self._ask_further() or verdict
        if verdict.state == probing.SERVING:
            # The gateway goes by the launcher, so a replica is not ready unless that says so too.
            result = order_result("done", verdict.detail) if self._launcher_serves() else order_result("waiting")
        elif verdict.state in (probing.NOT_READY, probing.BUSY):
            result = order_result("waiting")
        else:
            result = order_result("failed" if verdict.state == probing.WRONG_ANSWER else "doubtful", verdict.detail)
        return result if verdict.state == probing.NOT_READY else self._trouble() or result

    def _launcher_serves(self) -> bool:
        expected = "draining" if self._check.get("is_held_back") else probing.SERVING
        return (launcher_status(self._spec["identity"]) or {}).get("state") == expected

    def _ask(self) -> probing.Verdict:
        """Asks in a thread, since a leader whose follower dies leaves the request hanging."""
        verdicts, verify = [probing.Verdict(probing.NOT_READY)], self._check["verify"]
        timeout = min(verify["timeout"], _FIRST_ANSWER_SECONDS)
        asking = threading.Thread(target=lambda: verdicts.append(self._member.ask(verify, timeout)), daemon=True)
        asking.start()
        asking.join(2)
        # Until the launcher has had its own first answer, the engine is compiling, and this call need not wait for it.
        while (
            asking.is_alive() and not self._trouble() and (time.monotonic() < self._deadline or self._launcher_serves())
        ):
            asking.join(2)
        return verdicts[-1]

    def _ask_further(self) -> probing.Verdict | None:
        """The first bad verdict of a request under each adapter's name, and of some through the service's router."""
        routed, verify = self._check.get("through", []), self._check["verify"].copy()
        if routed and _any_loads(self._check["relies_on"]):
            return probing.Verdict(probing.BUSY)
        time.sleep(_JOINING_SECONDS if routed else 0)
        verify["expect"] = None
        verdict = self._member.ask(verify, _FIRST_ANSWER_SECONDS, [*lora.probes_for(self._spec), *routed])
        return None if verdict.state == probing.SERVING else verdict

    def _trouble(self) -> OrderResult | None:
        if not self._check["is_new"]:
            return None
        # Asking the launcher costs far less than asking the runtime.
        if (launcher_status(self._spec["identity"]) or {}).get("starts") != 1 and self._member.is_dead():
            return order_result("failed", "its container stopped")
        return next(filter(None, map(self._trouble_of, self._spec["peers"])), None)

    def _trouble_of(self, peer: Peer) -> OrderResult | None:
        try:
            launcher = probing.launcher_state(peer["address"], peer["port"])
        except ConnectionError:
            launcher = {}
        except OSError as error:
            where = f"{peer['address']} port {peer['port']}"
            return order_result("doubtful", f"{peer['host']} cannot be reached on {where}: {error}")
        is_there = launcher.get("generation") == self._member.generation_id
        if not is_there and not self._check["peers_started"]:
            return order_result("waiting")
        if not is_there or launcher.get("starts") != 1:
            return order_result("failed", f"the member on {peer['host']} stopped")
        return None


def _any_loads(launchers: Sequence[tuple[str, int]]) -> bool:
    """Whether another replica is still in its first load. One that is down or has failed is not waited for."""
    for launcher in launchers:
        with contextlib.suppress(OSError):
            status = probing.launcher_state(*launcher)
            if status["state"] not in (probing.SERVING, probing.ASLEEP, "draining") and not status["failures"]:
                return True
    return False
