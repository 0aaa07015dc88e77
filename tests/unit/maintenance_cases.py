"""maintain.yml on the simulated fleet, and its findings."""

import json
import pickle
from types import SimpleNamespace

from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.maintenance.run import Turn, TurnResult
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.planning import first_stage
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.secrets import secrets_by_host
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.stage import End
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.calls import Call

from ..planning import inventory_of, vllm
from .health_cases import CHIP
from .simulated_fleet import SimulatedFleet
from .stages import context_of

FILLING = {"s": vllm(gateway={})}


class Workshop:
    """A fleet that serves, with its hosts' notes, and tasks that a test can make fail."""

    def __init__(self, services=FILLING, hosts=3, gateways=1):
        self.services, self.fleet = services, SimulatedFleet(hosts, gateways)
        assert not services or self.fleet.play("deploy", services).errors == []
        self.notes, self.failing, self.unsettled = {}, set(), {}
        # The hosts of each turn at the tasks, and the fewest replicas of s that served at any time.
        self.turns, self.fewest = [], self.serving()

    def serving(self, service="s"):
        ours = (leader.identity for leader in self.fleet.leaders() if leader.identity["service"] == service)
        return sum(map(self.fleet.serves, ours))

    def engines_on(self, host):
        return [name for (at, name), container in self.fleet.containers.items() if at == host and container.running]

    def maintain(self, limit=None, job="maintain", killed_at=None, check_mode=False, **settings):
        fleet, settings = self.fleet, {"ascend_reboot": True, **settings}

        def inventory():
            return inventory_of(self.services, fleet.variables, {"ascend_gateway": fleet.gateway_hosts}, **settings)

        context = context_of(inventory, limit or list(fleet.variables), check_mode)
        context.lock["holder"]["machine"] = context.lock["id"]  # Each run is on a controller of its own.
        stage, fleet.secrets = first_stage(job, inventory(), context.hosts), secrets_by_host(inventory())
        for step in range(1000):
            stage = pickle.loads(pickle.dumps(stage))
            if step == killed_at:
                fleet.now += 100  # Its locks expire.
                return None
            if isinstance(stage, End):
                found = context.results["findings"]
                errors = sorted({error.code for error in stage.errors})
                return SimpleNamespace(findings=found, errors=errors, said="".join([*context.said, stage.summary]))
            if isinstance(stage, Turn):
                stage = stage.after(self._outcomes(stage, job))
            answers = [(call, self._answer(call)) for call in stage.calls]
            fleet.now = context.now = fleet.now + 3
            stage = stage.advance(answers, context)
        raise AssertionError("the run does not end")

    def _outcomes(self, turn, job):
        if turn.kind == "prepare":
            return dict.fromkeys(turn.hosts, TurnResult("", "25.5.1" if job == "driver" else ""))
        if turn.kind == "reboot":
            return dict.fromkeys(turn.hosts, TurnResult(""))
        assert [name for host in turn.hosts for name in self.engines_on(host)] == []
        self.turns.append(",".join(host.removeprefix("npu-") for host in turn.hosts))
        return {host: TurnResult("it went wrong" if host in self.failing else "") for host in turn.hosts}

    def _answer(self, call):
        host, request = call.host, dict(call.request)
        order, wants_health = request.pop("maintenance", None), request.pop("health", False) is None
        if "orders" in request and host not in self.fleet.silent:
            reply = {"orders": self.fleet.carry_out(host, json.loads(json.dumps(request["orders"])))}
        else:
            reply = self.fleet.answer(Call(host, request, call.label))
        self.fewest = min(self.fewest, self.serving())
        if host in self.fleet.silent or order is None:
            return reply
        if "write" in order:
            self.notes[host] = json.loads(json.dumps(order["write"]))
        if "erase" in order:
            del self.notes[host]
        report = {"note": self.notes.get(host), "age_seconds": 0, "engines": self.engines_on(host)}
        reply["maintenance"] = {**report, "unsettled": self.unsettled.get(host, [])}
        if wants_health:
            chips = dict.fromkeys(map(str, range(8)), CHIP)
            reply["health"] = {"seen": self.fleet.seen[host], "chips": chips, "ports": {}, "settings": {}}
        return reply


def _with(**changes):
    def run():
        workshop = Workshop(hosts=2)
        vars(workshop).update(changes)
        return workshop.maintain()

    return run


CASES = {
    "maintain.failed": (_with(failing={"npu-1"}), _with()),
    "maintain.unsettled": (_with(unsettled={"npu-1": ["device 3 is missing"]}), _with()),
    "maintain.pending": (_with(services={"s": vllm(gateway={}, revision="2")}), _with()),
    "maintain.passed_over": (lambda: Workshop(hosts=1).maintain(), _with()),
}
