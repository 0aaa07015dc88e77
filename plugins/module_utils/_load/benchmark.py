"""One row of benchmark.yml. It runs beside a member, whose key and certificates it uses."""

from __future__ import annotations

from .._containers.member import Member
from . import streams
from .messages import Load, Loaded


def measure(load: Load) -> Loaded:
    member, urls, sizes = Member(load["member"]), load["urls"], (load["input_tokens"], load["output_tokens"])
    client = member.client(member.spec()["probes"][0])
    # An engine may compile graphs for its first request of a kind.
    streams.run(client, urls, min(len(urls), 64), len(urls), load["input_tokens"], 2)
    timings, seconds = streams.run(client, urls, load["concurrency"], load["requests"], *sizes)
    problem = next((timing.problem for timing in timings if timing.problem), "")
    return {
        "figures": streams.figures(timings, seconds, load["concurrency"]),
        "problem": member.generation.masked(problem),
    }
