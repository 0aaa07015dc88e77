"""The controller's time for one wave of a rolling update, with hosts that answer at once."""

from __future__ import annotations

import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from ..planning import ROOT, vllm
from ..unit.hosts_in_memory import Hosts

WAVES = 15


def measure():
    return seconds_per_wave(1000), seconds_per_wave(100)


def seconds_per_wave(count):
    """One service of two-node replicas spans the fleet, and all of them are to be updated."""
    with tempfile.TemporaryDirectory() as directory:
        inventory = _write_fleet(Path(directory), count)
        environment = {
            **os.environ,
            "ANSIBLE_CONNECTION_PLUGINS": str(Path(__file__).with_name("connection")),
            "ANSIBLE_PIPELINING": "true",
            "PYTHONUNBUFFERED": "1",
            "SIMULATED_HOSTS": directory,
        }
        argv = [ROOT / ".venv/bin/ansible-playbook", "-i", inventory, ROOT / "playbooks/deploy.yml"]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(argv, env=environment, text=True, start_new_session=True, **streams) as run:
            try:
                starts = _times_of_waves(run.stdout)
            finally:
                os.killpg(run.pid, signal.SIGTERM)
    return statistics.median(later - earlier for earlier, later in zip(starts, starts[1:]))


def _times_of_waves(output):
    starts, lines = [], []
    for line in output:
        lines.append(line)
        if "Start the new members" in line:
            starts.append(time.monotonic())
        if len(starts) > WAVES:
            return starts
    raise RuntimeError(f"the rollout ended early:\n{''.join(lines[-40:])}")


def _write_fleet(directory, count):
    hosts = Hosts(count)
    for number, (name, seen) in enumerate(hosts.seen.items(), 1):
        address = hosts.variables[name]["ansible_host"] = f"2001:db8::{number:x}"
        seen.update(addresses={address: "eth0"}, main_address=address)
        for device in seen["npu"]["devices"]:
            device["ip"] = f"2001:db8:{number:x}::{device['id'] + 1}"
    hosts.deployed({"s": vllm(nodes=2)})
    services = {"s": vllm(nodes=2, revision="2")}
    hosts.run("deploy", services)
    for name, answers in hosts.answers.items():
        (directory / f"{name}.json").write_text(json.dumps(answers))
    common = {"ansible_connection": "simulated", "ansible_python_interpreter": "python3", "ascend_services": services}
    inventory = directory / "inventory.yml"
    inventory.write_text(json.dumps({"ascend": {"hosts": hosts.variables, "vars": common}}))
    return inventory
