"""Questions whose answers a program can check. Each is made from a seed, so no data set is needed.

A check takes the model and a source of chance, asks, and says how the answer came out.
"""

from __future__ import annotations

import math
from random import Random
from typing import Any, Callable, NamedTuple, Sequence

from .._containers import probing
from .._host.commands import HostError
from . import garbled
from .client import CHAT, COMPLETIONS, EMBEDDINGS, RERANK, Reply, Server
from .messages import GateCheck

PASSED = "passed"
WRONG = "wrong"  # The server did its part, and the model did not.
GARBLED = "garbled"
UNANSWERED = "unanswered"
BUSY = "busy"  # Turned away for now.
REFUSED = "refused"  # The server does not take such a request.
NO_ANSWER = (UNANSWERED, BUSY, REFUSED)
ERRORS = (GARBLED, *NO_ANSWER)

# Some faults never show at temperature 0. Sampling also makes the answers independent, as comparing rates needs.
_TEMPERATURE = 0.7
# The names by which chat templates switch reasoning off. A template ignores those that it does not know.
_WITHOUT_REASONING = {"enable_thinking": False, "thinking": False}
_PLAIN_TOKENS = 64
# A reasoning model needs room to reach the words that an operator expects.
_OPERATORS_TOKENS = 512
_MATCH_SECONDS = 5
# What an operator expects may well be a sign alone, which is no garbled answer.
_SHORTEST_GARBLED = 9
# So many fill more than one block of the prefix cache.
_SHELVES = 18
_THINGS = ("apples", "bricks", "candles", "drums", "forks", "gloves", "hammers", "kettles", "mirrors", "pencils")
_CITIES = ("Berlin", "Cairo", "Dublin", "Lima", "Madrid", "Nairobi", "Oslo", "Paris", "Seoul", "Vienna")
_PATHS = {"generate": (CHAT, COMPLETIONS), "embed": (EMBEDDINGS, RERANK), "rerank": (RERANK,)}


class Outcome(NamedTuple):
    kind: str
    # It follows the words "the answer".
    why: str = ""
    answer: str = ""


class Model(NamedTuple):
    """A server, and the route on which it does its task."""

    server: Server
    path: str

    @property
    def generates(self) -> bool:
        return self.path in (CHAT, COMPLETIONS)

    def ask(self, prompt: str, tokens: int, **fields: Any) -> Reply:
        body: dict[str, Any] = {"max_tokens": tokens, "temperature": _TEMPERATURE, "stream": False}
        if self.path == COMPLETIONS:
            return self.server.send(COMPLETIONS, {**body, "prompt": prompt, **fields})
        body.update(messages=[{"role": "user", "content": prompt}], chat_template_kwargs=_WITHOUT_REASONING)
        body.update(fields)
        return self.server.send(CHAT, {key: value for key, value in body.items() if value is not None})

    def compare(self, query: str, documents: Sequence[str]) -> Reply:
        if self.path == EMBEDDINGS:
            return self.server.send(EMBEDDINGS, {"input": [query, *documents]})
        return self.server.send(RERANK, {"query": query, "documents": list(documents)})


Check = Callable[[Model, Random], Outcome]


def can_ask(task: str) -> bool:
    return task in _PATHS


def find_model(server: Server) -> tuple[Model, Reply]:
    """Sends a first, short request. A base model has no chat template, and a pooling model may embed or rerank."""
    tried = []
    for path in _PATHS[server.client.probe["task"]]:
        model = Model(server, path)
        reply = model.ask("Hello.", 4) if model.generates else model.compare("Hello.", ["Good morning."])
        if not reply.problem:
            return model, reply
        tried.append((model, reply))
        # An engine that lacks a route may still answer 200, with an error for a body.
        if not reply.is_refusal and reply.status != 200:
            break
    return tried[0]


def unanswered(reply: Reply) -> Outcome:
    kind = BUSY if reply.is_busy else REFUSED if reply.is_refusal else UNANSWERED
    return Outcome(kind, f"fails: {reply.problem}", reply.quote)


def fault_in_text(reply: Reply) -> Outcome | None:
    if reply.problem:
        return unanswered(reply)
    shape = garbled.shape_of(reply.text)
    return Outcome(GARBLED, f"is garbled, as {shape}", reply.text) if shape else None


def plain_answer(model: Model, chance: Random) -> Outcome:
    shelves = [f"Shelf {number + 1} of the store holds {chance.randint(2, 99)} boxes." for number in range(_SHELVES)]
    task = "The code word is lantern. First write the code word. Then write two sentences about the weather."
    # A base model only goes on with a text, and may take a whole one to be finished.
    task += "\nThe code word is" if model.path == COMPLETIONS else ""
    reply = model.ask(" ".join([*shelves, task]), _PLAIN_TOKENS)
    if reply.is_refusal:  # The context may be too short.
        reply = model.ask(task, _PLAIN_TOKENS // 4)
    is_right = "lantern" in reply.text.lower()
    return fault_in_text(reply) or (
        Outcome(PASSED) if is_right else Outcome(WRONG, "does not match 'lantern'", reply.text)
    )


def closer_text(model: Model, chance: Random) -> Outcome:
    """For embedding and reranking: a text on the subject of a question must come before a text on another."""
    things, city = chance.choice(_THINGS), chance.choice(_CITIES)
    close, far = f"The store has {chance.randint(2, 99)} {things} left.", f"It rained all night in {city}."
    position = chance.randrange(2)
    reply = model.compare(f"How many {things} has the store left?", [far, close] if position else [close, far])
    if reply.problem:
        return unanswered(reply)
    if not all(math.isfinite(number) for vector in reply.numbers for number in vector):
        return Outcome(GARBLED, "has numbers that are not finite")
    if model.path == RERANK:
        scores = [score for (score,) in reply.numbers]
    elif reply.numbers and all(map(any, reply.numbers)):
        scores = [_cosine(reply.numbers[0], vector) for vector in reply.numbers[1:]]
    else:
        return Outcome(GARBLED, "has a vector of zeros")
    if len(scores) == 2 and scores[position] > scores[1 - position]:
        return Outcome(PASSED)
    return Outcome(WRONG, f"does not put {close!r} before {far!r}", f"scores {scores}")


def _cosine(one: Sequence[float], other: Sequence[float]) -> float:
    lengths = math.sqrt(sum(x * x for x in one) * sum(x * x for x in other))
    return sum(x * y for x, y in zip(one, other)) / lengths


def operators_check(check: GateCheck) -> Check:
    """Asked as the operator would try it: at temperature 0, and with the model's own habit of reasoning."""

    def ask(model: Model, __: Random) -> Outcome:
        reply = model.ask(check["prompt"], _OPERATORS_TOKENS, temperature=0, chat_template_kwargs=None)
        if reply.is_refusal:  # The context may be too short.
            reply = model.ask(check["prompt"], _PLAIN_TOKENS // 4, temperature=0, chat_template_kwargs=None)
        fault = fault_in_text(reply) if reply.problem or len(reply.text) >= _SHORTEST_GARBLED else None
        try:
            if fault or not check["expect"] or probing.matching(check["expect"], [reply.text], _MATCH_SECONDS):
                return fault or Outcome(PASSED)
        except probing.BadPattern as problem:
            raise HostError(f"a check's expect {problem}") from None
        return Outcome(WRONG, f"does not match {check['expect']!r}", reply.text)

    return ask
