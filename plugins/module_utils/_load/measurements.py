"""Starts a measurement of evaluate.yml or benchmark.yml beside a member, and gives its news."""

from __future__ import annotations

import json
import time
from pathlib import Path

from .._containers.member import LocalMember
from .._host.commands import HostError
from . import benchmark, checks, evaluation, worker
from .client import Server
from .messages import PATHS_OF_TASKS, Evaluation, Loaded, Measurement, MeasurementNews, OwnRequest
from .worker import Tell

# Under a load that is too high, a long answer takes long.
_QUESTION_SECONDS, _LOAD_SECONDS = 600, 3600
_MOST_SECONDS = 24 * 3600
# The load of a run that was killed ends after this long.
_UNATTENDED_SECONDS = 120
_REASONING_TOKENS = 2048
_QUOTED_CHARACTERS = 500


def follow(order: Measurement) -> MeasurementNews:
    member, own = LocalMember(order["member"]), _take_own_requests(order["requests_file"])
    job = worker.WorkerJob(
        order["id"], lambda tell: _measure(member, order, own, tell), _MOST_SECONDS, _UNATTENDED_SECONDS
    )
    news = worker.follow(member, member.container(), job, time.monotonic() + order["wait_seconds"])
    return {
        "is_over": news.is_over,
        "detail": news.detail[:_QUOTED_CHARACTERS],
        "evaluation": news.result if "questioning" in order else None,
        "loaded": news.result if "load" in order else None,
    }


def _take_own_requests(path: str | None) -> list[OwnRequest]:
    if path is None:
        return []
    requests: list[OwnRequest] = json.loads(Path(path).read_bytes())
    Path(path).unlink()
    return requests


def _measure(member: LocalMember, order: Measurement, own: list[OwnRequest], tell: Tell) -> Evaluation | Loaded:
    def quote(text: str) -> str:
        return member.generation.masked(text)[:_QUOTED_CHARACTERS]

    if order["has_own_requests"] and not own:
        raise HostError("the process that had your requests was ended on its host")
    spec, seconds = member.spec(), _LOAD_SECONDS if "load" in order else _QUESTION_SECONDS
    if not spec["probes"] or spec["probes"][0]["task"] not in PATHS_OF_TASKS:
        raise HostError("it runs with a task that takes no such requests")
    servers = [Server(member.client(spec["probes"][0]), url, seconds) for url in order["urls"]]
    model, reply = checks.find_model(servers[0], spec, _REASONING_TOKENS)
    # Under load, a row says how its requests fail. But a server that is silent would keep each of them waiting.
    if reply.problem and ("questioning" in order or not reply.status):
        raise HostError(reply.problem_in_full)
    if "questioning" in order:
        return evaluation.evaluate(model, order["questioning"], own, order["shows_text"], quote, tell)
    figures, failure = benchmark.measure(servers, model.path, order["load"], own, tell)
    problem = failure.problem if own and not order["shows_text"] else failure.problem_in_full
    return {"figures": figures, "problem": quote(problem), "version": benchmark.version_of(spec)}
