import json

from ..driving import mindie, vllm
from ..traffic import seconds_until

PARSERS = "--enable-auto-tool-choice --tool-call-parser hermes --reasoning-parser qwen3"
SERVICES = {
    "sound": vllm(hosts="npu-01", args=PARSERS, secret_env={"VLLM_API_KEY": "k3y"}, env={"STANDIN_CHUNK_TOKENS": 3}),
    "broken": vllm(hosts="npu-02", args=PARSERS, env={"STANDIN_FAULTS": "no_call_id=0.5", "STANDIN_SEED": 1}),
    "m": mindie(hosts="npu-03"),
    "e": vllm(hosts="npu-04", task="embed"),
}


def test_the_broken_service_is_found_and_own_requests_stay_private(lab, tmp_path):
    file, own = tmp_path / "counts.json", tmp_path / "own.jsonl"
    own.write_text('"a private question"\n{"input": "a private text"}\n')
    lab.deploy(SERVICES)
    asked = {"ascend_evaluate": {"samples": 20, "requests_file": str(own)}, "ascend_evaluate_file": str(file)}
    run = lab.play("evaluate", SERVICES, "-vvvv", **asked).failed_with("evaluate.errors", "tool call with no id")
    assert run.changed == 0 and run.marked == {"npu-02": "failed"}
    assert "a private" not in run.text and "k3y" not in run.text
    whole = json.loads(file.read_text())
    failed = {name: sum(row["failed"] for row in rows) for name, rows in whole["services"].items()}
    assert failed.pop("broken") > 20 and failed == {"sound": 0, "m": 0, "e": 0}
    assert whole["left_out"] == {"sound": [], "broken": [], "m": ["reasoning"], "e": []}
    assert all(
        {"check": "own_requests", "passed": 1, "failed": 0, "errors": 0} in r for r in whole["services"].values()
    )
    assert set(lab.on_every_node("grep -rls 'a privat[e]' /run /root /home /tmp || true").values()) <= {""}

    own.write_text('"a private question"\n{"a private\n')
    assert "a private" not in lab.play("evaluate", SERVICES, **asked).failed_with("line 2 is not JSON").text


def test_a_prefill_decode_service_is_asked_through_its_router(lab, tmp_path):
    sides = {"prefill": {"hosts": "npu-01", "devices": "0-1"}, "decode": {"hosts": "npu-02", "devices": "0-1"}}
    sides = {name: {**side, "replicas": 1} for name, side in sides.items()}
    services = {"s": vllm(**sides, router={"hosts": "npu-03"}, secret_env={"VLLM_API_KEY": "k3y"})}
    lab.deploy(services)
    file = tmp_path / "counts.json"
    lab.play("evaluate", services, ascend_evaluate={"samples": 8}, ascend_evaluate_file=str(file)).succeeded()
    whole = json.loads(file.read_text())
    assert {"check": "turns", "passed": 8, "failed": 0, "errors": 0} in whole["services"]["s"]
    assert "tool_call" in whole["left_out"]["s"]


def test_the_questions_of_a_killed_run_end(lab):
    services = {"s": vllm(hosts="npu-01", env={"STANDIN_TOKEN_SECONDS": 0.1})}
    lab.deploy(services)

    def is_asking():
        return bool(lab.shell("npu-01", "ls -d /run/npufleet-ascend-load 2>/dev/null || true"))

    with lab.playing("evaluate", services, "-e", json.dumps({"ascend_evaluate": {"samples": 100_000}})):
        seconds_until(is_asking, 120)
    seconds_until(lambda: not is_asking(), 240)
    running = "curl -s 192.0.2.11:8000/metrics | grep ^vllm:num_requests_running"
    seconds_until(lambda: lab.call("run", "sh", "-c", running).text.strip().endswith(" 0.0"), 30)
