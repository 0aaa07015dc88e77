"""Hosts that are directories, on which the real steps of a copy run. Peers talk over loopback."""

import json
import shutil
import socket
import tempfile
from pathlib import Path

from ansible_collections.npufleet.ascend.plugins.module_utils._weights.copy_steps import take_step
from ansible_collections.npufleet.ascend.plugins.module_utils._weights.manifest import state_of
from ansible_collections.npufleet.ascend.plugins.plugin_utils._weights.host_steps import HostSteps
from ansible_collections.npufleet.ascend.plugins.plugin_utils._weights.progress import advance
from ansible_collections.npufleet.ascend.plugins.plugin_utils._weights.state import (
    Distribution,
    Progress,
    packed,
    unpacked,
)

from ..models import write_model
from ..planning import vllm
from .hosts_in_memory import Hosts


class Fleet:
    def __init__(self, count, root=None):
        self._own_root = None if root else tempfile.TemporaryDirectory()
        self.root, self.hosts = root or Path(self._own_root.name), Hosts(count)
        self.source = write_model(self.root / "source")
        self.service_keys = {}
        self.model_source, self.has_firewall, self._runs = str(self.source), False, 0

    def copy(self, number):
        return self.root / f"npu-{number}/data/m"

    def decide(self, job):
        for host, seen in self.hosts.seen.items():
            state = state_of(f"{self.root}/{host}/data/m")
            seen["copies"] = {"/data/m": state}
            seen["models"] = {"/data/m": {"files": {}, "problem": state["lacks"]}} if state["lacks"] else {}
        return self.hosts.run(job, {"s": vllm(model_source=self.model_source, **self.service_keys)})

    def run(self, job="deploy", check_mode=False):
        """Leaves the `findings`, what was `said`, the `transfers` of each round, and the last `progress`."""
        decision, self._runs = self.decide(job).decision, self._runs + 1
        self.said, self.transfers, results = [], [], {}
        planned = [Distribution.from_data(data) for data in as_json(decision.work["weights"])]
        self.progress = Progress(planned, findings=list(decision.plan.findings))
        for _ in range(50):
            advance(self.progress, results, decision.plan.inventory, self.said.append, check_mode)
            self.progress = unpacked(packed(self.progress))
            assigned = self.progress.assignments
            if not assigned:
                self.findings = [finding.as_data() for finding in self.progress.findings]
                return self
            moves = [(one.peer, host) for host, one in assigned.items() if one.order["step"] in ("push", "receive")]
            self.transfers += [moves] if moves else []
            results = {host: self._carry_out(host, one, check_mode) for host, one in assigned.items()}
        raise AssertionError("the rounds do not end")

    @property
    def codes(self):
        return [finding["code"] for finding in self.findings]

    def _carry_out(self, host, assignment, check_mode):
        def steps(on):
            transport = LocalTransport(self, on, check_mode)
            return HostSteps(self.progress, host, str(self._runs), "seed", transport, lambda _: None)

        step = assignment.order["step"]
        listening = steps(host).listen() if step == "receive" else {}
        remote = steps(assignment.peer).on_peer(listening) if assignment.peer else {}
        return remote if step == "list" else steps(host).on_host(listening, remote)


class LocalTransport:
    def __init__(self, fleet, host, check_mode):
        self.local_tmp, self._fleet, self._host, self._check_mode = str(fleet.root), fleet, host, check_mode

    def call(self, order, ticket):
        order = dict(order, directory=f"{self._fleet.root}/{self._host}{order['directory']}", address="127.0.0.1")
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            if order["step"] == "send" and self._fleet.has_firewall:
                order["port"] = closed.getsockname()[1]
            return as_json(take_step(as_json(order), ticket, self._check_mode))

    def upload(self, path):
        return shutil.copy(path, f"{self._fleet.root}/chunk")


def as_json(value):
    return json.loads(json.dumps(value))
