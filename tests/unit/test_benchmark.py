import json
import math
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._containers.probing import Client
from ansible_collections.npufleet.ascend.plugins.module_utils._load import streams
from ansible_collections.npufleet.ascend.plugins.module_utils._load.client import Reply, Server
from ansible_collections.npufleet.ascend.plugins.module_utils._load.messages import COMPLETIONS
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs import capacity

from ..planning import plan, vllm
from .answering import play, replica

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
SMALL = {"concurrency": 2, "requests": 4, "input_tokens": 8, "output_tokens": 4}
TOKEN, LAST = {"choices": [{"text": "a"}]}, {"choices": [{"text": "a", "finish_reason": "length"}]}
USAGE = {"usage": {"completion_tokens": 5}}


@pytest.mark.parametrize(
    ("events", "tokens"),
    [
        ([TOKEN, LAST, {"choices": [], **USAGE}], 5),
        ([TOKEN, {**LAST, **USAGE}], 5),
        ([TOKEN, TOKEN, LAST], 3),
        ([TOKEN, {"error": "it died"}], 0),
    ],
    ids=["vLLM", "MindIE", "no usage", "broken off"],
)
def test_256_streams_are_open_at_once_each_with_a_fresh_prompt(events, tokens):
    prompts, together = [], threading.Barrier(256, timeout=60)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            prompts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["prompt"])
            together.wait()
            text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
            self.wfile.write(f"HTTP/1.0 200 OK\r\n\r\n{text}data: [DONE]\n\n".encode())

    class Listener(ThreadingHTTPServer):
        request_queue_size = 256

    with Listener(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        client = Client({"key_variable": None, "model": "s"}, None, {})
        timings, _ = streams.run(
            [Server(client, f"http://127.0.0.1:{server.server_port}", 60)],
            256,
            256,
            lambda _: streams.fresh_request(COMPLETIONS, 40, 5),
        )
        server.shutdown()
    assert {(timing.tokens, bool(timing.problem)) for timing in timings} == {(tokens, not tokens)}
    assert len({prompt[:80] for prompt in prompts}) == 256 and {len(prompt.split()) for prompt in prompts} == {40}


TIMES = [(0.1, 1.1, 11), (0.3, 3.3, 11), (0.2, 0.2, 1)]
ROW = streams.figures(
    [*(Reply(first=first, last=last, tokens=tokens) for first, last, tokens in TIMES), Reply(problem="500")], 4, 144
)


def test_the_figures_mean_what_they_do_in_vllm():
    assert ROW == {
        "concurrency": 144,
        "requests": 4,
        "failed": 1,
        "requests_per_second": 0.75,
        "output_tokens_per_second": 5.75,
        "ttft_ms": {"p50": 200, "p95": 290, "p99": 298},
        "tpot_ms": {"p50": 200, "p95": 290, "p99": 298},
    }


@pytest.mark.parametrize(("input_tokens", "is_shown"), [(8, True), (9, False)])
def test_a_published_figure_stands_beside_ours_for_the_same_workload(tmp_path, input_tokens, is_shown):
    figure = {"tpot_ms": 50, "input_tokens": 8, "output_tokens": 4, "concurrency": 2}
    variant = {"hardware": "a2", "engine": "vllm", "published": figure, "service": {"image": "example.com/v:v0.23.0"}}
    (tmp_path / "own.yml").write_text(json.dumps({"name": "own", "source": "ours", "variants": [variant]}))
    settings = {"ascend_recipe_paths": [str(tmp_path)], "ascend_benchmark": {**SMALL, "input_tokens": input_tokens}}
    with replica() as member:
        run = play("benchmark", member, service={"recipe": "own", "model": "/data/m"}, **settings)
    assert ("TPOT 50" in run.text) == is_shown


def test_a_comparison_names_what_differs(tmp_path):
    file = str(tmp_path / "before.json")
    again = {"ascend_benchmark": SMALL, "ascend_benchmark_compare": file}
    with replica(argv=["serve", "--max-num-seqs", "8", "--port", "1"]) as member:
        play("benchmark", member, ascend_benchmark=SMALL, ascend_benchmark_file=file)
        same = play("benchmark", member, **again)
        assert "%)" in same.text and "the version is the same" in same.text and "benchmark.compare" not in same.text

        member.stored["processes"][0]["argv"] = ["serve", "--max-num-seqs", "16", "--port", "2"]
        member.stored["container"]["image"] = "example.com/v:2"
        other = play("benchmark", *[member] * 4, **again).text
        assert "measured 1 replica where this run has 4" in other
        assert "image example.com/v:1 -> example.com/v:2; --max-num-seqs changed" in other


def test_a_file_of_an_earlier_release_is_compared_and_drawn(tmp_path):
    row = {**ROW, "concurrency": 2, "ttft_ms": {"p50": 1, "p99": 2}, "tpot_ms": {"p50": 1, "p99": 2}}
    (tmp_path / "old.json").write_text(json.dumps({"format": 1, "workload": SMALL, "services": {"s": [row]}}))
    files = {"ascend_benchmark_compare": str(tmp_path / "old.json"), "ascend_report_file": str(tmp_path / "page.html")}
    with replica() as member:
        run = play("benchmark", member, ascend_benchmark=SMALL, **files)
    assert "%)" in run.text and "does not say how many replicas" in run.text and run.errors == []
    assert "The grey line" in (tmp_path / "page.html").read_text()


def test_the_search_ends_within_12_points_and_15_percent_of_any_capacity():
    for most in range(2100):
        rows = []
        while streams := capacity.next_concurrency(rows):
            within = 20 if streams <= most else 18
            rows.append({"concurrency": streams, "requests": 20, "within_target": within, "requests_per_second": 3})
        found = capacity.capacity_of(rows, 20)
        assert len(rows) <= 12 and 0.85 * min(most, 2048) <= found["concurrency"] <= most
        assert found["replicas_needed"] == (7 if most else None)


def test_the_capacity_of_an_engine_that_turns_requests_away_is_found_on_one_replica(tmp_path):
    slots = threading.Semaphore(3)

    def three_at_a_time(request):
        if not slots.acquire(blocking=False):
            return request.reply(429)
        time.sleep(0.02)
        slots.release()
        return False

    workload = {"input_tokens": 8, "output_tokens": 2, "target": {"ttft_ms": "60 s"}, "rate": 1e6, "requests": 16}
    files = {"ascend_benchmark_file": str(tmp_path / "b.json"), "ascend_report_file": str(tmp_path / "page.html")}
    with replica(route=three_at_a_time) as member:
        run = play("benchmark", member, None, ascend_benchmark=workload, **files)
    whole = json.loads((tmp_path / "b.json").read_text())
    found = whole["capacity"]["s"]
    assert 1 <= found["concurrency"] <= 4 and whole["measured"]["s"]["replicas"] == 1
    assert found["replicas_needed"] == math.ceil(1e6 / found["requests_per_second"])
    assert "point 2 of at most 12" in run.text and "benchmark.failed" not in run.text
    assert "target 60000 ms" in (tmp_path / "page.html").read_text()


def test_it_says_so_if_even_one_stream_misses_the_target(tmp_path):
    workload = {"output_tokens": 3, "target": {"tpot_ms": 0.001}, "rate": 20}
    with replica(token_seconds=0.01) as member:
        run = play("benchmark", member, ascend_benchmark=workload, ascend_benchmark_file=str(tmp_path / "b.json"))
    assert "even one stream misses the target of TPOT 0.001 ms" in run.text and len(run.sent) == 1
    found = json.loads((tmp_path / "b.json").read_text())["capacity"]["s"]
    assert found == {"concurrency": 0, "requests_per_second": 0, "replicas_needed": None}


@pytest.mark.parametrize("task", ["embed", "rerank"])
def test_embedding_and_reranking_are_measured(task):
    with replica(task) as member:
        run = play("benchmark", member, service=vllm(task=task), ascend_benchmark=SMALL)
    assert re.search(r"LATENCY P99\n +2 +4 +0 ", run.text) and "TPOT" not in run.text


def test_own_requests_are_replayed_and_never_shown(tmp_path):
    (tmp_path / "own.jsonl").write_text('"private one"\n{"prompt": "private two", "max_tokens": 7}\n')
    bodies = []

    def echo(request):
        bodies.append(json.loads(request.body))
        return b"private two" in request.body and request.reply(400, request.body.decode())

    with replica(route=echo) as member:
        run = play("benchmark", member, ascend_benchmark={**SMALL, "requests_file": str(tmp_path / "own.jsonl")})
    assert sorted(body["max_tokens"] for body in bodies if "private" in str(body)) == [4, 4, 7, 7]
    assert "2 of 4 requests failed" in run.text and "more than once" in run.text
    assert "private" not in f"{run.text} {run.sent} {run.findings}"


def test_a_host_that_is_lost_ends_the_rows_of_its_service():
    run = play("benchmark", None)
    assert run.errors == ["benchmark.failed"] and len(run.sent) == 1


@pytest.mark.parametrize(
    ("workload", "code"),
    [
        ({"rate": 20}, "key.missing"),
        ({"target": {}}, "key.missing"),
        ({"target": {"tpot_ms": "fast"}}, "value.invalid"),
        ({"target": {"tpot_ms": 0}}, "value.range"),
    ],
)
def test_a_target_that_cannot_be_used_is_refused(workload, code):
    assert plan({"s": vllm()}, 1, ascend_benchmark=workload).errors == [code]
