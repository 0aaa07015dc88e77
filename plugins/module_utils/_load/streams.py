"""Puts servers under a steady load, and times the requests as `vllm bench serve` does."""

from __future__ import annotations

import queue
import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from typing import Any, Callable, Sequence

from .client import COMPLETIONS, EMBEDDINGS, RERANK, Reply, Server
from .messages import Figures, Percentiles

# With a space before it, each is one token in the usual vocabularies. So no tokenizer is needed.
_WORDS = """time year day way man world life hand part child eye place work week case point group number fact house
water room money story book job word side kind head power game line end car city name team idea body back face level
door art war party music food tree river road light night table paper school state family market fire green"""


def fresh_request(path: str, input_tokens: int, output_tokens: int) -> tuple[str, dict[str, Any]]:
    """A request that no cache has seen, for the task that is served on the path."""
    text = " ".join(random.choices(_WORDS.split(), k=input_tokens))
    if path == EMBEDDINGS:
        return path, {"input": text}
    if path == RERANK:
        return path, {"query": "story", "documents": [text]}
    body = {"prompt": text, "max_tokens": output_tokens, "ignore_eos": True, "temperature": 0}
    return COMPLETIONS, {**body, "stream": True, "stream_options": {"include_usage": True}}


def run(
    servers: Sequence[Server], concurrency: int, requests: int, request: Callable[[int], tuple[str, dict[str, Any]]]
) -> tuple[list[Reply], float]:
    """Returns the replies, and the seconds that all took. Each server gets its share of the streams."""
    free: queue.Queue[Server] = queue.Queue()
    for server in islice(cycle(servers), max(concurrency, len(servers))):
        free.put(server)

    def send(number: int) -> Reply:
        server = free.get()
        try:
            return server.send(*request(number))._replace(content="", reasoning="", numbers=())
        finally:
            free.put(server)

    began = time.perf_counter()
    with ThreadPoolExecutor(concurrency) as pool:
        return list(pool.map(send, range(requests))), time.perf_counter() - began


def figures(replies: Sequence[Reply], seconds: float, concurrency: int) -> Figures:
    good = [reply for reply in replies if not reply.problem]
    return {
        "concurrency": concurrency,
        "requests": len(replies),
        "failed": len(replies) - len(good),
        "requests_per_second": round(len(good) / seconds, 3),
        "output_tokens_per_second": round(sum(reply.tokens for reply in good) / seconds, 2),
        "ttft_ms": _percentiles([reply.first for reply in good]),
        "tpot_ms": _percentiles([(one.last - one.first) / (one.tokens - 1) for one in good if one.tokens > 1]),
    }


def _percentiles(seconds: Sequence[float]) -> Percentiles:
    ordered = sorted(seconds) or [0]

    def at(share: float) -> float:
        below, rest = divmod(share * (len(ordered) - 1), 1)
        pair = ordered[int(below) : int(below) + 2]
        return round(1000 * (pair[0] + rest * (pair[-1] - pair[0])), 2)

    return {"p50": at(0.5), "p99": at(0.99)}
