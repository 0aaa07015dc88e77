"""The endpoint beside the Rust routers, LiteLLM's proxy and plain HAProxy, and with affinity beside without."""

import http.client
import json
import multiprocessing
import os
import random
import re
import signal
import socket
import socketserver
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import pairwise
from pathlib import Path

from ..driving import execute
from ..lab.fleet.packages import install_missing
from ..planning import vllm
from ..proxy.engines import USAGE, Engine
from ..proxy.harness import free_port, haproxy_program, running_proxy, until
from ..real.environments import litellm_program, routers_python
from .rows import Row

KEY, CHAT = "sk-bench", "/v1/chat/completions"
TEAMS = {"teams": {"t": {"keys": [KEY]}}}
# Every limit is on, and none is reached.
LIMITS = {"max_concurrent": 1000, "requests_per_minute": 10**9, "tokens_per_day": 10**14, "tokens_per_month": 10**15}
LIMITED_TEAM = {"teams": {"t": {"keys": [KEY], **LIMITS}}}
QUESTION = {"messages": [{"role": "user", "content": "Hello"}], "model": "fast"}
ANSWER = {
    "id": "1",
    "object": "chat.completion",
    "created": 0,
    "model": "fast",
    "usage": USAGE,
    "choices": [{"index": 0, "message": {"role": "assistant", "content": "Hello"}, "finish_reason": "stop"}],
}
# A backend that costs almost nothing, so that the proxies set the pace.
INSTANT = """
global
    nbthread 1
    tune.bufsize 65536
defaults
    mode http
    timeout client 60s
frontend instant
    bind 127.0.0.1:{port}
    option http-buffer-request
    http-request return status 200 content-type application/json string '{answer}'
"""
PLAIN = """
global
    nbthread 1
defaults
    mode http
    option http-no-delay
    timeout connect 2s
    timeout client 60s
    timeout server 60s
listen plain
    bind 127.0.0.1:{port}
    server engine 127.0.0.1:{engine}
"""
WRK_SCRIPT = """
wrk.method, wrk.body = "POST", [==[{body}]==]
wrk.headers["Authorization"], wrk.headers["Content-Type"] = "Bearer {key}", "application/json"
"""
STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
)
CHUNK = (
    'data: {"id":"chatcmpl-8f3a1c5e9b7d4260","object":"chat.completion.chunk","created":1798848000,"model":"fast",'
    '"choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null,"token_ids":null}]%s}\n\n'
)
# 50 tokens a second is a fast stream on an NPU.
TOKEN_SECONDS = 0.02


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def _serving(port, *argv, **env):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": {**os.environ, **env}}
    with subprocess.Popen(list(map(str, argv)), start_new_session=True, **quiet) as process:
        try:
            until(lambda: _listens(port), 120)
            yield process.pid
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def _instant(directory):
    port = free_port()
    config = directory / f"instant-{port}.cfg"
    config.write_text(INSTANT.format(port=port, answer=json.dumps(ANSWER)))
    with _serving(port, haproxy_program(), "-db", "-f", config):
        yield port


def _litellm(directory, port, backends):
    """With a worker for each core, and with none of its downloads, reports or logs."""
    models = [
        {"model_name": name, "litellm_params": {"model": f"openai/{name}", "api_base": url, "api_key": "none"}}
        for name, (backend,) in backends.items()
        for url in [f"http://127.0.0.1:{backend}/v1"]
    ]
    (directory / "peer.yml").write_text(json.dumps({"model_list": models, "general_settings": {"master_key": KEY}}))
    options = ("--config", directory / "peer.yml", "--host", "127.0.0.1", "--port", port, "--telemetry", "False")
    offline = dict.fromkeys(("LITELLM_LOCAL_MODEL_COST_MAP", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"), "True")
    workers = ("--num_workers", os.cpu_count())
    return _serving(port, litellm_program(), *options, *workers, LITELLM_LOG="ERROR", **offline)


def _requests_a_second(port, body, seconds):
    options = ("-q", "-l", "-k", "-c", 32, "-t", seconds, "-n", 1_000_000, "-p", body, "-T", "application/json")
    text = execute("ab", *options, "-H", f"Authorization: Bearer {KEY}", f"http://127.0.0.1:{port}{CHAT}").text
    assert re.search(r"Failed requests: +0\n", text) and "Non-2xx" not in text, text
    return float(re.search(r"Requests per second: +([\d.]+)", text)[1])


def _first_token_ms(port):
    body, began = json.dumps({**QUESTION, "model": "streams", "stream": True}), time.perf_counter()
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("POST", CHAT, body, {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"})
        with connection.getresponse() as response:
            assert b'"a"' in response.readline()
            ended = time.perf_counter()
            response.read()
    return (ended - began) * 1000


def against_litellm():
    install_missing({"ab": "apache2-utils"})
    peer = free_port()
    with running_proxy() as ours, Engine("streams") as engine, ExitStack() as stack:
        instant, body = stack.enter_context(_instant(ours.directory)), ours.directory / "body.json"
        body.write_text(json.dumps(QUESTION))
        backends = {"fast": [instant], "streams": [engine.port]}
        stack.enter_context(_litellm(ours.directory, peer, backends))
        ours.configure({name: vllm() for name in backends}, backends, TEAMS)
        # The first round warms both up.
        rates = [[_requests_a_second(port, body, 8) for port in (ours.port, peer)] for _ in range(4)][1:]
        times = [[_first_token_ms(port) for port in (engine.port, ours.port, peer)] for _ in range(300)][50:]
    own, theirs = map(statistics.median, zip(*rates))
    yield Row(
        "Small requests a second, against LiteLLM", own / theirs, "x", 10, 30, f"{own:.0f} against {theirs:.0f}", True
    )
    direct, own, theirs = map(statistics.median, zip(*times))
    detail = f"{own - direct:.2f} ms against {theirs - direct:.2f} ms, on top of {direct:.2f} ms"
    yield Row(
        "Time added to the first token, against LiteLLM", (own - direct) / (theirs - direct), "x", 0.2, 0.05, detail
    )


def _cpu_seconds(group):
    """Of all threads in a process group, by the scheduler's own clock."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getpgid(int(process.name)) == group:
                total += sum(int(path.read_text().split()[0]) for path in process.glob("task/*/schedstat"))
    return total / 1e9


def _conversation_of(size):
    """Twenty turns of prose with a few quotes and line ends, and the model last, as the openai client sends it."""
    chance = random.Random(size)
    words = ["the", "model", "answers", "a", "question", "about", "servers,", '"quoted"', "text.\n", "with", "some"]
    words += ["more", "words", "that", "are", "plain", "and", "of", "usual", "length"] * 5
    texts = [" ".join(chance.choices(words, k=size // 20 // 5))[: size // 20] for _ in range(20)]
    messages = [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]
    return {"messages": messages, "model": "fast"}


def _router(package, port, backends):
    """With its defaults, apart from the log of each request."""
    urls = [f"http://127.0.0.1:{backend}" for backend in backends]
    options = (
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--prometheus-host",
        "127.0.0.1",
        "--prometheus-port",
        free_port(),
    )
    module = f"{package.replace('-', '_')}.launch_router"
    return _serving(port, routers_python(), "-m", module, *options, "--log-level", "error", "--worker-urls", *urls)


def _answers(port):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("POST", CHAT, json.dumps(QUESTION), {"Content-Type": "application/json"})
        return connection.getresponse().status == 200


def _load(port, group, script, seconds):
    """Returns the requests a second, and the proxy's microseconds of CPU for each."""
    before = _cpu_seconds(group)
    text = execute("wrk", "-t1", "-c32", f"-d{seconds}s", "-s", script, f"http://127.0.0.1:{port}{CHAT}").text
    assert "Non-2xx" not in text and not re.search("(connect|read|write) [1-9]", text), text
    count = int(re.search(r"(\d+) requests in", text)[1])
    return float(re.search(r"Requests/sec: +([\d.]+)", text)[1]), (_cpu_seconds(group) - before) / count * 1e6


def against_routers(seconds=4, rounds=5):
    install_missing({"wrk": "wrk"})
    with running_proxy() as ours, ExitStack() as stack:
        backends = [stack.enter_context(_instant(ours.directory)) for _ in range(2)]
        ours.configure({"fast": vllm()}, {"fast": backends}, LIMITED_TEAM)
        proxies = {"ours": (ours.port, ours.process.pid)}
        for package in ("vllm-router", "sglang-router"):
            port = free_port()
            proxies[package] = port, stack.enter_context(_router(package, port, backends))
            until(lambda port=port: _answers(port), 120)
        for title, question in (("Small", QUESTION), ("30 kB", _conversation_of(30_000))):
            script = ours.directory / "request.lua"
            script.write_text(WRK_SCRIPT.format(key=KEY, body=json.dumps(question)))
            # The first round warms all up.
            runs = [[_load(*proxy, script, seconds) for proxy in proxies.values()] for _ in range(rounds + 1)][1:]
            medians = [tuple(map(statistics.median, zip(*own))) for own in zip(*runs)]
            (own, _), (vllms, _), (sglangs, _) = medians
            detail = "; ".join(
                f"{name} {rate:.0f}, {cpu:.0f} us of CPU each" for name, (rate, cpu) in zip(proxies, medians)
            )
            goal = 2 * max(vllms, sglangs) / vllms
            yield Row(
                f"{title} requests a second, against vllm-router", own / vllms, "x", 1, round(goal, 1), detail, True
            )


class _Tokens(socketserver.BaseRequestHandler):
    """An engine's streams as vLLM writes them, each token in a packet of its own."""

    def handle(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), self.request.makefile("rb") as reader:
            head = b"".join(iter(reader.readline, b"\r\n") if reader.peek(1) else ())
            length = re.search(rb"content-length: (\d+)", head, re.IGNORECASE)
            size, start = int(length[1]) if length else 0, b""
            while size > 0 and (piece := reader.read(min(size, 65536))):
                size, start = size - len(piece), start or piece
            tokens = re.search(rb'"max_tokens": (\d+)', start[:1000])
            if not tokens:
                return self.request.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}")
            self.request.sendall(STREAM_HEAD)
            for count in range(1, int(tokens[1]) + 1):
                usage = f',"usage":{{"prompt_tokens":7,"total_tokens":{7 + count},"completion_tokens":{count}}}'
                event = (CHUNK % (usage if b"continuous_usage_stats" in start else "")).encode()
                self.request.sendall(b"%x\r\n%s\r\n" % (len(event), event))
                time.sleep(TOKEN_SECONDS)
            return self.request.sendall(b"0\r\n\r\n")


@contextmanager
def _streaming_engine():
    """In a process of its own, so that it does not wait for the clients' Python."""
    socketserver.ThreadingTCPServer.request_queue_size = 128
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Tokens) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        try:
            yield server.server_address[1]
        finally:
            process.kill()
            process.join()


def _token_times(port, tokens):
    body = json.dumps({"max_tokens": tokens, "stream": True, **QUESTION})
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("POST", CHAT, body, {"Authorization": f"Bearer {KEY}"})
        times = [time.perf_counter() for line in connection.getresponse() if line.startswith(b"data:")]
    assert len(times) == tokens
    return times


def token_cost(streams=32, tokens=200):
    def microseconds(port, group):
        before = _cpu_seconds(group)
        with ThreadPoolExecutor(streams) as pool:
            list(pool.map(_token_times, [port] * streams, [tokens] * streams))
        return (_cpu_seconds(group) - before) / streams / tokens * 1e6

    with _streaming_engine() as engine, running_proxy() as ours, ExitStack() as stack:
        config, port = ours.directory / "plain.cfg", free_port()
        config.write_text(PLAIN.format(port=port, engine=engine))
        plain = port, stack.enter_context(_serving(port, haproxy_program(), "-db", "-f", config))
        ours.configure({"fast": vllm()}, {"fast": [engine]}, LIMITED_TEAM)
        runs = [[microseconds(*proxy) for proxy in ((ours.port, ours.process.pid), plain)] for _ in range(5)]
    own, theirs = map(statistics.median, zip(*runs))
    detail = f"{own:.1f} us against {theirs:.1f} us"
    yield Row("CPU for a streamed token, against HAProxy with no Lua", own / theirs, "x", 3, 1.5, detail)


def _worst_bodies(size):
    """The shapes that make a reader of JSON take the most steps for each byte."""
    for start, unit, end in (
        ('"', '\\"', '"'),
        ('"', "\\\\", '"'),
        ("[", "7,", "7]"),
        ("[", '"",', "7]"),
        ("[", "{},", "7]"),
    ):
        yield f'{{"prompt": {start}{unit * (size // len(unit))}{end}, "model": "fast"}}'.encode()


def waits_behind_bodies(rounds=3):
    def longest_wait(body):
        """While a body is sent and answered, or for a second with none."""
        waits, is_over = [0.0], threading.Event()

        def watch():
            while not is_over.is_set():
                waits.extend(after - before for before, after in pairwise(_token_times(ours.port, 50)))

        with ThreadPoolExecutor(1) as pool:
            watching = pool.submit(watch)
            time.sleep(0.1 if body else 1)
            status = ours.send("POST", "/v1/completions", body, KEY).status if body else 200
            is_over.set()
            watching.result()
        assert status == 200
        return max(waits) * 1000

    with _streaming_engine() as engine, running_proxy() as ours:
        ours.configure({"fast": vllm()}, {"fast": [engine]}, LIMITED_TEAM)
        ours.timeout = 300  # The worst bodies are read slowly, since the reader pauses for the others.
        for megabytes, must in ((2, 2), (20, 10)):
            runs = [list(map(longest_wait, (None, *_worst_bodies(megabytes * 10**6)))) for _ in range(rounds)]
            quiet, *loaded = map(statistics.median, zip(*runs))
            title = f"Others' longest wait for a token behind a body of {megabytes} MB, against none"
            yield Row(title, max(loaded) / quiet, "x", must, 1, f"{max(loaded):.0f} ms against {quiet:.0f} ms")


class _CachingEngine(Engine):
    """It takes some time, and counts the second turns whose first turn it has seen."""

    def __init__(self):
        super().__init__("s")
        self.openings, self.hits = set(), []

    def before_answer(self, data):
        opening = json.dumps(data["messages"][:2])
        self.hits += [opening] if opening in self.openings else []
        self.openings.add(opening)
        time.sleep(data["seconds"])


def _conversations(affinity, count=600):
    """Half of them have one system prompt in common, which is the hard case."""

    def converse(number):
        chance = random.Random(number)
        system, question = (" ".join(f"{chance.getrandbits(24):x}" for _ in range(200)) for _ in range(2))
        system = system if number % 2 else "You are the helper of our company. " * 40
        turns = zip(("system", "user", "assistant", "user"), (system, question, "An answer.", "And then?"))
        messages = [{"role": role, "content": text} for role, text in turns]
        for length in (2, 4):
            body = {"messages": messages[:length], "model": "s", "seconds": chance.uniform(0.05, 0.15)}
            assert proxy.send("POST", CHAT, body).status == 200
            time.sleep(chance.uniform(0, 0.1))

    with running_proxy() as proxy, ExitStack() as stack, ThreadPoolExecutor(48) as pool:
        engines = [stack.enter_context(_CachingEngine()) for _ in range(4)]
        proxy.configure({"s": vllm(affinity=affinity)}, {"s": [one.port for one in engines]})
        list(pool.map(converse, range(count)))
    return sum(len(one.hits) for one in engines) / count, max(len(one.seen) for one in engines) / (2 * count / 4)


def prefix_hits():
    (hits, load), (plain_hits, _) = _conversations(True), _conversations(False)
    detail = f"{hits:.0%} of the second turns against {plain_hits:.0%}"
    yield Row("Prefix cache hits, against no affinity", hits / plain_hits, "x", 2.5, 1 / plain_hits, detail, True)
    yield Row("The busiest replica, against the mean", load, "x", 1.5, 1, "of 4 replicas")
