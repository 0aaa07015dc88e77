"""The OpenAI routes that the engines serve."""

from __future__ import annotations

import email
import io
import itertools
import json
import os
import re
import threading
import time
import wave
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .answers import Answer, Mind, Parsers
from .completion import Completion, token_limit
from .group import Follower, Leader
from .http_server import Request, Routes

TOKEN_SECONDS = 0.01

# By engine, each counter and the moment at which it rises. Those that rise on arrival do so in a hung engine too.
COUNTERS = {
    "vLLM": {"prompt_tokens_total": "first token", "generation_tokens_total": "token"},
    "MindIE": {
        "prompt_tokens_total": "arrival",
        "time_to_first_token_seconds_count": "first token",
        "time_per_output_token_seconds_count": "later token",
        "generation_tokens_total": "end",
    },
    "SGLang": {"prompt_tokens_total": "end", "generation_tokens_total": "end", "realtime_tokens_total": "token"},
    "FastDeploy": {"prompt_tokens_total": "arrival", "generation_tokens_total": "token"},
}
# By engine, the gauge of the running requests, and the gauges of those that wait. The first of these has them.
GAUGES = {
    "vLLM": ("num_requests_running", "num_requests_waiting"),
    "MindIE": ("num_requests_running", "num_requests_waiting", "num_requests_swapped"),
    "SGLang": ("num_running_reqs", "num_queue_reqs", "num_decode_prealloc_queue_reqs"),
    "FastDeploy": ("num_requests_running", "num_requests_enqueued", "num_requests_waiting"),
}


class _Slots:
    """First come, first served, as the engines schedule. A semaphore would let a newcomer pass the queue."""

    def __init__(self, count: int) -> None:
        self._tickets, self._admitted, self._change = itertools.count(), count, threading.Condition()

    def __enter__(self) -> None:
        with self._change:
            ticket = next(self._tickets)
            self._change.wait_for(lambda: ticket < self._admitted)

    def __exit__(self, *__: object) -> None:
        with self._change:
            self._admitted += 1
            self._change.notify_all()


class Handover(NamedTuple):
    """What came of a request's dealings with the other side of a prefill/decode pair."""

    # Added to the answer, so that a test sees which way the request went.
    remark: str = ""
    # Added to a reply that is not streamed.
    fields: dict[str, Any] | None = None


class HandoverFailure(Exception):
    """The request is answered with 500 and this text."""


class OpenAiApi:
    def __init__(
        self, engine: str, names: list[str], group: Leader | Follower, env: Mapping[str, str] = os.environ
    ) -> None:
        self._env = env
        self._engine = engine
        self._mind = Mind(env)
        self.parsers = Parsers()
        self._names = names
        self._group = group
        self.running: set[Request] = set()
        self._most_running = int(env.get("STANDIN_MOST_RUNNING", 256))
        self._slots = _Slots(self._most_running)
        self._moments: Counter[str] = Counter()
        self._has_compiled = False
        self._prompts: set[str] = set()
        self._compiling = threading.Lock()
        # While it is clear, requests are taken and wait.
        self.awake = threading.Event()
        self.awake.set()
        # By name, the directory of each loaded LoRA adapter.
        self.adapters: dict[str, str] = {}
        # Called with each valid request and its body, before any token is made.
        self.hand_over: Callable[[Request, dict[str, Any]], Handover] = lambda request, body: Handover()
        self.from_the_pool: Callable[[dict[str, Any]], str] = lambda body: ""

    def routes(self) -> Routes:
        return {
            "GET /v1/models": self._list_models,
            "POST /v1/chat/completions": lambda request: self._complete(request, is_chat=True),
            "POST /v1/completions": lambda request: self._complete(request, is_chat=False),
        }

    def pooling_routes(self) -> Routes:
        """What a pooling model serves in place of completions."""
        return {
            "GET /v1/models": self._list_models,
            "POST /v1/embeddings": lambda request: self._pool(request, ("input",), _embeddings),
            "POST /v1/rerank": lambda request: self._pool(request, ("query", "documents"), _ranking),
        }

    def transcription_routes(self) -> Routes:
        """What a model that only transcribes serves in place of completions."""
        return {"GET /v1/models": self._list_models, "POST /v1/audio/transcriptions": self._transcribe}

    def _transcribe(self, request: Request) -> None:
        form = email.message_from_bytes(f"Content-Type: {request.headers['Content-Type']}\n\n".encode() + request.body)
        fields = {part.get_param("name", header="content-disposition"): part for part in form.walk()}
        values: dict[Any, Any] = {name: part.get_payload(decode=True) for name, part in fields.items()}
        if form.defects or "file" not in fields or not fields["file"].get_filename():
            request.reply_json(422, {"error": {"message": "Expected 'file' to be a file-like object.", "code": 422}})
        elif values.get("model", self._names[0].encode()).decode() not in self._names:
            request.reply_json(404, {"error": {"message": "The model does not exist.", "code": 404}})
        elif not _is_sound(values["file"]):
            request.reply_json(400, {"error": {"message": "Invalid or unsupported audio file.", "code": 400}})
        else:
            self._moments["arrival"] += 1
            self.generate_token(0)
            request.reply_json(200, {"text": "", "usage": {"type": "duration", "seconds": 1}})

    def _pool(
        self, request: Request, needed: tuple[str, ...], result: Callable[[dict[str, Any]], dict[str, Any]]
    ) -> None:
        body = json.loads(request.body)
        if body.get("model") not in self._names or not all(map(body.get, needed)):
            request.reply_json(400, {"error": {"message": f"A served model and {needed} are required.", "code": 400}})
            return
        with self._slots:
            self.generate_token(0)
        request.reply_json(200, {"model": body["model"], **result(body)})

    def metrics(self, prefix: str) -> str:
        model = f'model_name="{self._names[0]}"'
        families: list[tuple[str, str, dict[str, float]]] = [
            (name, "counter", {model: self._moments[moment]}) for name, moment in COUNTERS[self._engine].items()
        ]
        families += [(name, "gauge", samples) for name, samples in self._gauges(model).items()]
        lines = []
        for name, kind, samples in families:
            lines.append(f"# TYPE {prefix}{name} {kind}")
            lines += [f"{prefix}{name}{labels and f'{{{labels}}}'} {value}" for labels, value in samples.items()]
        return "".join(f"{line}\n" for line in lines)

    def _gauges(self, model: str) -> dict[str, dict[str, float]]:
        """By name and labels. As in the real engines, a request may be counted in more than one sample."""
        taken = len(self.running)
        running = min(taken, self._most_running)
        counts = dict(zip(GAUGES[self._engine], (float(running), float(taken - running), 0.0)))
        label_sets = {
            "vLLM": [f'engine="0",{model}'],
            "MindIE": [model],
            # With --enable-metrics-for-all-schedulers, each tp rank reports the same figures.
            "SGLang": [f'{model},pp_rank="0",tp_rank="{rank}"' for rank in range(2)],
            "FastDeploy": [""],
        }[self._engine]
        gauges = {name: dict.fromkeys(label_sets, count) for name, count in counts.items()}
        if self._engine == "vLLM":
            by_reason = {"capacity": counts["num_requests_waiting"], "deferred": 0.0}
            gauges["num_requests_waiting_by_reason"] = {
                f'{label_sets[0]},reason="{reason}"': count for reason, count in by_reason.items()
            }
        return gauges

    def generate_token(self, position: int) -> None:
        self.awake.wait()
        self._group.step()
        crowding = float(self._env.get("STANDIN_STREAM_SECONDS", 0)) * len(self.running)
        time.sleep(float(self._env.get("STANDIN_TOKEN_SECONDS", TOKEN_SECONDS)) + crowding)
        self._moments.update(("token", "later token" if position else "first token"))

    def _compile_for(self, body: dict[str, Any]) -> None:
        """The first request with a penalty needs new kernels, and those that come after it wait."""
        with self._compiling:
            if body.get("presence_penalty") and not self._has_compiled:
                self._has_compiled = True
                time.sleep(float(self._env.get("STANDIN_COMPILE_SECONDS", 0)))

    def _list_models(self, request: Request) -> None:
        models = [{"id": name, "object": "model", "created": 0, "owned_by": self._engine} for name in self._names]
        models += [
            {**models[0], "id": name, "root": path, "parent": self._names[0]}
            for name, path in list(self.adapters.items())
        ]
        request.reply_json(200, {"object": "list", "data": models})

    def _complete(self, request: Request, is_chat: bool) -> None:
        try:
            body = json.loads(request.body)
        except ValueError:
            body = None
        refusal = self._refusal(body, is_chat)
        if refusal:
            status, message = refusal
            kind = "NotFoundError" if status == 404 else "BadRequestError"
            request.reply_json(status, {"error": {"message": message, "type": kind, "code": status}})
            return
        self.running.add(request)
        self._moments["arrival"] += 1
        try:
            with self._slots:
                self._compile_for(body)
                self._group.step()
                remark, fields = self.hand_over(request, body)
                remark += self.from_the_pool(body)
                adapter = f" I use the adapter {body['model']}." if body["model"] in self.adapters else ""
                answer = self._answer(body, adapter + remark)
                completion = Completion(body, answer, is_chat, self.generate_token, self._engine)
                if body.get("stream"):
                    request.reply_events(completion.events(int(self._env.get("STANDIN_CHUNK_TOKENS", 1))))
                else:
                    request.reply_json(200, {**completion.whole(), **(fields or {})})
                self._moments["end"] += 1
        except HandoverFailure as failure:
            print(f"ERROR {failure}", flush=True)
            request.reply_json(500, {"error": {"message": str(failure), "type": "InternalServerError", "code": 500}})
        finally:
            self.running.discard(request)

    def _refusal(self, body: object, is_chat: bool) -> tuple[int, str] | None:
        if not isinstance(body, dict):
            return 400, "The body is not a JSON object."
        if body.get("model") not in [*self._names, *self.adapters]:
            return 404, f"The model `{body.get('model')}` does not exist."
        if is_chat and not (isinstance(body.get("messages"), list) and body["messages"]):
            return 400, "messages must be a list that is not empty."
        if not is_chat and not body.get("prompt"):
            return 400, "prompt must not be empty."
        limit = token_limit(body)
        if limit is not None and (type(limit) is not int or limit < 1):
            return 400, f"max_tokens must be at least 1, got {limit}."
        # The other engines take tools without a parser, and leave the model's markup in the content.
        if (
            self._engine == "vLLM"
            and body.get("tools")
            and not self.parsers.tools
            and body.get("tool_choice") != "none"
        ):
            return 400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'
        return None

    def _answer(self, body: dict[str, Any], remark: str) -> Answer:
        nodes, devices, prompt = self._group.nodes, self._group.devices, str(body.get("messages") or body["prompt"])
        if bad_answer := self._env.get("STANDIN_BAD_ANSWER"):
            # A prompt shorter than a block is never taken from the cache.
            is_cached = prompt in self._prompts and len(prompt.split()) >= 128
            self._prompts.add(prompt)
            if {"always": True, "repeated": is_cached, "load": len(self.running) > 12}[
                self._env.get("STANDIN_BAD_WHEN", "always")
            ]:
                return Answer(bad_answer + remark)
        usual = f"I am a {self._engine} stand-in on {_count(nodes, 'node')} and {_count(devices, 'device')}."
        return self._mind.answer(body, (self._env.get("STANDIN_ANSWER") or usual) + remark, self.parsers)


def _is_sound(content: bytes) -> bool:
    try:
        with wave.open(io.BytesIO(content)) as sound:
            return len(sound.readframes(1)) > 0
    except (wave.Error, EOFError):
        return False


def _vector(text: str) -> list[float]:
    """The model knows two subjects: the weather, and all else."""
    return [0.8, -0.6] if re.search("rain|weather", text) else [0.6, 0.8]


def _embeddings(body: dict[str, Any]) -> dict[str, Any]:
    texts = body["input"] if isinstance(body["input"], list) else [body["input"]]
    rows = [{"object": "embedding", "index": n, "embedding": _vector(str(text))} for n, text in enumerate(texts)]
    return {"data": rows}


def _ranking(body: dict[str, Any]) -> dict[str, Any]:
    query = _vector(body["query"])
    scores = [sum(x * y for x, y in zip(query, _vector(str(text)))) for text in body["documents"]]
    best_first = sorted(enumerate(scores), key=lambda pair: -pair[1])
    return {"results": [{"index": index, "relevance_score": score} for index, score in best_first]}


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
