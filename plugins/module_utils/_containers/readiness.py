"""Waits for a member to answer a real request, and records that it did.

An answer can take minutes, and a call must end within seconds of its deadline, or it holds up every other service.
Until the launcher has had its own first answer, our request only looks for trouble, and is dropped at the deadline.
After that a worker asks, which outlives the call, and a later call fetches its verdict.
"""

from __future__ import annotations

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Callable, Sequence

from .._formats import Peer, ProbeSpec, VerifySpec
from .._host.changes import Changes
from .._messages import OrderResult, order_result
from . import lora, probing
from .member import LocalMember, has_died, launcher_status

if TYPE_CHECKING:
    from .._orders import Check

# The first request of a kind compiles graphs, which can take minutes.
_FIRST_ANSWER_SECONDS = 300
# How long a router's launcher takes to put a replica in.
_JOINING_SECONDS = 1
# How long we wait for an answer before we look again whether a member has died.
_LOOK_SECONDS = 2
# The controller ends the wait at verify.timeout. The worker lasts a little longer, so that the controller says why.
_WORKER_MARGIN_SECONDS = 60
_DOUBTFUL = (probing.SILENT, probing.FAILING, probing.ASLEEP)


def verify(member: LocalMember, check: Check, deadline: float, changes: Changes) -> OrderResult:
    if check.get("is_held_back"):
        member.generation.hold_back()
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
    def __init__(self, member: LocalMember, check: Check, deadline: float) -> None:
        self._member, self._check, self._deadline, self._spec = member, check, deadline, member.spec()

    def look(self) -> OrderResult:
        if not self._spec["probes"]:  # A follower only has to run. Its leader answers for the replica, and watches it.
            return order_result("done")
        trouble = self._trouble()
        if trouble or (self._spec["identity"]["front"] and _any_loads(self._check.get("relies_on", ()))):
            return trouble or order_result("waiting")
        verdict = self._ask()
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
        routed = self._check.get("through", [])
        further = [*lora.probes_for(self._spec), *routed]
        if not self._launcher_serves():
            verdict = self._ask_until_the_deadline()
            # With further questions to ask, a good answer is not enough.
            return probing.Verdict(probing.BUSY) if further and verdict.state == probing.SERVING else verdict
        if routed and _any_loads(self._check["relies_on"]):
            return probing.Verdict(probing.BUSY)
        return self._ask_in_a_worker(further)

    def _ask_until_the_deadline(self) -> probing.Verdict:
        """Asks in a thread, since a leader whose follower dies leaves the request hanging."""
        verdicts, verify = [probing.Verdict(probing.NOT_READY)], self._check["verify"]
        timeout = min(verify["timeout"], _FIRST_ANSWER_SECONDS)
        asking = threading.Thread(target=lambda: verdicts.append(self._member.ask(verify, timeout)), daemon=True)
        asking.start()
        asking.join(_LOOK_SECONDS)
        while asking.is_alive() and time.monotonic() < self._deadline and not self._trouble():
            asking.join(_LOOK_SECONDS)
        return verdicts[-1]

    def _ask_in_a_worker(self, further: Sequence[ProbeSpec]) -> probing.Verdict:
        from .._load import worker  # Only here, since a host compiles it on every call.

        verify = self._check["verify"]
        job = worker.WorkerJob(
            ["verify", verify, further],
            lambda tell: self._ask_until_it_is_clear(verify, further, tell),
            verify["timeout"] + _WORKER_MARGIN_SECONDS,
        )
        news = worker.follow(self._member, self._member.container(), job, time.monotonic() + _LOOK_SECONDS)
        if news.result:
            return probing.Verdict(*news.result)
        return probing.Verdict(probing.FAILING, news.detail) if news.detail else probing.Verdict(probing.BUSY)

    def _ask_until_it_is_clear(
        self, verify: VerifySpec, further: Sequence[ProbeSpec], tell: Callable[[str], None]
    ) -> probing.Verdict:
        """The worker's job. It tells of a doubt while it asks again, so that the controller sees the doubt last."""
        verdict = self._ask_all(verify, further)
        while verdict.state in _DOUBTFUL:
            time.sleep(_LOOK_SECONDS)
            verdict = self._ask_all(verify, further)
            tell(verdict.detail if verdict.state in _DOUBTFUL else "")
        return verdict

    def _ask_all(self, verify: VerifySpec, further: Sequence[ProbeSpec]) -> probing.Verdict:
        """The first bad verdict of the member, of each adapter's name, and of some requests through the router."""
        verdict = self._member.ask(verify, min(verify["timeout"], _FIRST_ANSWER_SECONDS))
        if verdict.state != probing.SERVING or not further:
            return verdict
        time.sleep(_JOINING_SECONDS if self._check.get("through") else 0)
        later = self._member.ask({**verify, "expect": None}, _FIRST_ANSWER_SECONDS, further)
        return verdict if later.state == probing.SERVING else later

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
    """Whether another replica is still in its first load. A replica that is down or has failed does not count."""
    # Side by side, since each host that is down takes seconds to show it.
    with ThreadPoolExecutor(len(launchers) or 1) as pool:
        return any(pool.map(_loads, launchers))


def _loads(launcher: tuple[str, int]) -> bool:
    try:
        status = probing.launcher_state(*launcher)
    except OSError:
        return False
    return status["state"] not in (probing.SERVING, probing.ASLEEP, "draining") and not status["failures"]
