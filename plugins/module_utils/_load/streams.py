"""Puts servers under a steady load, and times the requests as `vllm bench serve` does."""

from __future__ import annotations

import queue
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle, islice
from typing import Any, Callable, Dict, Sequence, Tuple

from .client import Reply, Server
from .messages import COMPLETIONS, EMBEDDINGS, RERANK, Figures, Percentiles

STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
# A request that fails at once must not make its stream hammer the server.
_PAUSE_SECONDS = 0.1
# With a space before it, each is one token in the usual vocabularies. So no tokenizer is needed.
_WORDS = """time year day way man world life hand part child eye place work week case point group number fact house
water room money story book job word side kind head power game line end car city name team idea body back face level
door art war party music food tree river road light night table paper school state family market fire green"""

# Gives the path and the body of the request with that number.
Requests = Callable[[int], Tuple[str, Dict[str, Any]]]


def fresh_request(path: str, input_tokens: int, output_tokens: int) -> tuple[str, dict[str, Any]]:
    """A request that no cache has seen, for the task that is served on the path."""
    text = " ".join(random.choices(_WORDS.split(), k=input_tokens))
    if path == EMBEDDINGS:
        return path, {"input": text}
    if path == RERANK:
        return path, {"query": "story", "documents": [text]}
    body = {"prompt": text, "max_tokens": output_tokens, "ignore_eos": True, "temperature": 0}
    return COMPLETIONS, {**body, **STREAMED}


def run(servers: Sequence[Server], concurrency: int, requests: int, request: Requests) -> tuple[list[Reply], float]:
    """Returns the replies, and the seconds that all took. Each server gets its share of the streams."""
    free: queue.Queue[Server] = queue.Queue()
    for server in islice(cycle(servers), max(concurrency, len(servers))):
        free.put(server)

    def send(number: int) -> Reply:
        server = free.get()
        try:
            return _timed(server, request(number))
        finally:
            free.put(server)

    began = time.perf_counter()
    with ThreadPoolExecutor(concurrency) as pool:
        return list(pool.map(send, range(requests))), time.perf_counter() - began


def run_steadily(
    servers: Sequence[Server], concurrency: int, requests: int, request: Requests, ramp_seconds: float
) -> list[Reply]:
    """Returns only replies that had all other streams beside them, as the requests of a busy day do.

    Streams that begin together would queue for their first tokens, and the last requests would run alone. So each
    stream begins at its own time with a request that does not count, and goes on until all that count are back.
    """
    replies: list[Reply] = []
    numbers, tickets, is_over = count(), count(), threading.Event()

    def stream(position: int) -> None:
        server = servers[position % len(servers)]
        time.sleep(ramp_seconds * position / concurrency)
        _timed(server, request(next(numbers)))
        while not is_over.is_set():
            counts = next(tickets) < requests
            reply = _timed(server, request(next(numbers)))
            if counts:
                replies.append(reply)
            if len(replies) == requests:
                is_over.set()
            if reply.problem:
                time.sleep(_PAUSE_SECONDS)

    for position in range(concurrency):
        threading.Thread(target=stream, args=(position,), daemon=True).start()
    is_over.wait()
    return replies


def _timed(server: Server, request: tuple[str, dict[str, Any]]) -> Reply:
    """Without the answer itself, which 100,000 requests would fill the memory with."""
    return server.send(*request)._replace(content="", reasoning="", calls=(), numbers=())


def figures(replies: Sequence[Reply], seconds: float, concurrency: int) -> Figures:
    good = [reply for reply in replies if not reply.problem]
    return {
        "concurrency": concurrency,
        "requests": len(replies),
        "failed": len(replies) - len(good),
        "requests_per_second": round(len(good) / seconds, 3),
        "output_tokens_per_second": round(sum(reply.tokens for reply in good) / seconds, 2),
        "ttft_ms": _percentiles([reply.first for reply in good]),
        "tpot_ms": _percentiles([reply.seconds_a_token for reply in good if reply.tokens > 1]),
    }


def _percentiles(seconds: Sequence[float]) -> Percentiles:
    ordered = sorted(seconds) or [0]

    def at(share: float) -> float:
        below, rest = divmod(share * (len(ordered) - 1), 1)
        pair = ordered[int(below) : int(below) + 2]
        return round(1000 * (pair[0] + rest * (pair[-1] - pair[0])), 2)

    return {"p50": at(0.5), "p95": at(0.95), "p99": at(0.99)}
