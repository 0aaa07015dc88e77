"""Asks a member whether it serves. What to ask comes from the plan; this file knows no engine.

The launcher imports it too, inside the container, so it must import nothing of the collection. That is why a
probe and the `verify` settings are plain mappings here; ProbeSpec and VerifySpec in _formats.py describe them.
"""

from __future__ import annotations

import copy
import http.client
import io
import json
import math
import re
import socket
import ssl
import struct
import subprocess
import sys
import time
import wave
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, Sequence
from urllib.parse import urlsplit

SERVING = "serving"
BUSY = "busy"  # No answer in time, but it is producing tokens for others.
ASLEEP = "asleep"  # The operator has put it to sleep, and requests wait until it is woken.
WRONG_ANSWER = "wrong answer"
SILENT = "silent"  # It takes the request and says nothing.
FAILING = "failing"
NOT_READY = "not ready"

_QUICK_SECONDS = 5
_HEALTH_SECONDS = 20
# The pauses before a server that seems to be down is asked again. A server that fails slowly is asked less.
_PAUSE_SECONDS = (0.5, 1, 1.5)
_MOST_SECONDS_TO_CONFIRM = 10
_LARGEST_REPLY = 8 << 20
_BOUNDARY = "npufleet-ascend-form-boundary"
_SAMPLES_A_SECOND = 16000
_MATCH_SECONDS = 5
# The timer counts processor time, so a busy host does not trip it. It ends the process even if its parent is gone.
_MATCH = """
import json, re, signal, sys
pattern, texts, seconds, method = json.load(sys.stdin)
signal.setitimer(signal.ITIMER_PROF, seconds)
fits = getattr(re.compile(pattern), method)
print(json.dumps([text for text in texts if fits(text)]))
"""


class BadPattern(Exception):
    """Says why an operator's regular expression gave no result."""


class Verdict(NamedTuple):
    state: str
    detail: str = ""


class Client:
    """Calls one server with its API key and, over TLS, with the certificates of a generation directory."""

    def __init__(self, probe: Mapping[str, Any], directory: Path, secrets: Mapping[str, str]) -> None:
        key = secrets.get(probe["key_variable"])
        self.probe, self._directory = probe, directory
        self.headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {key}"} if key else {})}

    def with_token(self, token: str) -> Client:
        """A client for the routes that change the server. SGLang's router takes the replica's token as an API key."""
        client = copy.copy(self)
        client.headers = {"Authorization": f"Bearer {token}", **self.headers, "X-Ascend-Token": token}
        return client

    def request(self, url: str, body: Any, timeout: float, method: str | None = None) -> tuple[int, str]:
        """A body of bytes is a form. Any other is sent as JSON."""
        data, headers = body or None, self.headers
        if isinstance(body, bytes):
            headers = {**headers, "Content-Type": f"multipart/form-data; boundary={_BOUNDARY}"}
        elif body:
            data = json.dumps(body).encode()
        tls = self.tls() if url.startswith("https:") else None
        return _send(method or ("POST" if data else "GET"), url, data, headers, timeout, tls)

    def tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False  # Management ports are on loopback, which no certificate names.
        context.load_verify_locations(self._directory / "tls-ca.pem")
        context.load_cert_chain(self._directory / "tls-client.pem")
        return context


def ask(client: Client, verify: Mapping[str, Any], timeout: float) -> Verdict:
    verdict = _ask_once(client, verify, timeout)
    # A serving replica is restarted on this verdict, so one bad answer is not enough.
    return _ask_once(client, verify, timeout) if verdict.state == FAILING else verdict


def confirmed(asking: Callable[[], Verdict]) -> Verdict:
    """For a server that should be serving: one 503 or one reset connection does not show that it is down."""
    deadline, verdict = time.monotonic() + _MOST_SECONDS_TO_CONFIRM, asking()
    for attempt, pause in enumerate(_PAUSE_SECONDS):
        if verdict.state not in (NOT_READY, FAILING) or (attempt and time.monotonic() > deadline):
            break
        time.sleep(pause)
        verdict = asking()
    return verdict


def _ask_once(client: Client, verify: Mapping[str, Any], timeout: float) -> Verdict:
    probe = client.probe
    url, on_error = probe["health_url"], NOT_READY
    try:
        trouble = _check_health(client, min(timeout, _HEALTH_SECONDS)) if url else None
        if not trouble and is_asleep(client):
            return Verdict(ASLEEP, "it has been put to sleep")
        if trouble or not verify["request"] or probe["task"] == "health":
            return trouble or Verdict(SERVING)
        url, on_error = probe["url"], FAILING
        return _do_task(client, verify, timeout)
    except (OSError, http.client.HTTPException) as error:
        if not isinstance(error, socket.timeout):
            return Verdict(on_error, f"{url}: {error}")
        if url == probe["url"] and is_asleep(client):
            return Verdict(ASLEEP, "it has been put to sleep")
        return Verdict(BUSY if _makes_progress(client) else SILENT, f"{url} gave no answer in time")
    except ValueError:  # Its text would quote the headers.
        return Verdict(WRONG_ANSWER, f"no request can be made of {url} with this API key")


def _do_task(client: Client, verify: Mapping[str, Any], timeout: float) -> Verdict:
    task = client.probe["task"]
    if task == "generate":
        return _complete(client, verify, timeout)
    if task == "transcription":
        return _transcribe(client, verify, timeout)
    verdict = _score(client, verify, timeout, embeds=task == "embed")
    # A task that was taken from --runner pooling may be either.
    return _score(client, verify, timeout, embeds=False) if verdict.state == WRONG_ANSWER else verdict


def _check_health(client: Client, timeout: float) -> Verdict | None:
    url = client.probe["health_url"]
    status, __ = client.request(url, None, timeout)
    if status not in client.probe["healthy_statuses"]:
        return Verdict(NOT_READY, f"{url} answers {status}")
    for condition in client.probe.get("conditions", ()):
        found = re.search(condition["pattern"], client.request(condition["url"], None, timeout)[1])
        if found:
            fields = found.groupdict("")
            meaning = condition["meanings"].get(fields.get("code"), "a code that is not known")
            message = condition["message"].format(**fields, meaning=meaning)
            return Verdict(FAILING if condition["is_failure"] else NOT_READY, message)
    return None


def is_asleep(client: Client) -> bool:
    for url, pattern in client.probe.get("sleep_signs", {}).items():
        with suppress(OSError, ValueError, http.client.HTTPException):
            if re.search(pattern, client.request(url, None, _QUICK_SECONDS)[1]):
                return True
    return False


def _refusal(url: str, status: int, reply: str) -> Verdict:
    """A refusal of our request is no reason to restart an engine."""
    state = BUSY if status in (429, 503) else WRONG_ANSWER if 400 <= status < 500 else FAILING
    return Verdict(state, f"{url} answers {status}: {reply[:2000]}")


def launcher_state(address: str, port: int) -> dict[str, Any]:
    """What the launcher of a member says of itself. Raises OSError if there is none."""
    try:
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}/"
        __, reply = _send("GET", url, None, {}, _QUICK_SECONDS, None)
        return dict(json.loads(reply))
    except (ValueError, TypeError, http.client.HTTPException) as error:
        raise ConnectionRefusedError(f"port {port} is not a launcher's") from error


def _complete(client: Client, verify: Mapping[str, Any], timeout: float) -> Verdict:
    probe = client.probe
    # A reasoning model needs room to reach the words that are expected.
    tokens = verify.get("tokens") or (256 if verify["expect"] else 16)
    common = {"model": probe["model"], "max_tokens": tokens, "temperature": 0, "stream": False}
    chat = dict(common, messages=[{"role": "user", "content": verify["prompt"]}])
    status, reply = client.request(f"{probe['url']}/v1/chat/completions", chat, timeout)
    if status != 200:
        # A base model has no chat template, and a short context has no room for one.
        plain = dict(common, prompt=verify["prompt"], max_tokens=min(tokens, 16))
        plain_status, plain_reply = client.request(f"{probe['url']}/v1/completions", plain, timeout)
        if plain_status != 200:
            return _refusal(probe["url"], max(status, plain_status), reply)
        reply = plain_reply
    answer = _answer_in(reply)
    if answer is None:
        return Verdict(FAILING, f"{probe['url']} answers with no completion: {reply[:2000]}")
    try:
        if verify["expect"] and not matching(verify["expect"], [answer], _MATCH_SECONDS):
            return Verdict(WRONG_ANSWER, f"the answer {answer!r} does not match {verify['expect']!r}")
    except BadPattern as problem:
        return Verdict(WRONG_ANSWER, f"verify.expect {problem}; the answer is {answer!r}")
    return Verdict(SERVING, answer)


def matching(pattern: str, texts: Sequence[str], seconds: float, method: str = "search") -> list[str]:
    """The texts that an operator's pattern matches. It runs in a process of its own: a thread cannot be stopped."""
    question = json.dumps([pattern, list(texts), seconds, method])
    command = [sys.executable, "-I", "-S", "-c", _MATCH]
    done = subprocess.run(command, input=question, capture_output=True, text=True, check=False)
    if done.returncode < 0:
        raise BadPattern(f"takes more than {seconds:g} s to match, as repeats inside repeats such as (.*)* do")
    if done.returncode:  # A host's Python may be older than the controller's.
        raise BadPattern(f"cannot be matched by this host's Python: {''.join(done.stderr.splitlines()[-1:])}")
    return list(json.loads(done.stdout))


def _score(client: Client, verify: Mapping[str, Any], timeout: float, embeds: bool) -> Verdict:
    """An embedding or a reranking. There is no text to match `expect` against."""
    probe, text = client.probe, verify["prompt"]
    path, body = ("embeddings", {"input": text}) if embeds else ("rerank", {"query": text, "documents": [text]})
    status, reply = client.request(f"{probe['url']}/v1/{path}", {**body, "model": probe["model"]}, timeout)
    try:
        data = json.loads(reply)
        numbers = data["data"][0]["embedding"] if embeds else [data["results"][0]["relevance_score"]]
        if status == 200 and numbers and all(map(math.isfinite, numbers)):
            return Verdict(SERVING, f"a vector of {len(numbers)} numbers" if embeds else f"a score of {numbers[0]:.3f}")
    except (ValueError, LookupError, TypeError):
        pass
    return _refusal(f"{probe['url']}/v1/{path}", status, reply)


def _transcribe(client: Client, verify: Mapping[str, Any], timeout: float) -> Verdict:
    """A tone has no words, so any text will do, even none."""
    url = f"{client.probe['url']}/v1/audio/transcriptions"
    # Some models refuse to guess the language.
    fields = {"model": client.probe["model"], "language": "en", "max_completion_tokens": verify.get("tokens") or 16}
    parts = [f'name="{name}"\r\n\r\n{value}'.encode() for name, value in fields.items()]
    parts.append(b'name="file"; filename="tone.wav"\r\nContent-Type: audio/wav\r\n\r\n' + _tone())
    line = f"--{_BOUNDARY}".encode()
    form = b"".join(b"%s\r\nContent-Disposition: form-data; %s\r\n" % (line, part) for part in parts)
    status, reply = client.request(url, form + line + b"--\r\n", timeout)
    with suppress(ValueError, LookupError, TypeError):
        if status == 200:
            return Verdict(SERVING, f"a transcript of {len(json.loads(reply)['text'])} characters")
    return _refusal(url, status, reply)


def _tone() -> bytes:
    """One second at 440 Hz, as a WAV file."""
    samples = [int(8000 * math.sin(math.tau * 440 * n / _SAMPLES_A_SECOND)) for n in range(_SAMPLES_A_SECOND)]
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, _SAMPLES_A_SECOND, 0, "NONE", ""))
        sound.writeframes(struct.pack(f"{len(samples)}h", *samples))
    return file.getvalue()


def _answer_in(reply: str) -> str | None:
    try:
        choice = json.loads(reply)["choices"][0]
        message = choice.get("message") or {}
        parts = (
            message.get("reasoning_content") or message.get("reasoning"),
            message.get("content"),
            choice.get("text"),
        )
        return " ".join(part for part in parts if part).strip()
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def counters(client: Client) -> list[str] | None:
    """The metrics that move while the engine works: none if they are switched off, and None if it does not answer."""
    probe = client.probe
    if not probe["metrics_url"]:
        return []
    try:
        __, metrics = client.request(probe["metrics_url"], None, _QUICK_SECONDS)
    except (OSError, ValueError, http.client.HTTPException):
        return None
    return re.findall(rf"^(?:{probe['progress_metrics']})\b.*", metrics, re.MULTILINE)


def _makes_progress(client: Client) -> bool:
    before = counters(client)
    if not before:
        return False
    time.sleep(_QUICK_SECONDS)
    return counters(client) not in (None, before)


def connect(url: str, timeout: float, tls: ssl.SSLContext | None) -> http.client.HTTPConnection:
    """Not through urllib, which is slow to import and from Python 3.12 loads every CA for each request."""
    if tls:
        return http.client.HTTPSConnection(urlsplit(url).netloc, timeout=timeout, context=tls)
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=timeout)


def _send(
    method: str, url: str, data: bytes | None, headers: dict[str, str], timeout: float, tls: ssl.SSLContext | None
) -> tuple[int, str]:
    with closing(connect(url, timeout, tls)) as connection:
        path = urlsplit(url)._replace(scheme="", netloc="").geturl()
        connection.request(method, path, data, {**headers, "Connection": "close"})
        with connection.getresponse() as response:
            return response.status, response.read(_LARGEST_REPLY).decode(errors="replace")
