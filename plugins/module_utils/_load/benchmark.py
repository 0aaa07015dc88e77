"""One row of benchmark.yml. It runs beside a member, whose key and certificates it uses."""

from __future__ import annotations

from .._containers.member import Member
from . import streams
from .client import COMPLETIONS, Server
from .messages import Load, Loaded

_REPLY_SECONDS = 3600


def measure(load: Load) -> Loaded:
    member, sizes = Member(load["member"]), (load["input_tokens"], load["output_tokens"])
    servers = [Server(member.client(member.spec()["probes"][0]), url, _REPLY_SECONDS) for url in load["urls"]]
    # An engine may compile graphs for its first request of a kind.
    streams.run(
        servers, min(len(servers), 64), len(servers), lambda __: streams.fresh_request(COMPLETIONS, sizes[0], 2)
    )
    replies, seconds = streams.run(
        servers, load["concurrency"], load["requests"], lambda __: streams.fresh_request(COMPLETIONS, *sizes)
    )
    problem = next((reply.problem_in_full for reply in replies if reply.problem), "")
    return {
        "figures": streams.figures(replies, seconds, load["concurrency"]),
        "problem": member.generation.masked(problem)[:400],
    }
