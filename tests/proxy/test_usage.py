"""What is counted, where the counts are kept, and the budgets."""

import json
import signal
import time

import openai
import pytest

from ..planning import vllm
from .engines import USAGE
from .harness import read_until, until

S, CHAT, ONE = {"s": vllm()}, "/v1/chat/completions", ("t", "s")
# Too large for HAProxy's buffer, so Lua relays it.
LARGE = "word " * 60_000
both_ways = pytest.mark.parametrize("text", ["Hello", LARGE], ids=["direct", "relayed"])


@pytest.fixture(autouse=True)
def within_one_day():
    """Counts and budgets begin anew at midnight."""
    seconds_left = -time.time() % 86400
    time.sleep(seconds_left + 1 if seconds_left < 60 else 0)


def team(**limits):
    return {"teams": {"t": {"keys": ["k"], **limits}, "other": {"keys": ["o"]}}}


def counts_become(proxy, *counts, of=ONE):
    until(lambda: proxy.usage().get(of, (0,))[0] >= counts[0])
    assert proxy.usage()[of] == counts


@both_ways
def test_every_stream_is_counted_and_a_client_gets_only_what_it_asked_for(endpoint, engine, text):
    one = engine("s")
    endpoint.configure(S, {"s": [one.port]}, team())
    wishes = [None, {}, {"include_usage": True}, {"include_usage": True, "continuous_usage_stats": True}]
    bodies = [{"stream_options": own} for own in wishes] + [{}, {"in_pieces": 7}, {"in_pieces": 150}]
    for more in bodies:
        body = {"stream": True, "messages": [{"role": "user", "content": text}], "model": "s", **more}
        direct = openai.OpenAI(base_url=f"http://127.0.0.1:{one.port}/v1", api_key="k")
        expected = direct.post("/chat/completions", body=body, cast_to=str)
        assert endpoint.send("POST", CHAT, body, "k").body.decode() == expected, more
    counts_become(endpoint, len(bodies), 7 * len(bodies), 3 * len(bodies))


def test_an_engine_with_counts_of_its_own_in_the_last_chunk_keeps_them(endpoint, engine):
    endpoint.configure(S, {"s": [engine("s", reads_stream_options=False).port]}, team())
    assert endpoint.chat("s", "k", stream=True).body.count(b'"usage"') == 1
    counts_become(endpoint, 1, 7, 3)


@both_ways
@pytest.mark.parametrize(("path", "events"), [(CHAT, 2), ("/v1/messages", 4)])
def test_a_stream_that_the_client_leaves_is_counted(endpoint, engine, text, path, events):
    endpoint.configure(S, {"s": [engine("s").port]}, team())
    with endpoint.begin({"model": "s", "stream": True, "pause": events, "prompt": text}, path=path) as client:
        read_until(client, b'"b"')
    counts_become(endpoint, 1, 7, 2)
    assert endpoint.statuses() == {200: 1}


def test_a_left_stream_without_any_counts_is_estimated_without_its_pictures(endpoint, engine):
    endpoint.configure(S, {"s": [engine("s", reads_stream_options=False).port]}, team())
    content = [{"text": "word " * 800}, {"image_url": {"url": "data:image/png;base64," + "A" * 90_000}}]
    with endpoint.begin({"model": "s", "stream": True, "pause": 2, "messages": [{"content": content}]}) as client:
        read_until(client, b'"b"')
    until(lambda: endpoint.usage().get(ONE, (0,))[0])
    assert endpoint.usage()[ONE] == (1, pytest.approx(1000, abs=50), 2)


@pytest.mark.parametrize("way", [{"sends_at_once": True}, {"seconds_after_headers": 0.2}], ids=["at once", "apart"])
def test_an_answer_is_counted_once_whether_or_not_it_comes_with_its_headers(endpoint, engine, way):
    one = engine("s")
    vars(one).update(way)
    endpoint.configure(S, {"s": [one.port]}, team())
    for _ in range(3):
        assert endpoint.send("POST", CHAT, {"model": "s", "messages": []}, "k").status == 200
    counts_become(endpoint, 3, 3 * USAGE["prompt_tokens"], 3 * USAGE["completion_tokens"])


def test_what_runs_no_model_is_no_use(endpoint, engine):
    endpoint.configure(S, {"s": [engine("s").port]}, team())
    for path in ("/v1/messages/count_tokens", "/tokenize", "/v1/tokenize"):
        assert endpoint.send("POST", path, {"model": "s"}, "k").status == 200
    assert [endpoint.chat("s", endpoint.state["status_key"]).status, endpoint.chat("none", "k").status] == [200, 404]
    made = [endpoint.send("POST", "/v1/responses", {"model": "s", "background": own}, "k") for own in (False, True)]
    for reply in made * 2:
        assert endpoint.send("GET", f"/v1/responses/{reply.data['id']}", key="k").status == 200
    endpoint.stop(signal.SIGUSR1)
    assert endpoint.usage() == {ONE: (2, 14, 6)}


def test_a_gateway_counts_too(gateway, engine):
    gateway.configure(S, {"s": [engine("s").port]})
    assert b"usage" not in gateway.chat("s", stream=True).body
    counts_become(gateway, 1, 7, 3, of=("", "s"))


def test_counts_outlast_a_reload_a_stop_a_kill_and_a_power_cut(endpoint, engine):
    endpoint.configure(S, {"s": [engine("s").port]}, team())
    tokens = 'tokens_total{team="t",model="s",service="s",kind="input"}'
    for count, end in enumerate((None, signal.SIGUSR1, signal.SIGKILL, None), 1):
        assert endpoint.chat("s", "k").status == 200
        assert endpoint.metrics()[tokens] == 7 * count
        if end == signal.SIGKILL:
            counts_become(endpoint, count, 7 * count, 3 * count)
        if end:
            endpoint.stop(end)
        endpoint.load()
        until(lambda: len(endpoint.workers()) == 1)
    counts_become(endpoint, 4, 28, 12)

    endpoint.stop(signal.SIGUSR1)
    for path in (endpoint.directory / "worker").glob("*.[0-9]"):  # What the kernel had not yet written.
        path.write_text("")
    endpoint.configure(S, {"s": [engine("s").port]}, team(tokens_per_day=40))
    assert endpoint.usage()[ONE][0] >= 3
    assert endpoint.chat("s", "k").status in (200, 429) and endpoint.chat("s", "k").status == 429


def test_a_kill_or_a_power_cut_loses_nothing_that_is_older_than_ten_seconds(endpoint, engine):
    endpoint.configure(S, {"s": [engine("s").port]}, team())
    worker, expected = endpoint.directory / "worker", {ONE: (2, 21, 8)}
    assert endpoint.chat("s", "k").status == 200
    counts_become(endpoint, 1, 7, 3)  # The first counts are written at once, and later ones by the clock.
    assert endpoint.chat("s", "k").status == 200
    with endpoint.begin({"model": "s", "stream": True, "pause": 2}) as open_stream:
        read_until(open_stream, b'"b"')
        until(lambda: endpoint.saved("synced/usage") == sum(expected[ONE]), 10)
        endpoint.stop(signal.SIGKILL)
    assert endpoint.usage() == expected
    for path in worker.glob("*.[0-9]"):  # What the kernel had not yet written.
        path.write_text("")
    assert endpoint.load().chat("s", "k").status == 200
    counts_become(endpoint, 3, 28, 11)


@pytest.mark.parametrize(("budget", "longest"), [("day", 86400), ("month", 31 * 86400)])
def test_a_team_past_its_budget_is_told_why_and_until_when(endpoint, engine, budget, longest):
    ports = {"s": [engine("s").port]}
    endpoint.configure(S, ports, team())
    assert endpoint.chat("s", "k").status == 200
    until(lambda: endpoint.saved("spent"))
    endpoint.configure(S, ports, team(**{f"tokens_per_{budget}": 25}))
    replies = [endpoint.chat("s", "k", stream=True) for _ in range(3)]
    assert [reply.status for reply in replies] == [200, 200, 429] and endpoint.chat("s", "o").status == 200
    assert f"25 tokens for this {budget}" in replies[2].data["error"]["message"]
    seconds = int(replies[2].headers["Retry-After"])
    then = time.gmtime(time.time() + seconds + 1)
    assert 0 < seconds <= longest and (then.tm_hour, then.tm_min) == (0, 0) and (budget == "day" or then.tm_mday == 1)


def test_a_team_without_keys_is_shut_out(endpoint, engine):
    endpoint.configure(S, {"s": [engine("s").port]}, {"teams": {"t": {"keys": []}}})
    assert [endpoint.chat("s", key).status for key in (None, "", "k")] == [401] * 3


def test_names_of_any_kind_come_back_as_they_were(endpoint, engine):
    model, name = '千问 "a",%41\\', "研究 =1+1, %20"
    endpoint.configure({"s": vllm(served_name=model)}, {"s": [engine(model).port]}, {"teams": {name: {"keys": "k"}}})
    assert endpoint.send("POST", CHAT, json.dumps({"model": model}), "k").status == 200
    counts_become(endpoint, 1, 7, 3, of=(name, model))
