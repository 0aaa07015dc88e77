"""Driving a lab from tests, through its command line alone."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable

LAB = Path(__file__).resolve().parents[1] / "lab"
ADDRESS = {"npu-01": "192.0.2.11", "npu-02": "192.0.2.12"}
DENSE, MOE = "/data/Qwen3-32B", "/data/DeepSeek-R1-W8A8"
HCCN_TOOL = "/usr/local/Ascend/driver/tools/hccn_tool"
CONTROL_DEVICES = ("davinci_manager", "devmm_svm", "hisi_hdc")
CURL_TIMED_OUT = 28

Result = subprocess.CompletedProcess[str]


def eventually(condition: Callable[[], object], seconds: float = 30) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


class Harness:
    def __init__(self, name: str) -> None:
        self.name = name
        self.environment = {**os.environ, "LAB_NAME": name}
        self.images: dict[str, str] = {}
        self._containers: list[tuple[str, str, str]] = []

    def call(self, *argv: str, check: bool = True, stdin: str = "") -> Result:
        result = subprocess.run(
            [sys.executable, LAB, *argv], input=stdin, capture_output=True, text=True, env=self.environment, timeout=600
        )
        assert not (check and result.returncode), f"{argv}: {result.stdout}{result.stderr}"
        return result

    def up(self, *options: str) -> None:
        self.call("up", *options)
        inventory = self.call("run", "sh", "-c", 'cat "$ANSIBLE_INVENTORY"').stdout
        self.images = json.loads(inventory)["all"]["vars"]["lab_images"]

    def shell(self, node: str, script: str, check: bool = True, stdin: str = "") -> Result:
        return self.call("node", node, "bash", "-c", script, check=check, stdin=stdin)

    def start(
        self, node: str, image: str, script: str, devices: str = "0 1", options: str = "", runtime: str = "docker"
    ) -> str:
        """Starts a container as the vendor's guides do, and returns its name."""
        name = f"test-{len(self._containers)}"
        self._containers.append((node, runtime, name))
        nodes = [*CONTROL_DEVICES, *(f"davinci{device}" for device in devices.split())]
        mounts = ("/usr/local/Ascend/driver/lib64", "/usr/local/bin/npu-smi", "/data", "/srv")
        command = [
            f"{runtime} run --detach --name {name} --init --network host --shm-size 1g",
            "--env STANDIN_LOAD_SECONDS=0 --env GLOO_SOCKET_IFNAME=eth0",
            *(f"--device /dev/{device}" for device in nodes),
            *(f"--mount type=bind,src={path},dst={path},readonly" for path in mounts),
            f"{options} {self.images[image]} bash -c {shlex.quote(script)}",
        ]
        self.shell(node, " ".join(command))
        return name

    def logs(self, container: str) -> str:
        node, runtime, _ = self._containers[int(container.removeprefix("test-"))]
        return self.shell(node, f"{runtime} logs {container} 2>&1").stdout

    def expect_log(self, container: str, text: str) -> None:
        assert eventually(lambda: text in self.logs(container), 20), f"no {text!r} in:\n{self.logs(container)}"

    def remove_containers(self) -> None:
        for node, runtime in {(node, runtime) for node, runtime, _ in self._containers}:
            self.shell(node, f"{runtime} kill $({runtime} ps -q); {runtime} rm -f $({runtime} ps -aq)", check=False)
        self._containers.clear()

    def curl(self, url: str, *options: str) -> Result:
        return self.call("run", "curl", "--silent", "--globoff", "--max-time", "10", *options, url, check=False)

    def ask(self, endpoint: str, *options: str, **body: Any) -> Result:
        question = {"model": "model", "messages": [{"role": "user", "content": "Who are you?"}], **body}
        return self.curl(f"http://{endpoint}/v1/chat/completions", "--data", json.dumps(question), *options)

    def answer(self, endpoint: str, *options: str) -> str:
        return str(json.loads(self.ask(endpoint, *options).stdout)["choices"][0]["message"]["content"])
