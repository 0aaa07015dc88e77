from ..driving import mindie
from ..traffic import GATEWAY, seconds_until, status_of

QUESTION = '{"model": "s", "prompt": "Who are you?"}'
COORDINATOR = "http://192.0.2.11:8000"


def answers(lab, url=COORDINATOR):
    return status_of(lab, f"{url}/v1/completions", "--data", QUESTION) == "200"


def kill_and_wait(lab, node, program):
    """Returns when the container has been started again and requests are answered."""
    before = lab.containers()
    lab.shell(node, f"kill -9 $(pgrep -f '{program}' | head -n 1)")
    seconds_until(lambda: (now := lab.containers()) != before and len(now) == len(before) and answers(lab), 90)


def test_a_request_passes_three_nodes_and_faults_are_named_or_healed(lab):
    sides = {"prefill": {"hosts": "npu-02"}, "decode": {"hosts": "npu-03"}}
    services = {"s": mindie(**sides, router={"hosts": "npu-01"}, gateway={})}
    lab.deploy(services)
    assert "Prefill on npu-02, decode on npu-03" in lab.chat("npu-01", "s")
    assert answers(lab, GATEWAY)
    assert status_of(lab, "http://192.0.2.12:7200/v1/status") == "000"
    assert lab.deploy(services).changed == 0

    lab.call("fault", "npu-03", "link-down", "3").succeeded()
    assert not answers(lab)
    seconds_until(lambda: "error code: 2001" in lab.shell("npu-03", "docker logs $(docker ps -q) 2>&1"), 30)
    status = lab.play("status", services).text
    assert "failed with 2001 (PD_LINK_ERROR: the devices could not connect" in " ".join(status.split()), status
    lab.call("heal").succeeded()

    kill_and_wait(lab, "npu-03", "bin/mindieservice_daemo[n]$")
    # A controller that has forgotten the roles would leave the next restarted server without one.
    kill_and_wait(lab, "npu-01", "bin/ms_controlle[r]$")
    kill_and_wait(lab, "npu-02", "bin/mindieservice_daemo[n]$")
    sides["decode"]["hosts"] = "npu-03,npu-04"
    before = lab.containers()
    lab.deploy(services)
    assert all(lab.containers()[node, name] == was for (node, name), was in before.items() if node != "npu-01")
    seconds_until(lambda: "decode on npu-04" in lab.chat("npu-01", "s"), 20)


def test_large_expert_parallel_decode_has_a_daemon_for_each_rank(lab):
    prefill = {"hosts": "npu-01,npu-04", "nodes": 2, "parallel": {"dp": 2, "tp": 8, "moe_ep": 4, "moe_tp": 4}}
    decode = {"hosts": "npu-02,npu-03", "nodes": 2, "parallel": {"dp": 4, "tp": 4, "moe_ep": 16, "moe_tp": 1}}
    model = {"image": "{{ lab_images.mindie_wheel }}", "model": "{{ lab_models.moe }}"}
    services = {"s": mindie(**model, args="--max-seq-len 4096", prefill=prefill, decode=decode)}
    lab.deploy(services)
    assert lab.shell("npu-03", "pgrep -fc 'bin/mindie_llm_serve[r]'") == "2"
    ways = {lab.chat("npu-01", "s").strip() for _ in range(4)}
    start = "I am a MindIE stand-in on 2 nodes and 16 devices. Prefill on npu-01, decode on"
    assert ways == {f"{start} npu-02.", f"{start} npu-03."}
    assert lab.deploy(services).changed == 0

    kill_and_wait(lab, "npu-03", "bin/mindie_llm_serve[r]")
    before = lab.containers()
    decode["revision"] = "2"
    lab.deploy(services)
    assert {node for (node, name), now in lab.containers().items() if now != before[node, name]} == {"npu-02", "npu-03"}
    assert answers(lab)
