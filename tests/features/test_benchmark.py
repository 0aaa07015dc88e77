import json

import pytest

from ..driving import mindie, vllm

SERVICES = {
    "s": vllm(hosts="npu-01,npu-02", secret_env={"VLLM_API_KEY": "k3y"}, env={"STANDIN_TOKEN_SECONDS": 0.05}),
    "m": mindie(hosts="npu-03"),
    "e": vllm(hosts="npu-04", task="embed"),
}


def test_the_figures_are_those_of_the_engine_and_can_be_compared(lab, tmp_path):
    file, page = tmp_path / "figures.json", tmp_path / "page.html"
    lab.deploy(SERVICES)
    workload = {"concurrency": "1,8", "requests": 4, "output_tokens": 20}
    run = lab.play("benchmark", SERVICES, ascend_benchmark=workload, ascend_benchmark_file=str(file)).succeeded()
    assert run.changed == 0 and "5 rows left" in run.text
    figures = json.loads(file.read_text())["services"]
    assert [(row["concurrency"], row["requests"], row["failed"]) for row in figures["s"]] == [(1, 4, 0), (8, 8, 0)]
    for row in figures["s"]:
        assert (
            row["tpot_ms"]["p50"] > 45 and abs(row["output_tokens_per_second"] / row["requests_per_second"] - 20) < 0.1
        )
    assert figures.keys() == {"s", "m", "e"} and figures["m"][0]["failed"] == figures["e"][0]["failed"] == 0

    again = {"ascend_benchmark": workload, "ascend_benchmark_compare": str(file), "ascend_report_file": str(page)}
    assert "%)" in lab.play("benchmark", SERVICES, ascend_only="s", **again).succeeded().text
    assert page.read_text().count("<circle") == 4 and "k3y" not in page.read_text()


@pytest.mark.parametrize(
    ("env", "target", "streams", "rate"),
    [
        # A token takes 20 ms, and 2 ms more for each stream. At 40 streams that is 100 ms, and a request takes 1 s.
        ({"STANDIN_TOKEN_SECONDS": 0.02, "STANDIN_STREAM_SECONDS": 0.002}, {"tpot_ms": 100}, 40, 40),
        # 24 requests of 1 s run at once. 24 more would wait a whole second, and then 0.1 s for their first token.
        ({"STANDIN_TOKEN_SECONDS": 0.1, "STANDIN_MOST_RUNNING": 24}, {"ttft_ms": 1150}, 48, 24),
    ],
    ids=["slower with each stream", "a queue"],
)
def test_the_search_finds_a_known_capacity(lab, tmp_path, env, target, streams, rate):
    services, file = {"s": vllm(hosts="npu-01,npu-02", env={**env, "STANDIN_CHUNK_TOKENS": 3})}, tmp_path / "b.json"
    lab.deploy(services)
    workload = {"input_tokens": 100, "output_tokens": 10, "target": target, "rate": 2.5 * rate}
    run = lab.play("benchmark", services, ascend_benchmark=workload, ascend_benchmark_file=str(file)).succeeded()
    whole = json.loads(file.read_text())
    found = whole["capacity"]["s"]
    print(found, len(whole["services"]["s"]), "points")
    assert (found["concurrency"], found["requests_per_second"]) == pytest.approx((streams, rate), rel=0.15), run.text
    assert found["replicas_needed"] == 3 and len(whole["services"]["s"]) <= 12 and "point 3 of" in run.text
