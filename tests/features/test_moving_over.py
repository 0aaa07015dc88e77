"""Engines that are started by hand, as the vendors' guides do, then imported and taken over."""

import json
import shlex

import pytest

from ..driving import vllm
from ..lab.standins.mindie.install import CLASSIC
from ..lab.tests.mindie_inputs import valid_config, valid_rank_table
from ..traffic import seconds_until, status_of

MODEL, KEY = "/data/Qwen3-32B", "key-0123456789"
CANN = "cd /usr/local/Ascend; . ascend-toolkit/set_env.sh; . nnal/atb/set_env.sh"
# A process's arguments, one on a line. The brackets keep pgrep from finding this very script.
WORDS = "tr '\\0' '\\n' < /proc/$(pgrep -of '{}')/{}"


def by_hand(lab, node, image, name, devices, command, options="", runtime="docker"):
    image = json.loads(lab.call("run", "ansible-inventory", "--host", node).text)["lab_images"][image]
    nodes = ["davinci_manager", "devmm_svm", "hisi_hdc", *(f"davinci{device}" for device in devices)]
    mounts = ("/usr/local/Ascend/driver", "/usr/local/bin/npu-smi", "/etc/hccn.conf", "/data")
    given = " ".join([*(f"--device /dev/{node}" for node in nodes), *(f"-v {path}:{path}" for path in mounts)])
    lab.shell(node, f"{runtime} run -d --name {name} --net=host --shm-size=1g {given} {options} {image} {command}")


def answers(lab, url):
    return status_of(lab, f"{url}/v1/models", "-H", f"Authorization: Bearer {KEY}") == "200"


def imported(lab, path, *arguments):
    output = lab.play("import_services", {}, *arguments, ascend_services_file=str(path)).succeeded()
    return output.text, path.read_text()


def test_two_replicas_of_vllm_survive_a_bad_image_and_then_move_over_in_turn(lab, tmp_path):
    urls, file = [f"http://192.0.2.{host}:8100" for host in (11, 12)], tmp_path / "imported.yml"
    template = "{{ lookup('env', 'HOME') }} {% if x %}"
    serve = f"vllm serve {MODEL} -tp 2 --port 8100 --served-model-name chat --max-model-len 4096 --api-key {KEY}"
    for node in ("npu-01", "npu-02"):
        command = f"{serve} --chat-template {shlex.quote(template)}"
        by_hand(lab, node, "vllm", "old", (4, 5), command, "--init --restart always -e HCCL_BUFFSIZE=512")
    by_hand(lab, "npu-02", "vllm", "shell", (0,), "sleep 600", "--init")
    seconds_until(lambda: all(answers(lab, url) for url in urls), 60)
    before = lab.containers()

    said, text = imported(lab, file, "-vvv")
    assert KEY not in said + text and "the container shell was given devices, but runs no engine" in said
    assert lab.containers() == before
    run = ["-e", f"@{file}", "-e", f"vault_chat_vllm_api_key={KEY}"]
    assert "would replace old" in lab.deploy({}, *run, "--check").text and lab.containers() == before

    image = next(line for line in text.splitlines() if "image:" in line)
    file.write_text(text.replace(image, '    image: "{{ lab_images.broken }}"\n    verify: {timeout: 5}'))
    lab.play("deploy", {}, *run).failed_with("was rolled back, and old runs again")
    assert all(answers(lab, url) for url in urls) and lab.containers()["npu-02", "old"] == before["npu-02", "old"]
    assert lab.shell("npu-01", "docker inspect -f '{{.HostConfig.RestartPolicy.Name}}' old") == "always"

    file.write_text(text)
    with lab.playing("deploy", {}, *run) as deploy:
        # The first is asked twice, since it may come back and the second go between two requests.
        seconds_until(lambda: not any(answers(lab, url) for url in (*urls, urls[0])) or deploy.poll() is not None, 600)
        assert deploy.poll() is not None, "neither replica answered"
        lab.outcome_of(deploy).succeeded()
    assert all("on 1 node and 2 devices" in lab.chat(node, "chat", 8100, key=KEY) for node in ("npu-01", "npu-02"))
    assert {template, "4096"} <= set(lab.shell("npu-01", WORDS.format("vllm [s]erve", "cmdline")).splitlines())
    assert "HCCL_BUFFSIZE=512" in lab.shell("npu-01", WORDS.format("vllm [s]erve", "environ"))
    assert lab.deploy({}, *run).changed == 0

    lab.call("stop", "npu-01").succeeded()
    lab.call("start", "npu-01").succeeded()
    seconds_until(lambda: answers(lab, urls[0]), 90)
    assert lab.shell("npu-01", "docker inspect -f '{{.State.Status}}' old") == "exited"


def test_mindie_in_idle_containers_and_sglang_in_podman_both_span_two_hosts(lab, tmp_path):
    config, file = valid_config(multi_node=True), tmp_path / "imported.yml"
    config["BackendConfig"]["ScheduleConfig"].update(maxBatchSize=64, maxPrefillBatchSize=16)
    for rank, node in enumerate(("npu-01", "npu-02")):
        by_hand(lab, node, "mindie", "mindie", (2, 3), "sleep 600", "--init")
        files = {CLASSIC.default_config: config, "/root/ranks.json": valid_rank_table()}
        script = [
            *(f"echo {shlex.quote(json.dumps(content))} > {path}; chmod 640 {path}" for path, content in files.items()),
            f"{CANN}; . atb-models/set_env.sh; . mindie/set_env.sh; cd {CLASSIC.home}",
            f"export MIES_CONTAINER_IP=192.0.2.{11 + rank} RANK_TABLE_FILE=/root/ranks.json",
            "nohup ./bin/mindieservice_daemon > /root/output.log 2>&1 &",
        ]
        lab.shell(node, f"docker exec mindie bash -c {shlex.quote('; '.join(script))}")
        command = (
            f"python3 -m sglang.launch_server --model-path {MODEL} --served-model-name Team/Writer --host 0.0.0.0 "
            f"--tp 4 --base-gpu-id 6 --nnodes 2 --node-rank {rank} --dist-init-addr 192.0.2.11:5000 "
            "--device npu --attention-backend ascend --context-length 4096"
        )
        options = "--init --privileged --restart always -e GLOO_SOCKET_IFNAME=eth0"
        by_hand(lab, node, "sglang", "sglang", (), command, options, "podman")
    seconds_until(lambda: all(answers(lab, f"http://192.0.2.11:{port}") for port in (1025, 30000)), 90)

    _, text = imported(lab, file)
    assert "set ascend_container_runtime" in text
    output = lab.deploy({}, "-e", f"@{file}", ascend_container_runtime="podman").text
    assert "starting the container mindie brings no engine back" in output and "sglang brings" not in output
    assert "MindIE stand-in on 2 nodes and 4 devices" in lab.chat("npu-01", "model", 1025)
    assert "SGLang stand-in on 2 nodes and 4 devices" in lab.chat("npu-01", "Team/Writer", 30000)
    now = json.loads(lab.shell("npu-01", "cat /var/lib/npufleet-ascend/ascend-model-*/*/config.json"))
    assert now["BackendConfig"]["ScheduleConfig"].items() >= config["BackendConfig"]["ScheduleConfig"].items()
    assert lab.containers() == {} and "stop" in lab.shell("npu-02", "cat /etc/systemd/system/podman-restart.*.d/*")


@pytest.mark.parametrize("runtime", ["docker", "podman"])
def test_a_container_that_would_be_deleted_is_taken_over_only_when_the_operator_agrees(lab, runtime):
    by_hand(lab, "npu-01", "vllm", "old", (0, 1), f"vllm serve {MODEL} -tp 2", "--init --rm", runtime)
    seconds_until(lambda: answers(lab, "http://192.0.2.11:8000"), 60)
    before, services = lab.containers(runtime), {"s": vllm(hosts="npu-01", devices="0-1", replaces=["old"])}
    lab.play("deploy", services).failed_with("container.no_way_back", "--rm", "ascend_ignore_findings")
    assert lab.containers(runtime) == before

    lab.deploy(services, ascend_ignore_findings="container.no_way_back")
    assert "stand-in" in lab.chat("npu-01", "s") and ("npu-01", "old") not in lab.containers(runtime)
