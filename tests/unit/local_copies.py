"""Hosts that are directories, on which the real steps of a copy run. Peers talk over loopback."""

import json
import socket
import tempfile
from pathlib import Path

from ansible_collections.npufleet.ascend.plugins.module_utils._weights.copy_steps import take_step
from ansible_collections.npufleet.ascend.plugins.module_utils._weights.manifest import state_of
from ansible_collections.npufleet.ascend.plugins.plugin_utils._weights.chunks import pack
from ansible_collections.npufleet.ascend.plugins.plugin_utils._weights.progress import advance, order_for

from ..models import write_model
from ..planning import vllm
from .hosts_in_memory import Hosts

TICKET = "t" * 64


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
        """Leaves the `findings`, what was `said`, and the `transfers` of each round."""
        decision, self._runs = self.decide(job).decision, self._runs + 1
        self.said, self.transfers, results = [], [], {}
        state = {"shipments": decision.work["weights"], "findings": [f.as_data() for f in decision.plan.findings]}
        for _ in range(50):
            state = advance(
                json.loads(json.dumps(state)), results, decision.plan.inventory, self.said.append, check_mode
            )
            orders = state["orders"]
            if not orders:
                self.findings = state["findings"]
                return self
            moves = [(order.get("on"), host) for host, order in orders.items() if order["step"] in ("push", "receive")]
            self.transfers += [moves] if moves else []
            results = {host: self._carry_out(host, order, state, check_mode) for host, order in orders.items()}
        raise AssertionError("the rounds do not end")

    @property
    def codes(self):
        return [finding["code"] for finding in self.findings]

    def _carry_out(self, host, order, state, check_mode):
        common = dict(order_for(state, host), run=self._runs)

        def step(name, on=host, directory=order["directory"], **more):
            local = {"step": name, "directory": f"{self.root}/{on}{directory}", "address": "127.0.0.1"}
            return take_step({**common, **local, **more}, TICKET, check_mode)

        if order["step"] == "push":
            ranges = step("take").get("ranges", [])
            with (self.root / "parcel").open("wb") as parcel:
                ranges = pack(Path(order["from"]), ranges, 0, parcel)
            return step("take", parcel=parcel.name, ranges=ranges)
        if order["step"] != "receive":
            return step(order["step"], order.get("on", host))
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            port = step("listen")["port"]
            sent = step("send", order["on"], order["from"], port=closed.getsockname()[1] if self.has_firewall else port)
        outcome = step("wait", seconds=30, cancel="sending" not in sent)
        return outcome if "sending" in sent else sent
