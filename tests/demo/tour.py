"""The demo. It runs the real playbooks, and shows what they say without Ansible's lines about each task."""

from __future__ import annotations

import json
import re
import signal
import sys
from pathlib import Path
from typing import Any

import yaml

from ..driving import Lab, running_lab
from ..traffic import ENDPOINT, streaming

INVENTORY, KEY = Path(__file__).with_name("services.yml").read_text(), "demo-key"


def say(title: str, text: str = "") -> None:
    print(f"\n=== {title}\n\n{text.strip()}".rstrip())


def play(lab: Lab, playbook: str, service: str = "qwen", **keys: Any) -> str:
    variables = yaml.safe_load(INVENTORY)
    services = variables.pop("ascend_services")
    services[service].update(keys)
    print(f"\n$ ansible-playbook playbooks/{playbook}.yml")
    run = lab.play(playbook, services, **variables)
    return (run.failed_with("ERROR [") if playbook == "plan" else run.succeeded()).text


def summary(output: str) -> str:
    return output.partition("PLAY [Report]")[2].partition("\nTASK [")[0].strip("* \n")


def embedding(lab: Lab, model: str) -> list[float]:
    headers = ("-H", f"Authorization: Bearer {KEY}", "-H", "Content-Type: application/json")
    body = json.dumps({"model": model, "input": "Hello"})
    answer = lab.call("run", "curl", "-fsS", *headers, "-d", body, f"{ENDPOINT}/v1/embeddings").succeeded()
    return json.loads(answer.text)["data"][0]["embedding"]


def tour(lab: Lab) -> None:
    say("1. The inventory says how many replicas of three models to run, behind one URL", INVENTORY.removeprefix("---"))

    say("2. A mistake is named before any host is contacted", "deepseek gets `parallel: {tp: 8, dp: 1}`.")
    print(
        *re.findall(r"^ERROR \[.*\n +fix: .*", play(lab, "plan", "deepseek", parallel={"tp": 8, "dp": 1}), re.M),
        sep="\n",
    )

    say("3. Without the mistake, it finds devices for each replica and deploys")
    print(summary(play(lab, "deploy")))

    say(f"4. All three models answer at {ENDPOINT}")
    for model in ("deepseek", "qwen"):
        print(f"{model}: {lab.chat('gw-00', model, port=8080, key=KEY).strip()}")
    print(f"embed: a vector of {len(embedding(lab, 'embed'))} numbers")

    say("5. An update, while three clients stream answers", "qwen gets `args: {max-seq-len: 16384}`.")
    with streaming(lab, "qwen", KEY, ENDPOINT) as traffic:
        print(summary(play(lab, "deploy", args={"max-seq-len": 16384})))
    print(f"\n{len(traffic.outcomes)} requests were sent during the update, and {len(traffic.problems)} failed.")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(130))  # So that the lab is taken down.
    print("Starting a lab of four servers. Its NPUs and engines are stand-ins; SSH, Docker and HAProxy are real.")
    with running_lab(4) as started:
        tour(started)
