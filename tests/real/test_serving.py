"""deploy.yml brings up real vLLM, on the CPU, across two nodes of the lab."""

import json
import subprocess

import pytest

from ..driving import running_lab
from ..traffic import seconds_until, status_of
from .environments import CACHE, engine_environment, library_environment, model_directory

# The model has no chat template, and is too small to know much. It can carry a pattern on.
PROMPT = "London, Paris, Rome. " * 4 + "London,"
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def completion(lab):
    body = json.dumps({"model": "smol", "prompt": PROMPT, "temperature": 0})
    return lab.call("run", "curl", "-sm60", "--json", body, "http://192.0.2.11:8000/v1/completions").text


@pytest.fixture(scope="module")
def service():
    engine = engine_environment()
    return {
        "engine": "vllm",
        # The image supplies bash and Python; the rest is too large to bake, and is mounted.
        "image": "{{ lab_images.base }}",
        "container": {"mounts": [f"{path}:{path}:ro" for path in (engine, library_environment(), "/usr")]},
        "setup": f"export PATH={engine}/bin:$PATH",
        "model": str(model_directory()),
        "devices": [0],
        "nodes": 2,
        "parallel": {"dp": 2},
        "args": "--dtype float32 --enforce-eager --max-model-len 512",
        "env": {
            "VLLM_CPU_KVCACHE_SPACE": 1,
            "VLLM_CPU_OMP_THREADS_BIND": "nobind",
            "VLLM_NO_USAGE_STATS": 1,
            "HF_HUB_OFFLINE": 1,
        },
        "verify": {"prompt": PROMPT, "expect": "Paris", "timeout": 600},
    }


def test_a_two_node_replica_goes_on_with_a_text_and_heals(service):
    with running_lab(2, "--share", CACHE) as lab:
        lab.deploy({"smol": service})
        assert "--headless" in lab.shell("npu-02", "docker logs ascend-smol-npu-01-0 2>&1")
        assert "Paris" in completion(lab)
        assert lab.deploy({"smol": service}).changed == 0

        before = lab.containers()
        lab.shell("npu-02", "docker exec ascend-smol-npu-01-0 sh -c 'kill -9 $(pgrep -P 1 -f serve)'")
        seconds_until(lambda: len(set(lab.containers().values()) - set(before.values())) == 2, 60)
        seconds = seconds_until(lambda: status_of(lab, "http://192.0.2.11:7100/") == "200", 600)
        print(f"real vLLM serves again {seconds:.0f} s after both members restarted")
        # Two dp ranks take turns, so a follower that had not come back would hang some of these.
        assert all("Paris" in completion(lab) for _ in range(4))


def test_the_benchmark_agrees_with_vllm_bench_serve(service, tmp_path):
    """The speed of shared cores changes by a third within a minute, so the two measure at the same time."""
    # With a thread for each core, the engine would slow down by as much as each client uses the CPU.
    env = {**service["env"], "OMP_NUM_THREADS": 1}
    services = {"smol": {**service, "nodes": 1, "parallel": {"tp": 1}, "env": env}}
    workload = {"concurrency": [4], "requests": 128, "input_tokens": 64, "output_tokens": 64}
    ours, theirs = tmp_path / "ours.json", tmp_path / "theirs.json"
    command = [engine_environment() / "bin/vllm", "bench", "serve", "--base-url", "http://192.0.2.11:8000"]
    command += ["--model", "smol", "--tokenizer", model_directory(), "--ignore-eos", "--temperature", 0]
    command += ["--dataset-name", "random", "--random-input-len", 64, "--random-output-len", 64]
    command += ["--max-concurrency", 4, "--num-prompts", 128, "--save-result", "--result-filename", theirs]
    with running_lab(1, "--share", CACHE) as lab:
        lab.deploy(services)
        # The engine's first batches are slow, and would count only for the load that begins first.
        lab.play("benchmark", services, ascend_benchmark={**workload, "requests": 8}).succeeded()
        with lab.background("run", *command, "--disable-tqdm", HF_HUB_OFFLINE="1", VLLM_NO_USAGE_STATS="1") as bench:
            # vLLM's load then runs alone for a few seconds at the start, and ours for as long at the end.
            assert any("Starting main benchmark run" in line for line in bench.stdout)
            lab.play("benchmark", services, ascend_benchmark=workload, ascend_benchmark_file=str(ours)).succeeded()
            lab.outcome_of(bench).succeeded()
    (row,), result = json.loads(ours.read_text())["services"]["smol"], json.loads(theirs.read_text())
    figures = (row["output_tokens_per_second"], row["tpot_ms"]["p50"])
    expected = (result["output_throughput"], result["median_tpot_ms"])
    print(f"tokens a second and TPOT: {figures}, against {expected}")
    assert figures == pytest.approx(expected, rel=0.05)


def chat_model_directory():
    directory = CACHE / "chat-model"
    files = ["--include", "*.json", "--include", "model.safetensors", "--exclude", "*/*"]
    subprocess.run(
        [library_environment() / "bin/hf", "download", CHAT_MODEL, *files, "--local-dir", directory], check=True
    )
    return directory


def test_a_small_chat_model_is_weak_and_not_broken(service, tmp_path):
    args = "--enforce-eager --max-model-len 1280 --enable-auto-tool-choice --tool-call-parser hermes"
    keys = {"model": str(chat_model_directory()), "nodes": 1, "parallel": {"tp": 1}, "args": args}
    chat = {**service, **keys, "verify": {"timeout": 900}, "rollout": {"gate": {"max_slowdown": "100%"}}}
    chat["env"] = {**service["env"], "OMP_NUM_THREADS": 1}
    file = tmp_path / "counts.json"
    with running_lab(1, "--share", CACHE) as lab:
        lab.deploy({"smol": chat})
        run = lab.play(
            "evaluate",
            {"smol": chat},
            ascend_evaluate={"samples": 8, "input_tokens": 400},
            ascend_evaluate_file=str(file),
        )
        print(run.succeeded().text)
        rows = {row["check"]: row for row in json.loads(file.read_text())["services"]["smol"]}
        assert {"turns", "long_prompt", "json_schema", "tool_call_streamed"} <= rows.keys() and "reasoning" not in rows
        assert [row for row in rows.values() if row["errors"] or row["passed"] + row["failed"] != 8] == []
        assert sum(row["passed"] for row in rows.values()) > 0 < sum(row["failed"] for row in rows.values())

        update = lab.deploy({"smol": {**chat, "revision": 2}})
        print(update.text)
        assert "passed the gate" in update.text
