"""The vLLM and Ray stand-ins in real containers."""

from __future__ import annotations

from .harness import ADDRESS, CURL_TIMED_OUT, DENSE, MOE, Harness, eventually

SERVE_DENSE = f"vllm serve {DENSE} --served-model-name model"
SERVE_MOE = f"vllm serve {MOE} --served-model-name model"
READY = "Application startup complete."
ON_TWO_NODES = "I am a vLLM stand-in on 2 nodes and 4 devices."


def test_data_parallel_over_ipv6_hangs_when_the_follower_loses_power(lab: Harness) -> None:
    command = f"{SERVE_DENSE} -tp 2 -dp 2 -dpl 1 --data-parallel-address 2001:db8::11 --host 2001:db8::11"
    follower = lab.start("npu-02", "vllm", f"{command} -dpr 1 --headless", options="--restart unless-stopped")
    lab.expect_log(lab.start("npu-01", "vllm", command, options="--env VLLM_API_KEY=key"), READY)
    endpoint, key = "[2001:db8::11]:8000", ("--header", "Authorization: Bearer key")
    assert "Unauthorized" in lab.ask(endpoint).stdout
    assert lab.answer(endpoint, *key) == ON_TWO_NODES

    lab.call("stop", "npu-02")
    assert lab.curl(f"http://{endpoint}/health", "--write-out", "%{http_code}").stdout == "200"
    lab.call("start", "npu-02")
    assert eventually(lambda: lab.logs(follower).count("Joining") == 2)
    assert lab.ask(endpoint, *key, "--max-time", "0.5").returncode == CURL_TIMED_OUT


def test_nodes_that_disagree_are_refused_and_nodes_that_agree_serve(lab: Harness) -> None:
    command = f"{SERVE_DENSE} --nnodes 2 --master-addr 192.0.2.11"
    leader = lab.start("npu-01", "vllm", f"{command} -tp 4; {command} -tp 4")
    follow = f"{command} --node-rank 1 --headless"
    lab.start("npu-02", "vllm", f"{follow} -tp 2 -pp 2; {follow} -tp 4")
    lab.expect_log(leader, READY)
    assert "Configuration mismatch" in lab.logs(leader)
    assert lab.answer("192.0.2.11:8000") == ON_TWO_NODES


def test_every_external_rank_serves(lab: Harness) -> None:
    for index, node in enumerate(ADDRESS):
        processes = [
            f"ASCEND_RT_VISIBLE_DEVICES={local} {SERVE_MOE} -dp 4 --data-parallel-rank {2 * index + local} "
            f"--data-parallel-address 192.0.2.11 --port {8000 + local} &"
            for local in range(2)
        ]
        container = lab.start(node, "vllm", f"{' '.join(processes)} wait", devices="4 5")
    assert eventually(lambda: lab.logs(container).count(READY) == 2), lab.logs(container)
    assert lab.answer("192.0.2.12:8001") == ON_TWO_NODES


def test_ray_needs_enough_devices(lab: Harness) -> None:
    options = "--env RAY_EXPERIMENTAL_NOSET_ASCEND_RT_VISIBLE_DEVICES=1"
    serve = f"{SERVE_DENSE} -tp 4 --distributed-executor-backend ray"
    wait = "for _ in $(seq 200); do ray status | grep -q ' 0.0/4.0 NPU' && break; sleep 0.1; done"
    head = lab.start("npu-01", "vllm", f"ray start --head --port 6400; {serve}; {wait}; {serve}", options=options)
    lab.expect_log(head, "required NPUs (4) exceeds the total number of available NPUs (2)")
    join = "ray start --address 192.0.2.11:6400 --node-ip-address 192.0.2.12 --block"
    lab.start("npu-02", "vllm", join, options=options)
    lab.expect_log(head, READY)
    assert lab.answer("192.0.2.11:8000") == ON_TWO_NODES


def test_a_device_belongs_to_one_container(lab: Harness) -> None:
    lab.expect_log(lab.start("npu-01", "vllm", f"{SERVE_DENSE} -tp 2", devices="4 5"), READY)
    table = lab.shell("npu-01", "npu-smi info").stdout
    assert "No running processes found in NPU 3" in table
    assert "No running processes found in NPU 4" not in table
    rival = lab.start("npu-01", "vllm", f"npu-smi info; echo status $?; {SERVE_DENSE} --port 8001", devices="5")
    lab.expect_log(rival, "ret is -8020 (davinci5)")
    assert "status 172" in lab.logs(rival)


def test_a_privileged_podman_container_sees_every_device(lab: Harness) -> None:
    script = f"ASCEND_RT_VISIBLE_DEVICES=6,7 {SERVE_DENSE} -tp 2"
    lab.expect_log(lab.start("npu-01", "vllm", script, options="--privileged", runtime="podman"), READY)
    assert "No running processes found in NPU 7" not in lab.shell("npu-01", "npu-smi info").stdout


def test_what_fails_a_start(lab: Harness) -> None:
    lab.call("fault", "npu-01", "device-busy", "4")
    lab.call("fault", "npu-01", "device-alarm", "5")
    attempts = {
        "LD_LIBRARY_PATH=": "libhccl.so",
        "ASCEND_RT_VISIBLE_DEVICES=4": "input data rang[0-3)",
        "ASCEND_RT_VISIBLE_DEVICES=0": "ret is -8020",
        "ASCEND_RT_VISIBLE_DEVICES=1": "507033",
        "ASCEND_RT_VISIBLE_DEVICES=2 STANDIN_CRASH_ON=192.0.2.11": "NPU out of memory",
    }
    script = "".join(f"{variables} {SERVE_DENSE}; echo status $?; " for variables in attempts)
    container = lab.start("npu-01", "vllm", f"{script} echo finished", devices="4 5 6")
    lab.expect_log(container, "finished")
    outputs = lab.logs(container)
    assert outputs.count("status 1") == len(attempts)
    assert [complaint for complaint in attempts.values() if complaint not in outputs] == []


def test_a_missing_shard_hits_one_node_until_healed(lab: Harness) -> None:
    count = f"ls {DENSE}/*.safetensors | wc -l"
    lab.call("fault", "npu-01", "missing-shard")
    lab.expect_log(lab.start("npu-01", "vllm", SERVE_DENSE), "FileNotFoundError")
    assert [lab.shell(node, count).stdout for node in ADDRESS] == ["16\n", "17\n"]
    lab.call("heal", "npu-01")
    assert lab.shell("npu-01", count).stdout == "17\n"


def test_the_broken_image_runs_and_never_listens(lab: Harness) -> None:
    container = lab.start("npu-01", "broken", SERVE_DENSE)
    lab.expect_log(container, "never becomes ready")
    assert lab.shell("npu-01", "docker ps --format '{{.Names}}'; ss -Hltn sport = 8000").stdout == f"{container}\n"
