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
SERVICES = {"s": {**SERVICE, "revision": "2"}}
# By playbook, its variables. The fleet has had a canary of SERVICES, and all other replicas are a version behind.
PLAYBOOKS = {
    **{name: {} for name in ("plan", "recipes", "preflight", "status", "history", "health", "monitoring", "weights")},
    **{name: {} for name in ("logs", "bug_report", "import_services", "discover", "network", "stop")},
    "deploy": {"ascend_only": "s-npu-3-0"},
    "restart": ONE_REPLICA,
    "rollback": {"ascend_only": "s"},
    "remove": {"ascend_only": "s"},
    "benchmark": ONE_REPLICA,
    "evaluate": ONE_REPLICA,
}
# These would wait for engines, so they only plan.
IN_CHECK_MODE = ("benchmark", "evaluate")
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
        assert self.serving.play("deploy", {"s": SERVICE}).errors == []
        assert self.serving.play("deploy", SERVICES, **ONE_REPLICA).errors == []

    def answers(self, playbook, variables):
        """By host and kind of request, what the playbook is told until its first order."""

        def inventory():
            return inventory_of(SERVICES, self.serving.variables, **variables)

        context, answers = context_of(inventory, list(self.serving.variables), check_mode=True), defaultdict(dict)
        stage = first_stage(playbook, inventory(), context.hosts)
        while not isinstance(stage, End):
            if any(not call.request.keys().isdisjoint(("orders", "ping")) for call in stage.calls):
                break
            replies = [(call, {kind: self._answer(call, kind) for kind in call.request}) for call in stage.calls]
            for call, reply in replies:
                answers[call.host].update(reply)
            if playbook in ("bug_report", "import_services", "discover", "network"):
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
        }
        return own[kind]() if kind in own else self.serving.answer(Call(host, {kind: asked}, ""))[kind]


def measure(sizes=SIZES):
    for count in sizes:
        fleet = _Fleet(count)
        groups = {"ascend": {"hosts": fleet.serving.variables}}
        with simulated(groups, {}) as (inventory, environment):
            plain = ping(inventory, environment)
        for playbook, variables in PLAYBOOKS.items():
            ours = _cost(fleet, groups, playbook, variables)
            work = f"{playbook}.yml on {count:,} hosts, against a ping"
            yield Row(work, ours.seconds / plain.seconds, "x", math.inf, 1.3, f"{ours} against {plain}")


def _cost(fleet, groups, playbook, variables):
    with tempfile.TemporaryDirectory() as directory:
        files = {"ascend_logs_dir": directory, "ascend_inventory_file": f"{directory}/hosts.yml"}
        files.update(ascend_services_file=f"{directory}/services.yml", ascend_monitoring_dir=directory)
        variables = {**variables, **files}
        with simulated(groups, fleet.answers(playbook, variables), ascend_services=SERVICES, **variables) as fixture:
            inventory, environment = fixture
            command = ["ansible-playbook", "-i", inventory, ROOT / f"playbooks/{playbook}.yml"]
            command += ["--check"] if playbook in IN_CHECK_MODE else []
            return cost_of(lambda: execute(*command, **environment).succeeded())
