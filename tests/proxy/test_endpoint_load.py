"""The endpoint's limits, counters, memory and balancing."""

import json
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import openai
import pytest

from ..planning import vllm
from .harness import until

S, CHAT = {"s": vllm()}, "/v1/chat/completions"
LONG = "A long text that fills more than one block of the cache. " * 20
OF_T = 'team="t",model="s",service="s"'


def team(**limits):
    return {"teams": {"t": {"keys": ["k"], **limits}, "other": {"keys": ["o"]}}}


def test_a_team_has_only_so_many_requests_open_even_across_reloads(endpoint, engine):
    one = engine("s")
    endpoint.configure(S, {"s": [one.port]}, team(max_concurrent=3))
    with ThreadPoolExecutor(3) as pool:
        held = []
        for count in (1, 2, 3):
            held.append(pool.submit(endpoint.chat, "s", "k", hold=True))
            until(lambda count=count: len(one.seen) == endpoint.saved("open") == count)
            endpoint.configure(S, {"s": [one.port]}, team(max_concurrent=3))
        refused = endpoint.chat("s", "k")
        assert (refused.status, refused.headers["Retry-After"], endpoint.chat("s", "o").status) == (429, "1", 200)
        assert endpoint.metrics()['open_requests{team="t"}'] == 3
        one.go_on.set()
        assert [future.result().status for future in held] == [200] * 3
    until(lambda: endpoint.saved("open") == 0)
    assert endpoint.chat("s", "k").status == 200
    until(lambda: len(endpoint.workers()) == 1)
    counted = endpoint.metrics()
    assert [counted[f'tokens_total{{{OF_T},kind="{kind}"}}'] for kind in ("input", "output")] == [28, 12]
    assert counted[f'requests_total{{{OF_T},code="200"}}'] == counted[f"request_seconds_count{{{OF_T}}}"] == 4
    assert counted['errors_total{team="t",model="",service=""}'] == 1


@pytest.mark.parametrize(
    ("body", "length"),
    [
        (b'{"model"', 99),
        (b'{"model": "s", "stream": true, "pause": true}', None),
        (b'{"model": "s", "hold": true}', None),
    ],
    ids=["while it sends", "while it reads", "while it waits"],
)
def test_a_client_that_leaves_gives_its_place_back(endpoint, engine, body, length):
    endpoint.configure(S, {"s": [engine("s").port]}, team(max_concurrent=1))
    with endpoint.begin(body, length):
        until(lambda: endpoint.metrics()['open_requests{team="t"}'] == 1)
        assert endpoint.chat("s", "k").status == 429
    until(lambda: endpoint.chat("s", "k").status == 200)


def test_requests_a_minute_are_counted_across_reloads_and_refusals_are_not(endpoint, engine):
    ports, statuses, began = {"s": [engine("s").port]}, [], time.monotonic()
    for _ in range(3):
        endpoint.configure(S, ports, team(requests_per_minute=5))
        statuses.extend(endpoint.chat("s", "k").status for _ in range(3))
        until(lambda: endpoint.saved("recent") == statuses.count(200))
    assert statuses == [200] * 5 + [429] * 4
    with pytest.raises(openai.RateLimitError) as refusal:
        openai.OpenAI(base_url=f"{endpoint.url}/v1", api_key="k", max_retries=0).embeddings.create(model="s", input="")
    assert 60 - (time.monotonic() - began) - 1 <= int(refusal.value.response.headers["Retry-After"]) <= 60
    endpoint.configure(S, ports, team(requests_per_minute=6))
    assert [endpoint.chat("s", "k").status for _ in range(2)] == [200, 429]


@pytest.mark.parametrize("path", [CHAT, "/v1/messages"])
@pytest.mark.parametrize("stream", [False, True])
def test_tokens_are_counted_from_each_form_of_usage(endpoint, engine, path, stream):
    endpoint.configure(S, {"s": [engine("s").port]}, team())
    assert endpoint.send("POST", path, {"model": "s", "stream": stream}, "k").status == 200
    assert [endpoint.metrics()[f'tokens_total{{{OF_T},kind="{kind}"}}'] for kind in ("input", "output")] == [7, 3]


def test_a_stream_is_not_held_back(endpoint, engine):
    endpoint.configure(S, {"s": [engine("s").port]}, team())
    with endpoint.begin(b'{"model": "s", "stream": true, "pause": true}') as client, client.makefile("rb") as lines:
        assert any(line.startswith(b"data: ") for line in lines)


def test_memory_is_bounded_when_many_large_bodies_come_at_once(endpoint, engine):
    one = engine("s")
    endpoint.configure(S, {"s": [one.port]}, team())
    one.assumed_data = {"hold": True, "model": "s"}
    body = json.dumps({"prompt": "x" * 20_000_000, **one.assumed_data}).encode()
    endpoint.timeout, all_have_begun = 300, threading.Barrier(100, timeout=120)

    def in_two_parts():
        """A body that has been sent on frees its room, so none may be whole before the last has begun."""
        yield body[:200_000]
        all_have_begun.wait()
        yield memoryview(body)[200_000:]

    with ThreadPoolExecutor(100) as pool:
        length = str(len(body))
        sent = [
            pool.submit(endpoint.send, "POST", CHAT, in_two_parts(), "k", Content_Length=length) for _ in range(100)
        ]
        until(lambda: len(one.seen) + sum(future.done() for future in sent) == 100, 240)
        one.assumed_data = None
        assert endpoint.chat("s", "o").status == 200
        one.go_on.set()
    assert Counter(future.result().status for future in sent) == {200: 26, 429: 74}
    assert endpoint.megabytes("VmHWM") < 2000
    assert endpoint.send("POST", CHAT, body, "k").status == 200
    # The 520 MB of bodies go back to the kernel. glibc keeps 170 to 350 MB of small blocks for the next requests.
    until(lambda: endpoint.megabytes() < 450)


@pytest.mark.parametrize("head", [b"Content-Length: 20000000\r\n\r\n", b"Endless: "])
def test_clients_without_a_key_take_little_memory(endpoint, head):
    endpoint.configure(S, {}, team())
    flood = f"POST {CHAT} HTTP/1.1\r\nHost: a\r\n".encode() + head + b"x" * 19_000_000

    def send(client):
        with suppress(OSError):
            client.sendall(flood)

    with ExitStack() as stack, ThreadPoolExecutor(50) as pool:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", endpoint.port), 20)) for _ in range(50)]
        list(pool.map(send, clients))
    assert endpoint.megabytes("VmHWM") < 100


def replica_for(endpoint, *texts, system=None):
    turns = [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]
    messages = [{"role": "system", "content": system}, *turns] if system else turns
    return endpoint.send("POST", CHAT, {"messages": messages, "model": "s"}).data["choices"][0]["message"]["content"]


def test_requests_that_begin_alike_meet_one_replica_and_others_are_spread(endpoint, engine):
    ports = [engine("s").port for _ in range(4)]
    endpoint.configure(S, {"s": ports})
    assert len({replica_for(endpoint, f"你好{LONG} {number}") for number in range(20)}) == 1
    assert len({replica_for(endpoint, f"Question {number}", system=LONG) for number in range(20)}) == 1
    assert len({replica_for(endpoint, "Hello") for _ in range(60)}) == 4
    before = [replica_for(endpoint, f"{number} {LONG}") for number in range(200)]
    # The ports decide the shares. Chance gives a replica more than 85 once in 10 million runs.
    assert len(set(before)) == 4 and max(Counter(before).values()) <= 85

    endpoint.configure(S, {"s": ports[1:]})
    after = [replica_for(endpoint, f"{number} {LONG}") for number in range(200)]
    assert {old for old, new in zip(before, after) if old != new} == {f"from {ports[0]}"}

    endpoint.configure({"s": vllm(affinity=False)}, {"s": ports})
    assert len({replica_for(endpoint, LONG) for _ in range(20)}) == 4


def test_a_conversation_stays_with_its_replica_until_that_is_down(endpoint, engine):
    engines = [engine("s") for _ in range(4)]
    endpoint.configure(S, {"s": [one.port for one in engines]})
    firsts = [replica_for(endpoint, f"Hi {number}") for number in range(20)]
    assert [replica_for(endpoint, f"Hi {number}", "Hello", "And?") for number in range(20)] == firsts
    next(one for one in engines if firsts[0] == f"from {one.port}").is_healthy = False
    until(lambda: "is DOWN" in endpoint.log)
    assert replica_for(endpoint, "Hi 0", "Hello", "And?") != firsts[0]


@pytest.mark.parametrize("split", [4, 1], ids=["one service", "two with one name"])
def test_a_busy_replica_is_passed_over(endpoint, engine, split):
    engines = [engine("s") for _ in range(4)]
    ports = [one.port for one in engines]
    endpoint.configure({**S, "b": vllm(served_name="s")}, {"s": ports[:split], "b": ports[split:]})
    endpoint.chat("s", text=LONG)
    with ThreadPoolExecutor(40) as pool:
        held = [pool.submit(endpoint.chat, "s", text=LONG, hold=True) for _ in range(40)]
        until(lambda: sum(len(one.seen) for one in engines) == 41)
        loads = [sum("hold" in seen.data for seen in one.seen) for one in engines]
        for one in engines:
            one.go_on.set()
    assert max(loads) <= 15 and {future.result().status for future in held} == {200}


def test_services_with_one_served_name_share_its_traffic(endpoint, engine):
    a, b = engine("s", key="a"), engine("s")
    services = {"a": vllm(served_name="s", secret_env={"VLLM_API_KEY": "a"}), "b": vllm(served_name="s")}
    endpoint.configure(services, {"a": [a.port], "b": [b.port]}, team())
    assert {endpoint.chat("s", "k").status for _ in range(60)} == {200} and min(len(a.seen), len(b.seen)) >= 10
    a.is_healthy = False
    until(lambda: endpoint.metrics()['replicas{model="s"}'] == 1)
    assert {endpoint.chat("s", "k").status for _ in range(20)} == {endpoint.send("GET", "/health").status} == {200}
    b.is_healthy = False
    until(lambda: endpoint.send("GET", "/health").status == 503)
    assert endpoint.chat("s", "k").status == 503


def test_a_moving_cache_control_does_not_move_a_conversation(endpoint, engine):
    endpoint.configure(S, {"s": [engine("s").port for _ in range(4)]})

    def replica(*turns):
        *earlier, last = turns
        marked = [{"type": "text", "text": last, "cache_control": {"type": "ephemeral"}}]
        messages = [{"role": ("user", "assistant")[n % 2], "content": c} for n, c in enumerate([*earlier, marked])]
        return endpoint.send("POST", "/v1/messages", {"model": "s", "messages": messages}).data["content"][0]["text"]

    firsts = [replica(f"Hi {number}") for number in range(20)]
    assert [replica(f"Hi {number}", "Hello", "And?") for number in reversed(range(20))] == firsts[::-1]


@pytest.mark.parametrize("is_known", [True, False], ids=["made here", "made through another gateway host"])
def test_a_response_is_found_on_its_replica(endpoint, engine, is_known):
    engines = [engine("s") for _ in range(4)]
    ports = {"s": [one.port for one in engines]}
    endpoint.configure(S, ports, team())
    made = [endpoint.send("POST", "/v1/responses", {"model": "s", "input": "Hi"}, "k").data for _ in range(8)]
    for path in () if is_known else (endpoint.directory / "worker/responses").iterdir():
        path.unlink()
    endpoint.configure(S, ports, team())
    for own in reversed(made):
        body, path = {"model": "s", "input": "And?", "previous_response_id": own["id"]}, f"/v1/responses/{own['id']}"
        assert endpoint.send("POST", "/v1/responses", body, "k").data["port"] == own["port"]
        assert endpoint.send("GET", path, key="k").data == endpoint.send("POST", f"{path}/cancel", key="k").data == own
        assert not is_known or endpoint.send("GET", path, key="o").status == 404
    assert endpoint.send("GET", "/v1/responses/resp_none", key="k").status == 404


def test_a_response_is_found_on_a_replica_that_answers_its_check_late_after_a_reload(endpoint, engine):
    engines = [engine("s") for _ in range(2)]
    endpoint.configure(S, {"s": [one.port for one in engines]})
    made = endpoint.send("POST", "/v1/responses", {"model": "s", "input": "Hi"}).data
    next(one for one in engines if one.port == made["port"]).check_seconds = 0.1
    assert endpoint.load().send("GET", f"/v1/responses/{made['id']}").data == made


def test_a_service_gets_its_share_and_a_conversation_stays_on_its_side(endpoint, engine):
    old, new = [engine("s") for _ in range(2)], [engine("s") for _ in range(2)]
    ports = {"s": [one.port for one in old], "b": [one.port for one in new]}
    endpoint.configure({**S, "b": vllm(served_name="s", traffic="10%")}, ports)

    def is_new(*texts):
        return replica_for(endpoint, *texts, system=LONG) in {f"from {one.port}" for one in new}

    sides = [is_new(f"Hi {number}") for number in range(300)]
    assert 15 <= sum(sides) <= 45 and 8 <= sum(is_new("The same") for _ in range(300)) <= 60
    endpoint.load()
    assert [is_new(f"Hi {number}", "Hello", "And?") for number in range(300)] == sides
    assert endpoint.metrics()['requests_total{team="",model="s",service="b",code="200"}'] >= sum(sides)

    endpoint.configure({**S, "b": vllm(served_name="s", traffic="0%")}, ports, {"models": {"trial": "b"}})
    assert not any(is_new(f"Hi {number}") for number in range(40)) and endpoint.chat("trial").status == 200
