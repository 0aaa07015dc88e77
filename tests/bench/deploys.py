"""deploy.yml in the lab: the first one against the vendor's runbook, and one that changes nothing against a ping."""

import json
from contextlib import contextmanager
from pathlib import Path

from ..driving import running_lab, vllm
from ..lab.fleet import layout
from ..lab.fleet.cgroups import Cgroup
from .rows import Row
from .timing import cost_of, medians

NODES = 16
RUNBOOK = Path(__file__).with_name("runbook.yml")
SERVICES = {"chat": vllm(hosts="ascend", nodes=2, parallel={"tp": 8, "pp": 2})}


class Bench:
    def __init__(self, lab):
        self._lab, self._layout = lab, layout.Lab(lab.name)
        self._is_deployed = False
        # The most that any host took in the last measurement.
        self._calls = 0

    def first_deploy(self, rounds=3):
        calls = {}

        def from_empty_nodes(work):
            self._clear()
            cost = self._cost(work)
            calls[work] = max(self._calls, calls.get(work, 0))
            return cost

        plain, ours = medians(rounds, lambda: from_empty_nodes(self._runbook), lambda: from_empty_nodes(self._deploy))
        plain_calls, our_calls = calls[self._runbook], calls[self._deploy]
        detail = f"{ours} and {our_calls} calls a host, against {plain} and {plain_calls}"
        work = f"First deploy of {len(self._lab.nodes) // 2} two-node replicas, against the runbook"
        yield Row(work, plain.seconds / ours.seconds, "x faster", 2, 5, detail, higher_is_better=True)
        yield Row("Remote calls per host in that run", our_calls, "", 4, 3, "on the busiest host, by its sshd's log")

    def no_change(self, rounds=7):
        if not self._is_deployed:
            self._deploy()
        calls = []

        def deploy_again():
            cost = self._cost(lambda: self._deploy(may_change=False))
            calls.append(self._calls)
            return cost

        ping, ours = medians(rounds, lambda: self._cost(self._ping), deploy_again)
        work = f"deploy.yml with nothing to change, {len(self._lab.nodes)} nodes, against a ping"
        yield Row(work, ours.seconds / ping.seconds, "x", 1.6, 1.2, f"{ours} against {ping}")
        yield Row("Remote calls per host in that run", max(calls), "", 1, 1, "on the busiest host, by its sshd's log")

    def _clear(self):
        self._lab.reset()
        self._is_deployed = False

    def _ping(self):
        self._lab.call("run", "ansible", "ascend", "-m", "ping").succeeded()

    def _runbook(self):
        self._lab.play(RUNBOOK, {}, options={"timeout": 3600}).succeeded()

    def _deploy(self, may_change=True):
        run = self._lab.deploy(SERVICES)
        assert may_change or run.changed == 0, run.text
        assert f"({len(self._lab.nodes) // 2} started), 0 errors" in run.text or not may_change, run.text
        self._is_deployed = True

    def _cost(self, work):
        before = self._sessions()
        cost = cost_of(work, Cgroup.of(self._layout).cpu_seconds)
        self._calls = max(end - start for start, end in zip(before, self._sessions()))
        assert self._calls, "the nodes' sshd logged no session"
        return cost

    def _sessions(self):
        """For each node, the commands and file transfers that its sshd has started."""
        logs = (self._layout.state / "nodes" / node / "console.log" for node in self._lab.nodes)
        return [log.read_bytes().count(b"Starting session:") for log in logs]


@contextmanager
def running_bench():
    """The image is on the nodes from the start: both sides would wait for the same pull."""
    with running_lab(NODES) as lab:
        inventory = json.loads((layout.Lab(lab.name).state / "inventory.json").read_text())
        lab.on_every_node(f"docker pull {inventory['all']['vars']['lab_images']['vllm']}")
        yield Bench(lab)
