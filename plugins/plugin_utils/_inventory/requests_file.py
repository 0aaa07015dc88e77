"""Reads an operator's own requests. They may be users' text, so no message here quotes any of it."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...module_utils._load.messages import CHAT, COMPLETIONS, EMBEDDINGS, PATHS_OF_TASKS, RERANK, OwnRequest
from .._words import listed, nearest
from .values import BadValue, integer, or_none, tidy

_LARGEST_FILE = 64 << 20
_MOST_REQUESTS = 100_000
_MOST_NAMED_LINES = 5
_FORM = 'give one request on each line, such as {"messages": [{"role": "user", "content": "Hello"}]}'
_USUAL_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
# From this likeness to a usual role on, a role is a typing error. Other words may be roles of the model's template.
_MISSPELT_FROM = 0.8
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}
# What logs and data sets keep beside a request. An engine may refuse a field that it does not know.
_NOT_OF_THE_REQUEST = ("model", "id", "custom_id", "conversations", "completion", "output_tokens")
_TOKEN_LIMITS = {"max_tokens", "max_completion_tokens"}
_SAMPLING_NUMBERS = {"temperature", "top_p", "presence_penalty", "frequency_penalty", "repetition_penalty"}
# Space, commas, byte order marks, comments and the fences of Markdown.
_BETWEEN_REQUESTS = re.compile(r"(?:[\s,\ufeff]+|(?:#|//|```)[^\n]*)*")
_OPENS_A_LIST = re.compile(r"\[(?=\s*[{\"\]])")


class _BadLine(Exception):
    """Says what is wrong with a request."""


def read_requests(location: str) -> list[OwnRequest]:
    """Raises BadValue. A request may also span several lines, and all may stand in one JSON list."""
    requests: list[OwnRequest] = []
    problems: list[str] = []
    for line, value in _values(_text_of(location)):
        try:
            path, body = _as_request(value)
            requests.append({"line": line, "path": path, "body": body})
        except _BadLine as problem:
            problems.append(f"line {line} {problem}")
        if len(problems) == _MOST_NAMED_LINES:
            break
        if len(requests) > _MOST_REQUESTS:
            raise BadValue(f"has more than {_MOST_REQUESTS} requests", "give a part of them")
    if problems or not requests:
        raise BadValue(f"cannot be used: {listed(problems) or 'it holds no request'}", _FORM)
    return requests


def for_task(requests: Sequence[OwnRequest], task: str) -> list[OwnRequest]:
    return [request for request in requests if request["path"] in PATHS_OF_TASKS.get(task, ())]


def _text_of(location: str) -> str:
    try:
        path = Path(location).expanduser()
        if not path.is_file():  # The file is read once for each call, so a pipe would not do.
            raise BadValue("is no file on the controller", "give its full path")
        if path.stat().st_size > _LARGEST_FILE:
            raise BadValue(f"is larger than {_LARGEST_FILE >> 20} MiB", "give a part of it")
        content = path.read_bytes()
        return re.sub("\r\n?", "\n", content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadValue(f"cannot be used: line {line} is not UTF-8", "save the file as UTF-8") from None
    except (OSError, RuntimeError, ValueError) as error:
        raise BadValue(f"cannot be read: {error}", "give the full path of a file that you may read") from None


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value with the line on which it begins. Where a line is no JSON, the value is a _BadLine."""
    decoder, line, position = json.JSONDecoder(), 1, 0
    if _OPENS_A_LIST.match(text.lstrip()) and _is_one_list_of_requests(text):
        text = text.replace("[", " ", 1).rstrip().removesuffix("]")
    while True:
        gap = _BETWEEN_REQUESTS.match(text, position)
        start = gap.end() if gap else position
        if start == len(text):
            return
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            line_end = text.find("\n", start)
            value, position = _BadLine(_why_not_json(error)), len(text) if line_end < 0 else line_end
        yield line, value
        line += text.count("\n", start, position)


def _why_not_json(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        has_last_comma = (
            error.doc[: error.pos].rstrip().endswith(",") and error.doc[error.pos :].startswith(("}", "]"))
        ) or "trailing comma" in error.msg
        if has_last_comma:
            return "is not JSON, which allows no comma before } or ]"
    return "is not JSON"


def _is_one_list_of_requests(text: str) -> bool:
    """A line may be a list too, of the messages of one request."""
    try:
        return not any(isinstance(entry, dict) and "role" in entry for entry in json.loads(text))
    except (ValueError, RecursionError):
        return False


def _as_request(value: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(value, _BadLine):
        raise value
    if isinstance(value, str) and value.strip():
        value = {"messages": [{"role": "user", "content": value}]}
    elif isinstance(value, list):
        value = {"messages": value}
    elif isinstance(value, dict) and isinstance(value.get("body"), dict):  # A line of OpenAI's batch files.
        value = value["body"]
    if not isinstance(value, dict):
        raise _BadLine("is no request")
    body = {key: entry for key, entry in value.items() if key not in _NOT_OF_THE_REQUEST and entry is not None}
    for key in body.keys() & _TOKEN_LIMITS:
        body[key] = or_none(integer(1), body[key])
        if body[key] is None:
            raise _BadLine(f"has a {key} that is no whole number above 0")
    for key in body.keys() & _SAMPLING_NUMBERS:
        body[key] = _number(key, body[key])
    if "messages" in body or "conversations" in value:
        return CHAT, {**body, "messages": _messages(body.get("messages", value.get("conversations")))}
    for path, keys in ((COMPLETIONS, ["prompt"]), (RERANK, ["query", "documents"]), (EMBEDDINGS, ["input"])):
        if all(isinstance(body.get(key), (str, list)) and body[key] for key in keys):
            return path, body
    raise _BadLine("has no messages, prompt, input, or query with documents")


def _number(key: str, value: Any) -> float:
    """Spreadsheets and logs store numbers as text, and write NaN or n/a for a number that they lack."""
    try:
        number = float(tidy(str(value)))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise _BadLine(f"has a {key} that is no number")
    return number


def _messages(given: Any) -> list[dict[str, Any]]:
    if not isinstance(given, list) or not all(isinstance(message, dict) for message in given):
        raise _BadLine("has messages that are no list of objects")
    messages = list(map(_message, given))
    # A log or a training set ends with the answer that was given.
    while messages and messages[-1]["role"] == "assistant":
        messages.pop()
    if not messages:
        raise _BadLine("has no message to answer")
    return messages


def _message(given: dict[str, Any]) -> dict[str, Any]:
    message = {"role": given["from"], "content": given.get("value")} if "from" in given else given
    if not isinstance(message.get("role"), str):
        raise _BadLine("has a message without a role")
    role = tidy(message["role"]).lower()
    role = _SHAREGPT_ROLES.get(role, role)
    if role not in _USUAL_ROLES and (meant := nearest(role, _USUAL_ROLES, cutoff=_MISSPELT_FROM)):
        raise _BadLine(f"has a misspelt role, which should be {meant}")
    # An assistant's message may hold only tool calls.
    if role != "assistant" and message.get("content") is None:
        raise _BadLine("has a message without content")
    return {**message, "role": role}
