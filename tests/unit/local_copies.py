"""Hosts that are directories, on which the real steps of a copy run. Peers talk over loopback."""

import json
import pickle
import re
import shutil
import socket
import tempfile
from pathlib import Path

from ansible_collections.npufleet.ascend.plugins.module_utils._host.changes import Changes
from ansible_collections.npufleet.ascend.plugins.module_utils._host.requests import answer
from ansible_collections.npufleet.ascend.plugins.module_utils._weights.manifest import state_of
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.planning import first_stage
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.rolling import RollingOut
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.secrets import secrets_by_host

from ..models import write_model
from ..planning import inventory_of, vllm
from .hosts_in_memory import Hosts
from .stages import context_of, run_stages


class Fleet:
    def __init__(self, count, root=None):
        self._own_root = None if root else tempfile.TemporaryDirectory()
        self.root, self.hosts = root or Path(self._own_root.name), Hosts(count)
        self.source = write_model(self.root / "source")
        self.service_keys = {}
        for inspected in self.hosts.inspected.values():
            inspected["image"]["user"] = ""
        self.model_source, self.has_firewall, self.settings = str(self.source), False, {}

    def copy(self, number):
        return self.root / f"npu-{number}/data/m"

    def decide(self, job):
        self._look()
        return self.hosts.run(job, self._services())

    def run(self, job="deploy", check_mode=False):
        """Runs the job up to its rollout.

        Leaves the `findings`, what was `said`, the `transfers` by round, what was `stored`, and the `last` stage.
        """

        def inventory():
            return inventory_of(self._services(), self.hosts.variables, **self.settings)

        self.context = context_of(inventory, list(self.hosts.variables), check_mode)
        self.secrets, self.stored = secrets_by_host(inventory()), b""
        self.last = run_stages(first_stage(job, inventory(), self.context.hosts), self.context, self.answer, RollingOut)
        self.stored += pickle.dumps(self.last)
        self.said, self.findings = self.context.said, self.context.results["findings"]
        rounds = (re.findall(r"(\S+) > ([\w-]+)", line) for line in self.said if line.startswith("round "))
        self.transfers = [[(None if by == "controller" else by, to) for by, to in moves] for moves in rounds]
        return self

    def serving(self):
        self.run()
        self._look()
        self.hosts.deployed(self._services())
        return self

    @property
    def codes(self):
        return [finding["code"] for finding in self.findings]

    def answer(self, call):
        self.stored += pickle.dumps(call)
        if "weights" in call.request:
            return call.run(LocalConnection(self, call.host))
        self._look()
        return self.hosts.answer(call)

    def _services(self):
        return {"s": vllm(model_source=self.model_source, **self.service_keys)}

    def _look(self):
        for host, seen in self.hosts.seen.items():
            state = state_of(f"{self.root}/{host}/data/m")
            seen["copies"] = {"/data/m": state}
            seen["models"] = {"/data/m": {"files": {}, "problem": state["lacks"]}} if state["lacks"] else {}


class LocalConnection:
    def __init__(self, fleet, host):
        self.local_tmp, self._fleet, self._host = str(fleet.root), fleet, host

    def request(self, request):
        fleet, order = self._fleet, as_json(request["weights"])
        order.update(directory=f"{fleet.root}/{self._host}{order['directory']}", address="127.0.0.1")
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            if order["step"] == "send" and fleet.has_firewall:
                order["port"] = closed.getsockname()[1]
            return as_json(answer({"weights": order}, fleet.secrets[self._host], Changes(fleet.context.check_mode)))

    def upload(self, local, name):
        return shutil.copy(local, f"{self._fleet.root}/{name}")

    def is_due(self, subject, seconds):
        return False


def as_json(value):
    return json.loads(json.dumps(value))
