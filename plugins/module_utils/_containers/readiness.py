"""Watches members that were just started until they answer, die, or a slice of time is up."""

from __future__ import annotations

import contextlib
import threading
import time
from typing import Any

from .._host.commands import HostError
from . import lora, probing
from .member import Member, launcher_status

READY = "ready"
LOADING = "loading"
FAILED = "failed"
# Bad signs that may pass: the caller decides for how long to bear them.
DOUBTFUL = "doubtful"
_STATE_FOR = {probing.SERVING: READY, probing.WRONG_ANSWER: FAILED, probing.BUSY: LOADING}

# The first request compiles graphs, which can take minutes.
FIRST_ANSWER_SECONDS = 300
# How long a router's launcher takes to put a replica in.
_JOINING_SECONDS = 1


def watch(references: list[dict[str, Any]], seconds: float) -> dict[str, dict[str, str]]:
    """By replica, its `state` and a `detail` for people. Returns early once one fails or all are ready."""
    deadline = time.monotonic() + seconds
    results: dict[str, dict[str, str]] = {}
    pending = references
    while True:
        for reference in pending:
            state, detail = _look(reference)
            results[reference["replica"]] = {"state": state, "detail": detail}
        pending = [reference for reference in pending if results[reference["replica"]]["state"] != READY]
        if not pending or time.monotonic() > deadline or any(result["state"] == FAILED for result in results.values()):
            break
        time.sleep(0.5)
    for reference in pending:
        if results[reference["replica"]]["state"] == LOADING:
            results[reference["replica"]]["detail"] = Member(reference).last_log_line()
    return results


def _look(reference: dict[str, Any]) -> tuple[str, str]:
    member = Member(reference)
    try:
        trouble = _trouble(member)
        if trouble:
            return trouble
        if not member.spec()["probes"]:  # A follower only has to run; its leader answers for the replica.
            return READY, ""
        if member.spec()["identity"].get("front") and _any_loads(reference.get("relies_on", ())):
            return LOADING, ""
        verdict = _ask_while_watching(member, reference["verify"])
        if verdict.state == probing.NOT_READY:
            return LOADING, verdict.detail
        # The gateway goes by the launcher, so a replica is not ready before that says so too.
        launcher = launcher_status(member.spec()["identity"]) or {}
        if verdict.state == probing.SERVING and launcher.get("state") != probing.SERVING:
            return LOADING, ""
        if verdict.state == probing.SERVING:
            verdict = _ask_further(member, reference) or verdict
        return _trouble(member) or (_STATE_FOR.get(verdict.state, DOUBTFUL), verdict.detail)
    except HostError as error:
        return FAILED, str(error)


def _any_loads(launchers: list[Any]) -> bool:
    """A replica that is down, or that has failed before, is not waited for."""
    for launcher in launchers:
        with contextlib.suppress(OSError):
            status = probing.launcher_state(*launcher)
            if status["state"] not in (probing.SERVING, "draining") and not status["failures"]:
                return True
    return False


def _ask_further(member: Member, reference: dict[str, Any]) -> probing.Verdict | None:
    """The first bad verdict of a request under each adapter's name, and of some through the service's router."""
    probes, routed = lora.probes_for(member, member.spec().get("adapters", ())), reference.get("through")
    if routed and _any_loads(reference["relies_on"]):
        return probing.Verdict(probing.BUSY)
    if routed:
        time.sleep(_JOINING_SECONDS)
    verdict = member.ask(dict(reference["verify"], expect=None), FIRST_ANSWER_SECONDS, [*probes, *(routed or ())])
    return None if verdict.state == probing.SERVING else verdict


def _ask_while_watching(member: Member, verify: dict[str, Any]) -> probing.Verdict:
    """A leader whose follower dies leaves the request hanging, so the members are watched meanwhile."""
    verdicts = [probing.Verdict(probing.NOT_READY)]
    timeout = min(verify["timeout"], FIRST_ANSWER_SECONDS)
    asking = threading.Thread(target=lambda: verdicts.append(member.ask(verify, timeout)), daemon=True)
    asking.start()
    asking.join(2)
    while asking.is_alive() and not _trouble(member):
        asking.join(2)
    return verdicts[-1]


def _trouble(member: Member) -> tuple[str, str] | None:
    if member.is_dead():
        return FAILED, "its container stopped"
    for peer in member.spec()["peers"]:
        try:
            launcher = probing.launcher_state(peer["address"], peer["port"])
        except ConnectionError:
            launcher = {}
        except OSError as error:
            return DOUBTFUL, f"{peer['host']} cannot be reached on {peer['address']} port {peer['port']}: {error}"
        if launcher.get("generation") != member.generation_id or launcher.get("starts") != 1:
            return FAILED, f"the member on {peer['host']} stopped"
    return None
