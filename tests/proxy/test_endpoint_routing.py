"""Where the fleet's endpoint sends a request, and what a key can reach."""

import json
import random
import socket

import anthropic
import openai
import pytest

from ..planning import vllm
from .engines import Engine
from .harness import read_until, running_proxy, until

ODD = '千问 "%[src]" ${HOME} #\\😀'
SERVICES = {
    "qwen": vllm(loras={"sql": "/data/sql", "private": "/data/private"}, secret_env={"VLLM_API_KEY": "of-the-engine"}),
    "odd": vllm(served_name=ODD),
    "hidden": vllm(endpoint=False),
    "idle": vllm(),
}
ENDPOINT = {
    "models": {"default-chat": "qwen", "plain": "odd"},
    "teams": {
        "search": {"keys": ["s3arch"], "models": ["qwen", "sql", "default-chat"]},
        '研究 "%[src]"': {"keys": ["a11,#%[x]", "second"]},
    },
}
ALL = "a11,#%[x]"
CHAT, AUDIO = "/v1/chat/completions", "/v1/audio/transcriptions"


@pytest.fixture(scope="module")
def running():
    with running_proxy() as proxy, Engine("qwen", "sql", "private", key="of-the-engine") as qwen, Engine(ODD) as odd:
        proxy.qwen, proxy.odd = qwen, odd
        yield proxy.configure(SERVICES, {"qwen": [qwen.port], "odd": [odd.port]}, ENDPOINT)


@pytest.fixture
def fleet(running):
    running.qwen.seen.clear()
    running.odd.seen.clear()
    return running


def client_of(fleet, key=ALL):
    return openai.OpenAI(base_url=f"{fleet.url}/v1", api_key=key, max_retries=0)


def test_the_openai_client(fleet):
    client, messages = client_of(fleet), [{"role": "user", "content": "你好"}]
    for name, served in (("qwen", "qwen"), ("sql", "sql"), ("default-chat", "qwen"), (ODD, ODD), ("plain", ODD)):
        assert client.chat.completions.create(model=name, messages=messages).model == served
        stream = client.chat.completions.create(model=name, messages=messages, stream=True)
        assert "".join(chunk.choices[0].delta.content for chunk in stream if chunk.choices) == "abc"
        assert client.embeddings.create(model=name, input="a", encoding_format="float").data[0].embedding == [0.5, 0.25]
        assert client.post("/rerank", body={"query": "a", "model": name}, cast_to=object)["results"]
        sound = ("a;b.wav", bytes(range(256)) * 999)
        assert client.audio.transcriptions.create(model=name, file=sound, timestamp_granularities=["word"]).text
    assert fleet.odd.seen[-1].data["file"] == sound[1]
    assert {seen.headers["Authorization"] for seen in fleet.qwen.seen} == {"Bearer of-the-engine"}
    assert {seen.headers["Authorization"] for seen in fleet.odd.seen} == {None}


def test_the_anthropic_client(fleet):
    client = anthropic.Anthropic(base_url=fleet.url, api_key="s3arch", max_retries=0)
    asked = {"model": "default-chat", "max_tokens": 9, "messages": [{"role": "user", "content": "Hello"}]}
    assert client.messages.create(**asked).usage.output_tokens == 3
    with client.messages.stream(**asked) as stream:
        assert "".join(stream.text_stream) == "abc"
    assert [model.id for model in client.models.list()] == ["default-chat", "qwen", "sql"]
    with pytest.raises(anthropic.NotFoundError):
        client.messages.create(**{**asked, "model": "private"})
    assert {seen.headers["x-api-key"] for seen in fleet.qwen.seen} == {None}


def test_a_key_sees_the_models_that_it_may_use(fleet):
    everything = {"qwen", "sql", "private", "default-chat", ODD, "plain", "idle"}
    assert {model.id for model in client_of(fleet).models.list()} == everything
    assert client_of(fleet).models.retrieve(ODD).id == ODD
    with pytest.raises(openai.NotFoundError):
        client_of(fleet, "s3arch").models.retrieve("private")


def test_errors_have_the_shape_of_openai(fleet):
    replies = [
        fleet.chat("qwen"),
        fleet.chat("qwen", "of-the-engine"),
        fleet.send("GET", "/v1/models"),
        fleet.chat("nothing", ALL),
        fleet.chat("hidden", ALL),
        fleet.chat("private", "s3arch"),
        fleet.send("POST", "/v1/load_lora_adapter", {"model": "qwen"}, ALL),
        fleet.send("POST", CHAT, {"messages": []}, ALL),
        fleet.send("POST", CHAT, None, ALL, Content_Length=str((32 << 20) + 1)),
        fleet.send("POST", CHAT, iter([b" " * (1 << 20)] * 34), ALL),
        fleet.chat("idle", ALL),
    ]
    assert [reply.status for reply in replies] == [401, 401, 401, 404, 404, 404, 404, 400, 413, 413, 503]
    assert all(reply.data["error"].keys() == {"message", "type", "param", "code"} for reply in replies)
    assert {reply.headers["Content-Type"] for reply in replies} == {"application/json"}
    assert replies[3].body == replies[5].body and fleet.qwen.seen == []


@pytest.mark.parametrize("name", ["qwen", "default-chat"])
@pytest.mark.parametrize("in_chunks", [False, True])
def test_a_body_of_the_largest_size_with_the_model_last(fleet, name, in_chunks):
    text = ('a "quoted" line, {with} [brackets] \\ 你好\n' + "x" * 200) * 128_000
    body = json.dumps({"messages": [{"role": "user", "content": text}], "model": name}).encode().ljust(32 << 20)
    assert len(body) == 32 << 20
    assert fleet.send("POST", CHAT, iter([body[:99], body[99:]]) if in_chunks else body, "s3arch").status == 200
    assert fleet.qwen.seen[0].data == {"messages": [{"role": "user", "content": text}], "model": "qwen"}


def random_value(chance, depth):
    texts = ["model", '"model": "private"', "\\", '\\"', "}", "]", "{[", "你好😀", "", "user"]
    kind = chance.randrange(5 if depth else 3)
    if kind < 3:
        return (chance.choice(texts), chance.choice([None, True, -1.5e-30, 7]), chance.choice(texts) * 3)[kind]
    values = [random_value(chance, depth - 1) for _ in range(chance.randrange(4))]
    return values if kind == 3 else {chance.choice([*texts, "role", "content"]): value for value in values}


def test_any_json_is_routed_by_its_own_model(fleet):
    chance, deep = random.Random(0), {"model": "private"}
    for _ in range(300):
        deep = {"properties": [deep]}
    for number in range(300):
        members = [(key, random_value(chance, 4)) for key in ("messages", "system", "prompt", 'model"', "Model")]
        members += [("model", chance.choice([ODD, "plain"])), ("tools", deep if number < 5 else [])]
        data = dict(chance.sample(members, len(members)))
        body = json.dumps(data, ensure_ascii=number % 2, indent=chance.choice([None, 0, "\t"])).encode()
        assert fleet.send("POST", CHAT, body, ALL).status == 200, body
        assert fleet.odd.seen[-1].data == {**data, "model": ODD}


@pytest.mark.parametrize(
    "body",
    [
        b'{"model": "qwen", "model": "private"}',
        b'{"model": "private", "model": "qwen"}',
        b'{"model": "qwen", "\\u006dode\\u006C": "private"}',
        b'{"a": {"model": "qwen"}, "model": "private"}',
        b'{"a": "\\\\", "model": "private", "b": "\\", \\"model\\": \\"qwen"}',
        b'{"model": "pr\\u0069vate"}',
        b'{"model": "qwen\\u0000private"}',
        b'{"model": ["qwen"]}',
        b'{"model": "qwen"}{"model": "private"}',
        b'{"model": "qwen", "a": [}',
        b'{"model": "qwen",' + b" " * 40000 + b'"model": "private"}',
        '{"model": "private", "a": "≻潭敤≬∺睱湥索"}'.encode("utf-16-le"),
        b"",
    ],
    ids=lambda body: str(body[:60]),
)
def test_no_json_reaches_a_model_that_the_key_may_not_use(fleet, body):
    assert fleet.send("POST", f"{CHAT}?model=qwen", body, "s3arch").status in (400, 404)
    assert fleet.qwen.seen == []


def form(*parts, boundary="b"):
    fields = (f"--{boundary}\r\nContent-Disposition: form-data; {name}\r\n\r\n{value}\r\n" for name, value in parts)
    return f"{''.join(fields)}--{boundary}--\r\n".encode()


QWEN = ('name="model"', "qwen")


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        *(
            ("multipart/form-data; boundary=b", form(QWEN, (name, "private")))
            for name in (
                *('name="model"', "name=model", 'NAME="model"', 'name="a"; name="model"', 'name="mod\\el"'),
                *("name*=utf-8''model", 'name="a"; filename="a"; name="model"', 'name="a";\r\n name="model"'),
                'name="a"\r\nContent-Disposition: form-data; name="model"',
            )
        ),
        ("multipart/form-data; boundary=b", form(QWEN) + form(('name="model"', "private"))),
        (
            "multipart/form-data; boundary=b",
            form(QWEN, ("name=a", '\n--b\nContent-Disposition: form-data; name="model"')),
        ),
        ("multipart/form-data; boundary=b; boundary=c", form(QWEN, ("name=a", form(QWEN, boundary="c").decode()))),
        ("application/x-www-form-urlencoded", b'{"model": "qwen", "a": "&model=private&"}'),
    ],
)
def test_no_form_reaches_a_model_that_the_key_may_not_use(fleet, content_type, body):
    assert fleet.send("POST", AUDIO, body, "s3arch", Content_Type=content_type).status == 400
    assert fleet.qwen.seen == []


def test_a_large_form_with_the_model_last(fleet):
    body = form(("name=file; filename=a.wav", "\0\r\n-" * 5_000_000), ("name=model", "default-chat"))
    assert fleet.send("POST", AUDIO, body, "s3arch", Content_Type='multipart/form-data; boundary="b"').status == 200
    assert (fleet.qwen.seen[0].data["model"], len(fleet.qwen.seen[0].data["file"])) == ("qwen", 20_000_000)


def test_the_log_has_a_line_for_each_request_with_its_team_and_no_key(fleet):
    fleet.send("GET", "/health")  # By its answer, the last test's line has been written.
    before = len(fleet.log)
    fleet.send("GET", "/health")
    fleet.send("POST", f"{CHAT}?key=s3arch", {"model": "sql"}, "s3arch")
    fleet.send("GET", "/s3arch", key="wr0ng")
    until(lambda: "status=404" in fleet.log[before:])
    served, refused = (line for line in fleet.log[before:].splitlines() if "client=" in line)
    assert f'team="search" model="sql" route={CHAT} status=200' in served and "status=404" in refused
    assert not any(key in fleet.log for key in ("s3arch", "wr0ng", "of-the-engine", ALL))


def test_without_teams_an_engine_still_asks_for_its_own_key(endpoint, engine):
    services = {"open": vllm(), "keyed": vllm(secret_env={"VLLM_API_KEY": "k"})}
    endpoint.configure(services, {"open": [engine("open").port], "keyed": [engine("keyed", key="k").port]})
    tries = [("open", None), ("open", "any"), ("keyed", "k"), ("keyed", None)]
    assert [endpoint.chat(*one).status for one in tries] == [200, 200, 200, 401]


def test_a_further_name_works_while_the_served_name_and_the_key_change(endpoint, engine):
    first, second = engine("old", key="1"), engine("old", key="1")
    ports, settings = {"s": [first.port, second.port]}, {"models": {"chat": "s"}, "teams": {"t": {"keys": "k"}}}
    endpoint.configure({"s": vllm(served_name="old", secret_env={"VLLM_API_KEY": "1"})}, ports, settings)
    first.models, first.key = ("new",), "2"
    endpoint.configure({"s": vllm(served_name="new", secret_env={"VLLM_API_KEY": "2"})}, ports, settings)
    answered = {name: {endpoint.chat(name, "k").data["model"] for _ in range(30)} for name in ("chat", "old", "new")}
    assert answered == {"chat": {"old", "new"}, "old": {"old"}, "new": {"new"}}


def test_the_list_of_models_has_each_context_length(fleet):
    lengths = {
        model["id"]: model.get("max_model_len") for model in fleet.send("GET", "/v1/models", key=ALL).data["data"]
    }
    assert lengths == {**dict.fromkeys(lengths, 4096), "idle": None}


@pytest.mark.parametrize("path", ["/pooling", "/v1/tokenize", "/v1/detokenize", "/v1/classify"])
def test_the_routes_of_pooling_and_of_sglang(fleet, path):
    assert fleet.send("POST", path, {"model": "qwen"}, ALL).status == 200 and fleet.qwen.seen[0].path == path


def test_a_page_in_a_browser_may_call_with_a_key(fleet):
    page = {"Origin": "https://example.com"}
    asks = fleet.send("OPTIONS", CHAT, **page, Access_Control_Request_Headers="authorization, x-stainless-os")
    assert (asks.status, asks.headers["Access-Control-Allow-Headers"]) == (204, "authorization, x-stainless-os")
    replies = [asks, *(fleet.send("POST", CHAT, {"model": "qwen"}, key, **page) for key in (ALL, "wrong"))]
    assert [reply.headers.get_all("Access-Control-Allow-Origin") for reply in replies] == [["*"]] * 3
    assert fleet.send("OPTIONS", "/stopService", **page).status == 404


@pytest.mark.parametrize("padding", [0, 300_000], ids=["direct", "relayed"])
def test_a_client_cannot_choose_its_replica(fleet, padding):
    body, name = {"model": "qwen", "prompt": " " * padding}, f"odd-{fleet.odd.port}.127.0.0.1.{fleet.odd.port}"
    assert fleet.send("POST", CHAT, body, "s3arch", x_ascend_replica=name).status == 200 and not fleet.odd.seen


@pytest.mark.parametrize("awkward", ["\\" * 7, "\\" * 99 + '"', '\\"', '"', '"}], "model": "private'])
def test_a_large_body_is_read_right_wherever_its_pieces_end(fleet, awkward):
    for shift in range(40):
        data = {"prompt": "x" * (512 * 1024 - shift) + awkward, "messages": [[awkward]], "model": "default-chat"}
        assert fleet.send("POST", CHAT, data, "s3arch").status == 200
        assert fleet.qwen.seen[-1].data == {**data, "model": "qwen"}


@pytest.mark.parametrize(("readers", "is_read"), [({}, False), ({"metrics": True}, True)])
def test_metrics_that_name_teams_are_not_for_everybody(endpoint, readers, is_read):
    endpoint.configure({"s": vllm()}, {}, {"teams": {"t": {"keys": "k"}}, **readers})
    with socket.socket(socket.AF_UNIX) as stranger:
        stranger.connect(f"{endpoint.directory}/worker/clients.socket")
        stranger.sendall(b"PROXY TCP4 192.0.2.99 192.0.2.10 1 2\r\nGET /metrics HTTP/1.1\r\nHost: a\r\n\r\n")
        assert read_until(stranger, b"\r\n").startswith(b"HTTP/1.1 200") is is_read
    assert 'open_requests{team="t"}' in endpoint.metrics()
