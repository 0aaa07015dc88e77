import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._containers.probing import Client
from ansible_collections.npufleet.ascend.plugins.module_utils._load import streams
from ansible_collections.npufleet.ascend.plugins.module_utils._load.client import COMPLETIONS, Reply, Server
from ansible_collections.npufleet.ascend.plugins.plugin_utils._reports import benchmark as report

from .hosts_in_memory import Hosts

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
        "ttft_ms": {"p50": 200, "p99": 298},
        "tpot_ms": {"p50": 200, "p99": 298},
    }


@pytest.mark.parametrize(("input_tokens", "published"), [(3500, "TPOT 50"), (512, "298 (+0%)")])
def test_earlier_and_published_figures_stand_beside_ours(tmp_path, input_tokens, published):
    figure = {"tpot_ms": 50, "input_tokens": 3500, "output_tokens": 128, "concurrency": 144}
    variant = {"hardware": "a2", "engine": "vllm", "published": figure, "service": {"image": "example.com/v:v0.23.0"}}
    (tmp_path / "own.yml").write_text(json.dumps({"name": "own", "source": "ours", "variants": [variant]}))
    (tmp_path / "old.json").write_text(report.as_file({"s": [{**ROW, "output_tokens_per_second": 11.5}]}, {}))
    settings = {"ascend_recipe_paths": [str(tmp_path)], "ascend_benchmark_compare": str(tmp_path / "old.json")}
    services = {"s": {"recipe": "own", "model": "/data/m"}}
    run = Hosts(1).run("benchmark", services, ascend_benchmark={"input_tokens": input_tokens}, **settings)
    (result,) = report.results(run.decision.situation, {"s": [ROW]})
    assert (result.table()[1][4], result.table()[1][-1]) == ("5.75 (-50%)", published)
