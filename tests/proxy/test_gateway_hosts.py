"""Gateways that have missed a change."""

import signal

from .harness import running_proxy, until
from .test_usage import S


def keys(*own):
    return {"teams": {"t": {"keys": list(own)}}}


def test_an_engine_that_is_not_the_replica_gets_no_request(endpoint, engine):
    ours, other = engine("s"), engine("s")
    endpoint.generations, other.generation = dict.fromkeys((ours.port, other.port), ours.generation), "ffff0000"
    endpoint.configure(S, {"s": [ours.port, other.port]})
    assert {endpoint.chat("s").status for _ in range(10)} == {200} and not other.seen
    ours.generation = other.generation
    until(lambda: endpoint.chat("s").status == 503)


def test_a_gateway_that_missed_the_removal_of_a_key_serves_nothing_until_it_gets_the_change(endpoint, engine):
    ports = {"s": [engine("s").port]}
    with running_proxy() as second:
        second.port, second.address = endpoint.port, "127.0.0.2"
        endpoint.hosts = second.hosts = [endpoint.address, second.address]
        for proxy in (endpoint, second):
            proxy.configure(S, ports, keys("old", "kept"))

        second.stop(signal.SIGKILL)
        endpoint.configure(S, ports, keys("old", "kept", "new"))
        assert second.load().chat("s", "old").status == 200, "a key that it lacks lets nobody in"

        second.stop(signal.SIGKILL)
        endpoint.configure(S, ports, keys("kept", "new"))
        second.load()
        assert [second.chat("s", "old").status, second.chat("s", "kept").status] == [503, 503]
        assert [second.send("GET", "/health").status, endpoint.chat("s", "kept").status] == [503, 200]

        endpoint.stop(signal.SIGKILL)
        second.stop(signal.SIGKILL)
        assert second.load().chat("s", "old").status == 503, "it remembers when the other host is gone"

        endpoint.load()
        second.configure(S, ports, keys("kept", "new"))
        assert [second.chat("s", key).status for key in ("old", "new")] == [401, 200]
        assert endpoint.load().chat("s", "new").status == 200 and not (second.directory / "worker/stale").exists()
