"""Each playbook against a ping, on simulated fleets of three sizes. It shows where to look, and has no must."""

import math
import tempfile
from collections import defaultdict

from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.planning import first_stage
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.stage import End
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.calls import Call

from ..driving import execute
from ..planning import ROOT, inventory_of
from ..unit.bring_up_cases import Racked
from ..unit.health_cases import Rack
from ..unit.simulated_fleet import SimulatedFleet
from ..unit.stages import context_of
from .large_fleets import SERVICE, give_addresses, ping, simulated
from .rows import Row
from .timing import cost_of

SIZES = (10, 100, 1000)
ONE_REPLICA = {"ascend_only": "s-npu-1-0"}
FIRST_VERSION, SECOND_VERSION = {"s": SERVICE}, {"s": {**SERVICE, "revision": "2"}}
# By playbook, its variables. These playbooks refuse a fleet in which an update is pending.
BEFORE_THE_CANARY = {
    "maintain": {"ascend_reboot": True},
    "driver": {"ascend_driver": {"package": "Ascend-hdk-910b-npu-driver_25.5.1_linux-aarch64.run"}},
}
# One replica runs the second version, and all others are a version behind.
AFTER_THE_CANARY = {
    **{name: {} for name in ("plan", "recipes", "preflight", "status", "history", "health", "monitoring", "weights")},
    **{name: {} for name in ("logs", "bug_report", "import_services", "discover", "network", "stop")},
    "deploy": {"ascend_only": "s-npu-3-0"},
    "restart": ONE_REPLICA,
    "rollback": {"ascend_only": "s"},
    "remove": {"ascend_only": "s"},
    "benchmark": ONE_REPLICA,
    "evaluate": ONE_REPLICA,
}
# These would wait for engines or reboots, so they only plan.
IN_CHECK_MODE = ("benchmark", "evaluate", "maintain", "driver")
_NO_NOTE = {"note": None, "age_seconds": 0, "engines": [], "unsettled": []}
_NO_LOGS = {"died": False, "output": [], "since_failure": [], "first_failure": [], "files": {}}


class _Fleet:
    def __init__(self, count):
        self.serving, self._rack, self._racked = SimulatedFleet(count), Rack(count), Racked(count)
        for hosts in (self.serving, self._rack, self._racked):
            give_addresses(hosts)
        for number, host in enumerate(self._racked.seen):
            for device in range(8):
                address = f"198.18.{number // 25}.{number % 25 * 8 + device + 1}"
                self._racked.set(host, [device], address=address, netmask="255.255.0.0", gateway="198.18.255.254")
        self.deploy(FIRST_VERSION)

    def deploy(self, services, **variables):
        assert self.serving.play("deploy", services, **variables).errors == []
        self.services = services

    def answers(self, playbook, variables):
        """By host and kind of request, what the playbook is told until its first order."""

        def inventory():
            return inventory_of(self.services, self.serving.variables, **variables)

        context, answers = context_of(inventory, list(self.serving.variables), check_mode=True), defaultdict(dict)
        stage = first_stage(playbook, inventory(), context.hosts)
        while not isinstance(stage, End):
            if any(not call.request.keys().isdisjoint(("orders", "ping")) for call in stage.calls):
                break
            replies = [(call, {kind: self._answer(call, kind) for kind in call.request}) for call in stage.calls]
            for call, reply in replies:
                answers[call.host].update(reply)
            if playbook in ("bug_report", "import_services", "discover", "network", *BEFORE_THE_CANARY):
                break
            stage = stage.advance(replies, context)
        return answers

    def _answer(self, call, kind):
        host, asked = call.host, call.request[kind]
        own = {
            "health": lambda: self._rack.reading(host),
            "observe_devices": lambda: self._racked.seen[host],
            "logs": lambda: {member["replica"]: _NO_LOGS for member in asked},
            "evidence": lambda: {"name": host, "peers": [], "texts": {}, "logs": {}, "inspection": None},
            "survey": list,
            "maintenance": lambda: _NO_NOTE,
        }
        return own[kind]() if kind in own else self.serving.answer(Call(host, {kind: asked}, ""))[kind]


def measure(sizes=SIZES):
    for count in sizes:
        fleet = _Fleet(count)
        groups = {"ascend": {"hosts": fleet.serving.variables}}
        with simulated(groups, {}) as (inventory, environment):
            plain = ping(inventory, environment)
        yield from _rows(fleet, groups, BEFORE_THE_CANARY, plain)
        fleet.deploy(SECOND_VERSION, **ONE_REPLICA)
        yield from _rows(fleet, groups, AFTER_THE_CANARY, plain)


def _rows(fleet, groups, playbooks, plain):
    for playbook, variables in playbooks.items():
        ours = _cost(fleet, groups, playbook, variables)
        work = f"{playbook}.yml on {len(fleet.serving.variables):,} hosts, against a ping"
        yield Row(work, ours.seconds / plain.seconds, "x", math.inf, 1.3, f"{ours} against {plain}")


def _cost(fleet, groups, playbook, variables):
    with tempfile.TemporaryDirectory() as directory:
        files = {"ascend_logs_dir": directory, "ascend_inventory_file": f"{directory}/hosts.yml"}
        files.update(ascend_services_file=f"{directory}/services.yml", ascend_monitoring_dir=directory)
        variables = {**variables, **files}
        answers = fleet.answers(playbook, variables)
        with simulated(groups, answers, ascend_services=fleet.services, **variables) as (inventory, environment):
            command = ["ansible-playbook", "-i", inventory, ROOT / f"playbooks/{playbook}.yml"]
            command += ["--check"] if playbook in IN_CHECK_MODE else []
            return cost_of(lambda: execute(*command, **environment).succeeded())
