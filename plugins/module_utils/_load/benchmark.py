"""One row of benchmark.yml, and the version that it was measured on."""

from __future__ import annotations

import hashlib
import re
import statistics
from itertools import count
from typing import Any, Sequence

from .._formats import Spec
from . import streams
from .client import Reply, Server
from .messages import EMBEDDINGS, RERANK, Figures, Load, MeasuredVersion, OwnRequest, Target
from .worker import Tell

_MOST_WARMED_AT_ONCE = 64
# Flags and variables with such names say where a member runs, and not what.
_OF_THE_PLACE = re.compile(r"(?i)(^|[-_])(host|ip|addr|address|port|rank|ifname|devices|proxy)s?($|[-_])")
_ADDRESS = re.compile(r"\b\d{1,3}(\.\d{1,3}){3}\b")


def measure(
    servers: Sequence[Server], path: str, load: Load, own: Sequence[OwnRequest], tell: Tell
) -> tuple[Figures, Reply]:
    """Also returns the first reply that failed, or an empty one."""
    sent = count(1)

    def request(number: int) -> tuple[str, dict[str, Any]]:
        tell(f"request {next(sent)}")
        if own:
            return _replayed(own[number % len(own)], load["output_tokens"])
        return streams.fresh_request(path, load["input_tokens"], load["output_tokens"])

    def short_request(__: int) -> tuple[str, dict[str, Any]]:
        return streams.fresh_request(path, load["input_tokens"], 2)

    # An engine may compile graphs for its first request of a kind.
    streams.run(servers, min(len(servers), _MOST_WARMED_AT_ONCE), len(servers), short_request)
    concurrency, target = load["concurrency"], load["target"]
    if target is None:
        replies, seconds = streams.run(servers, concurrency, load["requests"], request)
    else:
        replies = streams.run_steadily(servers, concurrency, load["requests"], request, load["ramp_seconds"])
        # Little's law: with every stream always busy, this is how long these requests took together.
        good = [reply.last for reply in replies if not reply.problem]
        seconds = statistics.mean(good or [1]) * len(replies) / concurrency
    figures = streams.figures(replies, seconds, concurrency)
    if target is not None:
        figures["within_target"] = sum(_meets(target, reply) for reply in replies)
    return figures, next((reply for reply in replies if reply.problem), Reply())


def _replayed(request: OwnRequest, output_tokens: int) -> tuple[str, dict[str, Any]]:
    body = request["body"]
    if request["path"] in (EMBEDDINGS, RERANK):
        return request["path"], body
    limit = {} if body.get("max_tokens") or body.get("max_completion_tokens") else {"max_tokens": output_tokens}
    return request["path"], {**body, **limit, **streams.STREAMED}


def _meets(target: Target, reply: Reply) -> bool:
    is_prompt = 1000 * reply.first <= target.get("ttft_ms", float("inf"))
    is_fluent = 1000 * reply.seconds_a_token <= target.get("tpot_ms", float("inf"))
    return is_prompt and is_fluent and not reply.problem


def version_of(spec: Spec) -> MeasuredVersion:
    values = {"setup": spec["setup"], "revision": spec["revision"] or "", **spec["files"]}
    for process in spec["processes"][:1]:
        values.update(process["env"])
        flag = "the command and its model"
        for word in process["argv"]:
            flag = word.partition("=")[0] if word.startswith("--") else flag
            values[flag] = f"{values.get(flag, '')} {word}"
    settings = {
        name: hashlib.sha256(_ADDRESS.sub("", value).encode()).hexdigest()[:8]
        for name, value in values.items()
        if value and not _OF_THE_PLACE.search(name)
    }
    image, parallel = spec["container"]["image"], spec["identity"]["parallel"]
    return {"image": image, "image_id": spec["image_id"], "parallel": parallel, "settings": settings}
