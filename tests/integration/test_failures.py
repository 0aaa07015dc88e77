from ..driving import mindie, vllm
from ..traffic import seconds_until, status_of


def test_a_follower_that_dies_is_reported_at_once_with_its_log(lab, tmp_path):
    env = {"STANDIN_CRASH_ON": "npu-02"}
    slow = vllm(hosts="npu-03", env={"STANDIN_LOAD_SECONDS": 60})
    run = lab.play(
        "deploy", {"s": mindie(hosts="npu-01,npu-02", nodes=2, env=env), "slow": slow}, options={"timeout": 200}
    )

    run.failed_with("s-npu-01-0 did not become ready", "Last log lines on npu-02, where it died", "NPU out of memory")
    assert run.text.index("s-npu-01-0 has failed") < run.text.rindex("loading after"), run.text
    assert "2 replicas (1 failed, and is down, 1 started)" in run.text and run.marked == {"npu-02": "failed"}
    assert list(lab.containers()) == [("npu-03", "ascend-slow-npu-03-0")]

    logs = lab.play("logs", "broken", ascend_only="s", ascend_logs_dir=str(tmp_path)).succeeded()
    assert all("First cause [log.out_of_memory] on npu-02" in output.text for output in (run, logs))
    assert sorted(path.name for path in tmp_path.glob("s-npu-01-0/*")) == ["npu-01.log", "npu-02.log"]
    assert "errors in /root/ascend/log/debug/plog" in (tmp_path / "s-npu-01-0/npu-02.log").read_text()


def test_a_replica_whose_follower_was_killed_heals_by_itself(lab):
    services = {"s": vllm(hosts="npu-01,npu-02", parallel={"tp": 8, "dp": 2}, verify=False)}
    lab.deploy(services)
    before = lab.containers()
    lab.shell("npu-02", "docker exec ascend-s-npu-01-0 sh -c 'kill -9 $(pgrep -P 1)'")

    def restarted_together():
        return len(set(lab.containers().values()) - set(before.values())) == 2

    seconds_until(lambda: restarted_together() and status_of(lab, "http://192.0.2.11:7100/") == "200", 60)
    assert "2 nodes" in lab.chat("npu-01", "s")
    assert lab.deploy(services).changed == 0
