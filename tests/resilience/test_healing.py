"""No playbook runs between a fault and its healing. `pytest -s` prints the time to serve again."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..driving import mindie, vllm
from ..traffic import GATEWAY, SLOW, seconds_until, status_of, streaming

NAME = "ascend-s-npu-01-0"
LAUNCHER = "http://192.0.2.11:7100/"
SHORT = {vllm: "--max-model-len 4096", mindie: "--max-seq-len 4096"}


def signal_engine(lab, node, signal):
    engine = lab.shell(node, f"docker exec {NAME} pgrep -P 1")
    lab.shell(node, f"docker exec {NAME} kill -{signal} {engine}")


def power_cut(lab):
    lab.call("stop", "npu-02").succeeded()
    lab.call("start", "npu-02").succeeded()


def partition(lab):
    lab.shell("npu-02", "ip route add blackhole 192.0.2.11/32")
    try:
        seconds_until(lambda: status_of(lab, LAUNCHER) != "200", 20)
    finally:
        lab.shell("npu-02", "ip route del 192.0.2.11/32")


FAULTS = {
    "a killed follower": lambda lab: signal_engine(lab, "npu-02", "KILL"),
    "a killed leader": lambda lab: signal_engine(lab, "npu-01", "KILL"),
    "a power cut": power_cut,
    "a partition": partition,
    "a hung follower": lambda lab: signal_engine(lab, "npu-02", "STOP"),
    "a hung leader": lambda lab: signal_engine(lab, "npu-01", "STOP"),
}


def starts(lab, url=LAUNCHER):
    return lab.call("run", "sh", "-c", f"curl -s -m 5 {url} | grep -o '\"starts\": [0-9]*'").text


@pytest.mark.parametrize("engine", [vllm, mindie])
def test_each_fault_heals_by_itself(lab, engine):
    # By default a vLLM that still takes requests gets 300 s, which test_watchdog.py covers in simulated time.
    verify = {"hung_after": 19} if engine is vllm else {}
    services = {"s": engine(nodes=2, args=SHORT[engine], env=SLOW, verify=verify, gateway={})}
    lab.deploy(services)
    windows = []
    with streaming(lab) as traffic:
        for name, inflict in FAULTS.items():
            if "hung" in name:  # The leader has failed within the minute, and would back off.
                lab.play("restart", services, ascend_only="s-npu-01-0").succeeded()
            before, began = starts(lab), time.time()
            inflict(lab)
            seconds_until(lambda: starts(lab) not in (before, ""), 90)  # noqa: B023
            noticed = time.time()
            seconds_until(lambda: status_of(lab, LAUNCHER) == "200", 90)
            print(f"\n{engine.__name__}, {name}: serves again after {time.time() - began:.0f} s")
            assert "2 nodes" in lab.chat("npu-01", "s")
            windows.append((began, noticed))
    # Only requests that the broken replica had taken may fail; once it is known to be broken, the other one gets all.
    assert [p for p in traffic.problems if not any(p["ended"] >= a and p["began"] <= b for a, b in windows)] == []
    assert lab.deploy(services).changed == 0


def test_a_busy_engine_is_not_restarted(lab):
    env = {"STANDIN_MOST_RUNNING": 1, "STANDIN_TOKEN_SECONDS": 0.3}
    services = {"s": vllm(hosts="npu-01", env=env, verify={"hung_after": 8})}
    lab.deploy(services)
    before = lab.containers()
    with ThreadPoolExecutor(15) as pool:  # A queue of about 50 s, in which the launcher's and our requests wait too.
        answers = [pool.submit(lab.chat, "npu-01", "s") for _ in range(15)]
        time.sleep(5)
        assert lab.deploy(services).changed == 0
    assert all("stand-in" in answer.result() for answer in answers)
    assert lab.containers() == before


def test_a_crash_loop_backs_off_keeps_its_first_log_and_shows_in_status(lab, tmp_path):
    services = {"s": vllm(hosts="npu-01,npu-02", nodes=2, gateway={})}
    lab.deploy(services)
    lab.call("fault", "npu-02", "missing-shard").succeeded()
    signal_engine(lab, "npu-02", "KILL")
    # Between two starts there is no launcher to ask, so the back-off must outlast status.yml on a busy machine.
    seconds_until(lambda: "backing off for 16 s" in lab.shell("npu-02", f"docker logs {NAME} 2>&1"), 120)

    assert status_of(lab, f"{GATEWAY}/health") == "503"
    lab.play("status", services).failed_with("crash loop", "on npu-02", "the first: vllm exited with status 137")
    lab.play("logs", services, ascend_logs_dir=str(tmp_path)).succeeded()
    kept = (tmp_path / "s-npu-01-0/npu-02.log").read_text().partition("copy of the first failure")[2]
    assert "status 137" in kept and "FileNotFoundError" not in kept
    lab.call("heal").succeeded()
    seconds_until(lambda: status_of(lab, f"{GATEWAY}/health") == "200", 90)


@pytest.mark.parametrize("runtime", ["docker", "podman"])
def test_a_host_that_boots_before_its_weights_and_devices_comes_back(lab, runtime):
    lab.deploy({"s": vllm(hosts="npu-01")}, ascend_container_runtime=runtime)
    lab.shell("npu-01", "cp -a --sparse=always /data/Qwen3-32B /data/late; rm -r /data/Qwen3-32B; sync")
    lab.call("stop", "npu-01").succeeded()
    lab.call("start", "npu-01").succeeded()
    try:
        lab.shell("npu-01", "mv /dev/davinci3 /dev/late")
    finally:
        lab.shell("npu-01", "mv /data/late /data/Qwen3-32B")
    time.sleep(7)
    if runtime == "docker":  # Podman makes the device nodes from the numbers that it recorded.
        assert status_of(lab, LAUNCHER) == "000"
    lab.shell("npu-01", "mv /dev/late /dev/davinci3")
    seconds_until(lambda: status_of(lab, LAUNCHER) == "200", 40)
    assert "stand-in" in lab.chat("npu-01", "s")
