"""status.yml on replicas of each engine that get more requests than they can take."""

import json
import re

from ..driving import mindie, vllm
from ..traffic import GATEWAY
from .test_fastdeploy import fastdeploy
from .test_sglang import sglang

# One request at a time, which takes several seconds.
NARROW = {"STANDIN_MOST_RUNNING": 1, "STANDIN_TOKEN_SECONDS": 0.4}
SMALL = {"devices": "0-3", "replicas": 1, "env": NARROW, "args": "--max-model-len 8192"}
SERVICES = {
    "v": vllm(hosts="npu-01", gateway={}, **SMALL),
    "m": mindie(hosts="npu-02", **{**SMALL, "devices": "4-7", "port": 8300, "args": "--max-seq-len 8192"}),
    "f": fastdeploy(hosts="npu-01", **{**SMALL, "devices": "4-7", "port": 8100}),
    "s": sglang(hosts="npu-04", **{**SMALL, "args": ""}),
    "split": vllm(
        prefill={"hosts": "npu-03", "devices": "0-1", "replicas": 1},
        decode={"hosts": "npu-02", "devices": "0-1", "replicas": 1, "env": NARROW},
        router={"hosts": "npu-03"},
    ),
}
URLS = {
    "v": GATEWAY,
    "m": "http://192.0.2.12:8300",
    "f": "http://192.0.2.11:8100",
    "s": "http://192.0.2.14:8000",
    "split": "http://192.0.2.13:8000",
}
REQUESTS = 50
# Sends the requests of each model to its URL, and keeps their connections open.
FLOOD = f"""
import http.client, json, sys, time
from urllib.parse import urlsplit
connections = []
for model, url in json.loads(sys.argv[1]).items():
    body = json.dumps({{"model": model, "messages": [{{"role": "user", "content": "Who are you?"}}]}})
    for _ in range({REQUESTS}):
        connections.append(http.client.HTTPConnection(urlsplit(url).netloc))
        connections[-1].request("POST", "/v1/chat/completions", body, {{"Content-Type": "application/json"}})
print("sent", flush=True)
time.sleep(600)
"""


def test_status_names_each_overloaded_replica_and_calls_none_broken(lab, tmp_path):
    # SGLang's containers are privileged, which in the lab only Podman allows.
    (tmp_path / "podman.json").write_text(
        json.dumps({"all": {"hosts": {"npu-04": {"ascend_container_runtime": "podman"}}}})
    )
    inventories = lab.inventories(tmp_path / "podman.json")
    lab.deploy(SERVICES, *inventories)
    idle = lab.play("status", SERVICES, *inventories).succeeded().text
    assert "overloaded" not in idle and len(re.findall(r"serving +[01] +[01] +npu-", idle)) == 6, idle

    with lab.background("run", "python", "-c", FLOOD, json.dumps(URLS)) as flood:
        assert flood.stdout.readline() == "sent\n"
        loaded = lab.play("status", SERVICES, *inventories, ascend_report_file=str(tmp_path / "fleet.html"))
    print(loaded.succeeded().text)
    waiting = dict(re.findall(r"(\S+)-npu-\S+ is overloaded: it has (\d+) requests waiting and 1 running", loaded.text))
    assert waiting.keys() == {"v", "m", "f", "s", "split"}, loaded.text
    assert "add decode replicas" in loaded.text and "add prefill replicas" not in loaded.text
    assert all(int(count) <= REQUESTS for count in waiting.values())
    assert "waiting, 1 running" in (tmp_path / "fleet.html").read_text()
