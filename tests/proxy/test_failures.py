"""Replicas that fail, and reloads at bad moments."""

import http.client
import json
import math
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._host.sockets import connected_peers

from ..driving import execute
from ..planning import vllm
from .harness import haproxy_program, read_until, until
from .test_usage import CHAT, S, both_ways, team


@both_ways
@pytest.mark.parametrize("fault", [{"status": 500}, {"hangs_up": True}], ids=str)
def test_a_bad_replica_costs_no_request_and_leaves_the_rotation(endpoint, engine, fault, text):
    bad, good = engine("s", **fault), [engine("s") for _ in range(3)]
    endpoint.configure({"s": vllm(affinity=False)}, {"s": [one.port for one in (bad, *good)]})
    began = time.monotonic()
    with ThreadPoolExecutor(4) as pool:
        assert {reply.status for reply in pool.map(lambda _: endpoint.chat("s", text=text), range(80))} == {200}
    # It gets another chance after 2 s, then after 4 s more, and so on. All four clients may meet it each time.
    chances = int(math.log2(1 + (time.monotonic() - began) / 2))
    assert 3 <= len(bad.seen) <= 10 + 4 * chances


def test_a_replica_that_is_well_again_comes_back(endpoint, engine):
    bad = engine("s", status=503)
    endpoint.configure(S, {"s": [bad.port, engine("s").port]})
    until(lambda: endpoint.chat("s").status == 200 and endpoint.metrics()['replicas{model="s"}'] == 1)
    bad.status = 200
    until(lambda: str(bad.port).encode() in endpoint.chat("s").body)


def test_a_request_that_fails_everywhere_takes_no_replica_out(endpoint, engine):
    engines = [engine("s", status=500) for _ in range(2)]
    endpoint.configure(S, {"s": [one.port for one in engines]})
    assert {endpoint.chat("s").status for _ in range(12)} == {500}
    assert endpoint.metrics()['replicas{model="s"}'] == 2


def test_a_request_is_tried_on_the_other_service_of_its_name(endpoint, engine):
    services = {"a": vllm(served_name="s", secret_env={"VLLM_API_KEY": "a"}), "b": vllm(served_name="s")}
    bad = engine("s", status=500)
    endpoint.configure(services, {"a": [engine("s", key="a").port], "b": [bad.port]}, team())
    assert {endpoint.chat("s", "k", stream=True).status for _ in range(12)} == {200} and bad.seen


@both_ways
def test_a_replica_that_dies_in_a_stream_is_counted_as_a_failure(endpoint, engine, text):
    one = engine("s")
    one.dies_in_streams = True
    endpoint.configure(S, {"s": [one.port]})
    for _ in range(5):
        with suppress(http.client.IncompleteRead, http.client.RemoteDisconnected):
            assert b'"error"' in endpoint.chat("s", text=text, stream=True).body
    one.dies_in_streams = False
    assert endpoint.chat("s").status == 200, "the last replica stays in rotation"
    assert endpoint.statuses() == {502: 5, 200: 1}


@both_ways
def test_requests_at_a_replica_that_is_marked_down_get_an_answer_and_count_as_failures(endpoint, engine, text):
    one = engine("s")
    endpoint.configure(S, {"s": [one.port]})
    with (
        endpoint.begin({"model": "s", "stream": True, "pause": 1, "prompt": text}) as stream,
        ThreadPoolExecutor() as pool,
    ):
        read_until(stream, b'"a"')
        waiting = pool.submit(endpoint.chat, "s", text=text, hold=True)
        until(lambda: len(one.seen) == 2)
        one.is_healthy = False
        if waiting.exception():  # HAProxy 3.0 can send nothing on a stream that it is told to cut.
            assert text == "Hello" and "version 2.6" not in execute(haproxy_program(), "-v").text
        else:
            assert waiting.result().status in (502, 503) and waiting.result().data["error"]
    until(lambda: sum(endpoint.statuses().values()) == 2)
    assert min(endpoint.statuses()) >= 500


@both_ways
@pytest.mark.parametrize("body", [{"hold": True}, {"stream": True, "pause": 1}], ids=str)
def test_a_client_that_leaves_is_no_failure_of_the_replica(endpoint, engine, text, body):
    one = engine("s")
    endpoint.configure(S, {"s": [one.port]})
    for count in range(1, 5):
        with endpoint.begin({"model": "s", "prompt": text, **body}) as client:
            until(lambda count=count: len(one.seen) == count)
            read_until(client, b'"a"' if "stream" in body else b"")
    until(lambda: sum(endpoint.statuses().values()) == 4)
    assert endpoint.statuses() == {200 if "stream" in body else 499: 4}


def test_reloads_lose_no_request_while_a_replica_is_down(endpoint, engine):
    down, up = engine("s", status=400), engine("s")
    down.is_healthy, ports, statuses = False, {"s": [down.port, up.port]}, []
    endpoint.configure(S, ports)

    def ask():
        with closing(http.client.HTTPConnection("127.0.0.1", endpoint.port, timeout=20)) as kept_alive:
            while not reloads.done():
                kept_alive.request("POST", CHAT, b'{"model": "s"}')
                with kept_alive.getresponse() as response:
                    statuses.append((response.status, len(response.read()))[0])

    with ThreadPoolExecutor(4) as pool:
        reloads = pool.submit(lambda: [endpoint.configure(S, ports) for _ in range(6)])
        for client in [pool.submit(ask) for _ in range(3)]:
            client.result()
    assert reloads.result() and set(statuses) == {200} and not down.seen


def test_an_idle_connection_from_before_a_reload_meets_the_new_keys(endpoint, engine):
    ports = {"s": [engine("s").port]}
    endpoint.configure(S, ports, team())

    def status(connection, key):
        connection.request("POST", CHAT, b'{"model": "s"}', {"x-api-key": key})
        with connection.getresponse() as response:
            return (response.status, response.read())[0]

    with ExitStack() as stack:
        idle = [stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", endpoint.port))) for _ in "ab"]
        assert [status(connection, "k") for connection in idle] == [200, 200]
        endpoint.configure(S, ports, {"teams": {"t": {"keys": ["new"]}}})
        assert [status(*pair) for pair in zip(idle, ("k", "new"))] == [401, 200]


@both_ways
def test_a_body_that_arrives_during_a_reload_is_served(endpoint, engine, text):
    ports, body = {"s": [engine("s").port]}, json.dumps({"prompt": text, "model": "s"}).encode()
    endpoint.configure(S, ports, team())
    with endpoint.begin(body[:-5], len(body)) as client:
        until(lambda: endpoint.metrics()['open_requests{team="t"}'] == 1)
        endpoint.configure(S, ports, team())
        time.sleep(0.3)
        client.sendall(body[-5:])
        assert read_until(client, b"\r\n").startswith(b"HTTP/1.1 200")


def test_a_stream_of_an_old_worker_gives_its_place_back_when_its_replica_hangs(endpoint, engine):
    hung = engine("s")
    endpoint.configure(S, {"s": [hung.port]}, team(max_concurrent=1))
    with endpoint.begin({"model": "s", "stream": True, "pause": 1}) as client:
        read_until(client, b'"a"')
        until(lambda: endpoint.saved("open") == 1)
        endpoint.configure(S, {"s": [engine("s").port]}, team(max_concurrent=1))
        assert endpoint.chat("s", "k").status == 429
        hung.is_healthy = False
        until(lambda: endpoint.chat("s", "k").status == 200)
    until(lambda: endpoint.statuses() == {502: 1, 200: 1})


def test_a_replica_that_has_left_the_rotation_soon_has_no_connection(endpoint, engine):
    one = engine("s")
    endpoint.configure(S, {"s": [one.port]})
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(endpoint.chat, "s" * 40))
    with endpoint.begin(b"{", 99):  # It keeps the old worker there.
        endpoint.configure(S, {})
        until(lambda: ("127.0.0.1", one.port) not in connected_peers(), 15)


def test_small_bodies_in_chunks_take_no_room_of_large_ones(endpoint, engine):
    endpoint.configure(S, {"s": [engine("s").port]}, team())
    head = f"POST {CHAT} HTTP/1.1\r\nHost: a\r\nx-api-key: k\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", endpoint.port), 20)) for _ in range(64)]
        for part in (head + b'd\r\n{"model":"s"}\r\n', b"0\r\n\r\n"):
            for client in clients:
                client.sendall(part)
        assert {read_until(client, b"\r\n")[:12] for client in clients} == {b"HTTP/1.1 200"}


def test_a_body_in_chunks_behind_long_headers_is_read_to_its_end(endpoint, engine):
    endpoint.configure(S, {"s": [engine("s").port]})
    body = json.dumps({"prompt": "x" * 100_000, "model": "s"}).encode()
    assert endpoint.send("POST", CHAT, iter([body]), x_long="x" * 40_000).status == 200


def test_one_teams_waiting_bodies_leave_room_for_another(endpoint, engine):
    endpoint.configure(S, {"s": [engine("s").port]}, team())
    with ExitStack() as stack:
        waiting = [stack.enter_context(endpoint.begin(b" " * 200_000, 32 << 20)) for _ in range(17)]
        (refused,) = select.select(waiting, [], [], 30)[0]
        assert refused.recv(12) == b"HTTP/1.1 429"
        assert endpoint.chat("s", "k", "x" * 300_000).status == 429
        assert [endpoint.chat("s", "k").status, endpoint.chat("s", "o", "x" * 20_000_000).status] == [200, 200]
    until(lambda: endpoint.chat("s", "k", "x" * 300_000).status == 200)


def test_requests_that_no_engine_has_served_do_not_count_against_the_minute(endpoint, engine):
    endpoint.configure({**S, "idle": vllm()}, {"s": [engine("s").port]}, team(requests_per_minute=2))
    models = ["none", "idle"] * 3 + ["s"] * 3
    assert [endpoint.chat(model, "k").status for model in models] == [404, 503] * 3 + [200, 200, 429]
