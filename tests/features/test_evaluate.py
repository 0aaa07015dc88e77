import json

from ..driving import mindie, vllm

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
