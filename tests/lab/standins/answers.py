"""What the stand-ins' model says, and the faults that STANDIN_FAULTS gives it at a rate.

It understands a few kinds of question by their wording. It fills a schema with the quoted words and the numbers of
the question, in their order.
"""

from __future__ import annotations

import json
import random
import re
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

# Each but the first has been reported of vllm-ascend. `wrong` is a weak model, whose server does its part.
FAULTS = (
    *("wrong", "no_call_id", "no_call_type", "no_call_name", "no_arguments", "cut_arguments", "merged_calls"),
    *("crash_in_call", "long_tool_request", "stale_turn", "broken_json", "repetition", "leaked_reasoning"),
)
_MANY_TOOLS = 16
_STORY = "The trader set out at dawn, crossed two rivers, met an old friend at the gate, and sold all by noon."


class Parsers(NamedTuple):
    """What the engine was started with."""

    tools: bool = False
    reasoning: bool = False


@dataclass
class Call:
    name: str
    arguments: str
    id: str | None = field(default_factory=lambda: f"chatcmpl-tool-{uuid.uuid4().hex[:16]}")
    type: str | None = "function"


@dataclass
class Answer:
    content: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    # Both only in a stream: the second call is sent as more of the first; an error comes in the middle of a call.
    merges_calls: bool = False
    crashes: bool = False


class Mind:
    def __init__(self, env: Mapping[str, str]) -> None:
        pairs = (pair.split("=") for pair in env.get("STANDIN_FAULTS", "").replace(",", " ").split())
        self._rates = {name: float(rate) for name, rate in pairs}
        if not self._rates.keys() <= set(FAULTS):
            raise ValueError(f"STANDIN_FAULTS knows only {', '.join(FAULTS)}")
        self._chance = random.Random(env.get("STANDIN_SEED"))
        # Whether the model reasons: never, unless the request switches it off (hybrid), or always.
        self._reasons = env.get("STANDIN_REASONS")

    def answer(self, body: dict[str, Any], usual: str, parsers: Parsers) -> Answer:
        """`usual` is what it says to a question that it does not understand."""
        messages = body.get("messages") or [{"role": "user", "content": body["prompt"]}]
        questions = [str(message.get("content")) for message in messages if message.get("role") == "user"] or [""]
        question = questions[0] if len(questions) > 1 and self._has("stale_turn") else questions[-1]
        calls = list(_calls_for(question, body.get("tools") or ())) if body.get("tool_choice") != "none" else []
        schema = ((body.get("response_format") or {}).get("json_schema") or {}).get("schema")
        if schema:
            answer = Answer(self._as_json(schema, question))
        elif self._has("wrong"):
            answer = Answer("I do not know.")
        elif calls and parsers.tools:
            answer = self._with_faults(calls, len(body["tools"]))
        elif calls:  # With no parser, the template's own markup reaches the client.
            marked = (f'<tool_call>{{"name": "{one.name}", "arguments": {one.arguments}}}</tool_call>' for one in calls)
            answer = Answer("\n".join(marked))
        else:
            answer = Answer(self._text_for(question, usual))
        # Without a parser for reasoning, a schema holds from the first token on.
        if "messages" in body and (parsers.reasoning or not schema):
            self._add_reasoning(answer, body, parsers)
        return answer

    def _has(self, fault: str) -> bool:
        return fault in self._rates and self._chance.random() < self._rates[fault]

    def _text_for(self, question: str, usual: str) -> str:
        if found := re.search(r'Repeat this \w+.*: "(.+)"$', question):
            return found[1]
        if found := re.search(r"What is (\d+) plus (\d+)\?", question):
            return str(int(found[1]) + int(found[2]))
        if (asked := re.search(r"What is the (.{1,60}?)\?", question)) and (
            found := re.search(rf"The {re.escape(asked[1])} is (\w+)", question)
        ):
            return found[1]
        if found := re.search(r"The code word is \w+\.", question):
            return f"{found[0]} {usual}"
        if "long story" in question:
            return _STORY + (" and on" * 40 if self._has("repetition") else "")
        return usual

    def _as_json(self, schema: dict[str, Any], question: str) -> str:
        """The server holds the model to the schema, so even a weak model's JSON fits."""
        text = json.dumps(_filled(schema, "" if self._has("wrong") else question))
        return text.replace(":", "::", 1) if self._has("broken_json") else text

    def _with_faults(self, calls: list[Call], tools: int) -> Answer:
        call = calls[-1]
        call.id = None if self._has("no_call_id") else call.id
        call.type = None if self._has("no_call_type") else call.type
        call.name = "" if self._has("no_call_name") else call.name
        call.arguments = "" if self._has("no_arguments") else call.arguments
        if self._has("cut_arguments") or (tools >= _MANY_TOOLS and self._has("long_tool_request")):
            call.arguments = call.arguments[:-2]
        return Answer(calls=calls, merges_calls=self._has("merged_calls"), crashes=self._has("crash_in_call"))

    def _add_reasoning(self, answer: Answer, body: dict[str, Any], parsers: Parsers) -> None:
        habit = self._reasons or ("hybrid" if parsers.reasoning else "never")
        is_wanted = (body.get("chat_template_kwargs") or {}).get("enable_thinking", True)
        if habit == "always" or (habit == "hybrid" and is_wanted):
            thought = "The user asks something simple, so let me answer with care."
            if parsers.reasoning and not self._has("leaked_reasoning"):
                answer.reasoning = thought
            else:
                answer.content = f"<think> {thought} </think> {answer.content}"


def _calls_for(question: str, tools: list[dict[str, Any]] | tuple[()]) -> Iterator[Call]:
    """A sentence of the last paragraph that has the first word of a tool's name calls that tool."""
    for sentence in re.split(r"(?<=[.?])\s+", question.rpartition("\n\n")[2]):
        words = re.findall(r"[a-z]+", sentence.lower())
        for function in (tool["function"] for tool in tools):
            if function["name"].split("_")[0] in words:
                yield Call(function["name"], json.dumps(_filled(function.get("parameters") or {}, sentence)))
                break


def _filled(schema: dict[str, Any], question: str) -> Any:
    texts, numbers = iter(re.findall(r'"([^"]*)"', question)), iter(re.findall(r"\d+", question))

    def value(part: dict[str, Any]) -> Any:
        if part.get("enum"):
            return part["enum"][0]
        if part.get("type") == "string":
            return next(texts, "something")
        if part.get("type") in ("integer", "number"):
            return int(next(numbers, 1))
        if part.get("type") in ("boolean", "array"):
            return True if part["type"] == "boolean" else []
        return {name: value(inner) for name, inner in part.get("properties", {}).items()}

    return value(schema)
