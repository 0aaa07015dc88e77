"""The controller's time on a large fleet, with simulated hosts that answer at once."""

from __future__ import annotations

import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.calls import Call
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.questions import observation_calls

from ..driving import execute
from ..planning import ROOT, inventory_of, vllm
from ..unit.hosts_in_memory import Hosts
from .rows import Row
from .timing import cost_of, medians

HOSTS, FEWER_HOSTS, STEPS = 1000, 100, 30
DEPLOY = ROOT / "playbooks/deploy.yml"
SERVICE = vllm(nodes=2)


def one_update(rounds=3):
    """The inventory changes one replica of a service that spans the fleet. Nothing narrows the run."""
    changed = {**SERVICE, "host_overrides": {"npu-501,npu-502": {"env": {"CANARY": "1"}}}}
    with _fleet(HOSTS, changed) as (inventory, environment):

        def deploy():
            text = execute("ansible-playbook", "-i", inventory, DEPLOY, **environment).succeeded().text
            assert f"{HOSTS // 2} replicas (1 updated)" in text, text[-2000:]

        def ping():
            execute("ansible", "-i", inventory, "ascend", "-m", "ping", **environment).succeeded()

        plain, ours = medians(rounds, lambda: cost_of(ping), lambda: cost_of(deploy))
    work = f"A whole run that updates one replica among {HOSTS:,} hosts, against a ping"
    yield Row(work, ours.seconds / plain.seconds, "x", 2.5, 1.3, f"{ours} against {plain}")


def one_step():
    large, small = _seconds_per_step(HOSTS), _seconds_per_step(FEWER_HOSTS)
    work = f"Controller time for one step at {HOSTS:,} hosts, against {FEWER_HOSTS}"
    yield Row(work, large / small, "x", 1.3, 1, f"{large:.3f} s against {small:.3f} s")


def _seconds_per_step(count):
    """Every replica of the fleet is to be updated."""
    with _fleet(count, {**SERVICE, "revision": "2"}) as (inventory, environment):
        argv, environment = (
            [ROOT / ".venv/bin/ansible-playbook", "-i", inventory, DEPLOY],
            {**os.environ, **environment},
        )
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(argv, env=environment, text=True, start_new_session=True, **streams) as run:
            try:
                starts = _times_of_steps(run.stdout)
            finally:
                os.killpg(run.pid, signal.SIGTERM)
    return statistics.median(later - earlier for earlier, later in zip(starts, starts[1:]))


def _times_of_steps(output):
    """The first three steps observe, inspect and stage every host."""
    starts, lines = [], []
    for line in output:
        lines.append(line)
        if "Call the hosts" in line:
            starts.append(time.monotonic())
        if len(starts) > STEPS + 3:
            return starts[3:]
    raise RuntimeError(f"the rollout ended early:\n{''.join(lines[-40:])}")


@contextmanager
def _fleet(count, service):
    """Hosts that run SERVICE, and an inventory that wants `service`."""
    hosts, services = Hosts(count), {"s": service}
    for number, (name, seen) in enumerate(hosts.seen.items(), 1):
        address = hosts.variables[name]["ansible_host"] = f"2001:db8::{number:x}"
        seen.update(addresses={address: "eth0"}, main_address=address)
        for device in seen["npu"]["devices"]:
            device["ip"] = f"2001:db8:{number:x}::{device['id'] + 1}"
    hosts.deployed({"s": SERVICE}).orders.clear()
    hosts.run("deploy", services)
    common = {"ansible_connection": "simulated", "ansible_python_interpreter": "python3", "ascend_services": services}
    with tempfile.TemporaryDirectory() as directory:
        for call in observation_calls(inventory_of(services, hosts.variables), hosts.variables, ask=True):
            inspection = {"inspect": hosts.orders[call.host]} if call.host in hosts.orders else {}
            answers = hosts.answer(Call(call.host, {**call.request, **inspection}, ""))
            Path(directory, f"{call.host}.json").write_text(json.dumps(answers))
        inventory = Path(directory, "inventory.yml")
        inventory.write_text(json.dumps({"ascend": {"hosts": hosts.variables, "vars": common}}))
        yield (
            inventory,
            {
                "ANSIBLE_CONNECTION_PLUGINS": str(Path(__file__).with_name("connection")),
                "ANSIBLE_PIPELINING": "true",
                "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "true",
                "PYTHONUNBUFFERED": "1",
                "SIMULATED_HOSTS": directory,
            },
        )
