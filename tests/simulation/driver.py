"""Runs a playbook on the simulated fleet, through the same stages as Ansible's loop."""

from itertools import count

from ansible_collections.npufleet.ascend.plugins.plugin_utils._engines import ENGINES
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.snapshot import read_inventory
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.planning import first_stage
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.secrets import secrets_by_host
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.stage import End, StageContext

from ..planning import inventory_of
from .inventory import Outcome
from .rules import require

# About what one of Ansible's tasks takes.
_STEP_SECONDS = 3
_MOST_STEPS = 1500
_RUNS = count(1)


class Killed(Exception):
    """Raised from `make_call`, it ends the run as a killed controller does."""


def play(fleet, written, command, chance, make_call, say):
    """The calls of a step are made side by side, so `chance` decides in which order they reach their hosts."""

    inventory, hosts = _read(fleet, written, command), list(command.limit or written.hosts)
    holder = {"user": "operator", "controller": "controller", "machine": "elsewhere", "pid": 1, "since": "noon"}
    lock = {"id": f"{next(_RUNS):016x}", "owner": "default", "services": [], "holder": holder}
    context = StageContext(
        lambda: read_inventory(inventory.snapshot, ENGINES), hosts, lock, False, "serve", fleet.now, say
    )
    stage, fleet.secrets = first_stage(command.job, inventory, hosts), secrets_by_host(inventory)
    for _ in range(_MOST_STEPS):
        if isinstance(stage, End):
            say(stage.summary)
            findings = frozenset(found["code"] for found in context.results.get("findings", ()))
            errors = tuple(sorted({error.code for error in stage.errors}))
            return Outcome(False, bool(stage.errors or stage.problem), findings, errors)
        replies = {}
        for position in chance.sample(range(len(stage.calls)), len(stage.calls)):
            try:
                replies[position] = make_call(stage.calls[position])
            except Killed:
                return Outcome(True, False, frozenset(), ())
        fleet.now = context.now = fleet.now + _STEP_SECONDS
        stage = stage.advance([(call, replies[position]) for position, call in enumerate(stage.calls)], context)
    return require(6, False, "the run does not end")


def _read(fleet, written, command):
    services = {service.name: service.variables() for service in written.services.values()}
    hosts = {host: {**own, **written.host_variables(host)} for host, own in fleet.variables.items()}
    groups = {"ascend_gateway": list(written.gateway_hosts)}
    return inventory_of(services, hosts, groups, **written.settings(), **command.settings())
