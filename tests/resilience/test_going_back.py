import json

from ..driving import vllm
from ..features.test_vllm_adapters import MAKE_ADAPTERS
from ..traffic import ENDPOINT, SLOW, UNGATED, status_of, streaming

SECRET = {"secret_env": {"VLLM_API_KEY": "k3y-of-the-engine"}, "gateway": {"api_keys": ["k3y"]}}


def test_a_regrouping_goes_back_under_load_without_its_inventory(lab, tmp_path):
    first, file = vllm(parallel={"tp": 8}, env=SLOW, rollout=UNGATED, **SECRET), tmp_path / "history.json"
    second = {"s": {**first, "parallel": {"tp": 8, "dp": 2}}}
    lab.deploy({"s": first})
    lab.deploy(second, ascend_prune=True, awx_user_name="operator", awx_job_id=7)
    regrouped = lab.containers()
    assert "--data-parallel-size" in lab.play("rollback", second, "--check", "--diff", ascend_only="s").succeeded().text

    lab.shell("npu-04", "mount -t tmpfs none /data")
    refused = lab.play("rollback", second, ascend_only="s")
    lab.shell("npu-04", "umount /data")
    assert refused.failed_with("rollback.gone", "Nothing was changed") and lab.containers() == regrouped

    with streaming(lab, key="k3y") as traffic:
        lab.play("rollback", second, ascend_only="s").succeeded()
    assert traffic.problems == [] and len(lab.restarted_since(regrouped)) == 2 and len(lab.containers()) == 4
    held = lab.deploy(second, ascend_prune=True)
    assert held.changed == 0 and "rollback.held" in held.text

    shown = lab.play("history", second, ascend_history_file=str(file)).succeeded().text
    history = json.loads(file.read_text())["services"]["s"]
    assert [(one["number"], one["outcome"]) for one in history] == [(number, "verified") for number in (1, 2, 3)]
    assert "operator, AWX job 7" in shown and history[2]["changes"][0] == "rollback to 1"
    assert "k3y" not in shown + lab.shell("npu-01", "cat /var/lib/npufleet-ascend/.history/*/deployments.json")
    lab.play("remove", {}, ascend_only="s").succeeded()
    assert set(lab.on_every_node("ls -d /var/lib/npufleet* 2>/dev/null || true").values()) == {""}


def test_a_rollback_keeps_todays_keys_and_adapters(lab):
    def version(revision, key):
        service = vllm(hosts="npu-01,npu-02", loras={"a": "/data/loras/a"}, secret_env={"VLLM_API_KEY": key})
        return {"s": {**service, "revision": revision}}

    endpoint, key = {"port": 8080, "teams": {"t": {"keys": ["k"]}}}, ("-H", "Authorization: Bearer k")
    lab.on_every_node(MAKE_ADAPTERS)
    for services in (version("1", "leaked-key"), version("2", "second-key"), today := version("2", "third-key")):
        lab.deploy(services, ascend_endpoint=endpoint)
    lab.play("rollback", today, ascend_only="s", ascend_endpoint=endpoint).succeeded()
    assert lab.shell("npu-01", 'grep -c \'"revision": "1"\' /var/lib/npufleet-ascend/*/*/spec.json') == "1"
    for model in ("s", "a"):
        body = json.dumps({"model": model, "prompt": "Hi"})
        assert status_of(lab, f"{ENDPOINT}/v1/completions", *key, "-d", body) == "200"
    old_keys = "grep -rlE 'leaked-key|second-key' /var/lib/npufleet-ascend || true"
    assert [lab.shell(node, old_keys) for node in ("npu-01", "npu-02", "gw-01")] == [""] * 3
