"""The controller's time on a large fleet, with simulated hosts that answer at once."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.calls import Call
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.history import blank_deployment
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.questions import KEEPERS, observation_calls

from ..driving import execute
from ..planning import ROOT, inventory_of, vllm
from ..unit.health_cases import Rack
from ..unit.hosts_in_memory import Hosts
from .plans import host_entry
from .rows import Row
from .timing import cost_of, medians

HOSTS, FEWER_HOSTS, STEPS = 1000, 100, 60
# No worker of Ansible is busy at this task. Workers have sessions of their own, and would not stop with the run.
_PAUSE_AT = "Go on while there is work"
DEPLOY = ROOT / "playbooks/deploy.yml"
SERVICE = vllm(nodes=2)
GATEWAYS, DAYS, TEAMS = ("gw-1", "gw-2"), 30, 100
FIRST = {**blank_deployment(), "id": "1", "number": 1, "outcome": "verified", "changes": ["first deployment"]}
# By playbook that only reads, words that show that it has done all its work.
READING = {
    "status": f"{HOSTS // 2} replicas, 0 errors",
    "health": f"{HOSTS} hosts",
    "history": "first deployment",
    "usage": f"team-{TEAMS - 1}",
}


def one_update(rounds=3):
    """The inventory changes one replica of a service that spans the fleet. Nothing narrows the run."""
    changed = {**SERVICE, "host_overrides": {f"npu-{HOSTS // 2 + 1},npu-{HOSTS // 2 + 2}": {"env": {"CANARY": "1"}}}}
    with _fleet(HOSTS, changed) as (inventory, environment):

        def deploy():
            text = execute("ansible-playbook", "-i", inventory, DEPLOY, **environment).succeeded().text
            assert f"{HOSTS // 2} replicas (1 updated)" in text, text[-2000:]

        plain, ours = medians(rounds, lambda: ping(inventory, environment), lambda: cost_of(deploy))
    work = f"A whole run that updates one replica among {HOSTS:,} hosts, against a ping"
    yield Row(work, ours.seconds / plain.seconds, "x", 2.5, 1.3, f"{ours} against {plain}")


def against_a_ping(playbook, rounds=3):
    with _FLEETS.get(playbook, lambda: _fleet(HOSTS, SERVICE))() as (inventory, environment):

        def read():
            run = execute("ansible-playbook", "-i", inventory, ROOT / f"playbooks/{playbook}.yml", **environment)
            assert READING[playbook] in run.succeeded().text, run.text[-2000:]

        plain, ours = medians(rounds, lambda: ping(inventory, environment), lambda: cost_of(read))
    work = f"{playbook}.yml on {HOSTS:,} hosts, against a ping"
    yield Row(work, ours.seconds / plain.seconds, "x", 2, 1.3, f"{ours} against {plain}")


def ping(inventory, environment):
    return cost_of(lambda: execute("ansible", "-i", inventory, "ascend", "-m", "ping", **environment).succeeded())


def one_step():
    """The two rollouts take turns of a few steps, so that a busy minute falls on both."""
    with _paused_rollout(HOSTS) as on_many, _paused_rollout(FEWER_HOSTS) as on_few:
        turns = {on_many: [], on_few: []}
        while sum(steps for _, steps in turns[on_many]) < STEPS:
            for run, own in turns.items():
                own.append(_take_turn(run, least_steps=1))
    large, small = (sum(seconds for seconds, _ in own) / sum(steps for _, steps in own) for own in turns.values())
    work = f"Controller time for one step at {HOSTS:,} hosts, against {FEWER_HOSTS}"
    yield Row(work, large / small, "x", 1.3, 1, f"{large:.3f} s against {small:.3f} s")


@contextmanager
def _paused_rollout(count):
    """Every replica of the fleet is to be updated. The steps that observe, inspect and stage every host are over."""
    with _fleet(count, {**SERVICE, "revision": "2"}) as (inventory, environment):
        argv, environment = (
            [ROOT / ".venv/bin/ansible-playbook", "-v", "-i", inventory, DEPLOY],
            {**os.environ, **environment},
        )
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(argv, env=environment, text=True, start_new_session=True, **streams) as run:
            try:
                _take_turn(run, least_steps=4)
                yield run
            finally:
                os.killpg(run.pid, signal.SIGTERM)
                os.killpg(run.pid, signal.SIGCONT)


def _take_turn(run, least_steps):
    """Returns the seconds, and the steps that the run has begun in them."""
    began, steps, lines = time.monotonic(), 0, []
    os.killpg(run.pid, signal.SIGCONT)
    for line in run.stdout:
        lines.append(line)
        steps += line.startswith("Next step:")
        if steps >= least_steps and _PAUSE_AT in line:
            os.killpg(run.pid, signal.SIGSTOP)
            return time.monotonic() - began, steps
    raise RuntimeError(f"the rollout ended early:\n{''.join(lines[-40:])}")


def _fleet(count, service):
    """Hosts that run SERVICE, and an inventory that wants `service`."""
    hosts, services = Hosts(count), {"s": service}
    give_addresses(hosts)
    hosts.deployed({"s": SERVICE}).orders.clear()
    hosts.run("deploy", services)
    for host in list(hosts.seen)[:KEEPERS]:
        hosts.seen[host]["history"] = {"s": [FIRST]} if service is SERVICE else {}
    answers = {}
    for call in observation_calls(inventory_of(services, hosts.variables), hosts.variables, ask=True):
        inspection = {"inspect": hosts.orders[call.host]} if call.host in hosts.orders else {}
        answers[call.host] = hosts.answer(Call(call.host, {**call.request, **inspection}, ""))
    return simulated({"ascend": {"hosts": hosts.variables}}, answers, ascend_services=services)


def _healthy_rack():
    rack = Rack(HOSTS)
    give_addresses(rack)
    answers = {host: {"health": rack.reading(host, None)} for host in rack.seen}
    return simulated({"ascend": {"hosts": rack.variables}}, answers)


def _gateways_with_counts():
    """Only the gateway hosts are asked for the usage, but the whole inventory is read."""
    days = [f"2026-01-{day + 1:02}" for day in range(DAYS)]
    rows = [(day, f"team-{team}", "s", 1000, 10**6, 10**5) for day in days for team in range(TEAMS)]
    groups = {"ascend": {"hosts": dict(map(host_entry, range(HOSTS)))}}
    groups["ascend_gateway"] = {"hosts": {name: {"ansible_host": f"192.0.2.{n}"} for n, name in enumerate(GATEWAYS, 1)}}
    answers = {host: {"usage": rows, "gateway_hosts": []} for host in GATEWAYS}
    return simulated(groups, answers, ascend_services={"s": SERVICE}, ascend_since=days[0], ascend_until=days[-1])


_FLEETS = {"health": _healthy_rack, "usage": _gateways_with_counts}


def give_addresses(hosts):
    """IPv4's documentation ranges are too small."""
    for number, (name, seen) in enumerate(hosts.seen.items(), 1):
        address = hosts.variables[name]["ansible_host"] = f"2001:db8::{number:x}"
        seen.update(addresses={address: "eth0"}, main_address=address)
        for device in () if isinstance(hosts, Rack) else seen["npu"]["devices"]:
            device["ip"] = f"2001:db8:{number:x}::{device['id'] + 1}"


@contextmanager
def simulated(groups, answers, **variables):
    """Yields an inventory of those groups, and the environment in which each host gives its answers."""
    common = {"ansible_connection": "simulated", "ansible_python_interpreter": "python3", **variables}
    addresses = {host: own["ansible_host"] for group in groups.values() for host, own in group["hosts"].items()}
    with tempfile.TemporaryDirectory() as directory:
        for host, own in answers.items():
            Path(directory, f"{addresses[host]}.json").write_text(json.dumps(own))
        inventory = Path(directory, "inventory.yml")
        inventory.write_text(json.dumps({"all": {"children": groups, "vars": common}}))
        environment = {
            "ANSIBLE_CONNECTION_PLUGINS": str(Path(__file__).with_name("connection")),
            "ANSIBLE_PIPELINING": "true",
            "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "true",
            "PYTHONUNBUFFERED": "1",
            "SIMULATED_HOSTS": directory,
        }
        yield inventory, environment
