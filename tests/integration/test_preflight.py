import re

from ..driving import mindie, vllm

ALL_FOUR = {"s": vllm(nodes=4, parallel={"tp": 8, "dp": 4})}
FAULTS = {
    "link-down": ("npu-01", 1, "fabric.link_down"),
    "wrong-device-ip": ("npu-02", 2, "fabric.stale_address"),
    "no-device-ip": ("npu-03", 3, "fabric.no_address"),
    "tls-mismatch": ("npu-04", 4, "fabric.tls"),
    "device-busy": ("npu-01", 5, "device.busy"),
    "device-alarm": ("npu-02", 6, "device.health"),
    "missing-shard": ("npu-03", None, "model.shard_missing"),
}


def errors(run):
    return set(re.findall(r"^ERROR \[(\S+)\] \S+ on (.+?): (.*)", run.text, re.MULTILINE))


def test_every_kind_of_fault_is_named_at_once_with_its_host_and_device(lab):
    assert set(lab.call("fault", "--list").text.split()) >= set(FAULTS)
    healthy = lab.play("preflight", ALL_FOUR).succeeded()
    assert healthy.changed == 0 and "weights (measured)" in healthy.text
    for kind, (node, device, _) in FAULTS.items():
        lab.call("fault", node, kind, *([] if device is None else [device])).succeeded()

    for playbook in ("preflight", "deploy"):
        found = errors(lab.play(playbook, ALL_FOUR).failed_with("7 errors"))
        for node, device, code in FAULTS.values():
            (message,) = (message for *where, message in found if where == [code, node])
            assert ("00003-of" if device is None else f"device {device} ") in message
    assert not any(lab.on_every_node("docker ps -aq").values())


def test_faults_that_only_show_between_hosts(lab):
    tool = "/usr/local/Ascend/driver/tools/hccn_tool -i 7 -ip -s address {} netmask 255.255.255.0"
    lab.shell("npu-02", f"{tool.format('203.0.113.9')}; ip route add prohibit 192.0.2.11/32")
    lab.shell(
        "npu-02", "cp -p /data/Qwen3-32B/config.json /tmp/kept; sed -i s/40960/32768/ /data/Qwen3-32B/config.json"
    )
    try:
        run = lab.play("preflight", {"s": mindie(hosts="npu-01,npu-02", nodes=2)})
    finally:
        lab.shell("npu-02", f"{tool.format('198.51.100.28')}; ip route del 192.0.2.11/32")
        lab.shell("npu-02", "cp -p /tmp/kept /data/Qwen3-32B/config.json")
    run.failed_with("cannot reach device 7 of npu-02", "npu-02 cannot connect to npu-01", "model.differs")


def test_an_image_is_judged_by_its_files_without_being_run(lab):
    build = """cd $(mktemp -d)
    echo "__device_type__ = 'A3'" > info
    echo FROM 192.0.2.1:5000/ascend/vllm-ascend:v0.23.0 > Dockerfile
    echo COPY info /vllm-workspace/vllm-ascend/vllm_ascend/_build_info.py >> Dockerfile
    docker build -t own:1 ."""
    lab.shell("npu-01", build)
    lab.play("preflight", {"s": vllm(hosts="npu-01", image="own:1")}).failed_with(
        "own:1 is built for a3, and the host has a2"
    )


def test_a_python_that_is_too_old_is_named(lab):
    script = 'case "$1" in -V) echo Python 3.6.8;; *) echo SyntaxError >&2; exit 1;; esac'
    lab.shell("npu-01", f"printf '#!/bin/sh\\n%s\\n' '{script}' > /tmp/python; chmod +x /tmp/python")
    run = lab.play(
        "preflight", {"s": vllm(hosts="npu-01")}, "--limit", "npu-01", ansible_python_interpreter="/tmp/python"
    )
    run.failed_with("host.python", "Python 3.6.8")
