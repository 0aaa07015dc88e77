"""Sends one request to an engine's OpenAI routes, and reads the reply as a careful client would.

The gate, evaluate.yml and benchmark.yml all ask through `send`.
"""

from __future__ import annotations

import errno
import http.client
import json
import time
from contextlib import closing
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from .._containers.probing import Client, connect
from .messages import EMBEDDINGS, RERANK

# Room for a stream of 131,072 tokens, each in an event of its own.
_LARGEST_REPLY = 64 << 20
_SILENCE_SECONDS = 600
_QUOTED_CHARACTERS = 4000
_BUSY_STATUSES = (429, 503)
# MindIE answers 422 or 424 where the other engines answer 400.
_REFUSING_STATUSES = (400, 404, 405, 413, 422, 424, 501)


class ToolCall(NamedTuple):
    id: str = ""
    type: str = ""
    name: str = ""
    arguments: str = ""


class Reply(NamedTuple):
    # 0 if none came.
    status: int = 0
    # Why there is no answer, in our words. `quote` has the engine's own, which may repeat the request.
    problem: str = ""
    quote: str = ""
    content: str = ""
    reasoning: str = ""
    calls: Sequence[ToolCall] = ()
    finish_reason: str = ""
    # A vector for each input of an embedding, or one score for each document of a reranking.
    numbers: Sequence[Sequence[float]] = ()
    # Seconds from sending the request to its first and last token.
    first: float = 0
    last: float = 0
    tokens: int = 0

    @property
    def text(self) -> str:
        return f"{self.reasoning} {self.content}".strip()

    @property
    def seconds_a_token(self) -> float:
        """For each token after the first. A chunk may hold several, so chunks are not counted."""
        return (self.last - self.first) / (self.tokens - 1) if self.tokens > 1 else 0

    @property
    def is_busy(self) -> bool:
        return self.status in _BUSY_STATUSES

    @property
    def is_refusal(self) -> bool:
        """Whether the engine says that it does not take such a request."""
        return self.status in _REFUSING_STATUSES

    @property
    def problem_in_full(self) -> str:
        return f"{self.problem}: {self.quote}" if self.quote else self.problem


class Server(NamedTuple):
    """One server of a replica, with the key and certificates of a member on this host."""

    client: Client
    url: str
    # How long a whole reply may take.
    seconds: float

    def send(self, path: str, body: Mapping[str, Any]) -> Reply:
        """Raises nothing: whatever goes wrong is the reply's `problem`."""
        try:
            status, pieces = self._receive(path, {**body, "model": self.client.probe["model"]})
        except (OSError, http.client.HTTPException) as error:
            return Reply(
                problem=f"{self.url} gives no whole answer: {getattr(error, 'strerror', None) or type(error).__name__}"
            )
        except ValueError:  # Its text would quote the headers.
            return Reply(problem=f"no request can be made of {self.url} with this API key")
        text = b"".join(piece for __, piece in pieces).decode(errors="replace")
        if status != 200:
            return Reply(status, f"{self.url} answers {status}", text[:_QUOTED_CHARACTERS])
        try:
            if path in (EMBEDDINGS, RERANK):
                reply = _read_numbers(json.loads(text), pieces[-1][0])
            else:
                reply = _read_choices(
                    list(_events(pieces)) if body.get("stream") else [(pieces[-1][0], json.loads(text))]
                )
        except (ValueError, LookupError, TypeError, AttributeError):
            return Reply(status, f"the answer of {self.url} is not in OpenAI's form", text[:_QUOTED_CHARACTERS])
        if not reply.finish_reason:
            last_event = text[max(text.rfind("data: {"), 0) :].strip()
            return Reply(status, f"the answer of {self.url} broke off", last_event[:_QUOTED_CHARACTERS])
        return reply

    def _receive(self, path: str, body: Mapping[str, Any]) -> tuple[int, list[tuple[float, bytes]]]:
        """The status, and each piece of the body with its time. Parsing comes later, so that it spoils no time."""
        tls = self.client.tls() if self.url.startswith("https:") else None
        data, pieces, size = json.dumps(body).encode(), [], 0
        with closing(connect(self.url, min(self.seconds, _SILENCE_SECONDS), tls)) as connection:
            began = time.perf_counter()
            connection.request("POST", path, data, self.client.headers)
            with connection.getresponse() as response:
                for piece in iter(lambda: response.read1(1 << 16), b""):
                    seconds, size = time.perf_counter() - began, size + len(piece)
                    if seconds > self.seconds or size > _LARGEST_REPLY:
                        raise OSError(errno.ETIMEDOUT, f"it has not ended after {seconds:.0f} s and {size} bytes")
                    pieces.append((seconds, piece))
                return response.status, pieces


def _events(pieces: Sequence[tuple[float, bytes]]) -> Iterator[tuple[float, dict[str, Any]]]:
    rest = b""
    for seconds, piece in pieces:
        *lines, rest = (rest + piece).split(b"\n")
        yield from ((seconds, json.loads(line[5:])) for line in lines if line.startswith((b"data: {", b"data:{")))


def _read_numbers(whole: dict[str, Any], seconds: float) -> Reply:
    rows = sorted(whole.get("data") or whole["results"], key=lambda row: row.get("index", 0))
    vectors = [row["embedding"] if "embedding" in row else [row["relevance_score"]] for row in rows]
    # The OpenAI client asks for base64, so an operator's own request may too. Such a vector is not looked into.
    numbers = [[float(number) for number in vector] for vector in vectors if not isinstance(vector, str)]
    return Reply(200, finish_reason="stop", numbers=numbers, first=seconds, last=seconds)


def _read_choices(events: Sequence[tuple[float, dict[str, Any]]]) -> Reply:
    """A reply that is not streamed reads as a stream of one event."""
    timed = [(seconds, choice) for seconds, event in events for choice in event.get("choices") or ()]
    timed = [(seconds, choice) for seconds, choice in timed if not choice.get("index")]
    if not timed or any(event.get("error") for __, event in events):
        return Reply()
    parts = [choice.get("delta") or choice.get("message") or {"content": choice.get("text")} for __, choice in timed]
    # A chat's first event may hold only the role, and come before any token.
    token_times = [
        seconds for (seconds, __), part in zip(timed, parts) if any(part[key] for key in part if key != "role")
    ]
    # MindIE gives the usage with the last choice, and the others after it.
    counts = [event["usage"]["completion_tokens"] for __, event in events if event.get("usage")]
    reasons = [choice["finish_reason"] for __, choice in timed if choice.get("finish_reason")]
    return Reply(
        status=200,
        content="".join(part.get("content") or "" for part in parts),
        reasoning="".join(part.get("reasoning") or part.get("reasoning_content") or "" for part in parts),
        calls=_join_calls(parts, is_streamed="delta" in timed[0][1]),
        finish_reason="" if not reasons or reasons[-1] in ("abort", "error") else reasons[-1],
        first=token_times[0] if token_times else timed[0][0],
        last=timed[-1][0],
        tokens=int(counts[-1]) if counts else len(timed),
    )


def _join_calls(parts: Sequence[Mapping[str, Any]], is_streamed: bool) -> list[ToolCall]:
    """A stream sends a call in pieces that share an index. They are joined as OpenAI's client joins them."""
    calls: dict[object, ToolCall] = {}
    for part in parts:
        for position, piece in enumerate(part.get("tool_calls") or ()):
            index, function = piece.get("index") if is_streamed else position, piece.get("function") or {}
            call = calls.get(index, ToolCall())
            calls[index] = ToolCall(
                id=call.id or piece.get("id") or "",
                type=call.type or piece.get("type") or "",
                name=call.name + (function.get("name") or ""),
                arguments=call.arguments + (function.get("arguments") or ""),
            )
    return list(calls.values())
