"""Questions whose answers a program can check. Each is made from a seed, so no data set is needed.

A check takes the model and a source of chance, asks, and says how the answer came out. The checks of tool calls and
JSON are in `json_checks`.
"""

from __future__ import annotations

import json
import math
import re
from random import Random
from typing import Any, Callable, NamedTuple, Sequence

from .._containers import probing
from .._formats import Spec
from .._host.commands import HostError
from . import garbled
from .client import Reply, Server
from .messages import CHAT, COMPLETIONS, EMBEDDINGS, PATHS_OF_TASKS, REASONING_PARSER, RERANK, GateCheck, parsers_in

PASSED = "passed"
WRONG = "wrong"  # The server did its part, and the model did not.
UNUSED = "unused"  # Nothing shows that the server knows the feature. Among other answers, this is a wrong one.
DEGENERATE = "degenerate"  # Empty, or going round in a loop.
MALFORMED = "malformed"  # No client could use it.
UNANSWERED = "unanswered"
BUSY = "busy"  # Turned away for now.
REFUSED = "refused"  # The server does not take such a request.
NO_ANSWER = (UNANSWERED, BUSY, REFUSED)
ERRORS = (MALFORMED, *NO_ANSWER)

THINGS = ("apples", "bricks", "candles", "drums", "forks", "gloves", "hammers", "kettles", "mirrors", "pencils")
CITIES = ("Berlin", "Cairo", "Dublin", "Lima", "Madrid", "Nairobi", "Oslo", "Paris", "Seoul", "Vienna")

# Some faults never show at temperature 0. Sampling also makes the answers independent, as comparing rates needs.
_TEMPERATURE = 0.7
# The names by which chat templates switch reasoning. A template ignores the name that it does not know.
_REASONING_SWITCHES = ("enable_thinking", "thinking")
_REASONING_TAG = re.compile(r"</?(?:\w+:)?think>|◁/?think▷")
_TINY_TOKENS, _SHORT_TOKENS, _PLAIN_TOKENS, _LONG_TOKENS = 16, 32, 64, 384
# A reasoning model needs room to reach the words that an operator expects.
_OPERATORS_TOKENS = 512
_MATCH_SECONDS = 5
# What an operator expects may well be a sign alone, which is no garbled answer.
_SHORTEST_GARBLED = 9
# More than a block of the prefix cache, which has 128 tokens on Ascend.
_CACHED_TOKENS = 220
_TOKENS_IN_A_SENTENCE = 13


class Outcome(NamedTuple):
    kind: str
    # Our own words, which follow "the answer". They quote neither the request nor the answer.
    why: str = ""
    answer: str = ""

    def described(self) -> str:
        return f"{self.why}: {self.answer!r}" if self.answer else self.why


class ServedModel(NamedTuple):
    """A server, and what has been found out about how to ask it."""

    server: Server
    # The route on which it does its task.
    path: str = CHAT
    # The parsers that it was started with. A router's own command line does not show those behind it.
    parsers: Sequence[str] = ()
    is_router: bool = False
    takes_switches: bool = True
    # Whether it reasons although it is told not to, and the tokens that reasoning may take.
    always_reasons: bool = False
    reasoning_tokens: int = 0
    # About how long a long prompt is.
    input_tokens: int = 0

    @property
    def generates(self) -> bool:
        return self.path in (CHAT, COMPLETIONS)

    def ask(self, prompt: str, tokens: int, reasons: bool | None = False, **fields: Any) -> Reply:
        """With `reasons` at None, the model does as it usually does."""
        body: dict[str, Any] = {"temperature": _TEMPERATURE, "stream": False}
        if self.path == COMPLETIONS:
            body["prompt"] = prompt
        else:
            body["messages"] = [{"role": "user", "content": prompt}]
        if self.path == CHAT and self.takes_switches and reasons is not None:
            body["chat_template_kwargs"] = dict.fromkeys(_REASONING_SWITCHES, reasons)
        room = self.reasoning_tokens if reasons or self.always_reasons else 0
        reply = self.server.send(self.path, {**body, **fields, "max_tokens": tokens + room})
        if reply.is_refusal and room:  # The context may be too short.
            return self.server.send(self.path, {**body, **fields, "max_tokens": tokens})
        return reply

    def compare(self, query: str, documents: Sequence[str]) -> Reply:
        if self.path == EMBEDDINGS:
            return self.server.send(EMBEDDINGS, {"input": [query, *documents]})
        return self.server.send(RERANK, {"query": query, "documents": list(documents)})


Check = Callable[[ServedModel, Random], Outcome]


def find_model(server: Server, spec: Spec, reasoning_tokens: int = 0) -> tuple[ServedModel, Reply]:
    """Sends a first, short request. A base model has no chat template, and a pooling model may embed or rerank."""
    settings = json.dumps([[process["argv"] for process in spec["processes"]], spec["files"]])
    is_router = spec["identity"]["role"] != "mixed"
    ways = [
        ServedModel(server, path, parsers_in(settings), is_router)
        for path in PATHS_OF_TASKS[server.client.probe["task"]]
    ]
    if ways[0].path == CHAT:  # Mistral's tokenizer refuses a request that has switches for a template.
        ways.insert(1, ways[0]._replace(takes_switches=False))
    failures = []
    for model in ways:
        reply = model.ask("Hello.", 4) if model.generates else model.compare("Hello.", ["Good morning."])
        if not reply.problem:
            always_reasons = bool(reply.reasoning.strip() or _REASONING_TAG.search(reply.content))
            return model._replace(always_reasons=always_reasons, reasoning_tokens=reasoning_tokens), reply
        failures.append(reply)
        # Engines and routers report the lack of a route or a template with all kinds of status.
        if reply.is_busy or not reply.status:
            break
    return ways[0], failures[0]


def with_long_prompts(model: ServedModel, wanted_tokens: int) -> ServedModel:
    """Halves the length until the server takes it. It is 0 if no prompt fits that could be called long."""
    tokens = wanted_tokens if model.path == CHAT else 0
    while tokens >= _CACHED_TOKENS:
        # The prompt is longer by what an answer may take. A router may turn the engine's refusal into any error.
        prompt = " ".join(filler(Random(0), tokens + _PLAIN_TOKENS * 2))
        if not model._replace(reasoning_tokens=0).ask(prompt, 1).problem:
            return model._replace(input_tokens=tokens)
        tokens //= 2
    return model


def filler(chance: Random, tokens: int) -> list[str]:
    numbers = range(1, tokens // _TOKENS_IN_A_SENTENCE + 1)
    return [f"Shelf {number} of the store holds {chance.randint(2, 99)} boxes." for number in numbers]


def unanswered(reply: Reply) -> Outcome:
    kind = BUSY if reply.is_busy else REFUSED if reply.is_refusal else UNANSWERED
    return Outcome(kind, f"fails: {reply.problem}", reply.quote)


def fault_in_text(reply: Reply) -> Outcome | None:
    if reply.problem:
        return unanswered(reply)
    shape = garbled.shape_of(reply.text)
    kind = DEGENERATE if shape in garbled.WEAK_SHAPES else MALFORMED
    return Outcome(kind, f"is garbled, as {shape}", reply.text) if shape else None


def fault_in_any_answer(reply: Reply) -> Outcome | None:
    """For a question that is not ours, whose right answer may be a sign alone."""
    return fault_in_text(reply) if reply.problem or len(reply.text) >= _SHORTEST_GARBLED else None


def _expect(word: str, reply: Reply) -> Outcome:
    is_right = word.lower() in reply.text.lower()
    return fault_in_text(reply) or (
        Outcome(PASSED) if is_right else Outcome(WRONG, f"does not match {word!r}", reply.text)
    )


def plain_answer(model: ServedModel, chance: Random) -> Outcome:
    task = "The code word is lantern. First write the code word. Then write two sentences about the weather."
    # A base model only goes on with a text, and may take a whole one to be finished.
    task += "\nThe code word is" if model.path == COMPLETIONS else ""
    reply = model.ask(" ".join([*filler(chance, _CACHED_TOKENS), task]), _PLAIN_TOKENS)
    if reply.is_refusal:  # The context may be too short.
        reply = model.ask(task, _TINY_TOKENS)
    return _expect("lantern", reply)


def long_answer(model: ServedModel, chance: Random) -> Outcome:
    prompt = f"Tell a long story about a trader who brings {chance.choice(THINGS)} to {chance.choice(CITIES)}."
    return fault_in_text(model.ask(prompt, _LONG_TOKENS, stream=True)) or Outcome(PASSED)


def turns(model: ServedModel, chance: Random) -> Outcome:
    """A cache that mixes requests up answers the second turn with the marker of the first."""
    first, second = (f"{thing}{chance.randint(100, 999)}" for thing in chance.sample(THINGS, 2))
    opening = " ".join([*filler(chance, _CACHED_TOKENS), f'Repeat this marker, and nothing else: "{first}"'])
    reply = model.ask(opening, _SHORT_TOKENS)
    fault = fault_in_text(reply)
    if fault:
        return fault
    messages = [
        {"role": "user", "content": opening},
        {"role": "assistant", "content": reply.content or first},
        {"role": "user", "content": f'Repeat this marker, and nothing else: "{second}"'},
    ]
    reply = model.ask("", _SHORT_TOKENS, messages=messages)
    outcome = _expect(second, reply)
    if outcome.kind == WRONG and first in reply.text:
        return outcome._replace(why=f"has the marker of the turn before, and not {second!r}")
    return outcome


def long_prompt(model: ServedModel, chance: Random) -> Outcome:
    if not model.input_tokens:
        return Outcome(UNUSED, "cannot be had, since no long chat prompt is taken")
    sentences, city, key = filler(chance, model.input_tokens), chance.choice(CITIES), str(chance.randint(10000, 99999))
    sentences.insert(chance.randrange(len(sentences)), f"The key of the safe in {city} is {key}.")
    question = f"What is the key of the safe in {city}? Answer with the number."
    return _expect(key, model.ask(f"{' '.join(sentences)}\n\n{question}", _SHORT_TOKENS))


def reasoning(model: ServedModel, chance: Random) -> Outcome:
    one, other = chance.randint(11, 99), chance.randint(11, 99)
    prompt = f"What is {one} plus {other}? Answer with the number."
    reply = model.ask(prompt, _SHORT_TOKENS, reasons=True, stream=chance.random() < 0.5)
    fault = fault_in_text(reply)
    if fault:
        return fault
    if _REASONING_TAG.search(reply.content) and (reply.reasoning or REASONING_PARSER in model.parsers):
        return Outcome(MALFORMED, "has reasoning in its content", reply.content)
    if not reply.reasoning:
        return Outcome(UNUSED, "has no field with reasoning")
    # An answer that was cut off while it reasoned has kept its reasoning apart, which is what is checked.
    if reply.finish_reason == "length" or str(one + other) in reply.content:
        return Outcome(PASSED)
    return Outcome(WRONG, f"lacks {one + other} in its content", reply.content)


def ranking(model: ServedModel, chance: Random) -> Outcome:
    """For embedding and reranking: a text on the subject of a question must come before a text on another."""
    things, city = chance.choice(THINGS), chance.choice(CITIES)
    close, far = f"The store has {chance.randint(2, 99)} {things} left.", f"It rained all night in {city}."
    position = chance.randrange(2)
    reply = model.compare(f"How many {things} has the store left?", [far, close] if position else [close, far])
    fault = fault_in_numbers(reply, model.path)
    if fault:
        return fault
    if model.path == RERANK:
        scores = [score for (score,) in reply.numbers]
    else:
        scores = [_cosine(reply.numbers[0], vector) for vector in reply.numbers[1:]]
    if len(scores) == 2 and scores[position] > scores[1 - position]:
        return Outcome(PASSED)
    return Outcome(WRONG, f"does not put {close!r} before {far!r}", f"scores {scores}")


def fault_in_numbers(reply: Reply, path: str) -> Outcome | None:
    if reply.problem:
        return unanswered(reply)
    if not all(math.isfinite(number) for vector in reply.numbers for number in vector):
        return Outcome(MALFORMED, "has numbers that are not finite")
    if path == EMBEDDINGS and not all(map(any, reply.numbers)):
        return Outcome(MALFORMED, "has a vector of zeros")
    return None


def _cosine(one: Sequence[float], other: Sequence[float]) -> float:
    lengths = math.sqrt(sum(x * x for x in one) * sum(x * x for x in other))
    return sum(x * y for x, y in zip(one, other)) / lengths


def operators_check(check: GateCheck) -> Check:
    """Asked as the operator would try it: at temperature 0, and with the model's own habit of reasoning."""

    def ask(model: ServedModel, __: Random) -> Outcome:
        reply = model.ask(check["prompt"], _OPERATORS_TOKENS, reasons=None, temperature=0)
        if reply.is_refusal:  # The context may be too short.
            reply = model.ask(check["prompt"], _TINY_TOKENS, reasons=None, temperature=0)
        fault = fault_in_any_answer(reply)
        try:
            if fault or not check["expect"] or probing.matching(check["expect"], [reply.text], _MATCH_SECONDS):
                return fault or Outcome(PASSED)
        except probing.BadPattern as problem:
            raise HostError(f"a check's expect {problem}") from None
        return Outcome(WRONG, f"does not match {check['expect']!r}", reply.text)

    return ask
