"""An answer in OpenAI's form, whole or as a stream. A word is a token."""

from __future__ import annotations

import re
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .answers import Answer

_NAME = "name"
_ARGUMENTS = "arguments"


class _Token(NamedTuple):
    # The field that it belongs to: content, reasoning, or the name or arguments of the call with that index.
    field: str
    text: str
    call: int | None = None


class Completion:
    def __init__(
        self, body: dict[str, Any], answer: Answer, is_chat: bool, generate_token: Callable[[int], None], engine: str
    ) -> None:
        self._body, self._answer, self._is_chat, self._generate_token = body, answer, is_chat, generate_token
        # vLLM has renamed the field, and the other engines keep DeepSeek's name for it.
        reasoning_field = "reasoning" if engine == "vLLM" else "reasoning_content"
        tokens = [_Token(reasoning_field, word) for word in _words(answer.reasoning)]
        tokens += [_Token("content", word) for word in _words(answer.content)]
        for index, call in enumerate(answer.calls):
            tokens += [_Token(_NAME, call.name, index), *(_Token(_ARGUMENTS, w, index) for w in _words(call.arguments))]
        tokens += [_Token("content", " and")] * (token_limit(body) or 16) if body.get("ignore_eos") else []
        self._tokens = tokens[: token_limit(body)]
        self._finish_reason = "length" if self._tokens != tokens else "tool_calls" if answer.calls else "stop"
        self._identity = {"id": f"cmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": body["model"]}

    def whole(self) -> dict[str, object]:
        for position in range(len(self._tokens)):
            self._generate_token(position)
        message = {"role": "assistant", "content": None, **self._joined(self._tokens)}
        for call in message.get("tool_calls", ()):
            del call["index"]
        content = {"message": message} if self._is_chat else {"text": message["content"] or ""}
        return {**self._envelope("chat.completion", content, self._finish_reason), "usage": self._usage()}

    def events(self, tokens_in_a_chunk: int) -> Iterator[dict[str, object]]:
        """With speculative decoding, a step gives several tokens. The first token comes from the prefill, alone."""
        starts = [0, *range(1, len(self._tokens), tokens_in_a_chunk)]
        for start, end in zip(starts, [*starts[1:], len(self._tokens)]):
            for position in range(start, end):
                self._generate_token(position)
            tokens = self._tokens[start:end]
            if self._answer.crashes and any(token.field == _ARGUMENTS for token in tokens):
                yield {"error": {"message": "list index out of range", "type": "InternalServerError", "code": 500}}
                return
            if self._answer.merges_calls:
                tokens = [t._replace(call=0) if t.call else t for t in tokens if not (t.call and t.field == _NAME)]
            delta = {"role": "assistant", **self._joined(tokens)}
            content = {"delta": delta} if self._is_chat else {"text": delta.get("content", "")}
            finish_reason = self._finish_reason if end == len(self._tokens) else None
            yield self._envelope("chat.completion.chunk", content, finish_reason)
        if (self._body.get("stream_options") or {}).get("include_usage"):
            yield {**self._envelope("chat.completion.chunk", {}, None), "choices": [], "usage": self._usage()}

    def _joined(self, tokens: list[_Token]) -> dict[str, Any]:
        """A call's id and type come with its name. Its later pieces have only the index and more arguments."""
        fields: dict[str, Any] = {}
        calls: dict[int, dict[str, Any]] = {}
        for token in tokens:
            holder = fields
            if token.call is not None:
                piece = calls.setdefault(token.call, {"index": token.call, "function": {}})
                if token.field == _NAME:
                    piece.update(id=self._answer.calls[token.call].id, type=self._answer.calls[token.call].type)
                holder = piece["function"]
            holder[token.field] = holder.get(token.field, "") + token.text
        return {**fields, "tool_calls": list(calls.values())} if calls else fields

    def _envelope(self, chat_kind: str, content: dict[str, Any], finish_reason: str | None) -> dict[str, object]:
        choice = {"index": 0, **content, "finish_reason": finish_reason}
        return {**self._identity, "object": chat_kind if self._is_chat else "text_completion", "choices": [choice]}

    def _usage(self) -> dict[str, int]:
        prompt = len(str(self._body.get("messages") or self._body["prompt"]).split())
        answer = len(self._tokens)
        return {"prompt_tokens": prompt, "completion_tokens": answer, "total_tokens": prompt + answer}


def token_limit(body: dict[str, Any]) -> Any:
    return body.get("max_completion_tokens", body.get("max_tokens"))


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+", text)
