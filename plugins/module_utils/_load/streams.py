"""Streams completions of fresh prompts, and times them as `vllm bench serve` does."""

from __future__ import annotations

import http.client
import json
import queue
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle, islice
from typing import Any, Iterator, NamedTuple, Sequence

from .._containers.probing import Client, connect
from .messages import Figures, Percentiles

_SILENCE_SECONDS = 600
# With a space before it, each is one token in the usual vocabularies. So no tokenizer is needed.
_WORDS = """time year day way man world life hand part child eye place work week case point group number fact house
water room money story book job word side kind head power game line end car city name team idea body back face level
door art war party music food tree river road light night table paper school state family market fire green"""


class Timing(NamedTuple):
    """Seconds from sending a request to its first and last token."""

    first: float = 0
    last: float = 0
    tokens: int = 0
    problem: str = ""


def run(
    client: Client, urls: Sequence[str], concurrency: int, requests: int, input_tokens: int, output_tokens: int
) -> tuple[list[Timing], float]:
    """Returns each request's timing, and the seconds that all took. Each server gets its share of the streams."""
    free: queue.Queue[str] = queue.Queue()
    for url in islice(cycle(urls), max(concurrency, len(urls))):
        free.put(url)

    def one(__: int) -> Timing:
        url, prompt = free.get(), " ".join(random.choices(_WORDS.split(), k=input_tokens))
        try:
            return _stream(client, url, prompt, output_tokens)
        except (OSError, ValueError, LookupError, TypeError, AttributeError, http.client.HTTPException) as error:
            return Timing(problem=f"{url}: {error!r}")
        finally:
            free.put(url)

    began = time.perf_counter()
    with ThreadPoolExecutor(concurrency) as pool:
        return list(pool.map(one, range(requests))), time.perf_counter() - began


def figures(timings: Sequence[Timing], seconds: float, concurrency: int) -> Figures:
    good = [timing for timing in timings if not timing.problem]
    return {
        "concurrency": concurrency,
        "requests": len(timings),
        "failed": len(timings) - len(good),
        "requests_per_second": round(len(good) / seconds, 3),
        "output_tokens_per_second": round(sum(timing.tokens for timing in good) / seconds, 2),
        "ttft_ms": _percentiles([timing.first for timing in good]),
        "tpot_ms": _percentiles([(one.last - one.first) / (one.tokens - 1) for one in good if one.tokens > 1]),
    }


def _percentiles(seconds: Sequence[float]) -> Percentiles:
    ordered = sorted(seconds) or [0]

    def at(share: float) -> float:
        below, rest = divmod(share * (len(ordered) - 1), 1)
        pair = ordered[int(below) : int(below) + 2]
        return round(1000 * (pair[0] + rest * (pair[-1] - pair[0])), 2)

    return {"p50": at(0.5), "p99": at(0.99)}


def _stream(client: Client, url: str, prompt: str, tokens: int) -> Timing:
    body = {"model": client.probe["model"], "prompt": prompt, "max_tokens": tokens, "ignore_eos": True}
    body.update(temperature=0, stream=True, stream_options={"include_usage": True})
    with closing(connect(url, _SILENCE_SECONDS, client.tls() if url.startswith("https:") else None)) as connection:
        began = time.perf_counter()
        connection.request("POST", "/v1/completions", json.dumps(body).encode(), client.headers)
        with connection.getresponse() as response:
            if response.status != 200:
                return Timing(problem=f"{url} answers {response.status}: {response.read(300).decode(errors='replace')}")
            pieces = [(time.perf_counter() - began, piece) for piece in iter(lambda: response.read1(1 << 16), b"")]
    events = list(_events(pieces))
    chosen = [(seconds, event["choices"][0]) for seconds, event in events if event.get("choices")]
    if not any(choice.get("finish_reason") for __, choice in chosen):
        return Timing(problem=f"the answer of {url} broke off")
    # MindIE gives the usage with the last choice, and the others after it.
    counts = [event["usage"]["completion_tokens"] for __, event in events if event.get("usage")]
    return Timing(chosen[0][0], chosen[-1][0], counts[-1] if counts else len(chosen))


def _events(pieces: Sequence[tuple[float, bytes]]) -> Iterator[tuple[float, dict[str, Any]]]:
    rest = b""
    for seconds, piece in pieces:
        *lines, rest = (rest + piece).split(b"\n")
        yield from ((seconds, json.loads(line[5:])) for line in lines if line.startswith((b"data: {", b"data:{")))
