"""The gate: measures a drained replica before its update, and judges it afterwards.

Both go on in short pieces over several calls. What they have found is in gate.json of the new generation, so a run
that follows a killed one judges against the same figures.
"""

from __future__ import annotations

import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from typing import Any, Sequence

from .._containers import probing
from .._containers.member import Member
from .._host.commands import HostError
from .._host.files import FileState, read_json, write_file
from .._messages import OrderResult, order_result
from . import garbled, streams
from .messages import GateCheck, GateSpec

_MEASURING_SECONDS, _MEASURED_ROUNDS = 20, 5
# Noise only ever adds time. So a slow round is tried again, and the best one counts.
_JUDGING_SECONDS, _JUDGED_ROUNDS = 30, 30
_STALE_SECONDS, _ANSWER_SECONDS = 120, 120
_INPUT_TOKENS, _OUTPUT_TOKENS, _STREAMS = 256, 32, 8
# What a round measures, with the milliseconds below which a difference means nothing.
_FIGURES = {"a token": 1, "the first token": 50, f"a token in {_STREAMS} streams": 2}
# Some faults show only with a prompt from the cache, under load, or now and then. 0 stands for each question once.
_BATCHES = (("when first asked", 0), ("when asked again", 0), ("under load", 32), ("under load", 32))
# It fills more than one block of the prefix cache, and any chat model can answer it.
_OWN_CHECK: GateCheck = {
    "prompt": " ".join(f"Shelf {number} of the store holds {number * 7 % 23 + 2} boxes." for number in range(1, 19))
    + " The code word is lantern. First write the code word. Then write two sentences about the weather.",
    "expect": "(?i)lantern",
}


class _Notes:
    def __init__(self, member: Member) -> None:
        self.path = member.generation.directory / "gate.json"
        self.data: dict[str, Any] = read_json(self.path)

    def part(self, name: str, is_valid: bool) -> dict[str, Any]:
        if not is_valid or name not in self.data:
            self.data[name] = {"rounds": [], "seconds": 0, "batches": 0}
        part: dict[str, Any] = self.data[name]
        return part

    def save(self) -> None:
        write_file(self.path, FileState(json.dumps({**self.data, "time": time.time()}), 0o600, 0))


def measure(old: Member, new: Member, deadline: float) -> OrderResult:
    """An old replica that fails here is no reason to keep it, so the update goes on without its figures."""
    notes, client = _Notes(new), old.client(old.spec()["probes"][0])
    is_recent = time.time() - notes.data.get("time", 0) < _STALE_SECONDS
    before = notes.part("before", is_recent and not notes.data.get("before", {}).get("is_whole"))
    while not before.get("is_whole"):
        if "is_garbled" not in before:  # This also warms it up.
            verdicts = _ask(client, [_OWN_CHECK] * 4)
            before["is_garbled"] = any(v.state != probing.SERVING or garbled.shape_of(v.detail) for v in verdicts)
            before["is_wrong"] = bool(_misses(_OWN_CHECK, [verdict.detail for verdict in verdicts]))
        else:
            problem, count = _add_round(client, before), len(before["rounds"])
            is_enough = count >= _MEASURED_ROUNDS or before["seconds"] >= _MEASURING_SECONDS
            before["is_whole"] = bool(problem) or is_enough
        notes.save()
        if not before.get("is_whole") and time.monotonic() >= deadline:
            return order_result("waiting", f"round {len(before['rounds']) + 1}")
    return order_result("done")


def judge(member: Member, gate: GateSpec, deadline: float) -> OrderResult:
    """Marks the member as verified if it passes."""
    notes, client, container = _Notes(member), member.client(member.spec()["probes"][0]), member.container()
    if container is None or member.is_dead():
        return order_result("failed", "its container stopped")
    before, after = notes.data.get("before", {}), notes.part("after", notes.data.get("container") == container["id"])
    notes.data["container"] = container["id"]
    usual = [statistics.median(column) for column in zip(*before.get("rounds", ()))]
    while after["batches"] < len(_BATCHES) or (usual and _slowdown(usual, after["rounds"], gate) is not None):
        if after["batches"] < len(_BATCHES):
            problem = _bad_answer(client, gate["checks"], before, *_BATCHES[after["batches"]])
            after["batches"] += 1
        elif len(after["rounds"]) >= _JUDGED_ROUNDS or (after["seconds"] >= _JUDGING_SECONDS and after["rounds"][1:]):
            problem = _slowdown(usual, after["rounds"], gate) or ""
        else:
            problem = _add_round(client, after)
        if problem:
            return order_result("failed", member.generation.masked(problem)[:600])
        notes.save()
        if time.monotonic() >= deadline:
            return order_result("waiting", f"round {after['batches'] + len(after['rounds']) + 1}")
    member.mark_verified(container)
    notes.path.unlink()
    speed = usual and f"{min(one[0] for one in after['rounds']):.1f} ms a token, against {usual[0]:.1f} ms before"
    return order_result("done", speed or "its answers only, since there are no figures from before")


def _slowdown(usual: Sequence[float], rounds: Sequence[Sequence[float]], gate: GateSpec) -> str | None:
    """None if the best rounds are fast enough."""
    for (what, slack), old, new in zip(_FIGURES.items(), usual, map(min, zip(*rounds))):
        if new > max(old * (1 + gate["max_slowdown"] / 100), old + slack):
            change = f"{new / old - 1:.0%} slower, and max_slowdown is {gate['max_slowdown']:g}%"
            return f"{what} takes {new:.1f} ms, against {old:.1f} ms before; that is {change}"
    return None if rounds else ""


def _add_round(client: probing.Client, part: dict[str, Any]) -> str:
    """Returns what went wrong, if anything. Whole requests are timed, since a late reader shortens a gap."""
    urls = [client.probe["url"]]
    (alone,), first_seconds = streams.run(client, urls, 1, 1, _INPUT_TOKENS, _OUTPUT_TOKENS)
    together, seconds = streams.run(client, urls, _STREAMS, _STREAMS, _INPUT_TOKENS, _OUTPUT_TOKENS)
    problem = next((timing.problem for timing in (alone, *together) if timing.problem), "")
    if not problem:
        lone, *others = (timing.last / max(timing.tokens, 1) for timing in (alone, *together))
        part["rounds"].append([1000 * figure for figure in (lone, alone.first, statistics.median(others))])
        part["seconds"] += first_seconds + seconds
    return problem


def _bad_answer(client: probing.Client, checks: list[GateCheck], before: dict[str, Any], when: str, count: int) -> str:
    """Our own question counts only as far as the old version answered it well."""
    own: GateCheck = {**_OWN_CHECK, "expect": None if before.get("is_wrong", True) else _OWN_CHECK["expect"]}
    checks = checks if before.get("is_garbled") else [*checks, own]
    asked = list(islice(cycle(checks), max(count, len(checks))))
    verdicts = _ask(client, asked, len(asked) if count else 1)
    for check in checks:
        answers = [v for one, v in zip(asked, verdicts) if one is check and v.state != probing.BUSY]
        subject = f"{when}, the answer to {'our own question' if check is own else repr(check['prompt'][:80])}"
        for verdict in answers:
            if verdict.state != probing.SERVING:
                return f"{subject} fails: {verdict.detail}"
            # What an operator expects may well be a sign alone.
            shape = garbled.shape_of(verdict.detail) if check is own or len(verdict.detail) > 8 else None
            if shape:
                return f"{subject} is garbled, as {shape}: {verdict.detail[:120]!r}"
        for text in _misses(check, [verdict.detail for verdict in answers]):
            return f"{subject} does not match {check['expect']!r}: {text[-120:]!r}"
    return ""


def _ask(client: probing.Client, checks: Sequence[GateCheck], at_once: int = 4) -> list[probing.Verdict]:
    def ask(check: GateCheck) -> probing.Verdict:
        # A reasoning model needs room to reach the words that are expected.
        tokens = 128 if check["prompt"] == _OWN_CHECK["prompt"] else 512
        verify = {"request": True, "prompt": check["prompt"], "expect": None, "tokens": tokens}
        return probing.ask(client, verify, _ANSWER_SECONDS)

    with ThreadPoolExecutor(at_once or 1) as pool:
        return list(pool.map(ask, checks))


def _misses(check: GateCheck, answers: Sequence[str]) -> list[str]:
    try:
        fitting = probing.matching(check["expect"], answers, 5) if check["expect"] else answers
    except probing.BadPattern as problem:
        raise HostError(f"a check's expect {problem}") from None
    return [answer for answer in answers if answer not in fitting]
